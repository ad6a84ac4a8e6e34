"""Write the functions that stand in for instructions, with Python's operators."""

import struct
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeAlias

from anyspv.spirv.grammar import Enumerant, MemoryAccess, Op, OpenCLStd
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.transforms.editor import Editor

Operand: TypeAlias = "Value | int | float | tuple[int, ...]"
"""A number, a tuple of lanes or a scalar takes the type of the value that it meets."""

Arm: TypeAlias = "Callable[[], Value | None]"


class Value:
    """A scalar, vector or pointer in the function being written. Integers are ordered as signed."""

    def __init__(self, code: "Code", id: Id) -> None:
        self.code, self.id, self.type = code, id, code.edit.type_of(id)
        self.lanes = code.edit.lanes(self.type)
        self._scalar_op = code.edit.definitions[code.edit.scalar(self.type)].op

    @property
    def is_float(self) -> bool:
        return self._scalar_op is Op.TypeFloat

    def like(self, other: Operand) -> "Value":
        return other.splat(self.lanes) if isinstance(other, Value) else self.code.constant(self.type, other)

    def splat(self, lanes: int) -> "Value":
        return self if self.lanes == lanes else self.code.vector([self] * lanes)

    def __getitem__(self, lane: int) -> "Value":
        if self.lanes == 1:
            return self
        return self.code.emit(Op.CompositeExtract, self.code.edit.scalar(self.type), self, lane)

    def components(self) -> list["Value"]:
        return [self[lane] for lane in range(self.lanes)]

    def shuffled(self, *lanes: int) -> "Value":
        edit = self.code.edit
        return self.code.emit(
            Op.VectorShuffle, edit.vector_type(edit.scalar(self.type), len(lanes)), self, self, *lanes
        )

    def apply(self, op: Enumerant, other: Operand) -> "Value":
        return self.code.emit(op, self.type, self, self.like(other))

    def test(self, op: Enumerant, other: Operand) -> "Value":
        return self.code.emit(op, self.code.edit.bool_type(self.lanes), self, self.like(other))

    def std(self, function: Enumerant, *others: Operand) -> "Value":
        operands = [each.id for each in (self, *map(self.like, others))]
        return Value(self.code, self.code.edit.std(function, self.type, *operands))

    def __add__(self, other: Operand) -> "Value":
        return self.apply(Op.FAdd if self.is_float else Op.IAdd, other)

    def __sub__(self, other: Operand) -> "Value":
        return self.apply(Op.FSub if self.is_float else Op.ISub, other)

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: Operand) -> "Value":
        return self.apply(Op.FMul if self.is_float else Op.IMul, other)

    def __and__(self, other: Operand) -> "Value":
        return self.apply(Op.LogicalAnd if self._scalar_op is Op.TypeBool else Op.BitwiseAnd, other)

    def __or__(self, other: Operand) -> "Value":
        return self.apply(Op.LogicalOr if self._scalar_op is Op.TypeBool else Op.BitwiseOr, other)

    def __invert__(self) -> "Value":
        return self.code.emit(Op.LogicalNot, self.type, self)

    def __lshift__(self, other: Operand) -> "Value":
        return self.apply(Op.ShiftLeftLogical, other)

    def __rshift__(self, other: Operand) -> "Value":
        """Brings in zeros."""
        return self.apply(Op.ShiftRightLogical, other)

    def __lt__(self, other: Operand) -> "Value":
        return self.test(Op.FOrdLessThan if self.is_float else Op.SLessThan, other)

    def __gt__(self, other: Operand) -> "Value":
        return self.test(Op.FOrdGreaterThan if self.is_float else Op.SGreaterThan, other)

    def equals(self, other: Operand) -> "Value":
        return self.test(Op.FOrdEqual if self.is_float else Op.IEqual, other)

    def has(self, bit: int) -> "Value":
        return (self & bit).test(Op.INotEqual, 0)

    def is_among(self, numbers: Iterable[int]) -> "Value":
        """For a 32-bit integer. It and the numbers are below 32."""
        return (self.like(sum(1 << number for number in numbers)) >> self).has(1)

    def unless(self, condition: "Value", other: Operand) -> "Value":
        """`other` where the condition holds."""
        return self.code.emit(Op.Select, self.type, condition.splat(self.lanes), self.like(other), self)

    def clamped(self, low: Operand, high: Operand) -> "Value":
        """A NaN gives `low`. Unlike fmax and fmin, each of these selects is one instruction on x86."""
        if not self.is_float:
            return self.std(OpenCLStd.s_max, low).std(OpenCLStd.s_min, high)
        raised = self.like(low).unless(self > low, self)
        return self.like(high).unless(raised < high, raised)

    def cast(self, op: Enumerant, scalar: Id) -> "Value":
        edit = self.code.edit
        return Value(self.code, edit.convert(op, edit.vector_type(scalar, self.lanes), self.id))

    def resized(self, bits: int) -> "Value":
        """An integer is taken as unsigned."""
        if self.is_float:
            return self.cast(Op.FConvert, self.code.edit.float_type(bits))
        return self.cast(Op.UConvert, self.code.edit.int_type(bits))

    def to_float(self) -> "Value":
        return self.cast(Op.ConvertSToF, self.code.edit.float_type(32))

    def to_int(self) -> "Value":
        return self.cast(Op.ConvertFToS, self.code.edit.int_type(32))

    def element(self, index: "Value") -> "Value":
        return self.code.emit(Op.InBoundsPtrAccessChain, self.type, self, index)

    def load(self, of_type: Id, alignment: int) -> "Value":
        pointer = self.code.edit.point_at(of_type, self.id)
        return self.code.emit(Op.Load, of_type, pointer, int(MemoryAccess.Aligned), alignment)

    def store(self, value: "Value", alignment: int) -> None:
        edit = self.code.edit
        edit.emit(Op.Store, NO_ID, edit.point_at(value.type, self.id), value.id, int(MemoryAccess.Aligned), alignment)


