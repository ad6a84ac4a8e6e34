"""A whole module in the Khronos translator's conventions: its types, symbols and variables."""

from typing import ClassVar

from anyspv.errors import UnsupportedError
from anyspv.llvm.data import COMPOSITE_OPS, read_variable
from anyspv.llvm.ir.constants import byte_array, composite, constant, expression, from_bits, zero
from anyspv.llvm.ir.model import Value, Variable
from anyspv.llvm.ir.printer import identifier, listed, quoted
from anyspv.llvm.ir.types import array, is_pointer, lanes, scalar, struct
from anyspv.llvm.lowering.body import Body, Unit, is_aggregate, stored_as
from anyspv.llvm.primitives import CONSTANT, GENERIC, GLOBAL, LOCAL, PRIVATE
from anyspv.llvm.to_llvm.mangling import Parameter, mangled
from anyspv.spirv.grammar import Decoration, Enumerant, LinkageType, Op, StorageClass
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.positions import read_positions
from anyspv.spirv.types import Type
from anyspv.transforms.builtin_calls.names import PER_DIMENSION, WORK_ITEM

GLOBAL_DEVICE, GLOBAL_HOST = 5, 6
_PLAIN_HANDLES = (Op.TypeEvent, Op.TypeDeviceEvent, Op.TypeSampler, Op.TypeQueue, Op.TypeReserveId, Op.TypePipeStorage)
_FUNCTION_NAMES = {builtin: name for name, builtin in WORK_ITEM.items()}


