"""The parser and the printer, with LLVM as the judge: it must print what they pass on as it printed the original."""

import re

import llvmlite.binding as llvm
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anyspv.llvm.ir import types
from anyspv.llvm.ir.constants import bits_of, byte_array, bytes_of, from_bits
from anyspv.llvm.ir.edit import retype
from anyspv.llvm.ir.parser import parse
from anyspv.llvm.ir.printer import module_text

MODULE = r"""
target triple = "spir64"
%pair = type { i32, [2 x <{ i8, ptr addrspace(1) }>] }
%"odd name, i3" = type opaque
$shared = comdat any
@text = private unnamed_addr addrspace(2) constant [9 x i8] c"i3 \22@f(\\\00", section "a, b", align 2
@table = global { ptr, <2 x float> }
  { ptr getelementptr inbounds (i8, ptr @table, i64 4), <2 x float> splat (float 1.5) }
@outside = external addrspace(1) global %pair
@other = alias i8, ptr @table
declare spir_func i32 @printf(ptr addrspace(2) noundef, ...) nounwind
declare void @takes(target("spirv.Image", void, 1, 0), ptr byval({ i8, ptr addrspace(1) }) align 8 "key"="a, b")
define linkonce_odr range(i32 0, 9) i32 @shared(i32 noundef %0, ptr addrspace(1) %"a b", <2 x ptr> %v) comdat {
  %2 = alloca %pair, i32 2, align 16
  %3 = load atomic volatile i32, ptr addrspace(1) %"a b" syncscope("workgroup") acquire, align 4, !note !0
  %4 = cmpxchg weak ptr %2, i32 1, i32 %3 acq_rel monotonic, align 4
  %5 = extractvalue { i32, i1 } %4, 1
  %6 = load %pair, ptr %2
  %7 = extractvalue %pair %6, 1, 0, 1
  %8 = atomicrmw volatile umin ptr addrspace(1) %7, i32 -3 seq_cst
  %9 = getelementptr nuw i8, <2 x ptr> %v, i64 1
  %10 = shufflevector <2 x ptr> %9, <2 x ptr> poison, <3 x i32> <i32 1, i32 poison, i32 0>
  %11 = call spir_func i32 (ptr addrspace(2), ...) @printf(ptr addrspace(2) @text, double -1.0e300, half 0xH3C00)
  %12 = call i32 asm sideeffect "mov $0, \22(\22", "=r,r"(i32 %11) nounwind
  %13 = va_arg ptr %2, i32
  fence syncscope("device") release
  br i1 %5, label %"x: y", label %last, !prof !1
"x: y":
  %m = icmp samesign ult i32 %0, 7
  %f = uitofp nneg i1 %m to float
  %g = fneg nnan nsz float %f
  switch i32 %0, label %last [ i32 1, label %never i32 -2, label %last ]
never:
  unreachable
last:
  %r = phi i32 [ %8, %1 ], [ ptrtoint (ptr @table to i32), %"x: y" ], [ ptrtoint (ptr @table to i32), %"x: y" ]
  ret i32 %r
}
!0 = !{!"i3"}
!1 = !{!"branch_weights", i32 1, i32 2000}
"""


def printed(text):
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        return str(module)


def test_nothing_is_lost():
    assert printed(module_text(parse(printed(MODULE)))) == printed(MODULE)


def test_only_what_spirv_lacks_stays_verbatim():
    module = parse(printed(MODULE))
    assert [inst.detail for inst in module.instructions() if inst.op == "verbatim"] == ["%13 = va_arg ptr %2, i32"]


def test_results_have_the_types_that_llvm_gives_them():
    ours = {inst.name: inst.type for inst in parse(printed(MODULE)).instructions() if inst.name}
    with llvm.create_context() as context, llvm.parse_assembly(MODULE, context) as module:
        code = [inst for block in module.get_function("shared").blocks for inst in block.instructions]
        theirs = {str(inst).split()[0]: str(inst.type).partition(" = type")[0] for inst in code}
    assert len(ours) == 15
    assert ours == {name: theirs[name] for name in ours}


def test_retyping_leaves_names_and_strings_alone():
    module = parse(printed(MODULE))
    retype(module, lambda type_: {"i3": "i8", "ptr addrspace(1)": "ptr addrspace(7)"}.get(type_, type_))
    expected = re.sub(r"range\(.*?\) ", "", MODULE.replace("ptr addrspace(1)", "ptr addrspace(7)"))
    assert printed(module_text(module)) == printed(expected)


@pytest.mark.parametrize("type_", ["i1", "i7", "i64", "half", "float", "double"])
@given(st.integers(0, 2**64 - 1) | st.sampled_from([0x7F800001, 0xFFC00001, 0x7C01, 0x7FF0000000000001, 1]))
def test_a_constant_keeps_its_bits(type_, bits):
    bits %= 1 << types.width(type_)
    (variable,) = parse(printed(f"@x = global {from_bits(type_, bits)}")).variables.values()
    assert bits_of(variable.initializer) % (1 << types.width(type_)) == bits


@given(st.binary(min_size=1).filter(any))
def test_a_string_keeps_its_bytes(data):
    (variable,) = parse(printed(f"@x = global {byte_array(data)}")).variables.values()
    assert bytes_of(variable.initializer) == data
