"""Write Shader-dialect SPIR-V as expressions: arithmetic on a Value appends an instruction.

Scalar types have the kernel IR's names. Integer operators are unsigned, comparisons of floats are false for NaN,
and a Python number takes the type of the Value beside it. The driver may not rearrange any float operation.
"""

import struct
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from anyspv.codegen import ir
from anyspv.environments.vulkan import Features
from anyspv.errors import UnsupportedError
from anyspv.spirv import binary
from anyspv.spirv.grammar import INSTRUCTION_SETS, Capability, Decoration, Enumerant, Op, StorageClass
from anyspv.spirv.instruction import NO_ID, Id, Instruction, Wide
from anyspv.transforms import layout

GLSL = INSTRUCTION_SETS["GLSL.std.450"].instructions
VERSION = (1, 5)  # Vulkan 1.2's

TypeName: TypeAlias = str | Id  # a scalar's name, or any other type's id
Operand: TypeAlias = "Value | float"

_FLOAT_CODES = {"float": "<f", "double": "<d"}
_NEUTRAL = {Op.IAdd: 0, Op.ISub: 0, Op.IMul: 1, Op.BitwiseOr: 0, Op.ShiftLeftLogical: 0, Op.ShiftRightLogical: 0}


def _arithmetic(
    integer: Enumerant, floating: Enumerant | None = None, logical: Enumerant | None = None
) -> Callable[["Value", Operand], "Value"]:
    def operator(self: "Value", other: Operand) -> "Value":
        op = floating if self.is_float else logical if self.type == "i1" else integer
        assert op, f"not an operation on {self.type}"
        return self.apply(op, other)

    return operator


def _comparison(integer: Enumerant, floating: Enumerant) -> Callable[["Value", Operand], "Value"]:
    return lambda self, other: self.test(floating if self.is_float else integer, other)


class Value:
    """A result in the shader under construction."""

    __slots__ = ("builder", "id", "type")

    def __init__(self, builder: "Builder", type_: Any, id_: Id) -> None:
        self.builder, self.type, self.id = builder, type_, id_

    def __bool__(self) -> bool:
        raise TypeError("a Value is known only when the shader runs; use select")

    @property
    def is_float(self) -> bool:
        return self.type in _FLOAT_CODES

    @property
    def width(self) -> int:
        return ir.bits(self.type)

    def like(self, other: Operand) -> "Value":
        return other if isinstance(other, Value) else self.builder.number(self.type, other)

    def apply(self, op: Enumerant, *others: Operand) -> "Value":
        """An instruction whose result has this value's type."""
        if op in _NEUTRAL and isinstance(others[0], int) and others[0] == _NEUTRAL[op]:
            return self
        result = self.builder.emit(op, self.type, self, *map(self.like, others))
        return self.builder.exact(result) if self.is_float else result

    def test(self, op: Enumerant, *others: Operand) -> "Value":
        return self.builder.emit(op, "i1", self, *map(self.like, others))

    def glsl(self, function: Enumerant, *others: Operand) -> "Value":
        builder = self.builder
        imported = builder.intern(Op.ExtInstImport, NO_ID, "GLSL.std.450")
        result = builder.emit(Op.ExtInst, self.type, imported, function, self, *map(self.like, others))
        return builder.exact(result) if self.is_float else result

    __add__ = _arithmetic(Op.IAdd, Op.FAdd)
    __sub__ = _arithmetic(Op.ISub, Op.FSub)
    __mul__ = _arithmetic(Op.IMul, Op.FMul)
    __truediv__ = _arithmetic(Op.UDiv, Op.FDiv)
    __mod__ = _arithmetic(Op.UMod)
    __and__ = _arithmetic(Op.BitwiseAnd, logical=Op.LogicalAnd)
    __or__ = _arithmetic(Op.BitwiseOr, logical=Op.LogicalOr)
    __xor__ = _arithmetic(Op.BitwiseXor, logical=Op.LogicalNotEqual)
    __lshift__ = _arithmetic(Op.ShiftLeftLogical)
    __rshift__ = _arithmetic(Op.ShiftRightLogical)
    __lt__ = _comparison(Op.ULessThan, Op.FOrdLessThan)
    __le__ = _comparison(Op.ULessThanEqual, Op.FOrdLessThanEqual)
    __gt__ = _comparison(Op.UGreaterThan, Op.FOrdGreaterThan)
    __ge__ = _comparison(Op.UGreaterThanEqual, Op.FOrdGreaterThanEqual)
    equals = _comparison(Op.IEqual, Op.FOrdEqual)
    differs = _comparison(Op.INotEqual, Op.FOrdNotEqual)

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __neg__(self) -> "Value":
        return self.apply(Op.FNegate if self.is_float else Op.SNegate)

    def __invert__(self) -> "Value":
        return self.apply(Op.LogicalNot if self.type == "i1" else Op.Not)

    def to(self, type_: str) -> "Value":
        """Resize an unsigned integer or a float, or make a Boolean 0 or 1."""
        if self.type == type_:
            return self
        if self.type == "i1":
            return select(self, self.builder.constant(type_, 1), 0)
        if self.is_float:  # else a driver may merge two conversions, and so skip a rounding
            return self.builder.exact(self.builder.emit(Op.FConvert, type_, self))
        return self.builder.emit(Op.UConvert, type_, self)

    def view(self, type_: str) -> "Value":
        """The same bits as another type."""
        return self if self.type == type_ else self.builder.emit(Op.Bitcast, type_, self)

    @property
    def bits(self) -> "Value":
        return self.view(f"i{self.width}")


