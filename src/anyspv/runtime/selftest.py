"""Small kernels with known results, for whoever has hardware that we lack."""

import contextlib
import ctypes
import io
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anyspv.errors import Error
from anyspv.runtime.arguments import Local
from anyspv.runtime.device import Device
from anyspv.runtime.program import build

ITEMS, GROUP = 256, 64

_ABSENT = "the device lacks this"
_SOURCE = """
#if !({condition})
#error {absent}
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#define WAIT barrier(CLK_LOCAL_MEM_FENCE)
typedef struct {{ char near; long far; }} Pair;
kernel void k(global int *out, global const int *in{parameters}) {{
    int i = get_global_id(0), own = get_local_id(0), x = in[i];
    {body}
}}"""

_I = np.arange(ITEMS, dtype=np.int32)
_X = (_I * 37 + 11) % 101 - 50
_BY_GROUP = _X.reshape(-1, GROUP)
_PICTURE = np.arange(8 * 32 * 4, dtype=np.float32).reshape(8, 32, 4)


class Case(NamedTuple):
    body: str  # sets out[i], which starts as 0
    expected: NDArray[Any] | int
    needs: str = ""  # a macro
    parameters: str = ""
    arguments: tuple[Any, ...] = ()
    printed: str = ""
    capability: str = ""


class Outcome(NamedTuple):
    name: str
    result: Literal["pass", "miss", "absent"]
    detail: str
    seconds: float


def _near(call: str, reference: Callable[[Any], Any], type_: str = "float", needs: str = "") -> Case:
    """The reference comes in as data, so the kernel counts a result that is close to it as 1."""
    dtype, tolerance = {"float": ("f4", "2e-6f"), "double": ("f8", "4e-15")}[type_]
    given = (abs(_X) / 8 + 0.5).astype(dtype)
    body = f"{type_} v = a[i]; out[i] = fabs({call} - b[i]) <= {tolerance} * fabs(b[i]);"
    arguments = given, reference(given.astype("f8")).astype(dtype)
    return Case(body, 1, needs, f", global {type_} *a, global {type_} *b", arguments)


def _first(value: int) -> NDArray[Any]:
    return np.where(_I == 0, value, 0)


def _in_subgroups(check: str, needs: str = "cl_khr_subgroups") -> Case:
    """Their size is the device's, so the kernel works out what it should get."""
    return Case(f"int lane = get_sub_group_local_id(), size = get_sub_group_size(); {check}", 1, needs)


