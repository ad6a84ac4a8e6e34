"""Itanium mangling, as clang does it for OpenCL C's built-in functions."""

from collections.abc import Sequence

from anyspv.llvm.ir.types import is_float, lanes, width
from anyspv.transforms.builtin_calls.names import FLOAT_CODES, INTEGER_CODES

# A fundamental type's code, or a prefix and what it applies to. Only the latter are abbreviated when they recur.
Parameter = str | tuple[str, "Parameter"]


def number(type_: str, unsigned: bool = False) -> Parameter:
    """An LLVM scalar or vector type."""
    bits = width(type_)
    code = FLOAT_CODES[bits] if is_float(type_) else "b" if bits == 1 else INTEGER_CODES.get((bits, unsigned))
    code = code or f"D{'U' if unsigned else 'B'}{bits}_"
    return (f"Dv{lanes(type_)}_", code) if lanes(type_) else code


def named(name: str) -> Parameter:
    return f"{len(name)}{name}", ""


def pointer_to(pointee: Parameter, space: int, qualifiers: str = "") -> Parameter:
    """`qualifiers` has V for volatile and K for const."""
    qualifiers = f"U3AS{space}" * (space != 0) + qualifiers
    return "P", (qualifiers, pointee) if qualifiers else pointee


def mangled(name: str, parameters: Sequence[Parameter]) -> str:
    seen: list[Parameter] = []

    def spell(parameter: Parameter) -> str:
        if isinstance(parameter, str):
            return parameter
        if parameter in seen:
            return f"S{_sequence_id(seen.index(parameter))}_"
        text = parameter[0] + spell(parameter[1])
        seen.append(parameter)
        return text

    return f"_Z{len(name)}{name}{''.join(map(spell, parameters)) or 'v'}"


def _sequence_id(index: int) -> str:
    """Nothing for the first, then counting in base 36."""
    digits, rest = "", index - 1
    while index and (rest or not digits):
        rest, digit = divmod(rest, 36)
        digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[digit] + digits
    return digits
