"""IR that SPIR-V has no words for. Translated and run on `cpu`, it must do what LLVM's own code for the host does."""

import itertools
import re

import numpy as np
import pytest
from support.ir_rows import Rows
from support.outside import spirv_val

import anyspv

# Each row makes %r from %a and %b, all of type T. %odd is never 0 or -1, and %count is less than the width.
ROWS = {
    **{op: f"{op} T %a, %b" for op in ("add", "sub", "mul", "xor")},
    **{op: f"{op} T %a, %odd" for op in ("udiv", "sdiv", "urem", "srem")},
    **{op: f"{op} T %a, %count" for op in ("shl", "lshr", "ashr")},
    **{op: f"%_c = icmp {op} T %a, %b; select i1 %_c, T -2, T 1" for op in ("ult", "sgt")},
    **{
        op: f"call T @llvm.{op}.T(T %a, T %b)"
        for op in ("umin", "smax", "uadd.sat", "sadd.sat", "usub.sat", "ssub.sat")
    },
    **{op: f"call T @llvm.{op}.T(T %a, i1 false)" for op in ("abs", "ctlz", "cttz")},
    **{op: f"call T @llvm.{op}.T(T %a)" for op in ("ctpop", "bitreverse")},
    **{op: f"call T @llvm.{op}.T(T %a, T %b, T %b)" for op in ("fshl", "fshr")},
    **{op: f"call T @llvm.{op}.T.T(T %a, T %b)" for op in ("scmp", "ucmp")},
    **{
        op: f"%_p = call {{T, i1}} @llvm.{op}.with.overflow.T(T %a, T %b); %_v = extractvalue {{T, i1}} %_p, 0;"
        "%_o = extractvalue {T, i1} %_p, 1; select i1 %_o, T 1, T %_v"
        for op in ("sadd", "usub", "smul", "umul")
    },
    "float": "%_f = uitofp T %a to double; %_h = fmul double %_f, 0.5; fptoui double %_h to T",
    "signed-float": "%_f = sitofp T %a to double; %_h = fmul double %_f, 0.5; fptosi double %_h to T",
    "saturate": "%_f = sitofp i64 %x to float; %_g = fmul float %_f, 1.5; call T @llvm.fptosi.sat.T.f32(float %_g)",
    "memory": "store i64 -1, ptr %slot; store T %a, ptr %slot, align 1; %_l = load T, ptr %slot, align 1;"
    "%_e = getelementptr i8, ptr %slot, i64 7; %_z = load i8, ptr %_e; %_s = icmp eq i8 %_z, -1;"
    "select i1 %_s, T %_l, T 0",
    "vector": "%_u = insertelement <2 x T> splat (T -3), T %a, i32 1; %_w = mul <2 x T> %_u, <T 3, T -2>;"
    "call T @llvm.vector.reduce.umax.v2T(<2 x T> %_w)",
}
FLOATS = "%_f = bitcast i64 %x to double; %_g = bitcast i64 %y to double; "
OTHER_ROWS = {
    "bswap": "%_t = trunc i64 %x to i48; %_s = call i48 @llvm.bswap.i48(i48 %_t); sext i48 %_s to i64",
    "bytes": "%_t = trunc i64 %x to i24; %_v = bitcast i24 %_t to <3 x i8>; %_w = add <3 x i8> %_v, splat (i8 1);"
    "%_s = bitcast <3 x i8> %_w to i24; zext i24 %_s to i64",
    "mask": "%_v = bitcast i64 %x to <4 x i16>; %_m = icmp slt <4 x i16> %_v, zeroinitializer;"
    "%_s = bitcast <4 x i1> %_m to i4; zext i4 %_s to i64",
    "stored-mask": "%_slot = alloca i64; store i64 %y, ptr %_slot; %_v = bitcast i64 %x to <8 x i8>;"
    "%_m = icmp slt <8 x i8> %_v, zeroinitializer; store <8 x i1> %_m, ptr %_slot, align 1; load i64, ptr %_slot",
    "booleans": "%_p = trunc i64 %x to i1; %_q = trunc i64 %y to i1; %_s = add i1 %_p, %_q;"
    "%_c = icmp sgt i1 %_s, %_q; zext i1 %_c to i64",
    "minimum": FLOATS + "%_m = call double @llvm.minimum.f64(double %_f, double %_g); %_n = fcmp uno double %_m, 0.0;"
    "%_i = bitcast double %_m to i64; select i1 %_n, i64 7, i64 %_i",
    "classes": FLOATS + "%_c = call i1 @llvm.is.fpclass.f64(double %_f, i32 162); zext i1 %_c to i64",
}
# Each makes %r from the Booleans %p and %q, as scalars of type B and in the lanes of a vector.
BOOLEAN_ROWS = {
    **{op: f"%_n = {op} B %p, %q; sext B %_n to N" for op in ("add", "sub", "mul")},
    **{op: f"%_n = {op} B %p, S(i1 true); sext B %_n to N" for op in ("udiv", "urem")},
    **{op: f"%_n = {op} B %p, S(i1 false); sext B %_n to N" for op in ("shl", "ashr")},
    **{op: f"%_n = icmp {op} B %p, %q; sext B %_n to N" for op in ("ult", "sle", "sgt", "ne")},
    **{op: f"%_f = {op} B %p to F; bitcast F %_f to N" for op in ("sitofp", "uitofp")},
    "fptosi": "%_f = select B %p, F S(double -1.5), F S(double 0.5); %_n = fptosi F %_f to B; zext B %_n to N",
    "fptoui": "%_f = select B %p, F S(double 1.5), F S(double 0.5); %_n = fptoui F %_f to B; zext B %_n to N",
    **{
        op: f"%_n = call B @llvm.{op}(B %p, B %q); sext B %_n to N"
        for op in ("umin", "smin", "smax", "uadd.sat", "sadd.sat", "usub.sat", "ssub.sat")
    },
    **{op: f"%_n = call B @llvm.{op}(B %p, i1 false); sext B %_n to N" for op in ("abs", "ctlz", "cttz")},
    **{op: f"%_n = call B @llvm.{op}(B %p); sext B %_n to N" for op in ("ctpop", "bitreverse")},
    **{op: f"call N @llvm.{op}(B %p, B %q)" for op in ("scmp", "ucmp")},
    "fshl": "%_n = call B @llvm.fshl(B %p, B %q, B %q); sext B %_n to N",
    **{
        op: f"%_o = call {{B, B}} @llvm.{op}.with.overflow(B %p, B %q); %_n = extractvalue {{B, B}} %_o, 1;"
        "sext B %_n to N"
        for op in ("sadd", "usub", "smul")
    },
}
BOOLEANS = "%p = trunc i64 %x to i1; %q = trunc i64 %y to i1; "


