"""The command line as a process: crashes, Ctrl-C, closed streams, and outputs that are inputs."""

import os
import signal
import subprocess
import sys

import pytest
from support.cli import run_cli, run_cli_process
from support.devices import open_device
from support.examples import EXAMPLES
from support.kernels import kernel
from support.source import llvm_ir

SAXPY = EXAMPLES / "saxpy.spv"
ENDLESS = "OpBranch %again\n%again = OpLabel\nOpStore %out %int_1 Volatile\nOpBranch %again"


def descendants(pid):
    listing = subprocess.run(["ps", "-eo", "pid=,ppid=,times="], capture_output=True, text=True, check=True).stdout
    rows, found = [tuple(map(int, line.split())) for line in listing.splitlines()], {pid: 0}
    for _ in range(3):
        found |= {own: seconds for own, parent, seconds in rows if parent in found}
    return found


@pytest.mark.parametrize("name", ["cpu", "opencl:portable"])
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_signal_ends_an_endless_kernel(tmp_path, name, sent, status):
    open_device(name)
    (path := tmp_path / "k.spv").write_bytes(bytes(kernel(ENDLESS, "global_int out")))
    command = [sys.executable, "-m", "anyspv", "run", path, "--global", "1", "--device", name, "zeros"]

    def interruptible():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=interruptible) as process:
        while max(descendants(process.pid).values()) < 3:  # seconds of CPU time, far more than starting takes
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
        process.send_signal(sent)
        # The pipe ends only when every process that holds it has.
        assert (process.communicate(timeout=20)[1], process.returncode) == (b"", status)


@pytest.mark.parametrize("name", ["cpu", "opencl:portable"])
def test_a_crash_is_explained(name):
    open_device(name)
    done = run_cli_process("run", SAXPY, "--global", "100000000", "--device", name, "zeros:8", "ones:8", 2, 100000000)
    assert done.status == 1
    assert "it crashed (SIG" in done.err
    assert "--checked" in done.err


@pytest.mark.parametrize("closed", [(0,), (1,), (2,), (0, 1, 2)])
def test_closed_streams(tmp_path, closed):
    def status(*arguments):
        done = run_cli_process(*arguments, preexec_fn=lambda: [os.close(each) for each in closed])
        assert "Traceback" not in done.err
        return done.status

    assert status("retarget", SAXPY, "-o", tmp_path / "out.spv") == 0
    assert (tmp_path / "out.spv").read_bytes() == SAXPY.read_bytes()
    assert status("run", SAXPY, "--global", 8, "ones", "range", 2, 8, "--json") == 0
    assert status("info", tmp_path / "absent.spv") == 1
    assert status("dis", SAXPY) == (1 in closed)


@pytest.mark.parametrize("name", ["env.json", "env.spv", "env.bc"])
@pytest.mark.parametrize(
    ("command", "source"),
    [("translate", "k.ll"), ("translate", "k.spv"), ("retarget", "k.spv"), ("specialize", "k.spv")],
)
def test_no_output_replaces_an_environment_file(tmp_path, command, source, name):
    (tmp_path / "k.ll").write_bytes(llvm_ir("define spir_kernel void @k() {\nret void\n}"))
    (tmp_path / "k.spv").write_bytes(SAXPY.read_bytes())
    (env := tmp_path / name).write_bytes(before := run_cli("env", "opencl2.1", "--json").data)
    assert run_cli(command, tmp_path / source, "--env", env, "-o", env).status == 2
    assert env.read_bytes() == before
