"""anyspv env, check and retarget."""

import shutil
import subprocess
import sys

import pytest
from support.cli import run_cli
from support.kernels import kernel_text
from support.outside import PORTABILITY

import anyspv
from anyspv.cli import batch, verdicts

MODULES, REFUSED = PORTABILITY / "modules", PORTABILITY / "refused"
NEW, DOT = MODULES / "version_1_6.spv", MODULES / "dot_product_core.spv"


def test_a_captured_device_checks_like_the_device(tmp_path):
    captured = run_cli("env", "cpu", "--json").data
    (tmp_path / "customer.json").write_bytes(captured)
    live, stored = (
        run_cli("check", MODULES, "--env", env, "--json").json for env in ("cpu", tmp_path / "customer.json")
    )
    assert live == stored
    assert run_cli("env", "-", "--json", stdin=captured).data == captured


def test_env_lists_shows_compares_and_intersects():
    assert "opencl2.1-embedded" in run_cli("env").out.split()
    assert "GenericPointer" in run_cli("env", "opencl2.1").out
    compared = run_cli("env", "opencl1.2", "opencl2.1").out
    assert ("GenericPointer" in compared, "Int64" in compared) == (True, False)
    assert "the same" in run_cli("env", "vulkan1.2", "vulkan1.3").out
    assert run_cli("env", "opencl2.2", "opencl3.1", "--intersect", "--json").json["versions"] == ["1.0", "1.1", "1.2"]


def test_check_prints_a_matrix_and_fails_if_any_module_cannot_run():
    done = run_cli("check", NEW, REFUSED, "--env", "all", "--env", "opencl1.2")
    rows = {line.split()[0].rpartition("/")[2]: " ".join(line.split()[1:]) for line in done.out.splitlines()[1:5]}
    assert rows == {
        "version_1_6.spv": "runs as is runs after retargeting",
        "truncated.spv": "unreadable unreadable",
        "unknown_extension.spv": "cannot run cannot run",
        "unresolved_import.spv": "runs as is cannot run",
    }
    assert (done.status, "missing_fn" in done.out, "truncated" in done.err) == (1, True, True)


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--as-is"], 1)])
def test_check_as_a_gate(flags, status):
    done = run_cli("check", "-", "--env", "opencl1.2", "--json", *flags, stdin=DOT.read_bytes())
    (report,) = done.json["reports"]
    assert (done.status, done.json["ok"], report["verdict"]) == (status, not status, "runs after retargeting")
    first = report["findings"][0]
    assert (first["effect"], first["rule"], first["kernels"], "OpUDot" in first["instruction"]) == (
        "emulated",
        "dot-product",
        ["saxpy"],
        True,
    )


def test_check_summarises_a_large_folder_from_worker_processes(tmp_path, monkeypatch):
    for n in range(verdicts.MAX_MATRIX_ROWS + 1):
        shutil.copy(NEW if n else REFUSED / "unknown_extension.spv", tmp_path / f"{n}.spv")
    monkeypatch.setattr(batch, "_worker_count", lambda paths: 2)
    done = run_cli("check", tmp_path, "--env", "opencl3.0")
    assert done.out.splitlines()[1].split() == ["opencl3.0", "0", "50", "1", "0"]
    assert (done.status, "SPV_ACME_made_up" in done.out) == (1, True)


def test_check_uses_this_machines_devices_by_default(monkeypatch):
    monkeypatch.setattr("anyspv.runtime.discovery.DEVICE_KINDS", ("cpu",))
    assert [report["environment"] for report in run_cli("check", NEW, "--json").json["reports"]] == ["cpu"]


@pytest.mark.parametrize(
    ("flags", "version", "extensions"),
    [
        ([], (1, 6), set()),
        (["--spirv-max-version=1.3"], (1, 0), {"SPV_KHR_integer_dot_product"}),
        (["--spirv-max-version", "1.5", "--spirv-ext=-all"], (1, 0), set()),
        (["--spirv-version", "1.2", "--spirv-ext", "-all"], (1, 2), set()),
        (
            ["--env", "opencl2.2", "--spirv-min-version", "1.1", "--spirv-ext=+all"],
            (1, 1),
            {"SPV_KHR_integer_dot_product"},
        ),
        (["--env", "opencl3.1", "--env", "opencl2.2"], (1, 0), set()),
    ],
)
def test_retarget_through_pipes(flags, version, extensions):
    done = run_cli("retarget", "-", "-o", "-", *flags, stdin=DOT.read_bytes())
    after = anyspv.load(done.data)
    assert (done.status, after.version, after.extensions) == (0, version, extensions)
    assert (done.data == DOT.read_bytes()) == ("runs as is" in done.err) == (not flags)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([REFUSED / "unknown_extension.spv"], 1, "SPV_ACME_made_up"),
        ([NEW, "--spirv-ext=+SPV_KHR_fmaa"], 2, "did you mean SPV_KHR_fma"),
        ([NEW, "--env", "opencl9"], 2, "not a known profile"),
        ([NEW, "--kernel", "other"], 2, "saxpy"),
    ],
)
def test_a_failure_leaves_the_output_alone(arguments, status, message, tmp_path):
    (out := tmp_path / "out.spv").write_bytes(b"precious")
    done = run_cli("retarget", *arguments, "-o", out)
    assert (done.status, message in done.err, out.read_bytes()) == (status, True, b"precious")


def test_leaving_a_kernel_out_is_loud_and_its_name_stays_text(tmp_path):
    other = (
        "%wide = OpFunction %void None %takes\n%d = OpFunctionParameter %double\n%go = OpLabel\nOpReturn\nOpFunctionEnd"
    )
    text = kernel_text(functions=other, declarations="%takes = OpTypeFunction %void %double")
    data = text.replace("OpEntryPoint", 'OpEntryPoint Kernel %wide "[red]\x1b[2J"\nOpEntryPoint').encode()
    arguments = ["retarget", "-", "-o", tmp_path / "out.spv", "--env", "opencl1.2"]
    assert run_cli(*arguments, "--strict", stdin=data).status == 1
    assert not (tmp_path / "out.spv").exists()
    done = run_cli(*arguments, stdin=data)
    assert (done.status, "left out" in done.err, r"[red]\x1b[2J" in done.err) == (0, True, True)
    assert run_cli(*arguments, "--json", stdin=data).json["refused_kernels"] == ["[red]\x1b[2J"]


def test_check_and_retarget_import_neither_numpy_nor_llvm(tmp_path):
    script = f"""if True:
        import sys
        from anyspv.cli.main import run
        assert run(["check", {str(MODULES)!r}, "--env", "opencl1.2"]) == 0
        assert run(["retarget", {str(DOT)!r}, "-o", {str(tmp_path / "out.spv")!r}, "--env", "level-zero"]) == 0
        assert not {{"numpy", "llvmlite"}} & sys.modules.keys()
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