def spelled(row, **types):
    return re.sub(r"\b[BNF]\b", lambda found: types[found[0]], row)


for _name, _row in BOOLEAN_ROWS.items():
    _scalar = spelled(re.sub(r"S\(\w+ (.*?)\)", r"\1", _row), B="i1", N="i64", F="double")
    *_steps, _last = spelled(_row.replace("S(", "splat ("), B="<2 x i1>", N="<2 x i64>", F="<2 x double>").split(";")
    OTHER_ROWS[f"i1-{_name}"] = BOOLEANS + _scalar
    OTHER_ROWS[f"i1-lanes-{_name}"] = ";".join(
        [
            "%_x = insertelement <2 x i64> zeroinitializer, i64 %x, i32 1; %p = trunc <2 x i64> %_x to <2 x i1>",
            "%_y = insertelement <2 x i64> zeroinitializer, i64 %y, i32 1; %q = trunc <2 x i64> %_y to <2 x i1>",
            *_steps,
            f"%_all = {_last}; extractelement <2 x i64> %_all, i32 1",
        ]
    )
OTHER_ROWS |= {
    "i1-address": BOOLEANS + "%_slot = alloca [2 x i64]; %_end = getelementptr i64, ptr %_slot, i64 1;"
    "store i64 5, ptr %_slot; store i64 6, ptr %_end; %_at = getelementptr i64, ptr %_end, i1 %p; load i64, ptr %_at",
    "i1-lane": BOOLEANS
    + "%_v = insertelement <2 x i64> <i64 5, i64 6>, i64 7, i1 %p; extractelement <2 x i64> %_v, i1 %q",
    "i1-pointer": BOOLEANS + "%_a = inttoptr i1 %p to ptr; %_n = ptrtoint ptr %_a to i1; sext i1 %_n to i64",
    "i1-memory": BOOLEANS
    + "%_slot = alloca i1; store i1 %p, ptr %_slot; %_n = load i1, ptr %_slot; sext i1 %_n to i64",
    "i1-narrowed": "%_t = trunc i64 %x to i3; %_n = trunc i3 %_t to i1; %_w = sext i1 %_n to i3; zext i3 %_w to i64",
}
EDGES = [0, 1, 4, 2**23 - 1, 2**23, 2**31, 2**55, 2**63, 2**64 - 1, 0x123456789ABCDEF3]
NARROW = "%a = trunc i64 %x to T; %b = trunc i64 %y to T;"
WIDE = "".join(
    f"%{name}0 = sext i64 %{low} to T; %{name}1 = zext i64 %{high} to T; %{name}2 = shl T %{name}1, TOP;"
    f"%{name} = xor T %{name}0, %{name}2;"
    for name, low, high in ("axy", "byx")
)
FOLDED = """%f1 = lshr T %r, TOP; %f2 = lshr T %r, 61; %f3 = trunc T %f1 to i64; %f4 = trunc T %f2 to i64;
%f5 = trunc T %r to i64; %f6 = mul i64 %f3, 7; %f7 = mul i64 %f4, 5; %f8 = add i64 %f6, %f7; add i64 %f8, %f5"""


