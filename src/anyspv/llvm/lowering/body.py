"""The state of a translation: a Unit for the module, and a Body for each function.

A struct or array is never an LLVM value, because LLVM takes those apart member by member however large
they are. Each is a pointer to bytes that only its defining instruction writes, and SROA undoes the copies.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

from anyspv.errors import Error, InvalidModuleError, UnsupportedError
from anyspv.llvm.data import (
    COMPOSITE_OPS,
    MAX_EMBEDDED_BYTES,
    Constants,
    builtin_of,
    checked_size,
    read_variable,
    unwrapped,
)
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import composite, from_bits, zero
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import FLOAT_TYPES, like, pointer, scalar, vector
from anyspv.llvm.primitives import DATA_LAYOUT
from anyspv.spirv.grammar import Enumerant, Op
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import VARIABLE_OPS
from anyspv.spirv.types import Type

Handler = Callable[["Body", Instruction], Value | None]
HandlerT = TypeVar("HandlerT", bound=Callable[..., Any])

ZERO_BYTE = Value("i8", "0")
_SCALAR_CONSTANTS = (Op.Constant, Op.SpecConstant)


class Handlers(dict[Enumerant, Handler]):
    """Opcode -> the function that writes its IR and returns its value."""

    def of(self, *ops: Enumerant) -> Callable[[HandlerT], HandlerT]:
        def register(handler: HandlerT) -> HandlerT:
            self.update(dict.fromkeys(ops, handler))
            return handler

        return register


def is_aggregate(own: Type) -> bool:
    return own.kind in ("struct", "array")


def stored_as(type_: str) -> str:
    """A Boolean takes a byte in memory."""
    return like(type_, "i8") if scalar(type_) == "i1" else type_


class Unit(ABC):
    """One LLVM module in the making. A subclass settles what differs between the two forms."""

    handlers: ClassVar[Mapping[Enumerant, Handler]]
    spaces: ClassVar[Mapping[Enumerant | None, int]]  # by storage class
    undefined: ClassVar[str]  # what stands for OpUndef

    contracts = False  # whether a multiplication and an addition may fuse unless decorated otherwise
    trusts_promises = True  # whether in-bounds access chains are taken at their word

    def __init__(self, module: Module) -> None:
        self.module = module
        self.constants = Constants(module)
        self.llvm = ll.Module([f'target datalayout = "{DATA_LAYOUT}"'])
        self.literals: dict[int, Value] = {}  # constants that need no instruction
        self._spellings: dict[int, str] = {}

    def spell(self, own: Type) -> str:
        """The LLVM type of a value. Raises UnsupportedError without a place."""
        if own.id not in self._spellings:
            self._spellings[own.id] = self._spell(own)
        return self._spellings[own.id]

    def _spell(self, own: Type) -> str:
        match own.kind:
            case "void":
                return "void"
            case "bool":
                return "i1"
            case "int" if own.width in (8, 16, 32, 64):
                return f"i{own.width}"
            case "float" if own.width in FLOAT_TYPES:
                return FLOAT_TYPES[own.width]
            case "vector":
                return vector(own.count, self.spell(own.element))
            case "pointer" if own.storage in self.spaces:
                return pointer(self.spaces[own.storage])
            case "struct" | "array":
                return "ptr"
        return self.spell_other(own)

    @abstractmethod
    def spell_other(self, own: Type) -> str:
        """Events, images, odd integers and the like."""

    @abstractmethod
    def storage(self, own: Type) -> str:
        """The LLVM type of a variable that holds one."""

    @abstractmethod
    def alignment(self, own: Type | None, promised: int) -> int:
        """What an access may assume, given that the module promises this much."""

    @abstractmethod
    def builtin(self, f: "Body", builtin: Enumerant, type_: str) -> Value:
        """The value of a built-in variable."""

    @abstractmethod
    def variable(self, f: "Body", inst: Instruction) -> Value:
        """The address of a program-scope variable."""

    @abstractmethod
    def aggregate(self, inst: Instruction, data: bytes) -> Value:
        """A pointer to a constant struct or array with these bytes."""

    def mark(self, f: "Body", inst: Instruction) -> None:  # noqa: B027
        """Called before the code of each instruction that can fault."""


class Body(Builder):
    """One function in the making, and the LLVM value of each id in it."""

    def __init__(self, unit: Unit) -> None:
        super().__init__(unit.llvm)
        self.unit, self.module = unit, unit.module
        self.values: dict[int, Value] = {}
        self.unaligned: set[int] = set()  # pointers into packed structs
        self.returns = "void"
        self.result: Value | None = None  # where an aggregate result goes

    @contextmanager
    def placed(self, inst: Instruction) -> Iterator[None]:
        """Give this place to any error that has none yet."""
        try:
            yield
        except Error as error:
            error.place = error.place or self.module.place(inst)
            raise

    def type(self, inst: Instruction) -> str:
        return self.unit.spell(self.module.types[inst.type])

    def __getitem__(self, value: Id) -> Value:
        if value not in self.values and value not in self.unit.literals:
            with self.in_prologue():
                self._materialize(value)
        return self.values.get(value) or self.unit.literals[value]

    def operands(self, inst: Instruction, start: int = 0) -> list[Value]:
        return [self[operand] for operand in inst.operands[start:] if type(operand) is Id]

    def translate(self, inst: Instruction) -> None:
        operation = unwrapped(inst)
        with self.placed(inst):
            handler = self.unit.handlers.get(operation.op)
            if handler is None:
                raise UnsupportedError(f"{operation.op} is not supported", remedy="see docs/language.md")
            value = handler(self, operation)
        if value is not None:
            self.values[inst.id] = value

    def _materialize(self, wanted: Id) -> None:
        """Compute a constant, or the address of a program-scope variable."""
        pending, started = [wanted], set()
        while pending:
            inst = self.module.definitions[pending[-1]]
            if inst.id in self.values or inst.id in self.unit.literals:
                pending.pop()
            elif inst.id in started:
                self.translate(inst)
            elif (value := self._simple(inst)) is not None:
                (self.unit.literals if value.is_constant else self.values)[inst.id] = value
            else:
                started.add(inst.id)
                ids = [n for n in inst.operands if type(n) is Id and n not in self.module.types]
                if started.intersection(ids) - self.values.keys():
                    raise self.module.error(InvalidModuleError, inst, "the constant depends on itself")
                pending += ids

    def _simple(self, inst: Instruction) -> Value | None:
        """None for a constant that has to be built from its operands."""
        if inst.op in VARIABLE_OPS:
            builtin = builtin_of(self.module, inst.id)
            return self.unit.variable(self, inst) if builtin is None else self._builtin_variable(inst, builtin)
        if inst.op == Op.Function or "FunctionPointer" in inst.op.name:
            raise UnsupportedError("function pointers are not supported", remedy="call the function directly")
        if inst.op != Op.Undef and inst.op.category != "Constant-Creation":
            raise InvalidModuleError(f"{inst.id!r} is not a value defined before this use", remedy="rebuild the module")
        own, type_ = self.module.types[inst.type], self.type(inst)
        if inst.op == Op.Undef:
            return self.undefined(inst)
        if inst.op == Op.ConstantNull:
            return self.zeroed(inst) if is_aggregate(own) else zero(type_)
        bits = inst.operands[0] if inst.op in _SCALAR_CONSTANTS else self.module.integer(inst.id)
        if bits is not None:
            return from_bits(type_, bits)
        image = self.unit.constants.image(inst.id) if own.size <= MAX_EMBEDDED_BYTES else None
        if inst.op not in COMPOSITE_OPS or image is None or image.pointers:
            return None
        if is_aggregate(own):
            return self.unit.aggregate(inst, image.data)
        return composite("vector", type_, self.operands(inst))

    def _builtin_variable(self, inst: Instruction, builtin: Enumerant) -> Value:
        held = read_variable(self.module, inst).type
        slot = self.slot(inst, held)
        self.store_value(held, slot, self.unit.builtin(self, builtin, self.unit.spell(held)), held.alignment)
        return self.reinterpret(slot, self.type(inst))

    def undefined(self, inst: Instruction) -> Value:
        aggregate = is_aggregate(self.module.types[inst.type])
        return self.zeroed(inst) if aggregate else Value(self.type(inst), self.unit.undefined)

    def slot(self, inst: Instruction, own: Type | None = None) -> Value:
        """Private memory for the instruction's result, or for a value of type `own`."""
        own = own or self.module.types[inst.type]
        checked_size(self.module, inst, own)
        return self.alloca(self.unit.storage(own), own.alignment)

    def zeroed(self, inst: Instruction) -> Value:
        own, slot = self.module.types[inst.type], self.slot(inst)
        self.fill(slot, ZERO_BYTE, own.size, own.alignment)
        return slot

    def private(self, value: Id) -> Value:
        """The value; for an aggregate, in private memory even if it is a constant."""
        own, found = self.module.type_of(value), self[value]
        if not is_aggregate(own) or found.type == "ptr":
            return found
        slot = self.slot(self.module.definitions[value])
        self.copy(slot, found, own.size, own.alignment)
        return slot

    def load_value(self, own: Type, address: Value, alignment: int, volatile: bool = False) -> Value:
        """Of anything but an aggregate."""
        type_ = self.unit.spell(own)
        stored = stored_as(type_)
        value = self.load(stored, address, alignment, volatile)
        return value if stored == type_ else self.compare("ne", value, 0)

    def store_value(self, own: Type, address: Value, value: Value, alignment: int, volatile: bool = False) -> None:
        if is_aggregate(own):
            self.copy(address, value, own.size, min(alignment, own.alignment), volatile)
        else:
            self.store(self.cast("zext", value, stored_as(value.type)), address, alignment, volatile)

    def assign(self, own: Type, address: Value, value: Id, alignment: int, volatile: bool = False) -> None:
        """Store the value of an id, with no temporary for a null aggregate."""
        if is_aggregate(own) and self.module.definitions[value].op in (Op.ConstantNull, Op.Undef):
            self.fill(address, ZERO_BYTE, own.size, alignment, volatile)
        else:
            self.store_value(own, address, self[value], alignment, volatile)