class PortableUnit(Unit):
    spaces: ClassVar[dict[Enumerant | None, int]] = {
        StorageClass.Function: PRIVATE,
        StorageClass.Input: PRIVATE,
        StorageClass.CrossWorkgroup: GLOBAL,
        StorageClass.UniformConstant: CONSTANT,
        StorageClass.Workgroup: LOCAL,
        StorageClass.Generic: GENERIC,
        StorageClass.DeviceOnlyINTEL: GLOBAL_DEVICE,
        StorageClass.HostOnlyINTEL: GLOBAL_HOST,
    }
    undefined = "undef"

    def __init__(self, module: Module, target_env: str) -> None:
        super().__init__(module)
        self.target_env = target_env
        self._struct_names: dict[int, str] = {}
        self.metadata: dict[str, int] = {}
        self.position_of, self.compile_unit = read_positions(module), ""
        self.pending: list[Id] = []  # the functions and variables that have a symbol, in order of first use
        self._symbols: dict[int, str] = {}
        self._taken = set(module.kernels) | {self.linkage(target)[0] for target in module.definitions}

    def numbered(self, text: str) -> str:
        """A reference to this metadata node."""
        return f"!{self.metadata.setdefault(text, len(self.metadata))}"

    def node(self, *operands: object) -> str:
        return self.numbered(f"!{{{listed(operands)}}}")

    def linkage(self, target: int) -> tuple[str, Enumerant | None]:
        """(name, type). llvm-spirv also exports each kernel's body under the kernel's name; that counts as none."""
        name, kind = self.module.decorations_of(target).get(Decoration.LinkageAttributes, ("", None))
        return ("", None) if name in self.module.kernels else (name, kind)

    def _fresh(self, wanted: str, number: int) -> str:
        while not wanted or wanted in self._taken or wanted.startswith("llvm."):
            wanted = f"{wanted.replace('llvm.', 'llvm_') or 'unnamed'}.{number:d}"
        self._taken.add(wanted)
        return wanted

    def symbol(self, target: Id) -> str:
        if target not in self._symbols:
            name = self.linkage(target)[0] or self._fresh(self.module.names.get(target, ""), target)
            self._symbols[target] = f"@{identifier(name)}"
            self.pending.append(target)
        return self._symbols[target]

    def linkage_flags(self, target: Id) -> list[str]:
        kind = self.linkage(target)[1]
        return ["internal"] if kind is None else ["linkonce_odr"] * (kind == LinkageType.LinkOnceODR)

    def handle(self, own: Type) -> tuple[str, list[object]] | None:
        """The name and the parameters of an image, an event or the like."""
        inst = self.module.definitions[own.id]
        name = inst.op.name.removeprefix("OpType")
        image = self.module.definitions[inst.operands[0]] if inst.op == Op.TypeSampledImage else inst
        if image.op == Op.TypeImage:
            numbers = [*map(int, image.operands[1:]), 0][:7]  # read-only unless it says otherwise
            return name, [self.spell(self.module.types[image.operands[0]]), *numbers]
        return (name, [*map(int, inst.operands)]) if inst.op in (*_PLAIN_HANDLES, Op.TypePipe) else None

    def spell_other(self, own: Type) -> str:
        if own.kind == "int":
            return f"i{own.width}"
        if handle := self.handle(own):
            return f"target({listed([quoted('spirv.' + handle[0]), *handle[1]])})"
        raise UnsupportedError(f"values of type {own} cannot be translated", remedy="see docs/translate.md")

    def storage(self, own: Type) -> str:
        if own.kind == "array":
            return array(own.count, self.storage(own.element))
        if own.name == Op.TypeOpaque.name and own.kind == "opaque":
            return "i8"
        if own.kind != "struct":
            return stored_as(self.spell(own))
        if own.id not in self._struct_names:
            body = struct([self.storage(member) for member in own.members], self._kind(own) == "packed")
            name = self._struct_names[own.id] = f"%{identifier(self._fresh(own.name or 'struct', own.id))}"
            self.llvm.structs[name] = body
        return self._struct_names[own.id]

    def _kind(self, own: Type) -> str:
        return "packed" if Decoration.CPacked in self.module.decorations_of(own.id) else own.kind

    def passed_as(self, own: Type) -> str:
        """The type in a function's signature, where aggregates are values."""
        return self.storage(own) if is_aggregate(own) else self.spell(own)

    def alignment(self, own: Type | None, promised: int) -> int:
        return promised

    def initializer(self, value: Id) -> Value:
        inst, own = self.module.definitions[value], self.module.type_of(value)
        type_ = self.storage(own)
        if inst.op in (Op.ConstantNull, Op.Undef):
            return zero(type_) if inst.op == Op.ConstantNull else Value(type_, "undef")
        image = self.constants.image(value)
        if image and own.kind == "array" and own.element.kind == "int" and own.element.width == 8:
            return byte_array(image.data)
        if inst.op in COMPOSITE_OPS:
            return composite(self._kind(own), type_, map(self.initializer, inst.operands))
        if image is None:
            raise self.module.error(
                UnsupportedError, inst, "it cannot be an initialiser", "specialise the module first"
            )
        if not image.pointers:
            return from_bits(type_, int.from_bytes(image.data, "little"))
        variable, offset = image.pointers[0][1]
        address = Value(self.spell(self.module.type_of(variable)), self.symbol(variable))
        if offset:
            address = expression("getelementptr", address.type, address, constant("i64", offset), inner="i8")
        cast = "addrspacecast" if is_pointer(type_) else "ptrtoint"
        return address if address.type == type_ else expression(cast, type_, address)

    def aggregate(self, inst: Instruction, data: bytes) -> Value:
        symbol = f"@{identifier(self._fresh('constant', inst.id))}"
        contents, flags = self.initializer(inst.id), ["private", "unnamed_addr"]
        alignment = self.module.types[inst.type].alignment
        return self.llvm.add(Variable(symbol, contents.type, CONSTANT, contents, flags, True, alignment))

    def variable(self, f: Body, inst: Instruction) -> Value:
        return Value(f.type(inst), self.symbol(inst.id))

    def define_variable(self, inst: Instruction) -> None:
        variable, storage, symbol = read_variable(self.module, inst), inst.operands[0], self.symbol(inst.id)
        if storage not in self.spaces:
            raise self.module.error(UnsupportedError, inst, f"LLVM has no address space for {storage} storage")
        flags, type_ = self.linkage_flags(inst.id), self.storage(variable.type)
        if self.linkage(inst.id)[1] == LinkageType.Import:
            flags, contents = ["external"], None
        elif variable.initializer:
            contents = self.initializer(variable.initializer)
        else:
            contents = Value(type_, "undef" if storage == StorageClass.Workgroup else "zeroinitializer")
        fixed = storage == StorageClass.UniformConstant or Decoration.Constant in self.module.decorations_of(inst.id)
        self.llvm.add(Variable(symbol, type_, self.spaces[storage], contents, flags, fixed, variable.alignment))

    def builtin(self, f: Body, builtin: Enumerant, type_: str) -> Value:
        name = _FUNCTION_NAMES.get(builtin) if self.target_env != "SPV-IR" else None
        function, code = (name, "j") if name else (f"__spirv_BuiltIn{builtin}", "i")
        if builtin not in PER_DIMENSION.values():
            return call_builtin(f, type_, function, [], "nounwind readnone")
        indices = [constant("i32", index) for index in range(lanes(type_) or 1)]
        return f.join([call_builtin(f, scalar(type_), function, [(n, code)], "nounwind readnone") for n in indices])


Argument = tuple[Value, Parameter]


def call_builtin(
    f: Body, result: str, name: str, arguments: list[Argument], attributes: str = "convergent nounwind"
) -> Value:
    symbol = f"@{identifier(mangled(name, [parameter for _, parameter in arguments]))}"
    return call_external(f, result, symbol, [value for value, _ in arguments], attributes)


def call_external(f: Body, result: str, symbol: str, values: list[Value], attributes: str = "nounwind") -> Value:
    f.declare(result, symbol, values, flags=["spir_func"], attributes=attributes)
    return f.call(result, symbol, values, flags=["spir_func"])


def unit_of(f: Body) -> PortableUnit:
    assert isinstance(f.unit, PortableUnit)
    return f.unit
