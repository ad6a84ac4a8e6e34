"""In the place of llvm-spirv."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.cli import run_cli
from support.examples import EXAMPLES
from support.outside import ROOT, run_tool, spirv_val, tool
from support.source import llvm_ir

import anyspv
from anyspv.cli import llvm_spirv, translating
from anyspv.spirv.grammar import ExecutionMode

DPCPP_EXTENSIONS = "-all," + ",".join(
    f"+SPV_{name}"
    for name in """
    EXT_shader_atomic_float_add EXT_shader_atomic_float_min_max KHR_no_integer_wrap_decoration KHR_float_controls
    KHR_expect_assume KHR_linkonce_odr INTEL_subgroups INTEL_media_block_io INTEL_device_side_avc_motion_estimation
    INTEL_fpga_loop_controls INTEL_fpga_memory_attributes INTEL_fpga_memory_accesses INTEL_unstructured_loop_controls
    INTEL_fpga_reg INTEL_blocking_pipes INTEL_function_pointers INTEL_kernel_attributes INTEL_io_pipes
    INTEL_inline_assembly INTEL_arbitrary_precision_integers INTEL_float_controls2 INTEL_vector_compute
    INTEL_fast_composite INTEL_arbitrary_precision_fixed_point INTEL_arbitrary_precision_floating_point
    INTEL_variable_length_array INTEL_fp_fast_math_mode INTEL_long_constant_composite INTEL_long_composites
    INTEL_arithmetic_fence INTEL_global_variable_decorations INTEL_cache_controls INTEL_fpga_buffer_location
    INTEL_fpga_argument_interfaces INTEL_fpga_invocation_pipelining_attributes INTEL_fpga_latency_control
    INTEL_task_sequence KHR_shader_clock INTEL_bindless_images INTEL_token_type INTEL_bfloat16_conversion
    INTEL_joint_matrix INTEL_hw_thread_queries KHR_uniform_group_instructions INTEL_masked_gather_scatter
    INTEL_tensor_float32_conversion INTEL_tensor_float32_rounding INTEL_optnone KHR_non_semantic_info
    KHR_cooperative_matrix EXT_shader_atomic_float16_add INTEL_fp_max_error INTEL_memory_access_aliasing
    """.split()  # noqa: SIM905
)
CALLERS = {
    "clang": "in.bc -o out",
    "DPC++": "-o out -spirv-max-version=1.5 -spirv-debug-info-version=nonsemantic-shader-200"
    f" -spirv-allow-unknown-intrinsics=llvm.genx.,llvm.fpbuiltin -spirv-ext={DPCPP_EXTENSIONS} in.bc",
    "older DPC++": "-o out -spirv-max-version=1.3 -spirv-debug-info-version=legacy -spirv-allow-extra-diexpressions"
    " -spirv-allow-unknown-intrinsics=llvm.genx. -spirv-ext=+all,-SPV_INTEL_usm_storage_classes in.bc",
    "chipStar": "--spirv-max-version=1.1 --spirv-ext=+all in.bc -o out",
    "Julia": "-o out in.bc --spirv-debug-info-version=ocl-100 --spirv-ext=+SPV_EXT_shader_atomic_float_add"
    " --spirv-max-version=1.4",
    "Triton's settings": "--spirv-mem2reg --preserve-ocl-kernel-arg-type-metadata-through-string"
    " --spirv-preserve-auxdata=false --spirv-allow-unknown-intrinsics=llvm.genx.GenISA."
    " --spirv-ext=+all,-SPV_KHR_untyped_pointers in.bc -o out",
    "PoCL": "--opaque-pointers --spirv-ext=+SPV_KHR_no_integer_wrap_decoration --spirv-max-version=1.2 -o out in.bc",
    "bare flag before the input": "--spirv-allow-unknown-intrinsics in.bc -o=out --spirv-preserve-auxdata",
    "separate values": "--o out -spirv-ext -all --spirv-ext-inst OpenCL.std --spirv-text=0 -r=false -- in.bc",
    "response files": "@first --spirv-lower-const-expr=TRUE",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "saxpy.spv", "in.spv")
    Path("in.ll").write_bytes(llvm_ir("define spir_kernel void @k() {\nret void\n}"))


@pytest.fixture
def links(tmp_path):
    """A folder with links to a script such as pip writes."""
    (folder := tmp_path / "bin").mkdir()
    script = folder / "anyspv"
    script.write_text(f"#!{sys.executable}\nfrom anyspv.cli.main import main\nmain()\n")
    script.chmod(0o755)
    for name in "llvm-spirv", "llvm-spirv-19":
        (folder / name).symlink_to(script)
    return folder


def check_saxpy(path):
    y = np.ones(4, np.float32)
    anyspv.build(path)["saxpy"](y, np.arange(4, dtype=np.float32), 2, 4, global_size=4)
    assert list(y) == [1, 3, 5, 7]


@pytest.mark.parametrize("caller", CALLERS)
def test_command_lines(caller):
    run_tool("clang-19", "-c", "-emit-llvm", "--target=spir64", "-g", EXAMPLES / "saxpy.cl", "-o", "in.bc")
    Path("first").write_text("'-o'\r\nout @second")
    Path("second").write_text('"in.bc"\n')
    done = run_cli("translate", *CALLERS[caller].split())
    assert (done.status, done.err) == (0, "")
    check_saxpy("out")
    spirv_val(Path("out").read_bytes())


def test_pocls_way_back():
    line = f"--spirv-ext={DPCPP_EXTENSIONS} -r --spirv-target-env=CL2.0 --spirv-gen-kernel-arg-name-md -o out in.spv"
    assert run_cli("translate", *line.split()).status == 0
    assert Path("out").read_bytes().startswith(b"BC")
    check_saxpy("out")


@pytest.mark.parametrize("clang", ["clang-15", "clang-19"])
def test_clang_runs_it(clang, links):
    command = [tool(clang), "-B", links, "--target=spirv64", "-c", EXAMPLES / "saxpy.cl", "-o", "out.spv"]
    settings = os.environ | {"PATH": str(links)}
    assert str(links) in subprocess.run([*command, "-###"], env=settings, capture_output=True, text=True).stderr
    subprocess.run(command, env=settings, check=True)
    check_saxpy("out.spv")


def test_the_version_is_llvms(links):
    from llvmlite.binding import llvm_version_info

    text = subprocess.run([links / "llvm-spirv", "-version"], capture_output=True, text=True, check=True).stdout
    assert re.search(r"LLVM version (\d+)", text)[1] == re.search(r"\d+", text)[0] == str(llvm_version_info[0])


@pytest.mark.parametrize("arguments", [["translate", "in.ll"], ["translate", "in.spv"], ["--version"]])
def test_it_starts_without_typer(arguments):
    script = f"""import sys
