"""anyspv exec with --checked, --profile and --trace."""

import itertools
import json
import re
import signal
import subprocess
import sys

from support.cli import run_cli
from support.platform import EXEC, pyopencl, run_on_platform

pyopencl()

PROGRAM = '''
import sys, numpy as np, pyopencl as cl, pyopencl.array as cla
queue = cl.CommandQueue(cl.create_some_context(False))
fill, total = map(cl.Kernel, [cl.Program(queue.context, """
kernel void fill(global int *a, int n) {
    int i = get_global_id(0);
    if (i < n) a[i] = i;
    if (i < n) a[i] += 1;
}
kernel void total(global int *out, global const int *a) {
    out[get_global_id(0)] = a[get_global_id(0)];
}""").build()] * 2, ["fill", "total"])
for n in map(int, sys.argv[1:]):
    a, out = cla.empty(queue, 32, "i4"), cla.zeros(queue, 32, "i4")
    fill(queue, (64,), None, a.data, np.int32(n))
    total(queue, (32,), None, out.data, a.data)
    print(out.get()[:8].sum())
'''


def test_a_correct_program_runs_as_usual():
    done = run_on_platform("--checked", sys.executable, "-c", PROGRAM, 32)
    assert (done.stdout, done.stderr) == ("36\n", "")


def test_each_faulty_line_is_reported_once_and_the_program_goes_on():
    twice = ["sh", "-c", '"$@" && "$@"', "sh", sys.executable, "-c", PROGRAM, 40, 16, 40, 16]

    done = run_on_platform("--checked", *twice, status=1)

    assert done.stdout == "36\n" * 8
    assert re.findall(r"<source>:(\d+):\d+\n +(.*)\n  cause: ([\w ]+)", done.stderr) == [
        ("4", "if (i < n) a[i] = i;", "out of bounds"),
        ("5", "if (i < n) a[i] += 1;", "out of bounds"),
        ("8", "out[get_global_id(0)] = a[get_global_id(0)];", "uninitialised read"),
    ]
    assert done.stderr.endswith("anyspv: 3 faults found in kernels\n")


def test_a_sycl_program_is_checked():
    script = """
import dpctl, dpctl.memory, dpctl.program, anyspv, ctypes
queue = dpctl.SyclQueue()
module = anyspv.load(text="kernel void k(global int *a) { a[get_global_id(0)] = 1; }")
kernel = dpctl.program.create_program_from_spirv(queue, bytes(module)).get_sycl_kernel("k")
queue.submit(kernel, [dpctl.memory.MemoryUSMShared(16, queue=queue)], [5]).wait()
"""
    done = run_on_platform("--checked", sys.executable, "-c", script, status=1, LD_LIBRARY_PATH=f"{sys.prefix}/lib")
    assert "it writes 4 bytes at offset 16 of argument 0" in done.stderr


def test_the_profile_and_the_timeline(tmp_path):
    done = run_on_platform("--profile", "--trace", path := tmp_path / "t.json", sys.executable, "-c", PROGRAM, 1, 2, 3)

    rows = {row[-1]: row for line in done.stderr.splitlines() if (row := re.split(r"  +", line.strip()))}
    assert rows["fill"][0] == rows["total"][0] == rows["[read to the host, 384 bytes]"][0] == "3"
    assert abs(sum(float(row[2][:-1]) for row in rows.values() if "%" in "".join(row)) - 100) < 0.5
    events = [event for event in json.loads(path.read_text())["traceEvents"] if event.get("cat") == "kernel"]
    assert [event["name"] for event in events] == ["fill", "total"] * 3
    assert all(event["ts"] + event["dur"] <= later["ts"] for event, later in itertools.pairwise(events))


def test_the_status_and_signals_are_the_programs():
    assert "launched no kernel" in run_on_platform("--profile", "sh", "-c", "exit 5", status=5).stderr
    words = [*EXEC, "--checked", "sh", "-c", "echo; exec sleep 100"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        running.terminate()
        assert running.wait() == 128 + signal.SIGTERM


def test_a_timeline_that_cannot_be_written_is_refused_at_once(tmp_path):
    done = run_cli("exec", "--trace", tmp_path / "no/such.json", "true")
    assert (done.status, "cannot be written" in done.err) == (2, True)
