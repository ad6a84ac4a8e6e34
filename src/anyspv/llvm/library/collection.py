"""The library functions that one LLVM module uses."""

import re
from collections.abc import Callable, Sequence

from anyspv.llvm.ir import model as ll
from anyspv.llvm.library import conversions, table
from anyspv.llvm.library.call import Call
from anyspv.llvm.library.expression import Value
from anyspv.spirv.grammar import Enumerant


class Library:
    """Defines `internal alwaysinline` functions in a module, and hands out their symbols.

    Types are LLVM's text, such as "<4 x float>". Those that do not fit the instruction raise UnsupportedError.
    A symbol is `@library.NAME.RESULT.PARAMETER...`. A lane-by-lane vector function calls the scalar one.
    """

    def __init__(self, module: ll.Module) -> None:
        self.module = module
        self.instructions: dict[str, str] = {}  # the name of the one that each symbol stands for

    def extended(
        self, instruction: Enumerant, result: str, parameters: Sequence[str], literals: Sequence[int] = ()
    ) -> str:
        """The function for an OpenCL.std instruction other than printf."""
        return self._instruction(Call(self.module, instruction.name, result, parameters, [*map(int, literals)]))

    def conversion(self, op: Enumerant, result: str, source: str, rounding: Enumerant | None, saturated: bool) -> str:
        """The function for a numeric conversion, under its FPRoundingMode and SaturatedConversion decorations."""
        call = Call(self.module, op.name, result, [source], [])
        return self._define(
            call, lambda call: conversions.write(call, op, rounding, saturated), rounding, "sat" if saturated else None
        )

    def _instruction(self, call: Call) -> str:
        return self._define(call, lambda call: table.write(call, self._instruction))

    def _define(self, call: Call, write: Callable[[Call], Sequence[Value]], *modes: object) -> str:
        parts = [call.name, call.result_type, *call.parameters, *call.literals, *modes]
        symbol = "@library." + ".".join(re.sub(r"\W", "", str(part)) for part in parts if part is not None)
        if symbol not in self.instructions:
            call.define(symbol, write(call))
            self.instructions[symbol] = call.name
        return symbol
