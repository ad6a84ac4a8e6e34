"""One use of an instruction: its operands and result as LLVM types them, and the function that results."""

from collections.abc import Sequence
from typing import NamedTuple

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir import types
from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.library.expression import Value
from anyspv.llvm.library.scalars import BY_NAME, Scalar

LANE_COUNTS = (1, 2, 3, 4, 8, 16)


class Shape(NamedTuple):
    """A scalar, which has one lane, or a vector."""

    scalar: Scalar
    lanes: int

    def __str__(self) -> str:
        return types.vector(self.lanes * (self.lanes > 1), self.scalar.name)


class Call:
    """What a family's function sees of an instruction. Each accessor refuses an operand of the wrong kind."""

    def __init__(
        self, module: ll.Module, name: str, result: str, parameters: Sequence[str], literals: Sequence[int]
    ) -> None:
        self.name, self.result_type, self.parameters, self.literals = name, result, parameters, literals
        self.code = Builder(module)
        self._operands = [ll.Value(type, f"%p{index}") for index, type in enumerate(parameters)]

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
        return self._unpack(self.shape(index), self._operands[index])

    def pointer(self, index: int) -> ll.Value:
        self.require(types.is_pointer(self.parameters[index]) and not types.lanes(self.parameters[index]))
        return self._operands[index]

    def load(self, shape: Shape, pointer: ll.Value) -> list[Value]:
        return self._unpack(shape, self.code.load(str(shape), pointer, shape.scalar.width // 8))

    def store(self, lanes: Sequence[Value], pointer: ll.Value) -> None:
        self.code.store(self.code.join([lane.raw for lane in lanes]), pointer, lanes[0].type.width // 8)

    def define(self, symbol: str, result: Sequence[Value]) -> None:
        """End the function by returning these lanes, or nothing if there are none."""
        returned = self.code.join([lane.raw for lane in result]) if result else NOTHING
        self.require(returned.type == self.result_type)
        self.code.ret(returned)
        self.code.define(symbol, returned.type, self._operands, flags=["internal"], attributes="alwaysinline nounwind")

    def _parse(self, type: str) -> Shape:
        self.require(types.scalar(type) in BY_NAME and types.lanes(type) in (0, *LANE_COUNTS[1:]))
        return Shape(BY_NAME[types.scalar(type)], types.lanes(type) or 1)

    def _unpack(self, shape: Shape, whole: ll.Value) -> list[Value]:
        return [Value(self.code, shape.scalar, lane) for lane in self.code.split(whole)]
