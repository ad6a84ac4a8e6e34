"""Derive the constants and minimax approximations of the maths library, and write coefficients.json.

    python scripts/fit_coefficients.py [NAME...]      (needs mpmath; with names, refits only those)

Each line printed gives the error of one approximation with its coefficients rounded, in units of the type's
rounding error, half its epsilon.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mpmath import mp, mpf

mp.prec = 320
OUTPUT = Path(__file__).parents[1] / "src/anyspv/llvm/library/coefficients.json"
PRECISIONS = {"float": 24, "double": 53}
GRID_POINTS = 1200


class Fit(NamedTuple):
    """Minimise the largest |weight * (approximation - function)|. With no weight, the relative error."""

    function: Callable
    interval: tuple
    degrees: dict  # by type: a polynomial's, or those of a numerator and a denominator
    weight: Callable | None = None
    stretch: float = 0  # crowds the grid towards the start of a long interval


def polynomial(coefficients, x):
    total = mpf(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def grid(fit):
    """Chebyshev points, which avoid the ends and the middle, where some of the functions are 0/0."""
    start, end = map(mpf, fit.interval)
    shares = [(1 - mp.cospi((k + mpf(0.5)) / GRID_POINTS)) / 2 for k in range(GRID_POINTS)]
    return [start + (end - start) * share / (1 + fit.stretch * (1 - share)) for share in shares]


def alternating_peaks(errors, count):
    peaks = []
    for index, error in enumerate(errors):
        if not peaks or (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(index)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = index
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def level(points, top, bottom):
    """The rational function, with 1 as its denominator's first term, whose error alternates evenly at the points."""
    denominator = [1]
    for _ in range(6 if bottom else 1):
        # The error multiplies the denominator, so take that from the round before to keep the system linear.
        rows = [
            [x**k for k in range(top + 1)]
            + [-y * x**k for k in range(1, bottom + 1)]
            + [(-1) ** n * polynomial(denominator, x) / weight]
            for n, (x, y, weight) in enumerate(points)
        ]
        solution = list(mp.lu_solve(mp.matrix(rows), mp.matrix([y for _, y, _ in points])))
        denominator = [mpf(1), *solution[top + 1 : -1]]
    return solution[: top + 1], denominator


def errors_of(numerator, denominator, samples):
    return [weight * (polynomial(numerator, x) / polynomial(denominator, x) - y) for x, y, weight in samples]


def remez(samples, top, bottom=0):
    count = top + bottom + 2
    reference = [int((k + 0.3) * len(samples) / count) for k in range(count)]
    for _ in range(20):
        solution = level([samples[index] for index in reference], top, bottom)
        errors = errors_of(*solution, samples)
        reference = alternating_peaks(errors, count)
        if max(map(abs, errors)) < 1.02 * min(abs(errors[index]) for index in reference):
            return solution
    raise ArithmeticError("the exchange did not converge")


def rounded(number, bits):
    with mp.workprec(bits):
        return float(+number)


def approximate(name, fit, type):
    values = [(x, fit.function(x)) for x in grid(fit)]
    samples = [(x, y, abs(fit.weight(x) if fit.weight else 1 / y)) for x, y in values]
    degrees = fit.degrees[type]
    solution = remez(samples, *degrees) if isinstance(degrees, tuple) else remez(samples, degrees)
    numerator, denominator = ([rounded(term, PRECISIONS[type]) for term in part] for part in solution)
    error = max(map(abs, errors_of(numerator, denominator, samples))) * 2 ** PRECISIONS[type]
    print(f"{name:16} {type:6} {degrees!s:8} {float(error):8.3f}")
    return {name: numerator} | ({f"{name}/denominator": denominator} if len(denominator) > 1 else {})


def split(number, bits, count=2):
    """Floats that add up to the number."""
    parts = []
    for _ in range(count):
        parts.append(rounded(number - mp.fsum(parts), bits))
    return parts


def inverse_turn(width, count):
    """The binary digits of 1 / (2 pi) as words, after one word of zeros."""
    with mp.workprec(width * (count + 1)):
        return [int(mp.ldexp(1 / (2 * mp.pi), width * n)) % 2**width for n in range(count)]


def constants(type):
    full = PRECISIONS[type]
    short = full - {"float": 8, "double": 11}[type]

    def step(number):
        """Any exponent times the first part is exact. Both are positive, so an infinite one gives no NaN."""
        high = mp.fadd(number, 0, prec=short, rounding="d")
        return [float(high), rounded(number - high, full)]

    return {
        "pi": split(mp.pi, full, 3),
        "ln(2)": step(mp.ln2),
        "log10(2)": step(mp.log10(2)),
        "log2(e)": split(1 / mp.ln2, full),
        "log10(e)": split(1 / mp.ln10, full),
        "2/3": split(mpf(2) / 3, full),
        "1/(2 pi)": inverse_turn(*{"float": (32, 8), "double": (64, 20)}[type]),
    }


def both(for_float, for_double):
    return {"float": for_float, "double": for_double}


def exponential(base, reach, degrees):
    """base**r = 1 + r * P(r)"""
    return Fit(lambda r: (base**r - 1) / r, (-reach, reach), degrees, lambda r: r / base**r)


