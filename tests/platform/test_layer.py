"""Other drivers behind the layer, beside our own platform."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.cli import run_cli
from support.kernels import kernel
from support.linking import unit
from support.outside import PORTABILITY
from support.platform import EXEC, new_queue, pyopencl

import anyspv

pyopencl()

ONE_LONG = "[np.zeros(1, 'u8')]"


@pytest.fixture(scope="module", params=["cpu", "opencl:intel", "opencl:portable"])
def ask(request):
    new_queue(request.param.partition(":")[2] or "anyspv")
    words = [*EXEC, "--device", request.param, sys.executable, Path(__file__).parent / "programs/layered.py"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:

        def answer(line):
            print(line, file=program.stdin, flush=True)
            return json.loads(program.stdout.readline())

        answer.device = request.param
        yield answer
    assert program.returncode == 0


def saved(module, path):
    path.write_bytes(bytes(module))
    return repr(str(path))


def test_the_program_sees_that_driver_alone_and_what_it_takes(ask):
    assert ask("[each.name for each in cl.get_platforms()]") == [anyspv.device(ask.device).platform]
    assert ask("[device.il_version.split()[-1], len(device.ils_with_version)]") == ["SPIR-V_1.6", 7]
    assert ask("device.extensions.split().count('cl_khr_spirv_queries')") == 1
    assert {"SPV_INTEL_function_variants", "SPV_KHR_untyped_pointers"} < set(ask("extensions()"))


@pytest.mark.parametrize("path", sorted(PORTABILITY.glob("modules/*.spv")), ids=lambda path: path.stem)
def test_every_module_runs(ask, path):
    assert ask(f"saxpy({str(path)!r})") == [2 * n + 1 for n in range(60)]


@pytest.mark.parametrize(("name", "cause"), [("unknown_extension", "SPV_ACME"), ("unresolved_import", "missing_fn")])
def test_a_refusal_has_a_log(ask, name, cause):
    code, status, log = ask(f"refusal({str(PORTABILITY / 'refused' / name)!r} + '.spv')")
    assert (code, status) == (-11, -2)
    assert cause in log and "remedy:" in log


def test_constants_keep_their_meaning(ask, tmp_path):
    declared = "%given = OpSpecConstant %long 5\n%twice = OpSpecConstantOp %long IAdd %given %given"
    marks = "OpDecorate %given SpecId 9"
    module = kernel("OpStore %out %twice", "global_long out", declarations=declared, annotations=marks, version=(1, 6))
    path, name = saved(module, tmp_path / "k.spv"), next(iter(module.kernels))
    assert ask(f"run(built({path}), {name!r}, {ONE_LONG})") == [10]
    assert ask(f"run(built({path}, [(9, np.int64(21))]), {name!r}, {ONE_LONG})") == [42]


def test_modules_are_compiled_apart_and_linked(ask, tmp_path):
    parts = {"main": {"main": (1, "f")}, "f": {"f": (2,)}}
    paths = ", ".join(saved(unit(name, code, version=(1, 6)), tmp_path / name) for name, code in parts.items())
    assert ask(f"run(linked({paths}), 'main', {ONE_LONG})") == [122]


def test_each_device_gets_its_own_variant(ask, tmp_path):
    variants = {unit("own", {"f": (3,)}): "AsmINTEL", unit("half", {"f": (4,)}): "Float16"}
    path = saved(anyspv.link(unit("base", {"main": (1, "f"), "f": (2,)}), variants=variants), tmp_path / "all.spv")
    expected = {"cpu": 133, "opencl:intel": 144, "opencl:portable": 122}[ask.device]
    assert ask(f"run(built({path}), 'main', {ONE_LONG})") == [expected]


def test_an_image_that_the_driver_lacks_is_refused(ask, tmp_path):
    source = "kernel void k(global float *out, image2d_depth_t depths) { *out = read_imagef(depths, (int2)0); }"
    answer = ask(f"refusal({saved(anyspv.load(text=source), tmp_path / 'k.spv')})")
    assert ("cannot pass the argument" in str(answer)) == (ask.device == "opencl:portable")


def test_source_passes_straight_through(ask):
    program = "cl.Program(context, 'kernel void k(global long *a) { *a = 6; }').build()._get_prg()"
    assert ask(f"run({program}, 'k', {ONE_LONG})") == [6]


def test_only_opencl_devices_can_be_behind_it():
    done = run_cli("exec", "--device", "vulkan", "true")
    assert done.status and "give cpu, or opencl:NAME" in done.err
