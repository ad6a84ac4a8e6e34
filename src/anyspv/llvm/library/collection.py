"""The library functions that one LLVM module uses."""

import re
from collections.abc import Callable, Sequence

from anyspv.llvm.library import conversions, table
from anyspv.llvm.library.call import Call
from anyspv.llvm.library.expression import Value
from anyspv.spirv.grammar import Enumerant


class Library:
    """Hands out the symbols of `internal alwaysinline` functions, and then their definitions.

    Types are LLVM's text, such as "<4 x float>". Those that do not fit the instruction raise UnsupportedError.
    A symbol is `@library.NAME.RESULT.PARAMETER...`. A lane-by-lane vector function calls the scalar one.
    """

    def __init__(self) -> None:
        self._definitions: dict[str, str] = {}

    def extended(
        self, instruction: Enumerant, result: str, parameters: Sequence[str], literals: Sequence[int] = ()
    ) -> str:
        """The function for an OpenCL.std instruction other than printf."""
        return self._instruction(Call(instruction.name, result, parameters, [int(literal) for literal in literals]))

    def conversion(self, op: Enumerant, result: str, source: str, rounding: Enumerant | None, saturated: bool) -> str:
        """The function for a numeric conversion, under its FPRoundingMode and SaturatedConversion decorations."""
        call = Call(op.name, result, [source], [])
        return self._define(
            call, lambda call: conversions.write(call, op, rounding, saturated), rounding, "sat" if saturated else None
        )

    def text(self) -> str:
        """The definition of each function asked for so far."""
        return "\n".join(self._definitions.values())

    def _instruction(self, call: Call) -> str:
        return self._define(call, lambda call: table.write(call, self._instruction))

    def _define(self, call: Call, write: Callable[[Call], Sequence[Value]], *modes: object) -> str:
        parts = [call.name, call.result_type, *call.parameters, *call.literals, *modes]
        symbol = "@library." + ".".join(re.sub(r"\W", "", str(part)) for part in parts if part is not None)
        if symbol not in self._definitions:
            self._definitions[symbol] = call.define(symbol, write(call))
        return symbol
