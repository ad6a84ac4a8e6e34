"""Integers of the widths that LLVM leaves behind, against Python's."""

import itertools
import operator
import random

import pytest
from support.vulkan import evaluate, vulkan_device

from anyspv.codegen.ir import signed


def quotient(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def references(width):
    """Each instruction with its meaning. None stands for no defined result."""
    type_, top = f"i{width}", 1 << width

    def as_signed(function):
        return lambda a, b: function(signed(a, width), signed(b, width))

    def shifts(function):
        return lambda a, b: function(a, b) if b < width else None

    binary = {name: getattr(operator, name) for name in ("add", "sub", "mul", "xor")}
    binary |= {
        "and": operator.and_,
        "or": operator.or_,
        "shl": shifts(operator.lshift),
        "lshr": shifts(operator.rshift),
    }
    binary |= {"ashr": shifts(lambda a, b: signed(a, width) >> b), "udiv": operator.floordiv, "urem": operator.mod}
    binary |= {"sdiv": as_signed(quotient), "srem": as_signed(lambda a, b: a - b * quotient(a, b))}
    table = {(type_, f"{name} {type_} %a, %b"): function for name, function in binary.items()}
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        test = getattr(operator, name)
        tests = {name: test} if name in ("eq", "ne") else {f"u{name}": test, f"s{name}": as_signed(test)}
        table |= {("i1", f"icmp {predicate} {type_} %a, %b"): function for predicate, function in tests.items()}

    def clamped(function):
        return as_signed(lambda a, b: max(-top // 2, min(top // 2 - 1, function(a, b))))

    two = {"umin": min, "umax": max, "smin": as_signed(min), "smax": as_signed(max)}
    two |= {"uadd.sat": lambda a, b: min(a + b, top - 1), "usub.sat": lambda a, b: max(a - b, 0)}
    two |= {"sadd.sat": clamped(operator.add), "ssub.sat": clamped(operator.sub)}
    calls = {f"{name}.{type_}({type_} %a, {type_} %b)": function for name, function in two.items()}
    calls[f"abs.{type_}({type_} %a, i1 0)"] = lambda a, b: abs(signed(a, width))
    calls[f"ctlz.{type_}({type_} %a, i1 0)"] = lambda a, b: width - a.bit_length()
    calls[f"cttz.{type_}({type_} %a, i1 0)"] = lambda a, b: ((a | top) & -(a | top)).bit_length() - 1
    calls[f"ctpop.{type_}({type_} %a)"] = lambda a, b: a.bit_count()
    calls[f"bitreverse.{type_}({type_} %a)"] = lambda a, b: int(f"{a:0{width}b}"[::-1], 2)
    calls[f"fshl.{type_}({type_} %a, {type_} %b, {type_} %b)"] = lambda a, b: (a * top + b) << b % width >> width
    calls[f"fshr.{type_}({type_} %a, {type_} %b, {type_} %b)"] = lambda a, b: (a * top + b) >> b % width
    if width % 16 == 0:
        calls[f"bswap.{type_}({type_} %a)"] = lambda a, b: int.from_bytes(a.to_bytes(width // 8, "big"), "little")
    table |= {(type_, f"call {type_} @llvm.{call}"): function for call, function in calls.items()}
    for other in {1, 5, 32, 40, 64, 100} - {width}:
        casts = (
            {"trunc": lambda a, b: a} if other < width else {"zext": lambda a, b: a, "sext": as_signed(lambda a, b: a)}
        )
        table |= {(f"i{other}", f"{cast} {type_} %a to i{other}"): function for cast, function in casts.items()}
    return table


@pytest.mark.parametrize("width", [1, 3, 16, 32, 33, 64, 65, 192])
def test_every_operation_at_every_width(width):
    rng, top = random.Random(width), 1 << width
    edges = {n % top for n in (0, 1, 2, width - 1, 64, 70, top // 2 - 1, top // 2, -1, -2)}
    numbers = sorted(edges | {rng.getrandbits(rng.randint(1, width)) for _ in range(8)} | {rng.getrandbits(width)})
    pairs = [(a, b) for a, b in itertools.product(numbers, repeat=2) if b and (a, b) != (top // 2, top - 1)]
    table = references(width)
    results = evaluate(vulkan_device(), f"i{width}", list(table), pairs, slot=24)
    for pair, row in zip(pairs, results, strict=True):
        for ((type_, instruction), function), got in zip(table.items(), row, strict=True):
            if (want := function(*pair)) is not None:
                assert got == want % (1 << int(type_[1:])), (instruction, pair)
