"""One SPIR-V module in the making: its types, constants and symbols.

A pointer is to bytes unless more is known, and is cast wherever an instruction needs another pointee.
"""

from collections.abc import Callable, Sequence
from typing import Any

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.constants import bits_of, members_of, unquoted
from anyspv.llvm.ir.layout import Layout
from anyspv.llvm.ir.metadata import Metadata
from anyspv.llvm.ir.model import Value, argument_of
from anyspv.llvm.ir.types import FLOAT_BITS, lanes, pointer, scalar, space_of, target_type
from anyspv.llvm.primitives import DATA_LAYOUT
from anyspv.llvm.to_spirv.legalise.pointers import Pointees
from anyspv.llvm.to_spirv.legalise.shapes import MAX_MEMBERS
from anyspv.spirv.binary import Header
from anyspv.spirv.grammar import KINDS, Decoration, Enumerant, Op, Scope, StorageClass
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.spirv.module import Module
from anyspv.spirv.operands import by_grammar
from anyspv.transforms.editor import Editor

STORAGE_CLASSES = {
    0: StorageClass.Function,
    1: StorageClass.CrossWorkgroup,
    2: StorageClass.UniformConstant,
    3: StorageClass.Workgroup,
    4: StorageClass.Generic,
    5: StorageClass.DeviceOnlyINTEL,
    6: StorageClass.HostOnlyINTEL,
    7: StorageClass.Input,
    9: StorageClass.CodeSectionINTEL,
}
NULLS = ("null", "zeroinitializer")
UNDEFINED = ("undef", "poison")

_GLOBAL, _GENERIC = StorageClass.CrossWorkgroup, StorageClass.Generic
_USM = (StorageClass.DeviceOnlyINTEL, StorageClass.HostOnlyINTEL)
_CASTS = {
    **{(named, _GENERIC): Op.PtrCastToGeneric for named in (_GLOBAL, StorageClass.Workgroup, StorageClass.Function)},
    **{(_GENERIC, named): Op.GenericCastToPtr for named in (_GLOBAL, StorageClass.Workgroup, StorageClass.Function)},
    **{(usm, _GLOBAL): Op.PtrCastToCrossWorkgroupINTEL for usm in _USM},
    **{(_GLOBAL, usm): Op.CrossWorkgroupCastToPtrINTEL for usm in _USM},
}
_MAX_NAME_CHARACTERS = 60_000

Emit = Callable[..., Id]  # as `Editor.emit`


def storage_of(type_: str) -> Enumerant:
    if (space := space_of(type_)) not in STORAGE_CLASSES:
        raise UnsupportedError(f"SPIR-V has no address space {space}", remedy="use those of SPIR, from 0 to 6")
    return STORAGE_CLASSES[space]


def route(source: Enumerant, target: Enumerant) -> list[Enumerant] | None:
    """The storage classes that a pointer goes through on its way from one to another. None if there is no way."""
    if source is target or (source, target) in _CASTS:
        return [target] * (source is not target)
    return [_GLOBAL, target] if (source, _GLOBAL) in _CASTS and (_GLOBAL, target) in _CASTS else None