def typed(row, bits):
    *steps, last = row.split(";")
    start = """%slot = alloca [32 x i8], align 8; %even = and T %b, -4; %odd = or T %even, 2;
    %places = urem i64 %y, BITS; %long = zext i64 %places to i256; %count = trunc i256 %long to T"""
    lines = [
        (WIDE if bits > 64 else NARROW) + start,
        *steps,
        f"%r = {last}",
        FOLDED if bits > 64 else "zext T %r to i64",
    ]
    return ";".join(lines).replace("TOP", str(bits - 64)).replace("BITS", str(bits)).replace("T", f"i{bits}")


# The host's back end aborts on these beyond 128 bits.
HOST_LACKS = {"udiv", "sdiv", "urem", "srem", "fshl", "fshr", "float", "signed-float", "saturate"}
TYPED_ROWS = {
    f"{name}-i{bits}": typed(row, bits)
    for bits in (3, 24, 56, 32, 65, 128, 200)
    for name, row in ROWS.items()
    if bits <= 128 or name not in HOST_LACKS
}
ALL = Rows(TYPED_ROWS | OTHER_ROWS, list(itertools.product(EDGES, EDGES)))


@pytest.mark.parametrize("name", ALL.names)
def test_results(name):
    assert ALL.translated(name) == ALL.native(name)


def test_division_of_200_bits():
    start = "%p = zext i64 %x to i200; %q = zext i64 %y to i200; %a = shl i200 %p, 130; %h = shl i200 %q, 40;"
    end = " i200 %a, %b; %top = lshr i200 %r, 35; trunc i200 %top to i64"
    pairs = list(itertools.product(EDGES, EDGES))
    rows = Rows({op: f"{start} %b = or i200 %h, 3; %r = {op}{end}" for op in ("udiv", "urem")}, pairs)
    for place, op in enumerate(rows.names):
        assert rows.translated(op) == [(divmod(x << 130, y << 40 | 3)[place] >> 35) % 2**64 for x, y in pairs]


def test_the_module_is_plain_and_valid():
    assert (ALL.module.version, ALL.module.extensions) == ((1, 0), frozenset())
    spirv_val(ALL.module)


def marking(rest, body):
    return f"""
    target triple = "spir64"
    {rest}
    define spir_kernel void @k(ptr addrspace(1) %out, i32 %x) {{
      {body}
      store i32 %r, ptr addrspace(1) %out
      ret void
    }}""".encode()


@pytest.mark.parametrize(
    ("rest", "body"),
    [
        pytest.param(
            "",
            "%n = trunc i32 %x to i3\n%s = call i3 @llvm.uadd.sat.i3(i3 %n, i3 %n)\n"
            "%full = icmp eq i3 %s, -1\n%r = select i1 %full, i32 5, i32 0",
            id="a saturated odd integer equals its constant",
        ),
        pytest.param(
            "@0 = internal alias i32 (i32), ptr @1\ndefine internal spir_func i32 @1(i32 %x) { ret i32 %x }",
            "%r = call spir_func i32 @1(i32 %x)",
            id="a numbered alias",
        ),
        pytest.param("declare void @unused(<vscale x 4 x i32>)", "%r = add i32 %x, 0", id="an unused foreign type"),
    ],
)
def test_rare_ir_keeps_its_meaning(rest, body):
    anyspv.build(marking(rest, body))["k"](out := np.zeros(1, np.int32), 5, global_size=1)
    assert out[0] == 5


def test_a_vendors_intrinsic_stays_an_import():
    module = anyspv.to_spirv(marking("declare i32 @llvm.vendor.f(i32)", "%r = call i32 @llvm.vendor.f(i32 %x)"))
    assert module.imports == {"llvm.vendor.f"}
