"""Aggregates, vectors, memory and intrinsics that SPIR-V lacks, against LLVM's own code for the host."""

import itertools

import numpy as np
import pytest
from support.ir_rows import Rows
from support.outside import spirv_val

PREAMBLE = """
%nest = type { i8, [2 x { i24, i1 }], <5 x i16>, i128 }
%flexible = type { i32, [0 x i32] }
@renamed = internal alias i64 (i64), ptr @thrice
define internal i64 @thrice(i64 %v) { %r = mul i64 %v, 3  ret i64 %r }
define internal %nest @changed(%nest %n, <5 x i16> %v) { %r = insertvalue %nest %n, <5 x i16> %v, 2  ret %nest %r }
"""
LESS = "%c = icmp ult i64 %x, %y;"
# 32 bytes at %m, and a number that depends on them all.
FILLED = """%m = alloca [4 x i64], align 8; %m1 = getelementptr i64, ptr %m, i64 1;
%m2 = getelementptr i64, ptr %m, i64 2; %m3 = getelementptr i64, ptr %m, i64 3;
store i64 %x, ptr %m; store i64 %y, ptr %m1; store i64 81985529216486895, ptr %m2; store i64 -2, ptr %m3;
%n = and i64 %y, 15; %at = getelementptr i8, ptr %m, i64 3;"""
SUMMED = """;%all = load <4 x i64>, ptr %m, align 8; %weighted = mul <4 x i64> %all, <i64 1, i64 3, i64 5, i64 7>;
call i64 @llvm.vector.reduce.add(<4 x i64> %weighted)"""
BYTES = "%p = bitcast i64 %x to <8 x i8>; %q = bitcast i64 %y to <8 x i8>; %k = icmp slt <8 x i8> %p, %q;"

