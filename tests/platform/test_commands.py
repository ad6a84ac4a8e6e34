"""anyspv exec and anyspv register."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from support.cli import run_cli
from support.examples import EXAMPLES
from support.platform import new_queue, pyopencl, run_on_platform

import anyspv
from anyspv.server import installing

pyopencl()

LIST = "import pyopencl; print(*sorted(platform.name for platform in pyopencl.get_platforms()), sep=';')"


def test_the_program_sees_one_platform():
    assert run_on_platform(sys.executable, "-c", LIST).stdout == "anyspv\n"


def test_the_example():
    assert run_on_platform(sys.executable, EXAMPLES / "pyopencl_sum.py").stdout == "anyspv: 499999500000\n"


def test_its_options_and_its_status_are_its_own():
    assert run_on_platform("sh", "-c", 'echo "$@"; exit 5', "sh", "--help", status=5).stdout == "--help\n"


@pytest.mark.parametrize(("program", "status"), [("no-such-program", 127), (os.devnull, 126)])
def test_a_program_that_cannot_start(program, status):
    assert run_on_platform(program, status=status).stderr.startswith(f"anyspv: cannot run {program}: ")


def test_explain_gives_the_reason_for_an_error_code():
    script = "import pyopencl as cl; cl.Buffer(cl.create_some_context(False), 0, 0)"
    assert "anyspv: " not in run_on_platform(sys.executable, "-c", script, status=1).stderr
    said = run_on_platform("--explain", sys.executable, "-c", script, status=1).stderr
    assert "anyspv: CL_INVALID_BUFFER_SIZE: the size is 0" in said


def test_our_own_devices_leave_it_out():
    assert new_queue().device.platform.name == "anyspv"
    assert [each.name for each in anyspv.devices() if "anyspv" in each.platform] == ["cpu"]


def _files(folder):
    return {path for path in Path(folder).rglob("*") if "__pycache__" not in path.parts}


def test_register_adds_it_to_an_environment_and_remove_undoes_that(tmp_path, monkeypatch):
    venv.create(tmp_path, symlinks=True)
    monkeypatch.delenv("OCL_ICD_FILENAMES")
    settings = dict(os.environ)
    settings["PYTHONPATH"] = os.pathsep.join([str(Path(anyspv.__file__).parents[1]), sysconfig.get_path("purelib")])

    def python(*words):
        return subprocess.check_output([tmp_path / "bin/python", *words], env=settings, text=True)

    def platforms():
        return set(python("-c", f"import pyopencl\ntry: {LIST}\nexcept pyopencl.Error: pass").strip().split(";")) - {""}

    files, others = _files(tmp_path), platforms()
    for _ in range(2):
        python("-m", "anyspv", "register")
    assert "anyspv" not in others and platforms() == others | {"anyspv"}
    python("-m", "anyspv", "register", "--remove")
    assert _files(tmp_path) == files


def test_register_for_the_system(tmp_path, monkeypatch):
    monkeypatch.setattr(installing, "SYSTEM_VENDORS", tmp_path / "etc/OpenCL/vendors")
    monkeypatch.setattr(installing, "_SYSTEM_HOME", tmp_path / "lib/anyspv")
    monkeypatch.delenv("OCL_ICD_FILENAMES")
    assert run_cli("register", "--system").status == 0
    settings = os.environ | {"OCL_ICD_VENDORS": str(installing.SYSTEM_VENDORS)}
    assert subprocess.check_output([sys.executable, "-c", LIST], env=settings) == b"anyspv\n"
    assert run_cli("register", "--system", "--remove").status == 0
    assert not _files(tmp_path)
