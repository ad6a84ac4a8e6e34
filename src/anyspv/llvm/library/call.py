"""One use of an instruction: its operands and result as LLVM types them, and the function that results."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from anyspv.errors import UnsupportedError
from anyspv.llvm.library.expression import Code, Value
from anyspv.llvm.library.scalars import BY_NAME, Scalar

LANE_COUNTS = (1, 2, 3, 4, 8, 16)

_VECTOR = re.compile(r"<(\d+) x (\w+)>")
_POINTER = re.compile(r"ptr( addrspace\(\d+\))?")


class Shape(NamedTuple):
    """A scalar, which has one lane, or a vector."""

    scalar: Scalar
    lanes: int

    def __str__(self) -> str:
        return self.scalar.name if self.lanes == 1 else f"<{self.lanes} x {self.scalar.name}>"


class Call:
    """What a family's function sees of an instruction. Each accessor refuses an operand of the wrong kind."""

    def __init__(self, name: str, result: str, parameters: Sequence[str], literals: Sequence[int]) -> None:
        self.name, self.result_type, self.parameters, self.literals = name, result, parameters, literals
        self.code = Code()

    def misfit(self) -> UnsupportedError:
        operands = ", ".join([*self.parameters, *map(str, self.literals)])
        return UnsupportedError(
            f"{self.name} is not defined for operands ({operands}) and result {self.result_type}",
            remedy="give the instruction the types that its specification asks for",
        )

    def require(self, condition: bool) -> None:
        if not condition:
            raise self.misfit()

    def expect(self, parameters: int, literals: int = 0) -> None:
        self.require((len(self.parameters), len(self.literals)) == (parameters, literals))

    @property
    def result(self) -> Shape:
        return self._parse(self.result_type)

    def shape(self, index: int) -> Shape:
        return self._parse(self.parameters[index])

    def lanes(self, index: int) -> list[Value]:
        """The components of an operand."""
        return self._unpack(self.shape(index), f"%p{index}")

    def pointer(self, index: int) -> str:
        self.require(_POINTER.fullmatch(self.parameters[index]) is not None)
        return f"{self.parameters[index]} %p{index}"

    def advanced(self, index: int, offset: Value) -> str:
        """A pointer operand, advanced by `offset` bytes."""
        address = self.code.assign(f"getelementptr i8, {self.pointer(index)}, {offset}")
        return f"{self.parameters[index]} {address}"

    def load(self, shape: Shape, pointer: str) -> list[Value]:
        return self._unpack(shape, self.code.assign(f"load {shape}, {pointer}, align {shape.scalar.width // 8}"))

    def store(self, lanes: Sequence[Value], pointer: str) -> None:
        self.code.do(f"store {self._pack(lanes)}, {pointer}, align {lanes[0].type.width // 8}")

    def define(self, symbol: str, result: Sequence[Value]) -> str:
        """End the function by returning these lanes, or nothing if there are none, and give its text."""
        returned = self._pack(result) if result else "void "
        self.require(returned.startswith(f"{self.result_type} "))
        self.code.do(f"ret {returned}")
        parameters = ", ".join(f"{type} %p{index}" for index, type in enumerate(self.parameters))
        head = f"define internal {self.result_type} {symbol}({parameters}) alwaysinline nounwind {{"
        return "\n".join([head, *self.code.lines, "}\n"])

    def _parse(self, type: str) -> Shape:
        vector = _VECTOR.fullmatch(type)
        name, lanes = (vector[2], int(vector[1])) if vector else (type, 1)
        self.require(name in BY_NAME and (not vector or lanes in LANE_COUNTS[1:]))
        return Shape(BY_NAME[name], lanes)

    def _unpack(self, shape: Shape, name: str) -> list[Value]:
        if shape.lanes == 1:
            return [Value(self.code, shape.scalar, name)]
        return [self.code.value(shape.scalar, f"extractelement {shape} {name}, i32 {n}") for n in range(shape.lanes)]

    def _pack(self, lanes: Sequence[Value]) -> str:
        if len(lanes) == 1:
            return str(lanes[0])
        shape, name = Shape(lanes[0].type, len(lanes)), "poison"
        for n, lane in enumerate(lanes):
            name = self.code.assign(f"insertelement {shape} {name}, {lane}, i32 {n}")
        return f"{shape} {name}"
