"""Random statements, as lists of lines.

`level` says who is here together, and so which barriers and collectives may be. `exits` has the jumps that are
allowed, each with the level at which its condition must agree.
"""

from support.random_kernels.expressions import ALONE, GROUP, SUBGROUP, TYPES, Expressions
from support.random_kernels.launches import UNSIGNED

ATOMICS = ["add", "xor", "or", "and", "min", "max", "sub"]
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
COLLECTIVES = ["reduce_add", "reduce_max", "scan_inclusive_add", "scan_exclusive_add"]


class Statements(Expressions):
    def __init__(self, rng, features, slots, numbers, call):
        """`numbers` makes names differ. `call(self, level)` writes a call to a new function, if one may be made."""
        super().__init__(rng, features, slots)
        self.numbers, self.call = numbers, call
        self.locals = []  # (type, name, length)
        self.budget = 0

    def name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def several(self, budget, depth, level, exits):
        self.budget, lines = budget, []
        while self.budget > 0:
            lines += self.statement(depth, level, exits)
        return lines

    def block(self, depth, level, exits):
        return [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth, level, exits)]

    def statement(self, depth, level, exits):
        rng = self.rng
        self.budget -= 1
        if exits and rng.random() < 0.25:
            jump, agreed = rng.choice(exits)
            if level >= agreed:
                return [f"if {self.condition(agreed)} {{ {self.assignment(ALONE) * (rng.random() < 0.5)} {jump} }}"]
        if level and "subgroups" in self.features and rng.random() < 0.3:
            return self.subgroup_operation()
        if depth <= 0 or self.budget <= 0 or rng.random() < 0.25:
            return [self.assignment(level)]
        if self.call and rng.random() < 0.3:
            self.budget -= 3
            return self.call(self, level)
        if level == GROUP and "groups" in self.features and rng.random() < 0.45:
            return rng.choice([self.exchange] * 5 + [self.ragged_loop])(depth)
        inner = min(level, rng.choice([ALONE, GROUP] + [SUBGROUP] * ("subgroups" in self.features)))
        kinds = [self.choice] * 4 + [self.loop] * 6 + [self.switch] * 2 + [self.skip, self.tangle, self.walk]
        return rng.choice(kinds)(depth, inner, exits)

    def assignment(self, level):
        rng, pick = self.rng, self.rng.random()
        if self.reals and rng.random() < 0.3:
            name, type_ = rng.choice([*self.reals.items()])
            return f"{name} {rng.choice(['=', '+='])} {self.real(type_)};"
        if level == GROUP and pick < 0.15:
            name, type_ = rng.choice([*self.uniform.items()])
            return f"{name} = {self.value(type_, 2, GROUP)};"
        if pick < 0.35:
            return f"{rng.choice(self.places())} {rng.choice(['=', '^='])} {self.value(rng.choice(TYPES))};"
        if pick < 0.42:
            op = rng.randrange(len(ATOMICS))
            where = f"tallies + {op * 16} + ({self.value('uint', 1, self.sometimes(0.4))} & 15)"
            return f"atomic_{ATOMICS[op]}({where}, {self.value('uint', 1, self.sometimes(0.3))});"
        if pick < 0.55 and self.vector:
            return self.vector_assignment(*self.vector)
        if pick < 0.6 and self.array:
            return f"q = p + {self.value('uint', 1, self.sometimes(0.3))} % {self.array[1]};"
        name, type_ = rng.choice([*self.varying.items()])
        if pick < 0.7:
            return f"{name} = (ulong){name} + {self.value('ulong', 0, GROUP)};"
        if pick < 0.8:
            return f"{name} = {self.index(rng.randint(0, 2), self.sometimes(0.4))};"
        return f"h = h * 31 + {self.value('ulong')};" if pick < 0.9 else f"{name} = {self.value(type_)};"

    def vector_assignment(self, type_, lanes):
        rng, bits = self.rng, self.rng.choice([*UNSIGNED])
        swizzle = "w.s" + "".join(str(rng.randrange(lanes)) for _ in range(lanes))
        fresh = f"VECTOR({type_}{lanes}, {', '.join(self.value(type_, 0) for _ in range(lanes))})"
        loaded = f"((global const {UNSIGNED[bits]}{lanes} *)in{bits})[(uchar){self.index(1, ALONE)}]"
        right = rng.choice([swizzle, fresh, f"CONVERT({type_}{lanes}, {loaded})"])
        return f"w = {rng.choice(['w', swizzle])} {rng.choice('+-*^')} {right};"

    def choice(self, depth, level, exits):
        lines = [f"if {self.condition(level)} {{", *self.block(depth - 1, level, exits)]
        return [*lines, *(["} else {", *self.block(depth - 1, level, exits)] if self.rng.random() < 0.5 else []), "}"]

    def switch(self, depth, level, exits):
        rng, inner = self.rng, [each for each in exits if each[0] != "break;"]
        lines = [f"switch ({self.value(rng.choice(['uint', 'ulong', 'uchar']), 1, level)} % 7) {{"]
        for case in rng.sample([*(f"case {n}" for n in range(7)), "default"], rng.randint(2, 4)):
            lines += [f"{case}: ;", *self.statement(depth - 1, level, inner), *["break;"] * (rng.random() < 0.7)]
        return [*lines, "}"]

    def skip(self, depth, level, exits):
        label = self.name("skip")
        return [*self.block(depth, level, [*exits, *[(f"goto {label};", level)] * 2]), f"{label}: ;"]

    def tangle(self, depth, level, exits):
        """Blocks that jump among themselves, entered at either of two: often irreducible."""
        rng = self.rng
        fuel, labels = self.name("fuel"), [self.name("state") for _ in range(rng.randint(2, 3))]
        lines = [f"{{ int {fuel} = 0;", f"if {self.condition(level)} goto {rng.choice(labels[1:])};"]
        for label in labels:
            lines += [f"{label}: ;", *self.statement(depth - 1, level, exits)]
            lines += [f"if ({self.condition(level)} && {fuel}++ < 4) goto {rng.choice(labels)};"]
        return [*lines, "}"]

    def walk(self, depth, level, exits):
        """Sum elements through a pointer that moves."""
        rng, at, (bits, type_) = self.rng, self.name("at"), self.rng.choice([*UNSIGNED.items()])
        step, count = rng.choice([1, 5, -3]), f"(int)({self.value('uint', 1, level)} & 7)"
        first = f"*{at} = in{bits} + 32 + (uchar){self.index(1, ALONE)}, *end{at} = {at} + {count} * {step}"
        return [f"for (global const {type_} {first}; {at} != end{at}; {at} += {step}) h = h * 7 + *{at};"]

    def loop(self, depth, level, exits):
        rng, i = self.rng, self.name("i")
        end = f"(int)({self.value('uint', 1, self.sometimes(0.4, level))} % {rng.randint(3, 7)})"
        start, step, type_ = self.index(1, level), rng.choice([1, 1, 2, 5]), rng.choice([*UNSIGNED.values()])
        openings = {
            f"for (int {i} = 0; {i} < {end}; {i}++) {{": "}",
            f"for (int {i} = {end}; {i} >= 0; {i}--) {{": "}",
            f"for (int {i} = 0; {i} < {rng.randint(2, 5)}; {i}++) {{": "}",
            f"for (int {i} = (uint){start} % 24; {i} < 20; {i} += {rng.choice([4, 7, 16])}) {{": "}",
            f"for ({type_} {i} = {start}, e{i} = {i} + {end} * {step}; {i} != e{i}; {i} += {step}) {{": "}",
            f"{{ int {i} = 0; do {{": f"}} while (++{i} < {end}); }}",
        }
        opening, closing = rng.choice([*openings.items()])
        outer = [each for each in exits if each[0] not in ("break;", "continue;")]
        self.counters.append((i, level))
        body = self.block(depth - 1, level, [*outer, ("break;", level), ("continue;", level)])
        self.counters.pop()
        return [opening, *body, closing]

    def ragged_loop(self, depth):
        """Work-items make different numbers of trips, and meet only on those that they all make."""
        i = self.name("i")
        counts = f"all{i} = {self.value('uint', 1, GROUP)} % 4, own{i} = all{i} + {self.value('uint', 1)} % 4"
        self.counters.append((i, GROUP))
        together = self.exchange(depth - 1)
        self.counters[-1] = (i, ALONE)
        alone = self.block(0, ALONE, [])
        self.counters.pop()
        return [
            f"for (uint {i} = 0, {counts}; {i} < own{i}; {i}++) {{",
            f"if ({i} < all{i}) {{",
            *together,
            "}",
            *alone,
            "}",
        ]

    def exchange(self, depth):
        """A barrier, a collective; or write local memory, wait, read it, and wait again."""
        rng, pick, name = self.rng, self.rng.random(), self.name("tile")
        if pick < 0.15:
            return [BARRIER]
        if pick < 0.3:
            collective = rng.choice(COLLECTIVES)
            target = rng.choice([*(self.uniform if collective.startswith("reduce") else self.varying)])
            return [f"{target} = work_group_{collective}({self.value('uint', 1)});"]
        if pick < 0.5:
            self.locals.append(("uint", name, 8))
            length, where = "8", f"{name} + ({self.value('uint', 1, self.sometimes(0.3))} & 7)"
            update = f"atomic_{rng.choice(ATOMICS)}({where}, {self.value('uint', 1, self.sometimes(0.3))});"
            lines = [f"for (uint j = lid; j < 8; j += size) {name}[j] = 0x5555 * j;", BARRIER]
            lines += [f"if {self.condition(ALONE)} {update}"]
        else:
            self.locals.append((type_ := rng.choice(TYPES), name, 512))
            where = rng.choice(["lid", "lid", "size - 1 - lid", f"(lid + (uchar){self.leaf(GROUP)}) % size"])
            length, lines = "size", [f"{name}[{where}] = {self.value(type_)};"]
        self.tiles.append((name, length))
        body = [f"{rng.choice([*self.varying])} ^= {self.shared()[-1]};", *self.block(depth - 1, GROUP, [])]
        self.tiles.pop()
        return [*lines, BARRIER, *body, BARRIER]

    def subgroup_operation(self):
        rng, target, x = self.rng, self.rng.choice([*self.varying]), self.value("uint", 1)
        calls = [f"sub_group_{collective}({x})" for collective in COLLECTIVES]
        calls += [f"sub_group_broadcast({x}, {self.value('uint', 1, SUBGROUP)} % get_sub_group_size())"]
        calls += [f"sub_group_shuffle({x}, {self.value('uint', 1)} % get_sub_group_size())"] * 2
        calls += [f"!!sub_group_{vote}({self.condition(ALONE)})" for vote in ("any", "all")]
        if rng.random() < 0.7:
            return [f"{target} ^= {rng.choice(calls)};"]
        partial = [f"sub_group_non_uniform_{collective}" for collective in COLLECTIVES]
        return [f"WHERE({self.condition(ALONE)}, {target}, {rng.choice([*partial, 'ballot_hash'])}, {x});"]
