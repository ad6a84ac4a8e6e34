"""The PTX itself: NVIDIA's assembler takes it, and the layout describes it."""

import json
import re

import pytest
from support.cuda import ptxas
from support.kernels import kernel
from support.outside import PORTABILITY, YARDSTICK, missing

import anyspv
from anyspv.codegen.ptx.backend import emit_ptx
from anyspv.codegen.ptx.kernel import compile_kernel, kernel_source
from anyspv.codegen.ptx.layout import Promises
from anyspv.codegen.ptx.libdevice import find_libdevice
from anyspv.spirv.types import align_up
from anyspv.toolchain.operations import specialize

MODULES = sorted([*YARDSTICK.rglob("*.spv"), *PORTABILITY.glob("modules/*.spv")])
PARAMETER = re.compile(r"\.param (?:\.align (\d+) \.b8 \w+\[(\d+)\]|\.[a-z](\d+) )")


def ptx_of(module, architecture="sm_75", promises=None, libdevice=None):
    """As `compile_kernel`, without the time that a worker takes to start."""
    source = kernel_source(module, next(iter(module.kernels)), architecture, promises or Promises(), libdevice)
    return emit_ptx(source.text, source.details["entry"], source.details["target"], source.libdevice), source.details


def assert_layout_is_that_of(ptx, layout):
    declared, end = [], 0
    for alignment, size, bits in PARAMETER.findall(re.search(r"\.entry \w+\((.*?)\)", ptx, re.DOTALL)[1]):
        nbytes = int(size or int(bits) // 8)
        declared.append((align_up(end, int(alignment or nbytes)), nbytes))
        end = sum(declared[-1])
    assert declared == [(slot["offset"], slot["size"]) for slot in layout["parameters"]]


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.stem)
def test_ptxas_accepts_the_yardstick_and_portability_modules(path, architecture, tmp_path):
    environment = anyspv.environment(f"cuda:{architecture}")
    module = anyspv.retarget(specialize(anyspv.load(path), environment), environment)

    ptx, layout = ptx_of(module, architecture, Promises(pointer_alignment=16), find_libdevice())

    assert f".target {architecture}\n" in ptx
    assert_layout_is_that_of(ptx, layout)
    ptxas(ptx, architecture, tmp_path)


def test_parameters_lie_where_the_layout_says(tmp_path):
    module = kernel(
        parameters="char a, double16 b, bool c, half d, odd e, local_int f, char3 g, nothing h, short i, pair j",
        declarations="%odd = OpTypeStruct %array3_char\n%pair = OpTypeStruct %char %long\n%nothing = OpTypeStruct",
    )

    ptx, layout = ptx_of(module)

    assert [slot["name"] for slot in layout["parameters"]] == [*"abcdefgij", "launch"]
    assert_layout_is_that_of(ptx, layout)
    ptxas(ptx, "sm_75", tmp_path)


@pytest.mark.parametrize(
    ("storage", "semantics", "expected"),
    [
        pytest.param("global", 0x00, "atom", id="relaxed"),
        pytest.param("global", 0x02, "atom fence.acq_rel.gpu", id="acquire"),
        pytest.param("global", 0x04, "fence.acq_rel.gpu atom", id="release"),
        pytest.param("global", 0x10, "fence.sc.gpu atom fence.acq_rel.gpu", id="sequential"),
        pytest.param("local", 0x08, "fence.acq_rel.cta atom fence.acq_rel.cta", id="local-stays-in-the-block"),
    ],
)
def test_an_atomic_keeps_its_ordering(storage, semantics, expected):
    ptx, _ = ptx_of(
        kernel(f"%old = OpAtomicIAdd %int %counter %int_1 %int_{semantics} %int_1", f"{storage}_int counter")
    )

    assert " ".join(re.findall(r"\b(atom|fence[\w.]+)", ptx)) == expected


@pytest.mark.parametrize("type_", ["int", "long", "half", "float", "double"])
def test_every_atomic_assembles(type_, tmp_path):
    integer = type_ in ("int", "long")
    names = "Exchange " + ("IAdd ISub SMin UMin SMax UMax And Or Xor" if integer else "FAddEXT FMinEXT FMaxEXT")
    lines = []
    for at in ("g", "l", "any"):
        order = f"%{at} %int_1 %int_16"
        lines += [f"%{at}{name} = OpAtomic{name} %{type_} {order} %x" for name in names.split()]
        lines += [f"%{at}seen = OpAtomicLoad %{type_} {order}", f"OpAtomicStore {order} %{at}seen"]
        lines += [f"%{at}old = OpAtomicCompareExchange %{type_} {order} %int_0 %x %{at}seen"] * integer
    start = f"%any = OpConvertUToPtr %generic_{type_} %address\n"

    ptx, _ = ptx_of(kernel(start + "\n".join(lines), f"global_{type_} g, local_{type_} l, long address, {type_} x"))

    ptxas(ptx, "sm_75", tmp_path)


