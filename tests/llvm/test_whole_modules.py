"""What translating keeps of a module's variables, symbols, types and source lines."""

import re

import numpy as np
import pytest
from support.devices import device_fixture
from support.outside import run_tool, spirv_val
from support.source import llvm_ir

import anyspv
from anyspv.spirv.grammar import Op

device = device_fixture()


def storing(rest, body):
    return llvm_ir(
        f"{rest}\ndefine spir_kernel void @k(ptr addrspace(1) %out) {{\n{body}\n"
        "store i32 %r, ptr addrspace(1) %out\nret void\n}"
    )


def stored_by(module, device="cpu"):
    anyspv.build(module, device)["k"](out := np.zeros(1, np.int32), global_size=1)
    return out[0]


_GENERIC = "[1 x ptr addrspace(4)] [ptr addrspace(4) addrspacecast (ptr addrspace(1) @v to ptr addrspace(4))]"
FIVES = {
    "llvm.used": storing(
        f'@v = addrspace(1) global i32 5\n@llvm.used = appending global {_GENERIC}, section "llvm.metadata"',
        "%r = load i32, ptr addrspace(1) @v",
    ),
    "an empty variable": storing(
        '@llvm.embedded.module = private addrspace(1) constant [0 x i8] zeroinitializer, section ".llvmbc"\n'
        "@none = addrspace(1) global [0 x i32] zeroinitializer",
        "%c = icmp ne ptr addrspace(1) @none, null\n%r = select i1 %c, i32 5, i32 0",
    ),
    "a hidden declaration": storing(
        "declare hidden spir_func i64 @_Z15get_global_sizej(i32)",
        "%n = call spir_func i64 @_Z15get_global_sizej(i32 0)\n%t = trunc i64 %n to i32\n%r = mul i32 %t, 5",
    ),
    "a cast null": storing(
        "@p = addrspace(1) global ptr addrspace(1) addrspacecast (ptr addrspace(4) null to ptr addrspace(1))",
        "%p = load ptr addrspace(1), ptr addrspace(1) @p\n%c = icmp eq ptr addrspace(1) %p, null\n"
        "%r = select i1 %c, i32 5, i32 0",
    ),
    **{
        f"a ring in {space} memory": f"""struct link {{ {space} struct link *next; int n; }};
        extern {space} struct link b;
        {space} struct link a = {{&b, 2}}, b = {{&a, 3}};
        kernel void k(global int *out) {{
            {space} struct link *volatile at = &a;
            *out = at->next->n + at->next->next->n;
        }}""".encode()
        for space in ("global", "constant")
    },
    "a constant longer than an instruction": (
        f"constant uchar table[] = {{{','.join(str(n % 251) for n in range(70_000))}}};"
        "kernel void k(global int *out) { *out = table[*out + 251 * 278 + 5]; }"
    ).encode(),
    "a flexible member": b"""typedef struct { int count; int items[]; } list;
        kernel void k(global int *out) { int room[3] = {2, 4, 5}; *out = ((list *)room)->items[*out + 1]; }""",
    "a sum in 65 bits": b"""kernel void k(global int *out) {
        ulong sum = 2; for (ulong n = 0; n < (uint)*out + 3ul; n++) sum += n; *out = sum; }""",
}


@pytest.mark.parametrize("name", FIVES)
def test_meaning_is_kept(name):
    for options in ("-O0", "-O2") if b"kernel void k" in FIVES[name] else ("",):
        module = anyspv.to_spirv(FIVES[name], options=options)
        spirv_val(module)
        assert stored_by(module) == stored_by(anyspv.to_llvm(module)) == 5


def test_legalised_code_runs_on_every_device(device):
    assert stored_by(FIVES["a sum in 65 bits"], device) == 5


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_parameter_keeps_the_type_that_it_points_to(level):
    kernel = anyspv.build(text="kernel void k(global float *x) { x[get_global_id(0)] = 1; }", options=level)["k"]
    with pytest.raises(anyspv.ArgumentError, match="float64"):
        kernel(np.zeros(4), global_size=4)


LINED = """#line 7 "he\\"lp.h"
int twice(int x) { return 2 * x; }
#line 20 "main.cl"
kernel void k(global int *out) {
    int i = get_global_id(0);
    out[i] = twice(i) +
#line 3 "other.h"
        1 / (i + 1);
}"""


def lines_of(module):
    return {
        (module.definitions[file].operands[0], line)
        for file, line, _ in (i.operands for i in module.with_opcode(Op.Line))
    }


def test_source_lines_survive_in_both_directions():
    module = anyspv.to_spirv(text=LINED, options="-g -O0")
    lines = {(name.removeprefix("./"), line) for name, line in lines_of(module)}
    assert lines >= {('he"lp.h', 7), ("main.cl", 21), ("main.cl", 22), ("other.h", 3)}
    text = anyspv.to_llvm(module)
    assert re.search(rb"sdiv .*!dbg", text)
    assert b"!DILocation(line: 21" in run_tool("opt-19", "-S", "-passes=verify", data=text)
    again = anyspv.to_spirv(text)
    spirv_val(again)
    assert lines_of(again) == lines_of(module)
    assert stored_by(again) == 1


def test_a_module_without_lines_gets_no_debug_information():
    assert b"!dbg" not in anyspv.to_llvm(anyspv.load(text=LINED))


@pytest.mark.parametrize(
    ("rest", "body", "words"),
    [
        pytest.param("", "%f = fpext float 1.0 to fp128\n%r = fptosi fp128 %f to i32", "fp128", id="fp128"),
        pytest.param("", "%w = load i5000, ptr addrspace(1) %out\n%r = trunc i5000 %w to i32", "4,?096", id="bits"),
        pytest.param(
            "",
            "%w = atomicrmw add ptr addrspace(1) %out, i128 1 monotonic\n%r = trunc i128 %w to i32",
            "atomics of 128 bits",
            id="atomic",
        ),
        pytest.param(
            "@t = thread_local addrspace(1) global i32 0", "%r = load i32, ptr addrspace(1) @t", "thread", id="thread"
        ),
    ],
)
def test_refusals_name_the_cause(rest, body, words):
    with pytest.raises(anyspv.UnsupportedError, match=words):
        anyspv.to_spirv(storing(rest, body))
