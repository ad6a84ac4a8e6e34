"""Random expressions. Integer arithmetic is done unsigned, so that it may wrap.

A `level` says among whom a value must be the same, or who is sure to be at a statement together.
"""

from support.random_kernels.launches import EDGES, TWIN_START, UNSIGNED

ALONE, SUBGROUP, GROUP = range(3)
BITS = {"char": 8, "uchar": 8, "short": 16, "ushort": 16, "int": 32, "uint": 32, "long": 64, "ulong": 64}
TYPES = [*BITS, "int", "uint", "int", "uint"]


def random_slot(rng):
    """Where a work-item's own elements of an output start, and how many it has. The first element is no one's."""
    count, k = rng.choice([1, 1, 2, 3, 3]), rng.choice(["a", "b", "(ulong)c", "65500", "32760"])
    starts = ["id", "id", "(int)id", "(total - 1 - id)", f"(ushort)(id + {k})", f"(ushort)({k} - id)"]
    starts += [f"(32768 + (short)(id + {k}))", f"(id ^ {rng.choice([1, 5, 16, 63])})", f"((id + (uchar){k}) % total)"]
    starts += [f"((id & ~255u) + (uchar)(id + {k}))", f"(ushort)(id * 3 + {k})"]
    return f"1 + {rng.choice(starts)} * {count}", count


