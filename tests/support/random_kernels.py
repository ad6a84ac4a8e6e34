"""Seeded random kernels, each with its expected result from a plain Python interpreter.

    case = random_case(seed)
    result = case.run(anyspv.build(case.module)["main"])
    assert (result == case.expected).all()

They have divergent loops, irreducible jumps, early returns, private arrays, atomics, and barriers inside
loops and branches. They are free of races, so the result is the same on any device.
A program is nested tuples whose first item names the kind of expression or statement.
"""

import contextlib
import itertools
import operator
import random
from dataclasses import dataclass
from math import prod

import numpy as np

import anyspv
from support.kernels import kernel

VARIABLES, TABLE, OWN, TALLIES, FUEL = 4, 256, 8, 4, 12
RANGES = [
    ((96,), (48,)),
    ((64,), (32,)),
    ((74,), (37,)),
    ((32, 8), (16, 4)),
    ((12, 10), (6, 5)),
    ((2, 64), (1, 32)),
    ((8, 4, 4), (8, 4, 2)),
]


def signed(value):
    return (value + 2**31) % 2**32 - 2**31


def truncated(left, right):
    return abs(signed(left)) // right * (-1 if signed(left) < 0 else 1)


ARITHMETIC = {
    "OpIAdd": operator.add,
    "OpISub": operator.sub,
    "OpIMul": operator.mul,
    "OpBitwiseAnd": operator.and_,
    "OpBitwiseOr": operator.or_,
    "OpBitwiseXor": operator.xor,
    "s_min": lambda a, b: min(a, b, key=signed),
    "s_max": lambda a, b: max(a, b, key=signed),
    "u_min": min,
}
DIVIDING = {
    "OpUDiv": operator.floordiv,
    "OpUMod": operator.mod,
    "OpSDiv": truncated,
    "OpSRem": lambda a, b: signed(a) - b * truncated(a, b),
}
SHIFTING = {
    "OpShiftLeftLogical": operator.lshift,
    "OpShiftRightLogical": operator.rshift,
    "OpShiftRightArithmetic": lambda a, b: signed(a) >> b,
}
COMPARING = {
    "OpIEqual": operator.eq,
    "OpINotEqual": operator.ne,
    "OpULessThan": operator.lt,
    "OpSLessThan": lambda a, b: signed(a) < signed(b),
    "OpSGreaterThanEqual": lambda a, b: signed(a) >= signed(b),
}
OPERATIONS = ARITHMETIC | DIVIDING | SHIFTING | COMPARING
UNIFORM_NAMES = ("n", "group_id", "group_id_y")
ITEM_NAMES = ("gid", "gid", "gid", "gid_y", "gid_z", "lid", "lid_y")
CONSTANTS = (0, 1, 2, 3, 5, 7, 15, 16, 31, 32, 40, 63, 64, 100, 255, -1, -3, -16, -40, 2**31 - 20)