class Unit:
    def __init__(self, llvm: ll.Module, pointees: Pointees, source: str) -> None:
        self.llvm, self.pointees, self.metadata = llvm, pointees, Metadata(llvm)
        self.layout = Layout(llvm.structs, DATA_LAYOUT)
        self.edit = Editor(Module(Header((1, 0), 0, 1), (), source))
        self.addresses: dict[str, Id] = {}  # of variables, and of functions once they are taken
        self.functions: dict[str, Id] = {}
        self.signatures: dict[str, Id] = {}
        self.built_ins: dict[Any, Id] = {}
        self.cache_hints: set[tuple[Any, ...]] = set()
        self.has_work_group_matrix = False
        self._types: dict[str, Id] = {}
        self._constants: dict[tuple[str, str], Id] = {}

    def name(self, target: Id, text: str) -> None:
        if not text.isdigit():
            self.edit.declare(Op.Name, NO_ID, target, text[:_MAX_NAME_CHARACTERS])

    # Types

    def type(self, type_: str) -> Id:
        if (known := self._types.get(type_)) is None:
            known = self._types[type_] = self._declare_type(type_)
        return known

    def pointer(self, type_: str, pointee: str) -> Id:
        return self.edit.pointer_type(storage_of(type_), self.type(pointee))

    def _declare_type(self, type_: str) -> Id:
        edit = self.edit
        if type_ in ("void", "i1"):
            return edit.intern(Op.TypeVoid if type_ == "void" else Op.TypeBool, NO_ID)
        if type_ in FLOAT_BITS or type_[0] == "i":
            return edit.int_type(int(type_[1:])) if type_[0] == "i" else edit.float_type(FLOAT_BITS[type_])
        if type_ == "bfloat":
            return edit.intern(Op.TypeFloat, NO_ID, 16, KINDS["FPEncoding"].BFloat16KHR)
        if type_.startswith("ptr"):
            return self.pointer(type_, "i8")
        if lanes(type_):
            return edit.vector_type(self.type(scalar(type_)), lanes(type_))
        if (parts := self.layout.parts(type_)) is None:
            return self._handle(type_)
        members = list(map(self.type, parts.members))
        if parts.kind == "array":
            length = edit.constant(edit.int_type(64 if parts.length >> 31 else 32), parts.length)
            return edit.intern(Op.TypeArray, NO_ID, *members, length)
        struct = edit.declare(Op.TypeStruct, NO_ID, *members)
        if parts.kind == "packed":
            edit.decorate(struct, Decoration.CPacked)
        if type_[0] == "%":
            self.name(struct, unquoted(type_[1:]))
        return struct

    def _handle(self, type_: str) -> Id:
        """A type such as target("spirv.Image", ...) has the operands of the instruction that it is named after."""
        name, parameters = target_type(type_) or ("", [])
        op = Op.by_name.get(name.replace("Signed", "").replace("spirv.", "OpType"))
        if op is Op.TypeSampledImage:
            return self.edit.intern(op, NO_ID, self.type(type_.replace("SampledImage", "Image", 1)))
        if op is Op.TypeCooperativeMatrixKHR and parameters[1:2] not in ([Scope.Workgroup], [Scope.Subgroup]):
            op = None
        self.has_work_group_matrix |= op is Op.TypeCooperativeMatrixKHR and parameters[1] == Scope.Workgroup
        if op and op.has_result and op.category == "Type-Declaration":
            operands = self.operands(op, [self.type(each) if isinstance(each, str) else each for each in parameters])
            if operands is not None:
                return self.edit.intern(op, NO_ID, *operands)
        raise UnsupportedError(f"SPIR-V has no type {type_}", remedy="use OpenCL's types")

    def operands(self, op: Enumerant, given: Sequence[Id | int | str]) -> list[Any] | None:
        """As the grammar has them; None if they do not fit."""
        try:
            return by_grammar(op, given, constant=self.edit.uint)
        except ValueError:
            return None

    # Pointers

    def fit(self, emit: Emit, value: Id, wanted: Id) -> Id:
        """Cast a pointer to another pointee and storage class. Any other value has the type already."""
        edit = self.edit
        if (own := edit.type_of(value)) == wanted:
            return value
        if not edit.definitions[own].op is edit.definitions[wanted].op is Op.TypePointer:
            raise UnsupportedError("an argument or result does not have the declared type", remedy="match their types")
        (storage, own_pointee), (target, pointee) = edit.definitions[own].operands, edit.definitions[wanted].operands
        if (steps := route(storage, target)) is None:
            cause = f"a pointer into {storage} storage is kept as one into {target}, and SPIR-V has no such cast"
            raise UnsupportedError(cause, remedy="keep it in its own address space; that of a variable is 1, 2 or 3")
        if own_pointee != pointee:
            value = emit(Op.Bitcast, edit.pointer_type(storage, pointee), value)
        for step in steps:
            value, storage = emit(_CASTS[storage, step], edit.pointer_type(step, pointee), value), step
        return value

    # Constants

    def _computed(self, op: Enumerant, type_: Id, *operands: Any) -> Id:
        return self.edit.intern(Op.SpecConstantOp, type_, op, *operands)

    def blank(self, value: Value, type_: Id) -> Id:
        return self.edit.intern(Op.Undef if value.name in UNDEFINED else Op.ConstantNull, type_)

    def address(self, symbol: str) -> Id:
        if symbol not in self.addresses:
            space = int(argument_of(self.llvm.functions[symbol].attributes.split(), "addrspace") or 0)
            type_ = self.edit.pointer_type(storage_of(pointer(space)), self.signatures[symbol])
            self.addresses[symbol] = self.edit.declare(Op.ConstantFunctionPointerINTEL, type_, self.functions[symbol])
        return self.addresses[symbol]

    def constant(self, value: Value) -> Id:
        """A pointer has whatever type it comes with."""
        if value.name[0] == "@":
            return self.address(value.name)
        if (known := self._constants.get(key := value[:2])) is None:
            known = self._constants[key] = self._declare_constant(value)
        return known

    def exact_constant(self, value: Value) -> Id:
        found = self.constant(value)
        return self.fit(self._computed, found, self.type(value.type)) if value.type[0] == "p" else found

    def _declare_constant(self, value: Value) -> Id:
        type_, made = self.type(value.type), value.made
        if value.name in NULLS or value.name in UNDEFINED:
            return self.blank(value, type_)
        if (bits := bits_of(value)) is not None:
            return self.edit.constant(type_, bits)
        if made and made.op not in ("aggregate", "splat"):
            return self._expression(made, type_)
        types = [scalar(value.type)] * lanes(value.type) or self.layout.members(value.type)
        if len(types) > MAX_MEMBERS:
            raise UnsupportedError(f"a constant operand has over {MAX_MEMBERS} members", remedy="keep it in a variable")
        members = list(map(self.exact_constant, members_of(value, types)))
        is_open = any(self.edit.definitions[member].op in _OPEN_OPS for member in set(members))
        return self.edit.intern(Op.SpecConstantComposite if is_open else Op.ConstantComposite, type_, *members)

    def _expression(self, made: ll.Instruction, type_: Id) -> Id:
        first = made.operands[0]
        if made.op == "addrspacecast" and first.name in NULLS:
            return self.blank(first, type_)
        if made.op == "addrspacecast":
            return self.constant(first)
        if made.op == "getelementptr":  # it steps over bytes
            base = self.constant(first)
            base = self.fit(self._computed, base, self.edit.pointer_type(self.edit.storage(base), self.type("i8")))
            return self._computed(Op.PtrAccessChain, self.edit.type_of(base), base, self.constant(made.operands[1]))
        if made.op not in _CONSTANT_OPS:
            raise UnsupportedError(f"SPIR-V has no constant {made.op}", remedy="compute it in a kernel")
        return self._computed(_CONSTANT_OPS[made.op], type_, *map(self.exact_constant, made.operands))


_OPEN_OPS = (Op.Variable, Op.SpecConstantOp, Op.SpecConstantComposite, Op.ConstantFunctionPointerINTEL)
_CONSTANT_OPS = {
    "ptrtoint": Op.ConvertPtrToU,
    "ptrtoaddr": Op.ConvertPtrToU,
    "inttoptr": Op.ConvertUToPtr,
    "trunc": Op.SConvert,
    "bitcast": Op.Bitcast,
    "add": Op.IAdd,
    "sub": Op.ISub,
    "xor": Op.BitwiseXor,
}