class Expressions:
    """Those that one function's variables allow."""

    def __init__(self, rng, features, slots):
        self.rng, self.features, self.slots = rng, features, slots
        self.varying = {f"v{n}": rng.choice(TYPES) for n in range(rng.randint(2, 4))}
        self.uniform = {f"u{n}": rng.choice(TYPES) for n in range(2)}
        self.reals = {"f0": "float", "f1": rng.choice(["float", "double"])} if "floats" in features else {}
        self.vector = (rng.choice([*UNSIGNED.values()]), rng.choice([2, 3, 4, 4, 8])) if rng.random() < 0.4 else None
        self.array = (rng.choice(TYPES), rng.choice([2, 3, 4, 7, 8, 16, 33])) if rng.random() < 0.5 else None
        self.counters = []  # of the loops around, each with its level
        self.tiles = []  # the local arrays that may be read, each with its length

    def sometimes(self, chance, level=ALONE):
        """`level`, or by chance the highest."""
        return GROUP if self.rng.random() < chance else level

    def constant(self, type_):
        return f"({type_}){self.rng.choice(EDGES) if self.rng.random() < 0.6 else self.rng.randrange(1, 12)}L"

    def leaf(self, level):
        rng, groups, subgroups = self.rng, "groups" in self.features, "subgroups" in self.features
        if level or rng.random() < 0.2:
            same = ["a", "b", "c", *self.uniform, "get_global_size(0)"]
            same += [name for name, own in self.counters if own >= level]
            same += ["get_group_id(0)", "get_group_id(1)", "size"] * groups
            return rng.choice(same + ["get_sub_group_id()", "get_sub_group_size()"] * 4 * (subgroups and level < GROUP))
        ids = ["gx", "gx", "gx", "gy", "gz", "id"] + ["lx", "lx", "ly", "lid"] * groups + ["lane"] * subgroups
        return rng.choice(ids if rng.random() < 0.5 else [*self.varying, *(name for name, _ in self.counters)])

    def index(self, depth, level):
        """An integer that mostly keeps a constant step between neighbouring work-items."""
        rng, t = self.rng, self.rng.choice(TYPES)
        if depth <= 0:
            return self.leaf(level) if level or rng.random() < 0.6 else rng.choice(["gx", "id"])
        x, other = self.index(depth - 1, level), self.index(depth - 1, level)
        y = self.constant(t) if rng.random() < 0.6 else f"({t}){self.leaf(GROUP)}"
        wide, small = "ulong" if BITS[t] == 64 else "uint", rng.choice([2, 3, 4, 8, 16, 17, 24, 32, 48, 64, 100])
        forms = [f"({wide}){x} + ({wide}){y}"] * 4 + [f"({wide}){y} - ({wide}){x}", f"({wide}){x} - ({wide}){y}"]
        forms += [f"({wide}){x} * {rng.choice([2, 3, 4, 8, -1, -2])}", f"({wide}){x} << {rng.randint(1, 5)}", f"~{x}"]
        forms += [f"({t}){x} {op} {small}" for op in "/%"] + [f"({t}){x} >> {rng.randint(1, 6)}"]
        forms += [f"({t}){x} {op} ({t})((uchar){self.leaf(GROUP)} % 100 + 1)" for op in "/%"]
        forms += [f"({t}){x} {op} {y}" for op in "&|^"] + [f"abs((int)({t}){x})" if BITS[t] < 32 else x]
        forms += [f"{name}(({t}){x}, {y})" for name in ("min", "max", "add_sat", "sub_sat")]
        forms += [f"({t}){x} {rng.choice(['<', '>', '==', '!='])} {y} ? ({t}){other} : {y}"]
        forms += [f"({wide}){x} {op} ({wide}){other}" for op in "+-"]
        return f"({t})({rng.choice(forms)})"

    def load(self, level):
        rng = self.rng
        i, p = self.index(rng.randint(0, 3), level), f"in{rng.choice([8, 16, 32, 32, 64])}"
        forms = [f"{p}[(uchar){i}]", f"{p}[(ushort){i}]", f"({p} + 128)[(char){i}]", f"({p} + 32768)[(short){i}]"]
        forms += [f"{p}[(uint){i} % 1000]", f"{p}[min((ulong){i}, 300UL)]", f"{p}[max(min((int){i}, 70), 0)]"]
        forms += [f"((ulong){i} < 200 ? {p}[(ulong){i}] : 7)"]  # the index is wild where the load is skipped
        forms += [f"({p} + 500)[(long){i} % 500]", f"({p}[(uchar){i} * 2] ^ {p}[(uchar){i} * 2 + 1] >> 1)"]
        return rng.choice(forms)

    def value(self, type_, depth=2, level=ALONE):
        rng, pick = self.rng, self.rng.random()
        if depth <= 0 or pick < 0.1:
            return self.constant(type_) if rng.random() < 0.2 else f"({type_}){self.leaf(level)}"
        if pick < 0.3:
            return f"({type_}){self.load(level)}"
        if pick < 0.42:
            return f"({type_}){self.index(rng.randint(1, 3), level)}"
        if pick < 0.6 and not level:
            return f"({type_}){rng.choice(self.places() + self.shared() * 3)}"
        if pick < 0.7 and self.reals and not level:
            return f"({type_}){rng.choice(['whole', 'bits_of'])}({self.real(rng.choice([*self.reals.values()]), 1)})"
        t = rng.choice([type_, rng.choice(TYPES)])
        x, y = self.value(t, depth - 1, level), self.value(t, depth - 1, self.sometimes(0.3, level))
        wide = "ulong" if BITS[t] == 64 else "uint"
        forms = [f"({wide}){x} {op} ({wide}){y}" for op in "++--*&|^^"]
        forms += [f"({wide}){x} << ({y} & 7)", f"{x} >> ({y} & {BITS[t] - 1})"]
        forms += [f"{y} > 0 ? {x} {op} {y} : 1" for op in "/%"]
        forms += [f"{rng.choice(['min', 'max', 'add_sat', 'sub_sat', 'hadd', 'mul_hi', 'rotate'])}({x}, {y})"] * 2
        forms += [f"{rng.choice(['clz', 'popcount'])}({x})", f"{self.condition(level, 0)} ? {x} : {y}"]
        return f"({type_})({rng.choice(forms)})"

    def real(self, type_, depth=2):
        """A float or a double, by operations that IEEE 754 makes exact."""
        rng = self.rng
        if depth <= 0 or rng.random() < 0.15:
            numbers = [rng.choice(["0.5f", "-0.1f", "3.0f", "1e-30f", "-1e30f", "0.0f"]), self.leaf(ALONE)]
            numbers += [self.load(ALONE), f"-{self.condition(ALONE, 0)}", self.condition(ALONE, 0)]
            return f"({type_}){rng.choice([*self.reals] * 3 + numbers)}"
        x, y, z = (self.real(type_, depth - 1) for _ in range(3))
        forms = [f"{x} {op} {y}" for op in "++--**"] + [f"-{x}", f"fma({x}, {y}, {z})", f"{x} < {y} ? {z} : {y}"]
        forms += [f"{rng.choice(['fabs', 'floor', 'ceil', 'trunc', 'rint', 'round'])}({x})"] * 2
        forms += [f"{rng.choice(['fmin', 'fmax'])}({x}, {y}) + 0.0f"]  # which of two zeros they give is left open
        forms += [f"{x} / {y}", f"sqrt({x})"] * ("float division" in self.features)
        return f"({type_})({rng.choice(forms)})"

    def condition(self, level, depth=1):
        rng, t, pick, level = self.rng, self.rng.choice(TYPES), self.rng.random(), self.sometimes(0.2, level)
        if depth and pick < 0.15:
            return f"({self.condition(level, 0)} {rng.choice(['&&', '||'])} {self.condition(level, 0)})"
        if depth and pick < 0.25 and self.reals and not level:
            return f"({self.real('float', 1)} {rng.choice(['<', '>=', '!=', '=='])} {self.real('float', 0)})"
        if pick < 0.45:
            return f"(({self.value('uint', depth, level)} & {rng.choice([1, 2, 3, 4, 16, 33])}) {rng.choice('!=')}= 0)"
        relation = rng.choice(["<", "<", ">=", ">", "!=", "=="])
        if pick < 0.6:
            return f"((uint){self.index(1, level)} % {rng.choice([3, 5, 19, 40])} {relation} 1)"
        other = rng.choice([f"({t}){rng.randint(1, 40)}", self.value(t, 0, self.sometimes(0.6, level))])
        return f"(({t}){self.index(rng.randint(0, 2), level)} {relation} {other})"

    def places(self):
        """Memory and vector lanes that belong to one work-item."""
        rng, overlaps = self.rng, "overlap" in self.features
        start, count = self.slots[bits := rng.choice([*UNSIGNED] + [32] * 4 * overlaps)]
        found = [f"o{bits}[{start} + {rng.randrange(count)}]"]
        if overlaps and bits == 32:
            found += [f"twin[({start}) * 4 - {TWIN_START} + {rng.randrange(4 * count)}]"]
        if self.array:
            found += [f"p[(uint){self.index(rng.randint(0, 1), self.sometimes(0.3))} % {self.array[1]}]", "*q"]
            found += [f"((uchar *)p)[(uint){self.leaf(ALONE)} % sizeof p]"] * (rng.random() < 0.2)
        return found + ([f"w.s{rng.randrange(self.vector[1])}"] if self.vector else [])

    def shared(self):
        return [f"{name}[(uint){self.index(self.rng.randint(0, 2), ALONE)} % {length}]" for name, length in self.tiles]
