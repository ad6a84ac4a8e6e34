"""The constants and approximations that scripts/fit_coefficients.py derives. That script defines each one."""

import json
from collections.abc import Sequence
from pathlib import Path

from anyspv.llvm.library.expression import Value
from anyspv.llvm.library.floats import mad
from anyspv.llvm.library.pairs import Pair
from anyspv.llvm.library.scalars import Scalar

_TABLES: dict[str, dict[str, list[float]]] = json.loads(Path(__file__).with_name("coefficients.json").read_bytes())
_LONGEST_CHAIN = 8


def terms(name: str, type: Scalar) -> list[float]:
    """A polynomial's coefficients from the constant up, or the parts of a constant from the largest down."""
    return _TABLES[type.name][name]


def pair(name: str, like: Value) -> Pair:
    high, low, *_ = terms(name, like.type)
    return Pair(like.like(high), like.like(low))


def evaluate(coefficients: Sequence[float], x: Value) -> Value:
    if len(coefficients) > _LONGEST_CHAIN:
        # Two chains in x**2 halve the latency. The largest term is added last, so it is rounded only once.
        square = x * x
        rest = mad(evaluate(coefficients[2::2], square), x, evaluate(coefficients[1::2], square))
        return mad(rest, x, coefficients[0])
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = mad(total, x, coefficient)
    return total


def approximation(name: str, x: Value) -> Value:
    """The named polynomial or rational function."""
    numerator = evaluate(terms(name, x.type), x)
    denominator = _TABLES[x.type.name].get(f"{name}/denominator")
    return numerator / evaluate(denominator, x) if denominator else numerator


def odd_approximation(name: str, x: Value, square: Value) -> Value:
    """x + x**3 * P(x**2)"""
    return mad(x * square, approximation(name, square), x)