def odd(function, reach, degrees):
    """function(r) = r + r**3 * P(r**2)"""
    return Fit(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        (0, reach**2),
        degrees,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
    )


def even(function, reach, degrees):
    """function(r) = 1 + r**2 * P(r**2)"""
    return Fit(lambda z: (function(mp.sqrt(z)) - 1) / z, (0, reach**2), degrees, lambda z: z / function(mp.sqrt(z)))


def logarithm(degrees):
    """log(1 + f) = f + f**2 * P(f)"""
    return Fit(lambda f: (mp.log1p(f) - f) / f**2, (ROOT_2 / 2 - 1, ROOT_2 - 1), degrees, lambda f: f**2 / mp.log1p(f))


def erf(reach, degrees):
    """erf(x) = x * R(x**2)"""
    return Fit(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z), (0, reach**2), degrees, stretch=1)


def erfc(reach, degrees):
    """erfc(x) = exp(-x**2) * R(x)"""
    return Fit(lambda x: mp.erfc(x) * mp.exp(x * x), (0, reach), degrees, stretch=reach / 4)


def stirling(t):
    """What is left of log(gamma(t)) without the terms that grow."""
    return mp.loggamma(t) - (t - 0.5) * mp.log(t) + t


ROOT_2 = mp.sqrt(2)
# A rounded quotient can leave a reduced argument slightly outside its interval.
HALF_LN2 = mp.ln2 / 2 * 1.001
QUARTER_PI = mp.pi / 4 * 1.02
ATANH_REACH = (ROOT_2 - 1) / (ROOT_2 + 1)

FITS = {
    "exp": [exponential(mp.e, HALF_LN2, both(4, 10))],
    "loose exp": [exponential(mp.e, HALF_LN2, both(4, 9))],  # for functions that may be 16 ULP off
    "exp2": [exponential(mpf(2), 0.501, both(4, 10))],
    "exp10": [exponential(mpf(10), HALF_LN2 / mp.ln10, both(5, 10))],
    "quick exp2": [exponential(mpf(2), 1, {"float": 3})._replace(interval=(0, 1))],
    "expm1": [
        Fit(lambda r: (mp.expm1(r) - r) / r**2, (-HALF_LN2, HALF_LN2), both(4, 10), lambda r: r**2 / mp.expm1(r))
    ],
    "sinh": [odd(mp.sinh, HALF_LN2, both(1, 4))],
    "cosh": [even(mp.cosh, HALF_LN2, both(2, 4))],
    "log": [logarithm({"float": 7})],
    "quick log": [logarithm({"float": 4})],
    "atanh": [odd(mp.atanh, ATANH_REACH, both(2, 6))],
    # 2 atanh(s) = 2 s + 2/3 s**3 + s**5 * P(s**2)
    "log tail": [
        Fit(
            lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
            (0, ATANH_REACH**2),
            {"double": 6},
            lambda z: z**2,
        )
    ],
    "wide sin": [odd(mp.sin, 2 * QUARTER_PI, both(3, 7))],
    "sin": [odd(mp.sin, QUARTER_PI, both(2, 5))],
    "cos": [even(mp.cos, QUARTER_PI, both(3, 6))],
    # tan(r) = r * R(r**2)
    "tan": [Fit(lambda z: mp.tan(mp.sqrt(z)) / mp.sqrt(z), (0, QUARTER_PI**2), both((1, 2), (3, 4)))],
    "asin": [odd(mp.asin, 0.5, both(4, 11))],
    "atan": [odd(mp.atan, 1, both(7, (6, 6)))],
    "erf": [erf(3.92, {"float": (5, 5)}), erf(5.93, {"double": (12, 12)})],
    "erfc": [erfc(10.1, {"float": (4, 5)}), erfc(27.3, {"double": (9, 10)})],
    # gamma(1 + a) = (1 + a)**(a + 1/2) * exp(-a) * (1 + R(a))
    "gamma": [
        Fit(lambda a: mp.expm1(stirling(1 + a) - 1), (0, 190), both((3, 3), (7, 7)), lambda a: 1, stretch=80),
    ],
    # lgamma(x) = (x - 1) * (x - 2) * R(x - 1)
    "lgamma": [Fit(lambda a: mp.loggamma(1 + a) / (a * (a - 1)), (0, 7), both((4, 4), (8, 9)), stretch=2)],
    # lgamma(x) = (x - 1/2) * (log(x) - 1) + P(1 / x)
    "large lgamma": [Fit(lambda u: stirling(1 / u) - 0.5, (0, 0.125), both(2, 8), lambda u: mpf(1) / 8)],
}


def main(names):
    tables = json.loads(OUTPUT.read_text()) if names else {type: {} for type in PRECISIONS}
    for type, table in tables.items():
        table |= constants(type)
        for name in names or FITS:
            for fit in FITS[name]:
                if type in fit.degrees:
                    table |= approximate(name, fit, type)
    sections = (
        f'"{type}": {{\n' + ",\n".join(f'  "{name}": {json.dumps(row)}' for name, row in table.items()) + "\n}"
        for type, table in tables.items()
    )
    OUTPUT.write_text("{" + ",\n".join(sections) + "}\n")


if __name__ == "__main__":
    main(sys.argv[1:])
