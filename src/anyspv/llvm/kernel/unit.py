"""The module of one kernel: its variables, its helper functions, and its calls to primitives."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar

from anyspv.errors import UnsupportedError
from anyspv.llvm.data import import_name, read_variable
from anyspv.llvm.defining import define_inlined
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import byte_array, constant
from anyspv.llvm.ir.model import Value, Variable
from anyspv.llvm.ir.types import array, pointer
from anyspv.llvm.kernel.builtins import builtin_value
from anyspv.llvm.library import Library
from anyspv.llvm.lowering.body import Body, Unit, is_aggregate, stored_as
from anyspv.llvm.primitives import CONSTANT, GENERIC, GLOBAL, LOCAL, MARKER, PRIVATE, PURE
from anyspv.spirv.grammar import Enumerant, Op, OpenCLStd, StorageClass
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.positions import Position, read_positions
from anyspv.spirv.types import POINTER_SIZE, Type

_PARTNERS = {OpenCLStd.sin: OpenCLStd.cos, OpenCLStd.cos: OpenCLStd.sin}


class TranslationUnit(Unit):
    spaces: ClassVar[dict[Enumerant | None, int]] = {
        StorageClass.Function: PRIVATE,
        StorageClass.Input: PRIVATE,
        StorageClass.CrossWorkgroup: GLOBAL,
        StorageClass.DeviceOnlyINTEL: GLOBAL,
        StorageClass.HostOnlyINTEL: GLOBAL,
        StorageClass.UniformConstant: CONSTANT,
        StorageClass.Workgroup: LOCAL,
        StorageClass.Generic: GENERIC,
    }
    undefined = "zeroinitializer"  # LLVM's undef may differ at each use, and must not decide a branch

    def __init__(self, module: Module, marks_positions: bool, max_subgroups: int) -> None:
        super().__init__(module)
        self.marks_positions, self.max_subgroups = marks_positions, max_subgroups
        self.trusts_promises = not marks_positions
        self.library = Library(self.llvm)
        self.positions: list[Position] = []
        self.strings: dict[str, int] = {}  # printf's formats and string arguments, and the number of each
        self.variables: dict[Id, Instruction] = {}  # the program-scope ones that the kernel reaches
        self.shares_memory = False  # whether atomics or fences let work-items see each other's writes
        self.looks_up_strings = False  # whether printf is given a pointer that only the run can tell

    def spell_other(self, own: Type) -> str:
        if own.name == Op.TypeEvent.name:
            return "i64"
        raise UnsupportedError(f"values of type {own} are not supported", remedy="see docs/language.md")

    def storage(self, own: Type) -> str:
        return array(own.size) if is_aggregate(own) else stored_as(self.spell(own))

    def alignment(self, own: Type | None, promised: int) -> int:
        """No more than a scalar needs, because a NumPy array of vectors is aligned only for their elements."""
        return min(promised, POINTER_SIZE, own.scalar.alignment if own else promised)

    def aggregate(self, inst: Instruction, data: bytes) -> Value:
        return self._embed(inst, data, self.module.types[inst.type].alignment)

    def _embed(self, inst: Instruction, data: bytes, alignment: int) -> Value:
        symbol, contents = f"@constant.{inst.id:d}", byte_array(data)
        return self.llvm.add(Variable(symbol, contents.type, CONSTANT, contents, ["private"], True, alignment))

    def local(self, symbol: str, nbytes: int, alignment: int) -> Value:
        return self.llvm.add(Variable(symbol, array(nbytes), LOCAL, None, ["external"], False, alignment))

    def builtin(self, f: Body, builtin: Enumerant, type_: str) -> Value:
        return builtin_value(f, builtin, type_)

    def variable(self, f: Body, inst: Instruction) -> Value:
        variable, storage = read_variable(self.module, inst), inst.operands[0]
        if name := import_name(self.module, inst.id):
            raise unresolved(name)
        self.variables[inst.id] = inst
        if storage == StorageClass.Workgroup:
            return self.local(f"@local.{inst.id:d}", max(variable.type.size, 1), variable.alignment)
        if inst.id in self.constants.block_offsets:
            offset = self.constants.block_offsets[inst.id]
            address = f.offset(f.external(pointer(GLOBAL), "@anyspv.program_data", [], PURE), offset)
            if not self.trusts_promises:
                address = f.external(address.type, "@anyspv.variable", [address, constant("i64", offset)], PURE)
            return f.reinterpret(address, f.type(inst))
        if storage == StorageClass.UniformConstant:
            return self._embed(inst, self.constants.initial_image(inst).data, variable.alignment)
        cause = f"program-scope variables in {storage} storage are not supported"
        raise self.module.error(UnsupportedError, inst, cause, "make it global, constant or local")

    @cached_property
    def same_angles(self) -> dict[Id, Id]:
        """Each sine whose cosine is in its block too, with that cosine, and the reverse."""
        pairs: dict[Id, Id] = {}
        sets = {inst.id for inst in self.module.with_opcode(Op.ExtInstImport) if inst.operands[0] == "OpenCL.std"}
        seen: dict[tuple[object, ...], Id] = {}
        for inst in self.module.instructions:
            if inst.op is Op.Label:
                seen = {}
            elif inst.op is Op.ExtInst and inst.operands[0] in sets and inst.operands[1] in _PARTNERS:
                if other := seen.pop((_PARTNERS[inst.operands[1]], inst.type, *inst.operands[2:]), None):
                    pairs |= {inst.id: other, other: inst.id}
                else:
                    seen[inst.operands[1], inst.type, *inst.operands[2:]] = inst.id
        return pairs

    @cached_property
    def _position_of(self) -> Callable[[Instruction], Position]:
        return read_positions(self.module)

    def mark(self, f: Body, inst: Instruction) -> None:
        if self.marks_positions:
            f.external("void", "@anyspv.position", [constant("i32", len(self.positions))], MARKER)
            self.positions.append(self._position_of(inst))

    def call_helper(
        self, f: Builder, name: str, result: str, arguments: Sequence[Value], write: Callable[..., None]
    ) -> Value:
        """Call a function whose body `write(builder, *parameters)` gives, the first time that `name` is used.

        Code that needs branches lives in these, so that each SPIR-V block stays one LLVM block.
        """
        symbol = f"@helper.{name}"
        if symbol not in self.llvm.functions:
            helper = Body(self)
            parameters = [helper.register(argument.type) for argument in arguments]
            write(helper, *parameters)
            define_inlined(helper, symbol, result, parameters)
        return f.call(result, symbol, arguments)


def unit_of(f: Body) -> TranslationUnit:
    assert isinstance(f.unit, TranslationUnit)
    return f.unit


def unresolved(name: str) -> UnsupportedError:
    cause = f"it uses {name[:200]!r}, which the module imports and nothing defines"
    return UnsupportedError(cause, remedy="join the module that defines it with `anyspv link`")