class Generator:
    def __init__(self, rng, barriers):
        self.rng, self.barriers, self.counters = rng, barriers, itertools.count()

    def value(self, names, depth=2):
        """`names` are the readable variables; without "v0" among them, the value is the same across a work-group."""
        rng, kind = self.rng, self.rng.random()
        if depth == 0 or kind < 0.15:
            return ("name", rng.choice(names)) if rng.random() < 0.75 else ("number", rng.choice(CONSTANTS))
        inner = self.value(names, depth - 1)
        if kind < 0.55:
            return (rng.choice([*ARITHMETIC, "OpIAdd", "OpIAdd"]), inner, self.value(names, depth - 1))
        if kind < 0.65:
            divisor = ("OpIAdd", ("OpBitwiseAnd", self.value(names, 0), ("number", 63)), ("number", 1))
            return (rng.choice(list(DIVIDING)), inner, rng.choice([divisor, ("number", rng.choice([3, 16, 40, 64]))]))
        if kind < 0.72:
            return (rng.choice(list(SHIFTING)), inner, ("number", rng.randint(1, 6)))
        if kind < 0.8:
            return ("select", self.test(names, depth - 1), inner, self.value(names, depth - 1))
        if kind < 0.86 and "v0" in names:
            return ("own", ("OpBitwiseAnd", inner, ("number", OWN - 1)))
        last = ("number", TABLE - 1)
        bounded = [("OpBitwiseAnd", inner, last), ("s_min", ("s_max", inner, ("number", 0)), last)]
        return ("table", rng.choice([*bounded, ("OpUMod", inner, ("number", TABLE - 6))]))

    def test(self, names, depth=1):
        if self.rng.random() < 0.4:
            return ("OpIEqual", ("OpBitwiseAnd", self.value(names, depth), ("number", 1)), ("number", 0))
        return (self.rng.choice(list(COMPARING)), self.value(names, depth), self.value(names, depth))

    def statements(self, names, uniform, depth):
        """`uniform` has the names that are the same across a work-group, or is None where its items may have parted."""
        return [self.statement(names, uniform, depth) for _ in range(self.rng.randint(1, 3))]

    def statement(self, names, uniform, depth):
        rng, target = self.rng, f"v{self.rng.randrange(VARIABLES)}"
        kinds = ["set", "set", "put", "tally", "peek", "walk"] + ["exchange"] * 3 * bool(uniform and self.barriers)
        kinds += ["if", "if", "loop", "loop", "loop", "tangle"] * bool(depth) + ["return"] * (not self.barriers)
        together = uniform if uniform and rng.random() < 0.5 else None
        steering = together or rng.choice([names, names, uniform or ("n",), ("gid_y", "n")])
        match kind := rng.choice(kinds):
            case "set":
                return ("set", target, ("OpIAdd", ("name", target), self.value(names, 3)))
            case "put" | "tally":
                last = ("number", (OWN if kind == "put" else TALLIES) - 1)
                return (kind, ("OpBitwiseAnd", self.value(steering, 1), last), self.value(names))
            case "peek":  # the index is wild for the work-items that skip the load
                index = ("OpISub", self.value(names), ("number", rng.randrange(40)))
                load = ("set", target, ("OpBitwiseXor", ("name", target), ("table", index)))
                return ("if", ("OpULessThan", index, ("number", TABLE)), [load], [])
            case "walk":
                start = ("OpBitwiseAnd", self.value(names, 1), ("number", 127))
                return ("walk", target, start, ("OpBitwiseAnd", self.value(steering, 1), ("number", 7)))
            case "exchange":
                return ("exchange", target, self.value(names), self.value(rng.choice([names, uniform]), 1))
            case "return":
                return ("if", self.test(names), [("return",)], [])
            case "if":
                arms = [self.statements(names, together, depth - 1) for _ in range(2)]
                return ("if", self.test(steering), arms[0], rng.choice([arms[1], []]))
            case "loop":
                counter, count = f"i{next(self.counters)}", ("OpBitwiseAnd", self.value(steering, 1), ("number", 3))
                body = self.statements((*names, counter), together and (*together, counter), depth - 1)
                return ("loop", counter, count, body, None if together or rng.random() < 0.5 else self.test(names))
        size = rng.randint(2, 4)
        blocks = [
            (self.statements(names, together, 0), self.test(steering), rng.randint(0, size), rng.randint(0, size))
            for _ in range(size)
        ]
        return ("tangle", f"i{next(self.counters)}", self.test(steering), blocks)


