"""Put random statements into a kernel, and into the functions that it calls."""

import itertools

from support.random_kernels.expressions import ALONE, GROUP, random_slot
from support.random_kernels.launches import PARAMETERS, UNSIGNED
from support.random_kernels.statements import Statements

MAX_CALL_DEPTH = 2

# reference.c defines what differs in plain C.
HEAD = """#ifndef REFERENCE
#pragma OPENCL FP_CONTRACT OFF
#define LOCAL local
#define VECTOR(type, ...) ((type)(__VA_ARGS__))
#define CONVERT(type, value) convert_##type(value)
#define WHERE(condition, target, operation, value) if (condition) target ^= operation(value)
#define ballot_hash(value) ({ uint4 votes = sub_group_ballot(value & 1); votes.x + 3 * votes.y; })
#endif
typedef struct { uchar tag; ulong sum; ushort rest[2]; } Record;
#ifdef cl_khr_fp64
static int whole(double x) { return fabs(x) < 1e9 ? (int)x : 5; }
static ulong bits_of(double x) { union { double real; ulong bits; } both = {x}; return x == x ? both.bits : 7; }
#endif
"""
_NAMES = ", ".join(parameter.split()[-1].lstrip("*") for parameter in PARAMETERS)


def _declarations(f):
    rng = f.rng
    x, y, z = (f"(get_global_id({d}) - get_global_offset({d}))" for d in range(3))
    lines = [f"{rng.choice(['size_t', 'int', 'uint', 'long'])} g{n} = get_global_id({d});" for d, n in enumerate("xyz")]
    lines += [f"uint id = {x} + get_global_size(0) * ({y} + get_global_size(1) * {z});"]
    lines += ["uint total = get_global_size(0) * get_global_size(1) * get_global_size(2);", "ulong h = 1;"]
    if "groups" in f.features:
        lines += ["int lx = get_local_id(0), ly = get_local_id(1);"]
        lines += ["uint lid = lx + get_local_size(0) * (ly + get_local_size(1) * get_local_id(2));"]
        lines += ["uint size = get_local_size(0) * get_local_size(1) * get_local_size(2);"]
    lines += ["uint lane = get_sub_group_local_id();"] * ("subgroups" in f.features)
    lines += [f"{type_} {name} = {rng.choice('abc3')};" for name, type_ in f.uniform.items()]
    for name, type_ in (f.varying | f.reals).items():
        lines += [f"{type_} {name} = {rng.choice(['gx', 'id', 'gy', 'b', '0', 'in32[id]'])};"]
    if f.vector:
        lines += [f"{f.vector[0]}{f.vector[1]} w = ({f.vector[0]})id;"]
    if f.array:
        lines += [f"{f.array[0]} p[{f.array[1]}], *q = p; for (int j = 0; j < {f.array[1]}; j++) p[j] = id + j;"]
    return lines


def _digest(f):
    """Fold every variable into `h`."""
    results = [*f.varying, *f.uniform, *(f"bits_of({name})" for name in f.reals)]
    results += [f"w.s{lane}" for lane in range(f.vector[1])] if f.vector else []
    lines = [f"h = h * 1000003 + {result};" for result in results]
    return lines + ([f"for (int j = 0; j < {f.array[1]}; j++) h = h * 33 + p[j];"] if f.array else [])


class _Program:
    def __init__(self, rng, features):
        self.rng, self.features, self.numbers = rng, features, itertools.count()
        self.slots = {bits: random_slot(rng) for bits in UNSIGNED}
        self.helpers = []
        self.depth = 0

    def function(self):
        may_call = "calls" in self.features and self.depth < MAX_CALL_DEPTH
        return Statements(self.rng, self.features, self.slots, self.numbers, self.call if may_call else None)

    def body(self, f, level, budget, leave):
        """The work-items keep together at first, and may then part ways for good."""
        together = f.several(budget, 3, level, [("goto end;", level)] * (self.rng.random() < 0.2))
        apart = f.several(self.rng.randint(0, budget // 2), 2, ALONE, [(leave, ALONE), ("goto end;", ALONE)])
        return [*together, *apart, "end: ;", *_digest(f)]

    def call(self, caller, level):
        """The callee takes a struct by value and a private pointer, and returns the struct."""
        self.depth += 1
        f, name = self.function(), caller.name("helper")
        body = self.body(f, level, self.rng.randint(1, 4), "return given;")
        self.depth -= 1
        caller.locals += f.locals
        parameters = [
            *PARAMETERS,
            *(f"local {type_} *{tile}" for type_, tile, _ in f.locals),
            "Record given",
            "ulong *up",
        ]
        inlining = self.rng.choice(["", "__attribute__((noinline)) "])
        self.helpers += [f"static {inlining}Record {name}({', '.join(parameters)}) {{", *_declarations(f)]
        self.helpers += ["v0 ^= given.tag; v1 ^= given.rest[id & 1];", *body]
        self.helpers += ["*up = *up * 3 + h; given.sum += h; given.rest[0] ^= v0;", "return given;", "}"]
        arguments = ", ".join([_NAMES, *(tile for _, tile, _ in f.locals), "sent", "&h"])
        return [
            f"{{ Record sent = {{id, {caller.value('ulong', 1)}, {{{caller.value('ushort', 1)}, 9}}}};",
            f"Record got = {name}({arguments});",
            "v0 ^= got.sum + got.rest[0] + sent.sum; }",
        ]


def kernel_source(rng, features):
    program = _Program(rng, features)
    f = program.function()
    body = program.body(f, GROUP, rng.randint(5, 14), "return;")
    tiles = [f"LOCAL {type_} {name}[{length}];" for type_, name, length in f.locals]
    kernel = [f"kernel void k({', '.join(PARAMETERS)}) {{", *tiles, *_declarations(f), *body, "out[id] = h;", "}\n"]
    return "\n".join([HEAD, *program.helpers, *kernel])