IN_MEMORY = {
    "fill": "call void @llvm.memset(ptr %at, i8 7, i64 9, i1 false)",
    "counted fill": "%b = trunc i64 %x to i8; call void @llvm.memset(ptr align 4 %m1, i8 %b, i64 %n, i1 false)",
    "empty copy": "call void @llvm.memcpy(ptr %m, ptr %m2, i64 0, i1 false)",
    "counted copy": "call void @llvm.memcpy(ptr %m2, ptr %m, i64 %n, i1 false)",
    "move up": "call void @llvm.memmove(ptr %at, ptr %m, i64 %n, i1 false)",
    "move down": "call void @llvm.memmove(ptr %m, ptr %at, i64 %n, i1 false)",
    "short move": "call void @llvm.memmove(ptr %at, ptr %m, i64 20, i1 false)",
    "flexible member": "%i = and i64 %y, 3; %e = getelementptr %flexible, ptr %m, i64 0, i32 1, i64 %i;"
    "store i32 9, ptr %e",
    "masked pointer": "%e = call ptr @llvm.ptrmask(ptr %at, i64 -2); store i8 9, ptr %e",
    **{
        f"{count} lanes": f"%v = load <{count} x i16>, ptr %m, align 2; %w = mul <{count} x i16> %v, splat (i16 3);"
        f"%s = insertelement <{count} x i16> %w, i16 5, i32 {count - 1}; store <{count} x i16> %s, ptr %at, align 1"
        for count in (1, 5, 7, 12)
    },
    "32 lanes": "%v = load <32 x i8>, ptr %m, align 8; %e = extractelement <32 x i8> %v, i64 %n;"
    "%j = add i64 %n, 16; %w = insertelement <32 x i8> %v, i8 %e, i64 %j; store <32 x i8> %w, ptr %m, align 8",
    "vector of pointers": "%i = insertelement <2 x i64> <i64 20, i64 0>, i64 %n, i32 1;"
    "%ps = getelementptr i8, ptr %m, <2 x i64> %i;"
    "%v = call <2 x i8> @llvm.masked.gather(<2 x ptr> %ps, <2 x i1> splat (i1 true), <2 x i8> poison);"
    "%w = call <2 x i8> @llvm.vector.reverse(<2 x i8> %v);"
    "call void @llvm.masked.scatter(<2 x i8> %w, <2 x ptr> %ps, <2 x i1> splat (i1 true))",
    "masked": BYTES + "%v = call <8 x i8> @llvm.masked.load(ptr %m2, <8 x i1> %k, <8 x i8> %p);"
    "call void @llvm.masked.store(<8 x i8> %v, ptr %at, <8 x i1> %k); store <8 x i8> %v, ptr %m3",
    "packing": BYTES + "%v = call <8 x i8> @llvm.masked.expandload(ptr %m2, <8 x i1> %k, <8 x i8> %p);"
    "call void @llvm.masked.compressstore(<8 x i8> %q, ptr %at, <8 x i1> %k); store <8 x i8> %v, ptr %m3",
    "aggregate": "%v = load { i8, i24, [2 x i16] }, ptr %m; %e = extractvalue { i8, i24, [2 x i16] } %v, 2;"
    "store [2 x i16] %e, ptr %m3; %f = extractvalue { i8, i24, [2 x i16] } %v, 1; store i24 %f, ptr %m2",
}
ON_BYTES = {
    "splice": "call <8 x i8> @llvm.vector.splice.right(<8 x i8> %p, <8 x i8> %q, i32 3)",
    "interleave": "%h = call { <4 x i8>, <4 x i8> } @llvm.vector.deinterleave2(<8 x i8> %p);"
    "%e = extractvalue { <4 x i8>, <4 x i8> } %h, 0; %o = extractvalue { <4 x i8>, <4 x i8> } %h, 1;"
    "call <8 x i8> @llvm.vector.interleave2(<4 x i8> %o, <4 x i8> %e)",
    "part": "%h = call <2 x i8> @llvm.vector.extract(<8 x i8> %p, i64 4);"
    "call <8 x i8> @llvm.vector.insert(<8 x i8> %q, <2 x i8> %h, i64 2)",
    **{
        name: f"call <8 x i8> @llvm.{name}(<8 x i8> %p, <8 x i8> %q, i32 3)"
        for name in ("smul.fix", "umul.fix.sat", "smul.fix.sat")
    },
    **{
        name: f"%s = and <8 x i8> %q, splat (i8 7); call <8 x i8> @llvm.{name}(<8 x i8> %p, <8 x i8> %s)"
        for name in ("sshl.sat", "ushl.sat", "clmul")
    },
}
DOUBLES = "%a = bitcast i64 %x to double; %b = bitcast i64 %y to double;"
AS_BITS = ";%nan = fcmp uno double %d, 0.0; %bits = bitcast double %d to i64; select i1 %nan, i64 7, i64 %bits"
ON_DOUBLES = {
    **{
        name: f"%d = call double @llvm.{name}(double %a, double %b)"
        for name in ("maximum", "minimumnum", "maximumnum", "copysign")
    },
    **{name: f"%d = call double @llvm.{name}(double %a)" for name in ("round", "roundeven", "trunc", "nearbyint")},
    "ldexp": "%e = trunc i64 %y to i32; %d = call double @llvm.ldexp(double %a, i32 %e)",
    "frexp": "%r = call { double, i32 } @llvm.frexp(double %a); %d = extractvalue { double, i32 } %r, 0",
    "modf": "%r = call { double, double } @llvm.modf(double %a); %d = extractvalue { double, double } %r, 0",
    "frem": "%d = frem double %a, %b",
}
INTEGER_UPDATES = "xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat"
FLOAT_UPDATES = "fadd fsub fmaximum fminimum"