class Writer:
    """Assembly for a program."""

    def __init__(self):
        self.lines, self.variables, self.numbers = [], {}, itertools.count()

    def emit(self, instruction):
        name = self.label()
        self.lines.append(f"{name} = {instruction}")
        return name

    def label(self):
        return f"%t{next(self.numbers)}"

    def start(self, terminator, label):
        self.lines += [terminator, f"{label} = OpLabel"]

    def element(self, space, array, index):
        index = self.emit(f"OpSConvert %long {self.value(index)}")
        return self.emit(f"{'OpAccessChain' if space != 'global' else 'OpPtrAccessChain'} %{space}_int {array} {index}")

    def value(self, expression):
        match expression:
            case ("number", number):
                return f"%int_{number % 2**32}"
            case ("name", name) if name in self.variables:
                return self.emit(f"OpLoad %int %{name}")
            case ("name", name):
                return "%n" if name == "n" else self.emit(f"OpUConvert %int %{name}")
            case ("table" | "own" as array, index):
                address = self.element("global" if array == "table" else "private", f"%{array}", index)
                return self.emit(f"OpLoad %int {address}")
            case ("select", *operands):
                return self.emit("OpSelect %int " + " ".join(map(self.value, operands)))
        op, left, right = expression
        head = (
            f"{op} %bool" if op in COMPARING else f"{op} %int" if op.startswith("Op") else f"OpExtInst %int %std {op}"
        )
        return self.emit(f"{head} {self.value(left)} {self.value(right)}")

    def write(self, statements):
        for kind, *parts in statements:
            getattr(self, f"write_{kind}")(*parts)

    def write_set(self, name, value):
        self.lines.append(f"OpStore %{name} {self.value(value)}")
        self.variables[name] = None

    def write_put(self, index, value):
        self.lines.append(f"OpStore {self.element('private', '%own', index)} {self.value(value)}")

    def write_tally(self, index, value):
        self.emit(f"OpAtomicIAdd %int {self.element('global', '%tallies', index)} %int_1 %int_0 {self.value(value)}")

    def write_walk(self, name, start, count):
        """Sum every fifth element through a pointer that moves."""
        head, body, end, before, following, fewer = (self.label() for _ in range(6))
        first, count = self.element("global", "%table", start), self.value(count)
        self.start(f"OpBranch {before}", before)
        self.start(f"OpBranch {head}", head)
        pointer = self.emit(f"OpPhi %global_int {first} {before} {following} {body}")
        left = self.emit(f"OpPhi %int {count} {before} {fewer} {body}")
        self.start(f"OpBranchConditional {self.emit(f'OpIEqual %bool {left} %int_0')} {end} {body}", body)
        total = self.emit(f"OpIAdd %int {self.value(('name', name))} {self.emit(f'OpLoad %int {pointer}')}")
        self.lines.append(f"OpStore %{name} {total}")
        self.lines.append(f"{following} = OpPtrAccessChain %global_int {pointer} %long_5")
        self.lines.append(f"{fewer} = OpISub %int {left} %int_1")
        self.start(f"OpBranch {head}", end)

    def write_exchange(self, name, value, distance):
        other = ("OpUMod", ("OpIAdd", ("name", "rank"), distance), ("name", "size"))
        self.lines.append(f"OpStore {self.element('local', '%shared', ('name', 'rank'))} {self.value(value)}")
        self.lines.append("OpControlBarrier %int_2 %int_2 %int_272")
        self.lines.append(f"OpStore %{name} {self.emit('OpLoad %int ' + self.element('local', '%shared', other))}")
        self.lines.append("OpControlBarrier %int_2 %int_2 %int_272")

    def write_return(self):
        self.start("OpBranch %finish", self.label())

    def write_if(self, test, first, second):
        yes, no, end = self.label(), self.label(), self.label()
        self.start(f"OpBranchConditional {self.value(test)} {yes} {no}", yes)
        self.write(first)
        self.start(f"OpBranch {end}", no)
        self.write(second)
        self.start(f"OpBranch {end}", end)

    def write_loop(self, counter, count, body, stop):
        head, inside, latch, end = (self.label() for _ in range(4))
        self.write_set(f"{counter}_end", count)
        self.write_set(counter, ("number", 0))
        self.start(f"OpBranch {head}", head)
        more = self.value(("OpULessThan", ("name", counter), ("name", f"{counter}_end")))
        self.start(f"OpBranchConditional {more} {inside} {end}", inside)
        self.write(body)
        self.start(f"OpBranchConditional {self.value(stop) if stop else '%false'} {end} {latch}", latch)
        self.write_set(counter, ("OpIAdd", ("name", counter), ("number", 1)))
        self.start(f"OpBranch {head}", end)

    def write_tangle(self, fuel, test, blocks):
        """Blocks that jump among themselves, entered at either of two. A jump to one past the last leaves."""
        labels = [self.label() for _ in range(len(blocks) + 1)]
        self.write_set(fuel, ("number", FUEL))
        terminator, order = f"OpBranchConditional {self.value(test)} {labels[0]} {labels[1]}", [0, 1]
        for number in order:  # breadth first, so that each block follows its dominators
            body, branch, yes, no = blocks[number]
            order += [n for n in dict.fromkeys((yes, no)) if n not in order and n < len(blocks)]
            self.start(terminator, labels[number])
            self.write(body)
            self.write_set(fuel, ("OpISub", ("name", fuel), ("number", 1)))
            spent, going = self.value(("OpIEqual", ("name", fuel), ("number", 0))), self.label()
            self.start(f"OpBranchConditional {spent} {labels[-1]} {going}", going)
            terminator = f"OpBranchConditional {self.value(branch)} {labels[yes]} {labels[no]}"
            terminator = terminator if yes != no else f"OpBranch {labels[yes]}"
        self.start(terminator, labels[-1])


class Returned(Exception):
    pass


class Item:
    """Interprets a program for one work-item. Running it yields at each barrier."""

    def __init__(self, names, table, tallies, shared):
        self.names, self.table, self.tallies, self.shared, self.own = names, table, tallies, shared, [0] * OWN

    def value(self, expression):
        match expression:
            case ("number", number):
                return number % 2**32
            case ("name", name):
                return self.names[name]
            case ("table" | "own" as array, index):
                return getattr(self, array)[self.value(index)]
            case ("select", test, yes, no):
                return self.value(yes if self.value(test) else no)
        return OPERATIONS[expression[0]](self.value(expression[1]), self.value(expression[2])) % 2**32

    def run(self, statements):
        names, value = self.names, self.value
        for statement in statements:
            match statement:
                case ("set", name, expression):
                    names[name] = value(expression)
                case ("put", index, expression):
                    self.own[value(index)] = value(expression)
                case ("tally", index, expression):
                    self.tallies[value(index)] += value(expression)
                case ("walk", name, start, count):
                    names[name] = (names[name] + sum(self.table[value(start) :: 5][: value(count)])) % 2**32
                case ("exchange", name, expression, distance):
                    self.shared[names["rank"]] = value(expression)
                    yield
                    names[name] = self.shared[(names["rank"] + value(distance)) % 2**32 % names["size"]]
                    yield
                case ("return",):
                    raise Returned
                case ("if", test, first, second):
                    yield from self.run(first if value(test) else second)
                case ("loop", counter, count, body, stop):
                    for names[counter] in range(value(count)):
                        yield from self.run(body)
                        if stop and value(stop):
                            break
                case ("tangle", _, test, blocks):
                    at = 0 if value(test) else 1
                    for _ in range(FUEL):
                        if at < len(blocks):
                            yield from self.run(blocks[at][0])
                            at = blocks[at][2 if value(blocks[at][1]) else 3]

    def whole(self, program, ending):
        with contextlib.suppress(Returned):
            yield from self.run(program)
        yield from self.run(ending)