def select(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    model = next(value for value in (chosen, otherwise) if isinstance(value, Value))
    return model.builder.emit(Op.Select, model.type, condition, model.like(chosen), model.like(otherwise))


class Cell:
    """A variable of the current function. Drivers turn these into registers."""

    def __init__(self, builder: "Builder", type_: TypeName) -> None:
        self._builder, self._type = builder, type_
        self._pointer = builder.function_variable(type_)

    @classmethod
    def holding(cls, value: Value) -> "Cell":
        cell = cls(value.builder, value.type)
        cell.set(value)
        return cell

    def get(self) -> Value:
        return self._builder.emit(Op.Load, self._type, self._pointer)

    def set(self, value: Value) -> None:
        self._builder.do(Op.Store, self._pointer, value)


class Builder:
    """One shader for a device that has `features`."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.used_features: set[str] = set()
        self.interface: list[Id] = []
        self.float_widths: set[int] = set()
        self._bound = 1
        self._head: list[Instruction] = []
        self._functions: list[Instruction] = []
        self._interned: dict[Hashable, Id] = {}
        # Of the function being written:
        self._variables: list[Instruction] = []
        self._code: list[Instruction] = []
        self._loop_ends: list[Id] = []

    # Declarations

    def new_id(self) -> Id:
        self._bound += 1
        return Id(self._bound - 1)

    def _instruction(self, op: Enumerant, type_: TypeName, operands: tuple[Any, ...]) -> Instruction:
        plain = tuple(operand.id if isinstance(operand, Value) else operand for operand in operands)
        return Instruction(op, self.type(type_), self.new_id() if op.has_result else NO_ID, plain)

    def declare(self, op: Enumerant, type_: TypeName, *operands: Any) -> Id:
        """Add an instruction outside the functions."""
        self._head.append(inst := self._instruction(op, type_, operands))
        return inst.id

    def intern(self, op: Enumerant, type_: TypeName, *operands: Any) -> Id:
        """Like `declare`, but reuse an equal declaration."""
        key = (op, type_, operands)
        if key not in self._interned:
            self._interned[key] = self.declare(op, type_, *operands)
        return self._interned[key]

    def decorate(self, target: Id, decoration: Enumerant, *parameters: Any) -> None:
        self.declare(Op.Decorate, NO_ID, target, decoration, *parameters)

    def exact(self, value: Value) -> Value:
        self.decorate(value.id, Decoration.NoContraction)
        return value

    def has(self, feature: str) -> bool:
        return feature in self.features.names

    def require(self, feature: str, *capabilities: Enumerant) -> None:
        """Note that the shader needs one of Vulkan's features, and declare the capabilities that it enables."""
        if not self.has(feature):
            raise UnsupportedError(f"it needs Vulkan's {feature}", remedy="choose a device that has that feature")
        self.used_features.add(feature)
        for capability in capabilities:
            self.intern(Op.Capability, NO_ID, capability)
            if capability.version is None:
                self.intern(Op.Extension, NO_ID, capability.extensions[0])

    def type(self, name: TypeName) -> Id:
        if isinstance(name, Id):
            return name
        if name not in self._interned:
            self._interned[name] = self._scalar_type(name)
        return self._interned[name]

    def _scalar_type(self, name: str) -> Id:
        if name in ("void", "i1"):
            return self.declare(Op.TypeVoid if name == "void" else Op.TypeBool, NO_ID)
        width = ir.bits(name)
        if name == "double":
            self.require("shaderFloat64", Capability.Float64)
        if name in _FLOAT_CODES:
            self.float_widths.add(width)
            return self.declare(Op.TypeFloat, NO_ID, width)
        if width > 64:
            return self.intern(Op.TypeArray, NO_ID, self.type("i64"), self.constant("i32", width // 64).id)
        return self.declare(Op.TypeInt, NO_ID, width, 0)

    def pointer_type(self, storage: Enumerant, pointee: TypeName) -> Id:
        return self.intern(Op.TypePointer, NO_ID, storage, self.type(pointee))

    def vector_type(self, lanes: int) -> Id:
        return self.intern(Op.TypeVector, NO_ID, self.type("i32"), lanes)

    def constant(self, type_: str, bits: int) -> Value:
        width = ir.bits(type_)
        if width == 1:
            return Value(self, type_, self.intern(Op.ConstantTrue if bits else Op.ConstantFalse, type_))
        if width > 64:
            limbs = [self.constant("i64", bits >> shift).id for shift in range(0, width, 64)]
            return Value(self, type_, self.intern(Op.ConstantComposite, type_, *limbs))
        return Value(self, type_, self.intern(Op.Constant, type_, (Wide if width > 32 else int)(bits % (1 << width))))

    def number(self, type_: str, number: float) -> Value:
        if type_ in _FLOAT_CODES:
            number = int.from_bytes(struct.pack(_FLOAT_CODES[type_], number), "little")
        return self.constant(type_, int(number))

    def global_variable(self, storage: Enumerant, type_: TypeName) -> Id:
        self.interface.append(self.declare(Op.Variable, self.pointer_type(storage, type_), storage))
        return self.interface[-1]

    def function_variable(self, type_: TypeName) -> Id:
        storage = StorageClass.Function
        self._variables.append(self._instruction(Op.Variable, self.pointer_type(storage, type_), (storage,)))
        return self._variables[-1].id

    # Code

    def emit(self, op: Enumerant, type_: TypeName, *operands: Any) -> Value:
        self._code.append(inst := self._instruction(op, type_, operands))
        return Value(self, type_, inst.id)

    def do(self, op: Enumerant, *operands: Any) -> None:
        self.emit(op, NO_ID, *operands)

    def _start(self, label: Id) -> None:
        self._code.append(Instruction(Op.Label, NO_ID, label))

    def _jump(self, label: Id) -> None:
        if not self._code or self._code[-1].op is not Op.Branch:  # an arm may have left its loop already
            self.do(Op.Branch, label)

    def branch(self, condition: Value, yes: Callable[[], object], no: Callable[[], object] = lambda: None) -> None:
        first, second, merge = self.new_id(), self.new_id(), self.new_id()
        self.do(Op.SelectionMerge, merge, 0)
        self.do(Op.BranchConditional, condition, first, second)
        for label, arm in ((first, yes), (second, no)):
            self._start(label)
            arm()
            self._jump(merge)
        self._start(merge)

    @contextmanager
    def loop(self) -> Iterator[None]:
        """Repeat what the `with` statement writes, until `leave_loop`."""
        header, body, again, end = (self.new_id() for _ in range(4))
        self._jump(header)
        self._start(header)
        self.do(Op.LoopMerge, end, again, 0)
        self._jump(body)
        self._start(body)
        self._loop_ends.append(end)
        yield
        self._loop_ends.pop()
        self._jump(again)
        self._start(again)
        self._jump(header)
        self._start(end)

    def leave_loop(self) -> None:
        """The last thing that an arm of `branch` writes."""
        self._jump(self._loop_ends[-1])

    def function(self, result: str, parameters: list[TypeName], body: Callable[..., Value | None]) -> Id:
        """Define a function. `body` takes its parameters, writes its code, and returns its result."""
        outer = self._variables, self._code
        signature = self.intern(Op.TypeFunction, NO_ID, *map(self.type, (result, *parameters)))
        self._code = opening = list[Instruction]()
        function = self.emit(Op.Function, result, 0, signature)
        arguments = [self.emit(Op.FunctionParameter, type_) for type_ in parameters]
        self._start(self.new_id())
        self._variables, self._code = [], []
        if (value := body(*arguments)) is None:
            self.do(Op.Return)
        else:
            self.do(Op.ReturnValue, value)
        self.do(Op.FunctionEnd)
        self._functions += opening + self._variables + self._code
        self._variables, self._code = outer
        return function.id

    def call(self, body: Callable[..., Value], *arguments: Value) -> Value:
        """Like `body(*arguments)`, with its code written once. The result has the first argument's type."""
        types = [argument.type for argument in arguments]
        key = (body, *types)
        if key not in self._interned:
            self._interned[key] = self.function(types[0], types, body)
        return self.emit(Op.FunctionCall, types[0], self._interned[key], *arguments)

    def finish(self) -> bytes:
        instructions = layout.join(layout.split(self._head + self._functions))
        if self._bound > binary.MAX_BOUND:
            raise UnsupportedError("its shader would have more results than SPIR-V allows", remedy="split the kernel")
        return binary.encode(binary.Header(VERSION, 0, self._bound), instructions)
