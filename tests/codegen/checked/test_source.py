"""Faults in OpenCL C. Each kernel commits one if `bad` is 1, and is correct if it is 0."""

import re

import numpy as np
import pytest

import anyspv

HEAD = """#define I get_global_id(0)
#define L get_local_id(0)
typedef struct { char tag; int value; short more; } padded;
#define LOAD(p, order) atomic_load_explicit((global atomic_int *)(p), order, memory_scope_device)
#define STORE(p, v, order) atomic_store_explicit((global atomic_int *)(p), v, order, memory_scope_device)
kernel void k(global int *out, global int *fresh, int bad) {
"""
FIRST_LINE = HEAD.count("\n") + 1
WAIT = "while (!LOAD(out + 63, memory_order_acquire));"

# The message's numbers after @ count the lines of the body from 0.
CASES = {
    "write-write": (
        ["out[bad ? 0 : I] = I;"],
        r"work-item 1 .*@0.*race on global memory: it writes .* work-item 0 .* writes it too.*@0",
    ),
    "read-then-write": (
        ["int next = out[I + bad];", "out[I] = next + 1;"],
        r"work-item 1 .*@1.*race on global.*work-item 0 .* reads it too.*@0",
    ),
    "across-groups-despite-a-barrier": (
        ["out[I] = 1;", "barrier(CLK_GLOBAL_MEM_FENCE);", "fresh[I] = out[I ^ (bad ? 8 : 7)];"],
        r"work-item 8 .*@0.*work-item 0 \(local id 0 in work-group 0\) reads it too.*@2.*no barrier orders",
    ),
    "an-earlier-group-stays-a-rival": (
        ["int seen = out[0];", "barrier(CLK_GLOBAL_MEM_FENCE);", "if (I == 31 && bad) out[0] = seen + 1;"],
        r"work-item 31 .*@2.*work-item 0 .* reads it too.*@0",
    ),
    "atomic-and-plain": (
        ["atomic_inc(out);", "if (I == 20) fresh[0] = out[1 - bad];"],
        r"work-item 20 .*@1.*updates it too.*@0",
    ),
    "the-same-value-is-no-race": (["out[0] = 5 + bad * I;"], "race on global"),
    "bytes-of-a-word": (["((global char *)out)[I >> bad] = I;"], "it writes 1 byte at offset 0"),
    "a-vector-over-a-scalar": (["if (I == 0) out[3] = 1;", "if (I == 9) vstore4((int4)2, 1 - bad, out);"], "@1.*@0"),
    "in-a-sub-group": (["out[I >> bad] = sub_group_scan_inclusive_add(1);"], "race on global"),
    "release-and-acquire": (
        [
            "if (I == 0) { out[0] = 7; if (bad) STORE(out + 63, 1, memory_order_relaxed);",
            "              else STORE(out + 63, 1, memory_order_release); }",
            f"if (I == 8) {{ {WAIT} fresh[0] = out[0]; }}",
        ],
        "work-item 8 .*@2.*race on global.*@0",
    ),
    "a-write-after-the-release": (
        [
            "if (I == 0) { out[0] = 7; STORE(out + 63, 1, memory_order_release); out[1] = 8; }",
            f"if (I == 8) {{ {WAIT} fresh[0] = out[bad]; }}",
        ],
        "race on global memory: it reads 4 bytes at offset 4",
    ),
    "acquired-for-the-whole-group": (
        [
            "if (I < 8) out[I] = 7;",
            "barrier(CLK_GLOBAL_MEM_FENCE);",
            "if (I == 0) STORE(out + 63, 1, memory_order_release);",
            f"if (I == 9) {WAIT}",
            "if (!bad) barrier(CLK_GLOBAL_MEM_FENCE);",
            "if (I / 8 == 1) fresh[I] = out[L];",
        ],
        "@5.*race on global.*@0",
    ),
    "the-last-group-sums-up": (
        [
            "if (L) return;",
            "out[1 + get_group_id(0)] = 3;",
            "if (!bad) mem_fence(CLK_GLOBAL_MEM_FENCE);",
            "if (atomic_inc(out) == 3) fresh[0] = out[1] + out[2] + out[3] + out[4];",
        ],
        "@3.*race on global.*@1",
    ),
    "a-lock-in-local-memory": (
        [
            "local atomic_int lock; local int total;",
            "if (!L) { atomic_init(&lock, 0); total = 0; }",
            "barrier(CLK_LOCAL_MEM_FENCE);",
            "if (!bad) while (atomic_exchange_explicit(&lock, 1, memory_order_acquire));",
            "total += 1;",
            "if (!bad) atomic_store_explicit(&lock, 0, memory_order_release);",
        ],
        "race on local memory.*@4",
    ),
    "private-to-a-store": (
        ["int sum;", "if (!bad) sum = 0;", "sum += 2;", "out[I] = sum;"],
        r"@3.*uninitialised read: the private variable sum was never written.* is stored",
    ),
    "private-to-a-branch": (
        ["float x;", "if (!bad) x = 1;", "if (sqrt(x) > 2) out[I] = 1;"],
        "@2.*variable x was never.*decides a branch",
    ),
    "private-to-an-address": (["int at;", "if (!bad) at = I;", "out[at] = 1;"], "@2.*variable at .*makes an address"),
    "private-array": (
        ["int own[8];", "for (int n = 0; n < 8 - bad; n++) own[n] = n;", "out[I] = own[L];"],
        "work-item 7 .*@2.*offset 28 of the private variable own",
    ),
    "private-over-a-barrier": (
        ["int x;", "if (L >= bad) x = L;", "barrier(CLK_LOCAL_MEM_FENCE);", "out[I] = x;"],
        "work-item 0 .*@3.*variable x",
    ),
    "a-member-of-a-copied-struct": (
        ["padded a[2], b;", "a[L & 1].value = 1;", "b = a[L & 1];", "out[I] = bad ? b.more : b.value;"],
        "@3.*uninitialised",
    ),
    "a-lane": (["int4 v;", "v.xy = 1;", "int4 w = v * 2;", "out[I] = bad ? w.z : w.y;"], "@3.*variable v"),
    "masked-away": (["int x;", "out[I] = (x << 8 | 5) & (255 << bad);"], "@1.*variable x"),
    "chosen-away": (["int x;", "out[I] = select(1, x, bad);"], "@1.*variable x"),
    "global-to-a-store": (
        ["if (!bad) fresh[I] = 1;", "fresh[I] += 1;"],
        r"@1.*it reads 4 bytes at offset 0 of argument 1 \(fresh\).*never written",
    ),
    "global-with-one-left-out": (
        ["if (I) return;", "for (int n = 0; n < 64 - bad; n++) fresh[n] = n;", "out[0] = fresh[63];"],
        "@2.*offset 252 of argument 1",
    ),
    "global-read-and-dropped": (["int x = fresh[I];", "out[I] = bad ? x : 0;"], "@1.*never written"),
    "global-counter": (["atomic_inc(bad ? fresh + 9 : out);"], "@0.*offset 36 .* is updated"),
    "global-byte-like-the-filler": (
        ["global uchar *p = (global uchar *)(fresh + I);", "if (!bad) *p = 0x96;", "out[I] = *p;"],
        "@2.*reads 1 byte",
    ),
    "global-struct-with-padding": (
        ["padded p;", "p.value = 3;", "if (!I) ((global padded *)fresh)[bad * 99] = p;"],
        "@2.*out of bounds",
    ),
    "local-read-and-dropped": (
        ["local int tile[8];", "int x = tile[L];", "out[I] = bad ? x : 0;"],
        "@2.*local variable .*never written",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_fault_is_found_and_its_absence_too(name):
    lines, message = CASES[name]
    launch, cpu = anyspv.build(text=HEAD + "\n".join(lines) + "}", checked=True)["k"], anyspv.device("cpu")
    message = re.sub(r"@(\d)", lambda line: f"<text>:{FIRST_LINE + int(line[1])}:", message)

    launch(np.zeros(64, np.int32), cpu.empty(64, np.int32), 0, global_size=32, local_size=8)

    with pytest.raises(anyspv.KernelFault, match=re.compile(message, re.DOTALL)):
        launch(np.zeros(64, np.int32), cpu.empty(64, np.int32), 1, global_size=32, local_size=8)


def test_overlapping_arguments_race():
    shift = anyspv.build(
        text="kernel void k(global int *a, global const int *b) { a[get_global_id(0)] = b[get_global_id(0)]; }",
        checked=True,
    )["k"]
    values = np.arange(9, dtype=np.int32)

    shift(values[:4], values[4:], global_size=4)
    shift(values, values, global_size=9)
    with pytest.raises(anyspv.KernelFault, match="race on global memory"):
        shift(values[:8], values[1:], global_size=8)


def test_data_that_happens_to_look_unwritten_is_no_fault():
    copy = anyspv.build(text="kernel void k(global uint *a) { a[get_global_id(0)] += 1; }", checked=True)["k"]
    values = np.zeros(64, np.uint32)
    values[[5, 40]] = 0xFFA5C396

    copy(values, global_size=64)

    assert values[5] == 0xFFA5C397


def test_the_largest_work_group_has_no_false_race():
    source = "kernel void k(global int *a, int n) { a[get_global_id(0) % n] = get_global_id(0); }"
    fill, values = anyspv.build(text=source, checked=True)["k"], np.zeros(8192, np.int32)

    fill(values, 8192, global_size=8192, local_size=8192)
    with pytest.raises(anyspv.KernelFault, match=r"(?s)work-item 4096 .*work-item 0 "):
        fill(values, 4096, global_size=8192, local_size=8192)


def test_a_fault_shows_its_text_and_the_calls_that_led_there(tmp_path):
    (tmp_path / "put.h").write_text("void put(global int *p, int at) {\n    p[at] = 1;\n}\n")
    lines = ['#include "put.h"', "void twice(global int *p, int n) {", "\tput(p, 0);", "\tput(p, n);", "}"]
    lines += ["kernel void k(global int *p) {", "  twice(p, 1);", "  twice(p, 2); // here", "}"]
    (path := tmp_path / "k.cl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    launch = anyspv.build(path, checked=True)["k"]

    with pytest.raises(anyspv.KernelFault) as caught:
        launch(np.zeros(2, np.int32), global_size=1)

    assert caught.value.place.replace(f"{tmp_path}/", "").splitlines() == [
        "kernel k, work-item 0 (local id 0 in work-group 0), at put.h:2:11",
        "      p[at] = 1;",
        "    called from k.cl:4:2",
        "      put(p, n);",
        "    called from k.cl:8:3",
        "      twice(p, 2); // here",
    ]


IMAGES = {
    "read": ("read_imagef(in, (int2)(0, n))", 2, "y is 3, and the image's height is 3"),
    "no-addressing": ("read_imagef(in, none, (float2)(n + 0.5f, 0))", 3, "x is 4, and the image's width is 4"),
    "write": ("(write_imagef(out, (int2)(-n, 0), read_imagef(in, edge, (int2)(99, -n))), 0)", 0, "x is -1"),
}


@pytest.mark.parametrize(("access", "last", "message"), IMAGES.values(), ids=IMAGES)
def test_image_coordinates(access, last, message):
    source = f"""constant sampler_t none = CLK_ADDRESS_NONE | CLK_FILTER_NEAREST,
    edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
        kernel void k(write_only image2d_t out, read_only image2d_t in, int n) {{ float4 x = {access}; }}"""
    launch, (out, image) = anyspv.build(text=source, checked=True)["k"], np.zeros((2, 3, 4), np.float32)

    launch(out, image, last, global_size=1)

    with pytest.raises(anyspv.KernelFault, match=f"(?s)<text>:3:.*outside the image: {message}"):
        launch(out, image, last + 1, global_size=1)