@dataclass
class RandomCase:
    module: anyspv.Module
    global_size: tuple
    local_size: tuple
    table: np.ndarray
    n: int
    expected: np.ndarray  # one word a work-item, then the atomic tallies

    def run(self, kernel):
        out, tallies = np.zeros(prod(self.global_size), np.uint32), np.zeros(TALLIES, np.uint32)
        kernel(out, tallies, self.table, self.n, global_size=self.global_size, local_size=self.local_size)
        return np.concatenate([out, tallies])


def linear(prefix, sizes):
    x, y, z = (("name", prefix + axis) for axis in ("", "_y", "_z"))
    return ("OpIAdd", x, ("OpIMul", ("number", sizes[0]), ("OpIAdd", y, ("OpIMul", ("number", sizes[1]), z))))


def interpret(program, ending, global_size, local_size, table, n):
    out, tallies = [0] * prod(global_size), [0] * TALLIES
    for group in np.ndindex(*(whole // part for whole, part in zip(global_size, local_size, strict=True))):
        shared, items = {}, []
        for local in np.ndindex(*local_size):
            names = {"n": n}
            for axis, g, size, at in zip(("", "_y", "_z"), group, local_size, local, strict=True):
                names |= {f"group_id{axis}": g, f"lid{axis}": at, f"gid{axis}": g * size + at}
            items.append(Item(names, table, tallies, shared))
        for _ in itertools.zip_longest(*(item.whole(program, ending) for item in items)):
            pass
        for item in items:
            out[item.value(linear("gid", global_size))] = item.names["v0"]
    return np.array([word % 2**32 for word in out + tallies], np.uint32)


def random_case(seed):
    rng = random.Random(seed)
    sizes, barriers = rng.choice(RANGES), rng.random() < 0.5
    global_size, local_size = ((*size, 1, 1)[:3] for size in sizes)
    # A kernel that never asks about its work-group is run differently.
    hidden = ("lid", "group") if not barriers and rng.random() < 0.6 else ()
    ids, uniform = (tuple(n for n in names if not n.startswith(hidden)) for names in (ITEM_NAMES, UNIFORM_NAMES))
    ids += uniform
    generator, variables = Generator(rng, barriers), [f"v{n}" for n in range(VARIABLES)]
    program = [("set", "rank", linear("lid", local_size)), ("set", "size", ("number", prod(local_size)))] * barriers
    program += [("put", ("number", n), ("number", 0)) for n in range(OWN)]
    program += [("set", name, generator.value(ids, 1)) for name in variables]
    program += [s for _ in range(2) for s in generator.statements((*ids, *variables, *variables), uniform, 2)]
    last = [("name", name) for name in variables[1:]] + [("own", ("OpBitwiseAnd", ("name", "v1"), ("number", OWN - 1)))]
    ending = [("set", "v0", ("OpIAdd", ("OpIMul", ("name", "v0"), ("number", 31)), value)) for value in last]

    writer = Writer()
    writer.write(program)
    writer.start("OpBranch %finish", "%finish")
    writer.write(ending)
    writer.lines.append(
        f"OpStore {writer.element('global', '%out', linear('gid', global_size))} {writer.value(('name', 'v0'))}"
    )
    lines = [f"%{name} = OpVariable %private_int Function" for name in writer.variables]
    lines += [f"%own = OpVariable %private_array{OWN}_int Function", *writer.lines]
    module = kernel(
        "\n".join(lines),
        "global_int out, global_int tallies, global_int table, int n",
        declarations=f"%shared = OpVariable %local_array{prod(local_size)}_int Workgroup" * barriers,
    )
    table, n = [rng.randrange(2**32) >> rng.choice([0, 24, 28]) for _ in range(TABLE)], rng.randrange(50)
    expected = interpret(program, ending, global_size, local_size, table, n)
    return RandomCase(module, *sizes, np.array(table, np.uint32), n, expected)