class Code:
    """The place where new instructions go. Only in a function of its own does it have a `block`, and may branch."""

    def __init__(self, edit: Editor, block: Id = NO_ID) -> None:
        self.edit, self.block = edit, block

    def emit(self, op: Enumerant, result_type: Id, *operands: Any) -> Value:
        ids = (operand.id if isinstance(operand, Value) else operand for operand in operands)
        return Value(self, self.edit.emit(op, result_type, *ids))

    def constant(self, of_type: Id, number: float | tuple[int, ...]) -> Value:
        edit, scalar = self.edit, self.edit.scalar(of_type)
        if isinstance(number, tuple):
            lanes = (self.constant(scalar, each).id for each in number)
            return Value(self, edit.intern(Op.ConstantComposite, of_type, *lanes))
        if edit.definitions[scalar].op is Op.TypeFloat:
            (number,) = struct.unpack("I", struct.pack("f", number))
        return Value(self, edit.constant(of_type, int(number)))

    def int(self, number: int) -> Value:
        return self.constant(self.edit.int_type(32), number)

    def float(self, number: float) -> Value:
        return self.constant(self.edit.float_type(32), number)

    def vector(self, lanes: list[Value]) -> Value:
        if len(lanes) == 1:
            return lanes[0]
        return self.emit(Op.CompositeConstruct, self.edit.vector_type(lanes[0].type, len(lanes)), *lanes)

    def _arms(self, arms: Mapping[Id, Arm]) -> Any:
        edit, end = self.edit, self.edit.new_id()
        arrivals = []
        for label, arm in arms.items():
            self.block = edit.emit(Op.Label, NO_ID, result=label)
            arrivals += [arm(), self.block]
            edit.emit(Op.Branch, NO_ID, end)
        self.block = edit.emit(Op.Label, NO_ID, result=end)
        return self.emit(Op.Phi, arrivals[0].type, *arrivals) if isinstance(arrivals[0], Value) else None

    def branch(self, condition: Value, then: Arm, otherwise: Arm = lambda: None) -> Any:
        """The value of the arm that runs, if they have values."""
        arms = {self.edit.new_id(): arm for arm in (then, otherwise)}
        self.edit.emit(Op.BranchConditional, NO_ID, condition.id, *arms)
        return self._arms(arms)

    def switch(self, selector: Value, cases: Mapping[Any, Arm], default: Arm) -> Any:
        """As `branch`, for a 32-bit integer."""
        labels, other = {number: self.edit.new_id() for number in cases}, self.edit.new_id()
        self.edit.emit(Op.Switch, NO_ID, selector.id, other, *(each for pair in labels.items() for each in pair))
        return self._arms({labels[number]: arm for number, arm in cases.items()} | {other: default})

    def call(self, body: Callable[..., Value | None], result_type: Id, *arguments: Value, **fixed: Hashable) -> Value:
        """Call the function that `body(*parameters, **fixed)` writes. A module has one for each `fixed`."""

        def write(entry: Id, *parameters: Id) -> Id:
            code = Code(self.edit, entry)
            result = body(*(Value(code, parameter) for parameter in parameters), **fixed)
            return self.edit.emit(Op.Return, NO_ID) if result is None else result.id

        return Value(self, self.edit.call((body, *fixed.items()), result_type, [each.id for each in arguments], write))


def look_up(key: Value, table: Mapping[int, Value]) -> Value:
    """By selects, so that a known key leaves no code. Keys are below 32, and any other gives the commonest value."""
    keys: dict[Id, list[int]] = {}
    for number, value in table.items():
        keys.setdefault(value.id, []).append(number)
    commonest, *others = sorted(keys.values(), key=len, reverse=True)
    result = table[commonest[0]]
    for numbers in others:
        result = result.unless(key.is_among(numbers), table[numbers[0]])
    return result