def _cases() -> dict[str, Case]:
    numbers = (-3, 40000, 1 << 40, 0.5)
    return {
        "arguments: numbers": Case(
            "out[i] = a + b + (c >> 38) + 4 * d;", 40003, "", ", char a, ushort b, long c, float d", numbers
        ),
        "arguments: vector": Case("out[i] = v.x + 10 * v.z;", 31, "", ", int3 v", ((1, 2, 3),)),
        "arguments: struct": Case("out[i] = p.near + (p.far >> 32);", 9, "", ", Pair p", ((7, 2 << 32),)),
        "arguments: constant": Case("out[i] = c[i % 4];", _I % 4 * 3, "", ", constant int *c", (_I[:4] * 3,)),
        "arguments: local": Case(
            "t[own] = x; WAIT; out[i] = t[63 - own];", _BY_GROUP[:, ::-1], "", ", local int *t", (Local("i4", GROUP),)
        ),
        "ids": Case("out[i] = get_group_id(0) * get_local_size(0) + own + get_num_groups(0);", _I + ITEMS // GROUP),
        "bytes": Case("((global char *)out)[i] = x;", np.concatenate([_X.astype("i1").view("i4"), 0 * _I[64:]])),
        "private array": Case(
            "int t[32]; for (int n = 0; n < 32; n++) t[n] = n * x; out[i] = t[x & 31];", (_X & 31) * _X
        ),
        "uneven loop": Case("for (int n = 0; n < x; n++) out[i] += n;", np.maximum(_X, 0) * (_X - 1) // 2),
        "tangled loop": Case(
            "int n = 0; if (x & 1) goto b; a: n += 1; b: n += 2; if (n < 20) goto a; out[i] = n;",
            np.where(_X & 1, 20, 21),
        ),
        "barriers: tree": Case(
            "local int t[64]; t[own] = x; for (int n = 32; n; n /= 2) { WAIT; if (own < n) t[own] += t[own + n]; }"
            "WAIT; out[i] = t[0];",
            _BY_GROUP.sum(1).repeat(GROUP),
        ),
        "barriers: global": Case(
            "out[i] = x; barrier(CLK_GLOBAL_MEM_FENCE); x = out[i ^ 63]; barrier(CLK_GLOBAL_MEM_FENCE); out[i] = x;",
            _BY_GROUP[:, ::-1],
        ),
        "work-group scan": Case(
            "out[i] = work_group_scan_inclusive_add(x);",
            _BY_GROUP.cumsum(1),
            "__opencl_c_work_group_collective_functions",
        ),
        "atomics: add": Case("atomic_add(out, x);", _first(_X.sum())),
        "atomics: min": Case("atomic_min(out, x);", _first(_X.min())),
        "atomics: exchange loop": Case(
            "int old; do old = *(volatile global int *)out; while (atomic_cmpxchg(out, old, old + 2) != old);",
            _first(2 * ITEMS),
        ),
        "atomics: local": Case("local int n; if (!own) n = 0; WAIT; atomic_inc(&n); WAIT; out[i] = n;", GROUP),
        "atomics: 64 bits": Case(
            "atom_add((global long *)out, 1L << 31);", np.roll(_first(ITEMS // 2), 1), "cl_khr_int64_base_atomics"
        ),
        "atomics: float": Case(
            "atomic_fetch_add_explicit((global atomic_float *)out, 0.5f, memory_order_relaxed);",
            _first(np.float32(ITEMS / 2).view("i4").item()),
            "__opencl_c_ext_fp32_global_atomic_add",
        ),
        "sub-groups: reduce": _in_subgroups("out[i] = sub_group_reduce_add(lane) == size * (size - 1) / 2;"),
        "sub-groups: scan": _in_subgroups("out[i] = sub_group_scan_exclusive_add(2) == 2 * lane;"),
        "sub-groups: shuffle": _in_subgroups(
            "out[i] = sub_group_shuffle(lane * 3, size - 1 - lane) == (size - 1 - lane) * 3;", "cl_khr_subgroup_shuffle"
        ),
        "sub-groups: ballot": _in_subgroups(
            "out[i] = sub_group_ballot_bit_count(sub_group_ballot(lane & 1)) == size / 2;", "cl_khr_subgroup_ballot"
        ),
        "sub-groups: divergent": _in_subgroups(
            "out[i] = 1; if (lane & 1) out[i] = sub_group_non_uniform_reduce_add(1) == size / 2;",
            "cl_khr_subgroup_non_uniform_arithmetic",
        )._replace(capability="GroupNonUniformArithmetic"),
        "maths: integers": Case(
            "out[i] = x / 7 + mul_hi(x, 1 << 30) + popcount(i) + convert_char_sat(x * 9);",
            np.fix(_X / 7) + (_X >> 2) + np.bitwise_count(_I) + np.clip(_X * 9, -128, 127),
        ),
        "maths: rounding": Case(
            "out[i] = convert_int_rte(x * 0.25f) + (int)floor(x * 0.5f);", np.rint(_X / 4) + _X // 2
        ),
        "maths: division and root": _near("sqrt(v) / (v + 1)", lambda v: np.sqrt(v) / (v + 1)),
        "maths: exp": _near("exp(v)", np.exp),
        "maths: log": _near("log(v + 1)", np.log1p),
        "maths: sin": _near("sin(v * 8)", lambda v: np.sin(v * 8)),
        "maths: pow": _near("pow(v, 2.5f)", lambda v: v**2.5),
        "maths: double": _near("exp(v) * cos(v)", lambda v: np.exp(v) * np.cos(v), "double", "cl_khr_fp64"),
        "maths: half": Case("out[i] = (half)x * (half)0.5f * (half)4;", 2 * _X, "cl_khr_fp16"),
        "printf": Case('if (i == 9) printf("%d %.1f %s\\n", x, 1.5f, "a");', 0, printed=f"{_X[9]} 1.5 a\n"),
        "images: read": Case(
            "out[i] = read_imagef(p, (int2)(i % 32, i / 32)).y;",
            4 * _I + 1,
            "__IMAGE_SUPPORT__",
            ", image2d_t p",
            (_PICTURE,),
        ),
        "images: filter": Case(
            "const sampler_t s = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;"
            "out[i] = rint(read_imagef(p, s, (float2)(i % 32, i / 32 + 0.5f)).x);",
            4 * _I - 2 * (_I % 32 > 0),
            "__IMAGE_SUPPORT__",
            ", image2d_t p",
            (_PICTURE,),
        ),
    }


def _miss(case: Case, device: Device) -> str:
    """What is wrong, if anything."""
    condition = f"defined({case.needs})" if case.needs else "1"
    source = _SOURCE.format(condition=condition, absent=_ABSENT, parameters=case.parameters, body=case.body)
    kernel, out = build(text=source, device=device)["k"], np.zeros(ITEMS, np.int32)
    with _printing_to_file() as printed:
        kernel(out, _X, *case.arguments, global_size=ITEMS, local_size=GROUP).wait()
    expected = np.broadcast_to(np.ravel(case.expected), ITEMS)
    for at in np.flatnonzero(out != expected)[:1]:
        return f"work-item {at} has {out[at]}, not {int(expected[at])}"
    return "" if case.printed in printed[0] else f"it printed {printed[0]!r}"


@contextlib.contextmanager
def _printing_to_file() -> Iterator[list[str]]:
    """A driver prints through the C library, and our own devices through Python."""
    printed, ours = list[str](), io.StringIO()
    sys.stdout.flush()
    with tempfile.TemporaryFile() as file, contextlib.redirect_stdout(ours):
        usual = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            yield printed
        finally:
            ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
            os.dup2(usual, 1)
            os.close(usual)
        file.seek(0)
        printed.append(ours.getvalue() + file.read().decode(errors="replace"))


def outcomes(device: Device) -> Iterator[Outcome]:
    for name, case in _cases().items():
        started, is_absent = time.perf_counter(), False
        try:
            detail = _miss(case, device)
        except Error as error:
            # A macro may be defined where only some uses of its feature can be emulated.
            is_absent = _ABSENT in error.cause or f"lacks {case.capability}," in error.cause
            detail = f"no {case.needs}" if is_absent else error.cause
        yield Outcome(
            name, "absent" if is_absent else "miss" if detail else "pass", detail, time.perf_counter() - started
        )