def test_printf_and_program_data_reach_the_layout(tmp_path):
    module = kernel(
        """%count = OpLoad %int %counter
           %format = OpAccessChain %constant_char %text %int_0
           %status = OpExtInst %int %std printf %format %count""",
        declarations="""%letters = OpConstantComposite %array3_char %char_37 %char_100 %char_0
                        %text = OpVariable %constant_array3_char UniformConstant %letters
                        %counter = OpVariable %global_int CrossWorkgroup %int_7""",
    )

    ptx, layout = ptx_of(module)

    assert "%d" in layout["printf"]["formats"]
    assert layout["program_data"]["image"] == "07000000"
    ptxas(ptx, "sm_75", tmp_path)


def test_libdevice_brings_the_special_function_units():
    module = anyspv.load(YARDSTICK / "kernels/option_price.spv")

    ptx, layout = ptx_of(module, libdevice=find_libdevice() or missing("libdevice"))

    assert layout["libdevice"]
    assert "ex2.approx" in ptx
    assert ".func" not in ptx


def test_our_own_library_serves_without_libdevice(tmp_path):
    ptx, layout = ptx_of(anyspv.load(YARDSTICK / "kernels/option_price.spv"))

    assert not layout["libdevice"]
    ptxas(ptx, "sm_75", tmp_path)


def test_what_may_not_contract_is_not_left_for_ptxas_to_fuse():
    ptx, _ = ptx_of(anyspv.load(YARDSTICK / "kernels/mandelbrot.spv"))

    assert set(re.findall(r"\b(?:fma|mul|add|sub)[\w.]*\.f32", ptx)) <= {"mul.rn.f32", "add.rn.f32", "sub.rn.f32"}


@pytest.mark.parametrize(("alignment", "wide"), [(1, False), (16, True)])
def test_wide_loads_need_a_promise_of_alignment(alignment, wide):
    ptx, _ = ptx_of(anyspv.load(YARDSTICK / "kernels/nbody.spv"), promises=Promises(pointer_alignment=alignment))

    assert ("ld.global.v" in ptx) == wide


def test_a_kernel_of_any_name_compiles_for_a_later_gpu_and_is_cached(tmp_path):
    module = kernel(name="a.b() {} é", modes="OpExecutionMode %main LocalSize 8 4 2")

    code = compile_kernel(module, "a.b() {} é", "sm_120")

    assert f".entry {code.details['entry']}(" in code.code.decode()
    assert ".reqntid 8, 4, 2" in code.code.decode()
    assert json.loads(json.dumps(code.details)) == code.details
    assert compile_kernel(module, "a.b() {} é", "sm_120") == code
    ptxas(code.code.decode(), "sm_120", tmp_path)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        pytest.param({"modes": "OpExecutionMode %main SubgroupSize 16"}, "sub-groups of 16", id="sub-group-size"),
        pytest.param({"modes": "OpExecutionMode %main LocalSize 1 1 128"}, "local size", id="too-deep"),
        pytest.param({"modes": "OpExecutionMode %main LocalSize 64 32 1"}, "local size", id="too-many-threads"),
        pytest.param({"parameters": "array4000_char bytes"}, "arguments take 4000", id="arguments"),
        pytest.param(
            {
                "body": "%at = OpAccessChain %local_int %tile %gid\nOpStore %at %int_1",
                "declarations": "%tile = OpVariable %local_array20000_int Workgroup",
            },
            "local variables take 80000",
            id="local-memory",
        ),
    ],
)
def test_what_the_gpu_lacks_is_refused_by_name(parts, cause):
    with pytest.raises(anyspv.UnsupportedError, match=cause):
        compile_kernel(kernel(**parts), "main", "sm_75")


def test_llvm_giving_up_is_an_error_and_not_the_end_of_the_process():
    module = kernel(
        "%done = OpAsmCallINTEL %void %code %int_1",
        declarations="""%target = OpAsmTargetINTEL "x86_64"
                        %code_type = OpTypeFunction %void %int
                        %code = OpAsmINTEL %void %code_type %target "nop" "{eax}" """,
        annotations="OpDecorate %code SideEffectsINTEL",
        capabilities=["AsmINTEL"],
        extensions=["SPV_INTEL_inline_assembly"],
    )

    with pytest.raises(anyspv.UnsupportedError, match=r"(?s)PTX back end.*eax"):
        compile_kernel(module, "main", "sm_75")
