"""IR that SPIR-V has no words for. Translated and run on `cpu`, it must do what LLVM's own code for the host does."""

import ctypes
import itertools
import re
from functools import cache

import llvmlite.binding as llvm
import numpy as np
import pytest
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
TYPES = ["i3", "i24", "i56", "i32"]
EDGES = [0, 1, 4, 2**23 - 1, 2**23, 2**31, 2**55, 2**63, 2**64 - 1, 0x123456789ABCDEF3]
INPUTS = np.array(list(itertools.product(EDGES, EDGES)), np.uint64)
CASES = [*((name, kind) for kind in TYPES for name in ROWS), *((name, "i64") for name in OTHER_ROWS)]


def function(number, name, kind):
    *steps, last = (ROWS | OTHER_ROWS)[name].split(";")
    lines = ["%slot = alloca i64", "%a = trunc i64 %x to T", "%b = trunc i64 %y to T", "%even = and T %b, -4"]
    lines += [
        "%odd = or T %even, 2",
        f"%count = urem T %b, {kind[1:]}",
        *steps,
        f"%r = {last}",
        "%z = zext T %r to i64",
    ]
    body = "\n".join([*lines, "ret i64 %z"] if kind != "i64" else [*steps, f"%r = {last}", "ret i64 %r"])
    return f"define i64 @case{number}(i64 %x, i64 %y) {{\n{body.replace('T', kind)}\n}}\n"


FUNCTIONS = "".join(function(number, *case) for number, case in enumerate(CASES))


@cache
def translated():
    calls = "".join(
        f"""%r{n} = call i64 @case{n}(i64 %x, i64 %y)
        %p{n} = getelementptr [{len(CASES)} x i64], ptr addrspace(1) %out, i64 %id, i64 {n}
        store i64 %r{n}, ptr addrspace(1) %p{n}\n"""
        for n in range(len(CASES))
    )
    text = f"""target triple = "spir64"
    {FUNCTIONS}
    declare spir_func i64 @_Z13get_global_idj(i32)
    define spir_kernel void @all(ptr addrspace(1) %out, ptr addrspace(1) %in) {{
      %id = call spir_func i64 @_Z13get_global_idj(i32 0)
      %px = getelementptr [2 x i64], ptr addrspace(1) %in, i64 %id, i64 0
      %py = getelementptr [2 x i64], ptr addrspace(1) %in, i64 %id, i64 1
      %x = load i64, ptr addrspace(1) %px
      %y = load i64, ptr addrspace(1) %py
      {calls} ret void
    }}"""
    module, out = anyspv.to_spirv(text.encode()), np.zeros((len(INPUTS), len(CASES)), np.uint64)
    anyspv.build(module, width=1)["all"](out, INPUTS, global_size=len(INPUTS))
    return module, out


@cache
def native():
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0, jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(FUNCTIONS), machine)
    engine.finalize_object()
    return engine


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_results(name, kind):
    number = CASES.index((name, kind))
    reference = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 3)(native().get_function_address(f"case{number}"))
    assert translated()[1][:, number].tolist() == [reference(x, y) for x, y in INPUTS.tolist()]


def test_the_module_is_plain_and_valid():
    module, _ = translated()
    assert (module.version, module.extensions) == ((1, 0), frozenset())
    spirv_val(module)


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
