"""Function pointers, variable-length arrays, assertions, single lanes, late variables and fast-math defaults."""

import numpy as np
import pytest
from support.devices import device_fixture
from support.fitting import assert_computes, fitted, target, uses
from support.kernels import kernel
from support.outside import spirv_val
from support.source import llvm_ir

import anyspv
from anyspv.spirv.grammar import ExecutionMode

device = device_fixture()
COUNTS = np.arange(1, 41, dtype=np.int32)


def mapping(rest, body):
    """Each work-item turns its %v into %r."""
    return llvm_ir(f"""{rest}
    define spir_kernel void @k(ptr addrspace(1) %x) {{
    entry:
      %i = call spir_func i64 @_Z13get_global_idj(i32 0)
      %at = getelementptr i32, ptr addrspace(1) %x, i64 %i
      %v = load i32, ptr addrspace(1) %at
      {body}
      store i32 %r, ptr addrspace(1) %at
      ret void
    }}""")


def mapped(source, device="cpu", values=COUNTS, **options):
    program, values = anyspv.build(source, device, **options), values.copy()
    spirv_val(anyspv.retarget(source, target()))
    program["k"](values, global_size=len(values)).wait()
    return values


FUNCTIONS = """
define spir_func i32 @twice(i32 %x) { %r = add i32 %x, %x  ret i32 %r }
define spir_func i32 @negated(i32 %x) { %r = sub i32 0, %x  ret i32 %r }
define spir_func void @bump(ptr %p) { %x = load i32, ptr %p  %r = add i32 %x, 7  store i32 %r, ptr %p  ret void }
define spir_func void @clear(ptr %p) { store i8 0, ptr %p  ret void }
define spir_func i32 @apply(ptr %f, i32 %x) { %r = call spir_func i32 %f(i32 %x)  ret i32 %r }
"""
PICK = "%odd = trunc i32 %v to i1\n%f = select i1 %odd, ptr @twice, ptr @negated\n"
PICKED = np.where(COUNTS % 2, 2 * COUNTS, -COUNTS)
CALLS = {
    "chosen": ("", PICK + "%r = call spir_func i32 %f(i32 %v)", PICKED),
    "passed": ("", PICK + "%r = call spir_func i32 @apply(ptr %f, i32 %v)", PICKED),
    "generic": (
        "",
        PICK + "%g = addrspacecast ptr %f to ptr addrspace(4)\n%r = call spir_func addrspace(4) i32 %g(i32 %v)",
        PICKED,
    ),
    "compared": ("", PICK + "%same = icmp eq ptr %f, @twice\n%r = zext i1 %same to i32", COUNTS % 2),
    "from a table": (
        "@table = internal addrspace(2) constant [2 x ptr] [ptr @clear, ptr @bump]",
        """%n = and i32 %v, 1
        %slot = getelementptr ptr, ptr addrspace(2) @table, i32 %n
        %f = load ptr, ptr addrspace(2) %slot
        %cell = alloca i32
        store i32 %v, ptr %cell
        call spir_func void %f(ptr %cell)
        %r = load i32, ptr %cell""",
        np.where(COUNTS % 2, COUNTS + 7, 0),
    ),
    "by a function that is itself pointed to": (
        f"define spir_func i32 @either(i32 %v) {{ {PICK} %r = call spir_func i32 %f(i32 %v)  ret i32 %r }}",
        "%low = icmp slt i32 %v, 9\n%f = select i1 %low, ptr @either, ptr @twice\n%r = call spir_func i32 %f(i32 %v)",
        np.where(COUNTS < 9, PICKED, 2 * COUNTS),
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_calls_through_pointers(device, name):
    rest, body, expected = CALLS[name]
    np.testing.assert_array_equal(mapped(mapping(FUNCTIONS + rest, body), device), expected)


def test_recursion_through_a_pointer_is_refused_by_name():
    again = "define spir_func i32 @again(i32 %v) { %r = call spir_func i32 @apply(ptr @again, i32 %v)  ret i32 %r }"
    with pytest.raises(anyspv.UnsupportedError, match="may call itself through a pointer"):
        anyspv.build(mapping(FUNCTIONS + again, "%r = call spir_func i32 @again(i32 %v)"))


def test_a_library_keeps_its_function_pointers_or_is_refused():
    with pytest.raises(anyspv.UnsupportedError, match="link it first"):
        anyspv.to_spirv(llvm_ir(FUNCTIONS))
    assert anyspv.to_spirv(llvm_ir(FUNCTIONS), extensions="+all").extensions == {"SPV_INTEL_function_pointers"}


# Two arrays at once, freed in each round. Without that, 40 rounds of 1,000 bytes would not fit.
STACKED = """
  br label %round
round:
  %n = phi i32 [0, %entry], [%next, %round]
  %sum = phi i32 [0, %entry], [%r, %round]
  %mark = call ptr @llvm.stacksave()
  %length = add i32 %n, 1001
  %bytes = alloca i8, i32 %length
  %words = alloca i32, i32 %v, align 16
  %last = sub i32 %v, 1
  %word = getelementptr i32, ptr %words, i32 %last
  store i32 %v, ptr %word
  call void @llvm.memset(ptr %bytes, i8 1, i32 %length, i1 false)
  %byte = getelementptr i8, ptr %bytes, i32 %n
  %b = load i8, ptr %byte
  %w = load i32, ptr %word
  %one = zext i8 %b to i32
  %both = add i32 %one, %w
  %r = add i32 %sum, %both
  call void @llvm.stackrestore(ptr %mark)
  %next = add i32 %n, 1
  %more = icmp ult i32 %next, %v
  br i1 %more, label %round, label %end
end:
"""
LAST = "%a = alloca i32, i32 %v\n%n = sub i32 %v, 1\n%p = getelementptr i32, ptr %a, i32 %n\n"


def test_variable_length_arrays(device):
    values = COUNTS[-8:]
    np.testing.assert_array_equal(mapped(mapping("", STACKED), device, values), values * (values + 1))


@pytest.mark.parametrize("checked", [False, True])
def test_an_array_that_has_no_room_traps(checked):
    source = mapping("", LAST + "store volatile i32 5, ptr %p\n%r = load volatile i32, ptr %p")
    assert mapped(source, values=np.int32([8192]), checked=checked) == 5
    for count in (8193, 1 << 30, -1):
        with pytest.raises(anyspv.KernelFault, match="trap"):
            mapped(source, values=np.int32([count]), checked=checked)


def test_an_array_of_a_specialised_length_has_no_such_limit():
    module = kernel(
        """%mark = OpSaveMemoryINTEL %private_char
        %array = OpVariableLengthArrayINTEL %private_int %length
        %at = OpPtrAccessChain %private_int %array %int_49999
        OpStore %at %int_5 Volatile
        %got = OpLoad %int %at Volatile
        OpStore %out %got
        OpRestoreMemoryINTEL %mark""",
        "global_int out",
        declarations="%length = OpSpecConstant %int 1",
        annotations="OpDecorate %length SpecId 0",
        **uses("VariableLengthArrayINTEL", "SPV_INTEL_variable_length_array"),
    )
    anyspv.build(module, spec={0: 50_000})["main"](out := np.zeros(1, np.int32), global_size=1)
    assert out[0] == 5


def test_a_failed_assertion_says_where_and_traps(capsys):
    def text(name):
        return f"ptr addrspace(4) addrspacecast (ptr addrspace(1) @{name} to ptr addrspace(4))"

    strings = {"what": "v % 64 != 3", "file": "k.py", "function": "k"}
    source = mapping(
        "\n".join(f'@{n} = internal addrspace(1) constant [{len(s) + 1} x i8] c"{s}\\00"' for n, s in strings.items())
        + "\ndeclare void @__devicelib_assert_fail(ptr addrspace(4), ptr addrspace(4), i32, ptr addrspace(4))",
        f"""%bad = icmp eq i32 %v, 3
        br i1 %bad, label %fail, label %fine
        fail:
        call void @__devicelib_assert_fail({text("what")}, {text("file")}, i32 12, {text("function")})
        br label %fine
        fine:
        %r = add i32 %v, 1""",
    )
    run = anyspv.build(source)["k"]
    run(values := np.int32([1, 2]), global_size=2).wait()
    assert values.tolist() == [2, 3]
    with pytest.raises(anyspv.KernelFault):
        run(values, global_size=2).wait()
    assert capsys.readouterr().out == "k.py:12: k: assertion failed: v % 64 != 3\n"
    assert "__devicelib_assert_fail" in anyspv.to_spirv(source).imports  # for a runtime that links it


def test_vectors_of_one_lane():
    a = np.float32([[1, 2], [3, -4]])
    assert_computes(
        np.stack([a[:, 1] ** 2 + a[:, 0], 2 * a[:, 1]], axis=1),
        """%second = OpVectorShuffle %one %a %a 3
        %twice = OpFMul %one %second %two
        %held = OpCompositeInsert %pair %twice %undef_pair 1
        OpStore %cell %held
        %lane = OpAccessChain %private_float %cell %int_1 %int_0
        %loaded = OpLoad %float %lane
        %square = OpDot %float %second %second
        %first = OpCompositeExtract %float %a 0
        %set = OpCompositeInsert %pair %first %held 0 0
        %back = OpCompositeExtract %float %set 0 0
        %sum = OpFAdd %float %square %back
        %left = OpVectorInsertDynamic %one %undef_one %sum %int_0
        %right = OpCompositeConstruct %one %loaded
        %r = OpVectorShuffle %float2 %left %right 0 1""",
        [a],
        "single-lanes",
        variables="%cell = OpVariable %private_pair Function",
        declarations="%one = OpTypeVector %float 1\n%pair = OpTypeStruct %one %one\n"
        "%two = OpConstantComposite %one %float_2",
        **uses("VectorAnyINTEL", "SPV_INTEL_vector_compute"),
    )


def test_a_late_variable_is_initialised_each_time_its_block_runs(device):
    module = kernel(
        """OpBranch %loop
        %loop = OpLabel
        %n = OpPhi %int %int_0 %entry %next %loop
        %cell = OpVariable %private_int Function %int_10
        %old = OpLoad %int %cell
        %new = OpIAdd %int %old %n
        OpStore %cell %new
        %next = OpIAdd %int %n %int_1
        %more = OpULessThan %bool %next %int_4
        OpBranchConditional %more %loop %end
        %end = OpLabel
        OpStore %out %new""",
        "global_int out",
    )
    fitted(module, target(), "faults")
    for source in (module, anyspv.to_llvm(module)):
        anyspv.build(source, device)["main"](out := np.zeros(1, np.int32), global_size=1)
        assert out[0] == 13


@pytest.mark.parametrize(
    ("flags", "annotations", "contracts"),
    [(0x10003, "", True), (3, "", False), (0x70000, "OpDecorate %sum FPFastMathMode NotNaN", False)],
)
def test_fast_math_defaults_decide_contraction(flags, annotations, contracts):
    module = kernel(
        "%square = OpFMul %float %x %x\n%sum = OpFAdd %float %square %float_n1\nOpStore %out %sum",
        "global_float out, float x",
        modes=f"OpExecutionModeId %main FPFastMathDefault %float %int_{flags}",
        annotations=annotations,
        **uses("FloatControls2", "SPV_KHR_float_controls2"),
    )
    result = fitted(module, target(), "fast-math-defaults")
    assert [ExecutionMode.ContractionOff in modes for modes in result.execution_modes.values()] == [True] * (
        not contracts
    )
    x = np.float32(1 + 2**-12)
    anyspv.build(module)["main"](out := np.zeros(1, np.float32), x, global_size=1)
    assert contracts or out[0] == x * x - 1