ROWS = {
    "select of a struct": LESS + "%a = insertvalue %nest zeroinitializer, i1 %c, 1, 1, 1; %w = sext i64 %y to i128;"
    "%b = insertvalue %nest %a, i128 %w, 3; %s = select i1 %c, %nest %a, %nest %b;"
    "%t = call %nest @changed(%nest %s, <5 x i16> splat (i16 2)); %h = extractvalue %nest %t, 3;"
    "%top = lshr i128 %h, 60; trunc i128 %top to i64",
    "phi of a struct": "%n = and i64 %y, 15; br label %loop; loop:; %i = phi i64 [0, %entry], [%j, %loop];"
    "%s = phi [2 x i64] [[i64 0, i64 1], %entry], [%u, %loop]; %a = extractvalue [2 x i64] %s, 0;"
    "%b = extractvalue [2 x i64] %s, 1; %sum = add i64 %a, %b; %t = insertvalue [2 x i64] %s, i64 %b, 0;"
    "%u = insertvalue [2 x i64] %t, i64 %sum, 1; %j = add i64 %i, 1; %c = icmp ult i64 %i, %n;"
    "br i1 %c, label %loop, label %end; end:; add i64 %a, %x",
    **{
        f"switch on {kind}": f"%s = trunc i64 %x to {kind}; switch {kind} %s, label %other [{kind} -1, label %end];"
        "other:; br label %end; end:; phi i64 [%y, %entry], [3, %other]"
        for kind in ("i1", "i5")
    },
    "switch on i100": "%s = sext i64 %x to i100; switch i100 %s, label %other [i100 -1, label %end];"
    "other:; br label %end; end:; phi i64 [%y, %entry], [3, %other]",
    "counted alloca": "%m = alloca i64, i32 3, align 128; %e = getelementptr i64, ptr %m, i64 2; store i64 %x, ptr %e;"
    "store i64 %y, ptr %m; %a = ptrtoint ptr %m to i64; %low = and i64 %a, 127;"
    "%v = load i64, ptr %e; add i64 %v, %low",
    "alias": "call i64 @renamed(i64 %x)",
    "lane mask": "%a = and i64 %x, 255; %b = and i64 %y, 7;"
    "%k = call <8 x i1> @llvm.get.active.lane.mask(i64 %b, i64 %a);"
    "%s = bitcast <8 x i1> %k to i8; zext i8 %s to i64",
    **{name: FILLED + row + SUMMED for name, row in IN_MEMORY.items()},
    **{
        name: BYTES + ";%v = ".join(f";{row}".rsplit(";", 1)) + "; bitcast <8 x i8> %v to i64"
        for name, row in ON_BYTES.items()
    },
    **{name: DOUBLES + row + AS_BITS for name, row in ON_DOUBLES.items()},
    **{
        f"atomicrmw {name} {kind}": FILLED + f"store i64 %y, ptr %m3; %w = load {kind}, ptr %m3;"
        f"%e = getelementptr {kind}, ptr %m, i64 {int(kind != 'i64')};"
        f"%old = atomicrmw {name} ptr %e, {kind} %w seq_cst; store {kind} %old, ptr %m2" + SUMMED
        for name in INTEGER_UPDATES.split()
        for kind in ("i8", "i32", "i64")
    },
    **{
        f"atomicrmw {name}": DOUBLES + "%m = alloca double; store double %a, ptr %m;"
        f"%old = atomicrmw {name} ptr %m, double %b monotonic; %d = load double, ptr %m" + AS_BITS
        for name in FLOAT_UPDATES.split()
    },
    "cmpxchg i16": FILLED + "%e = getelementptr i16, ptr %m, i64 1; %v = trunc i64 %y to i16;"
    "%r = cmpxchg ptr %e, i16 %v, i16 77 monotonic acquire; %ok = extractvalue { i16, i1 } %r, 1;"
    "store i1 %ok, ptr %m2" + SUMMED,
}
NUMBERS = np.array([-0.0, 2.5, -3.5, 1e-310, np.inf, np.nan]).view(np.uint64).tolist()
EDGES = [0, 1, 5, 2**64 - 1, 0x123456789ABCDEF3, 0x80FF7F0181FE0A0C, *NUMBERS]
ALL = Rows(ROWS, list(itertools.product(EDGES, EDGES)), PREAMBLE)


@pytest.mark.parametrize("name", ALL.names)
def test_results(name):
    assert ALL.translated(name) == ALL.native(name)


def test_lanes_of_12_bits_are_packed_in_memory():  # LLVM's own code for x86 gets this wrong
    row = """%m = alloca i64; store i64 %x, ptr %m; %v = load <4 x i12>, ptr %m, align 1;
    %w = add <4 x i12> %v, splat (i12 -1); store <4 x i12> %w, ptr %m, align 1; load i64, ptr %m"""
    assert Rows({"less": row}, [(0xABCD_123_000_FFF_800, 0)]).translated("less") == [0xABCD_122_FFF_FFE_7FF]


def test_the_module_is_valid():
    spirv_val(ALL.module)