from anyspv.cli.main import run
sys.exit(run({arguments}) or " ".join({{"typer", "rich", "numpy"}} & set(sys.modules)) or 0)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_contraction():
    def is_off(mode, source):
        assert run_cli("translate", source, "-o", "out.spv", f"--spirv-fp-contract={mode}").status == 0
        spirv_val(module := anyspv.load("out.spv"))
        return any(ExecutionMode.ContractionOff in modes for modes in module.execution_modes.values())

    assert (is_off("off", "in.ll"), is_off("fast", "in.ll")) == (True, False)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("in.ll --spirv-text", "internal text format"),
        ("in.spv -to-text", "internal text format"),
        ("in.ll -s", "regularised"),
        ("in.spv --spirv-print-report", "anyspv info"),
        ("in.spv -r --spirv-builtin-format=global", "--spirv-builtin-format"),
        ("in.spv -r --opaque-pointers=0", "typed pointers"),
        ("in.ll --spirv-debug-info-version=dwarf", "give one of legacy"),
        ("in.ll --spirv-fp-contract=yes", "give one of on, off, fast"),
        ("in.ll --spirv-mem2reg=maybe", "neither true nor false"),
        ("in.ll --spirv-max-versio=1.2", "did you mean --spirv-max-version?"),
        ("in.ll --spirv-ext=+SPV_INTEL_subgroup", "did you mean SPV_INTEL_subgroups?"),
        ("in.ll -o", "no value"),
        ("in.ll in.spv", "second input"),
        ("@circle", "without end"),
        ("@unclosed", "quot"),
        ("@args -o args", "the output would replace it"),
    ],
)
def test_refusals(line, words):
    for name, text in {"circle": "@circle", "unclosed": "'in.ll", "args": "in.ll"}.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = run_cli("translate", *line.split())
    assert (done.status, done.data) == (2, b"")
    assert words in done.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_every_option_of_llvm_spirv_is_known_and_documented():
    theirs = re.findall(
        r"(?m)^  --((?:spirv|spec-const|to)[\w-]*)", run_tool("llvm-spirv-19", "--help-hidden").decode()
    )
    ours = {name for flag in (*translating.FLAGS, *llvm_spirv.FLAGS) for name in flag.names.split()}
    assert {f"--{name}" for name in theirs if re.match("spirv-|spec-|to-", name)} <= ours
    assert ours - set(re.findall(r"-[\w-]+", (ROOT / "docs/cli.md").read_text(encoding="utf-8"))) == set()
