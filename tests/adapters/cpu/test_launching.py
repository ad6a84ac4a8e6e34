"""Ranges, threads, memory and specialisation on the built-in device."""

import logging
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from support.cli import run_cli_process
from support.kernels import kernel
from support.outside import YARDSTICK

import anyspv
from anyspv.adapters.base import Grid
from anyspv.adapters.cpu import guessing, launcher, specialiser

IDS = ("gid", "lid", "group_id", "local_size", "group_count", "global_size")
BARRIER = "OpControlBarrier %int_2 %int_2 %int_272"
ADD_TO_EACH = """
    %at = OpPtrAccessChain %global_int %data %gid
    %old = OpLoad %int %at
    %new = OpIAdd %int %old %amount
    OpStore %at %new
"""


def default_local_size(size):
    facts = dict(launcher.range_facts(Grid(3, size, None, (0, 0, 0))))
    return tuple(facts[f"local_size.{d}"] for d in range(3))


def id_reporter(barrier):
    """Writes every id, for each dimension, to a record chosen by the global id."""
    lines = [BARRIER] * barrier
    lines += ["%z = OpIMul %long %gid_z %long_64", "%zy = OpIAdd %long %z %gid_y", "%y = OpIMul %long %zy %long_512"]
    lines += ["%place = OpIAdd %long %y %gid"]
    for n, name in enumerate(f"{name}_{axis}" for name in IDS for axis in "xyz"):
        lines += [f"%at{n} = OpPtrAccessChain %global_long %out %place %long_{n}", f"OpStore %at{n} %{name}"]
    return kernel("\n".join(lines), "global_array18_long out")


@pytest.fixture(scope="module", params=[False, True], ids=["free", "with a barrier"])
def reporter(request):
    return anyspv.build(id_reporter(request.param))["main"]


@pytest.mark.parametrize(
    ("size", "local", "offset"),
    [
        pytest.param((64,), (16,), (0,), id="plain"),
        pytest.param((499,), None, (0,), id="prime"),
        pytest.param((100,), (32,), (7,), id="last group smaller"),
        pytest.param((10,), (64,), (0,), id="group larger than the range"),
        pytest.param((1, 40), (1, 20), (3, 5), id="one column"),
        pytest.param((21, 10, 3), (8, 4, 2), (1, 2, 1), id="ragged in three dimensions"),
        pytest.param((6, 6), (2, 2), (0, 0), id="tiny groups"),
    ],
)
def test_every_item_runs_once_with_its_ids(reporter, size, local, offset):
    out = np.full((4, 64, 512, 6, 3), -1, np.int64)
    reporter(out, global_size=size, local_size=local, global_offset=offset)
    size, offset = np.array((*size, 1, 1)[:3]), np.array((*offset, 0, 0)[:3])
    local = np.array((*local, 1, 1)[:3] if local else default_local_size(tuple(map(int, size))))
    expected = np.full_like(out, -1)
    for place in map(np.array, np.ndindex(*size)):
        own = np.minimum(local, size - place // local * local)
        expected[*(place + offset)[::-1]] = [
            place + offset,
            place % local,
            place // local,
            own,
            -(-size // local),
            size,
        ]
    np.testing.assert_array_equal(out, expected)


def test_ids_beyond_32_bits():
    body = "%i = OpISub %long %gid %start\n%at = OpPtrAccessChain %global_long %out %i\nOpStore %at %gid"
    run, out = anyspv.build(kernel(body, "global_long out, long start"))["main"], np.zeros(5000, np.int64)
    for start in (0, 2**31 - 100, 2**40):
        run(out, start, global_size=5000, global_offset=start)
        np.testing.assert_array_equal(out, start + np.arange(5000))


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((1 << 20, 1, 1), (256, 1, 1)),
        ((1000003, 1, 1), (1, 1, 1)),
        ((48, 100, 1), (48, 5, 1)),
        ((1, 960, 1), (1, 240, 1)),
    ],
)
def test_default_local_size(size, expected):
    assert default_local_size(size) == expected


def test_a_prime_range_is_still_vectorised():
    run = anyspv.build(kernel(ADD_TO_EACH, "global_int data, int amount"))["main"]
    data = np.zeros(100_004, np.int32)
    run(data, 5, global_size=100_003)
    assert (data[:-1] == 5).all()
    assert data[-1] == 0
    assert run.report["width"] > 1


@pytest.mark.parametrize("space", ["private", "local"])
def test_arrays_larger_than_a_stack(space):
    count = 3 << 20
    variable = f"%big = OpVariable %{space}_array{count}_int {'Function' if space == 'private' else 'Workgroup'}"
    body = f"""
        {variable * (space == "private")}
        %far = OpISub %long %long_{count - 1} %lid
        %put = OpAccessChain %{space}_int %big %far
        %value = OpUConvert %int %gid
        OpStore %put %value Volatile
        %index = OpISub %long %last %lid
        %get = OpAccessChain %{space}_int %big %index
        %found = OpLoad %int %get Volatile
        %at = OpPtrAccessChain %global_int %out %gid
        OpStore %at %found
    """
    module = kernel(body, "global_int out, long last", declarations=variable * (space == "local"))
    out = np.zeros(64, np.int32)
    anyspv.build(module)["main"](out, count - 1, global_size=64, local_size=16)
    np.testing.assert_array_equal(out, np.arange(64))


def test_an_interrupt_ends_a_long_launch_and_the_device_goes_on():
    body = """
        %before = OpAtomicIIncrement %long %count %int_1 %int_0
        %odd = OpIEqual %bool %before %long_n1
        OpBranchConditional %odd %never %done
        %never = OpLabel
        OpStore %count %gid
        OpBranch %done
        %done = OpLabel
    """
    run = anyspv.build(kernel(body, "global_long count", capabilities=["Int64Atomics"]))["main"]
    count, stop = np.zeros(1, np.int64), threading.Event()

    def interrupt_once_running():
        while not stop.wait(0.01) and not count[0]:
            pass
        os.kill(os.getpid(), signal.SIGINT)

    watcher = threading.Thread(target=interrupt_once_running)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        watcher.start()
        with pytest.raises(KeyboardInterrupt):
            run(count, global_size=1 << 50)
    finally:
        stop.set()
        watcher.join()
        signal.signal(signal.SIGINT, previous)
    assert 0 < count[0] < 1 << 50
    count[0] = 0
    run(count, global_size=100_000)
    assert count[0] == 100_000


def compilations(caplog):
    return sum(record.getMessage().startswith("compiled") for record in caplog.records)


def test_changing_sizes_and_scalars_compile_only_a_few_times(caplog):
    caplog.set_level(logging.INFO, specialiser.log.name)
    run = anyspv.build(kernel(BARRIER + ADD_TO_EACH, "global_int data, int amount"))["main"]
    data, expected = np.zeros(9000, np.int32), np.zeros(9000, np.int32)
    for n in range(1, 60):
        run(data, n, global_size=5000 + 64 * n, local_size=n)
        expected[: 5000 + 64 * n] += n
    np.testing.assert_array_equal(data, expected)
    assert 1 < compilations(caplog) <= guessing.MAX_GUESSES + 1


@pytest.mark.parametrize(("payback", "count"), [(1000, 1), (0, 2)])
def test_a_kernel_that_runs_long_is_specialised_after_all(caplog, monkeypatch, payback, count):
    caplog.set_level(logging.INFO, specialiser.log.name)
    run = anyspv.build(kernel(ADD_TO_EACH, "global_int data, int amount"))["main"]
    with monkeypatch.context() as patch:
        patch.setattr(specialiser, "PAYBACK", payback)
        run.compile()
    data = np.zeros(1000, np.int32)
    for _ in range(5):
        run(data, 3, global_size=1000)
    assert (data == 15).all()
    assert compilations(caplog) == count
    assert ("'global_size.0': 1000" in caplog.records[-1].getMessage()) == (count == 2)


STORE_THEN_RELOAD = """
    %mine = OpPtrAccessChain %global_int %a %gid
    %other = OpPtrAccessChain %global_int {other} %gid
    OpStore %mine %int_1
    OpStore %other %int_2
    %seen = OpLoad %int %mine
    %tenfold = OpIMul %int %seen %int_10
    OpStore %mine %tenfold
"""


def test_code_for_separate_buffers_is_not_used_for_overlapping_ones():
    run = anyspv.build(kernel(STORE_THEN_RELOAD.format(other="%b"), "global_int a, global_int b"))["main"]
    a, b = np.zeros((2, 5000), np.int32)
    run(a, b, global_size=5000)
    assert set(a) == {10}
    run(a, a, global_size=5000)
    assert set(a) == {20}


def test_a_pointer_found_in_memory_may_alias_an_argument():
    body = "%address = OpLoad %long %table\n%found = OpConvertUToPtr %global_int %address"
    run = anyspv.build(kernel(body + STORE_THEN_RELOAD.format(other="%found"), "global_int a, global_long table"))[
        "main"
    ]
    a = np.zeros(5000, np.int32)
    run(a, np.array([a.ctypes.data], np.uint64), global_size=5000)
    assert set(a) == {20}


@pytest.mark.parametrize("text", ["0", "many", "-2", "99999"])
def test_a_bad_thread_count_is_named(monkeypatch, text):
    monkeypatch.setenv("ANYSPV_THREADS", text)
    with pytest.raises(anyspv.ArgumentError, match="ANYSPV_THREADS"):
        launcher.thread_count()


def test_a_new_process_runs_from_the_cache_without_the_compiler(tmp_path):
    script = f"""
import sys, numpy as np, anyspv
y = np.ones(100_000, np.float32)
run = anyspv.build({str(YARDSTICK / "kernels/saxpy.spv")!r})["saxpy"]
run(y, y.copy(), 2.0, len(y), global_size=len(y))
print(y.min(), y.max(), run.report["threads"], "anyspv.codegen.cpu.compiler" in sys.modules)
"""
    env = os.environ | {"ANYSPV_CACHE": str(tmp_path / "cache"), "ANYSPV_THREADS": "5"}

    def output():
        return subprocess.run(
            [sys.executable, "-c", script], env=env, capture_output=True, text=True, check=True
        ).stdout

    assert output() == "3.0 3.0 5 True\n"
    assert output() == "3.0 3.0 5 False\n"
    for entry in (tmp_path / "cache").rglob("*.anyspv"):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert output() == "3.0 3.0 5 True\n"


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "max 100000", "a/cpu.max": "250000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 1024),
    ],
)
def test_a_containers_quota_limits_the_threads(tmp_path, files, cores):
    for name, text in {**files, "own": "3:memory:/x\n0::/a/b"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert launcher.library().cores_in_quota(bytes(tmp_path), bytes(tmp_path / "own")) == cores


def test_many_threads_run_every_group_once_and_may_wait_for_earlier_ones():
    script = '''
import anyspv, numpy as np
chain = anyspv.build(text="""kernel void k(global atomic_int *done, int waits) {
    size_t i = get_group_id(0);
    while (waits && i && !atomic_load(done + i - 1));
    atomic_fetch_add(done + i, 1);
}""")["k"]
for count, waits in [(count, 0) for count in (1, 2, 63, 65, 1000, 100_003)] * 3 + [(40, 1)]:
    chain(done := np.zeros(count, "i4"), waits, global_size=count, local_size=1)
    assert (done == 1).all(), count
'''
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"ANYSPV_THREADS": "64"}, check=True, timeout=120)


def test_a_processor_that_this_is_not_is_refused():
    done = run_cli_process(
        "run",
        YARDSTICK / "kernels/saxpy.spv",
        "--global",
        1,
        "ones",
        "ones",
        1,
        1,
        env=os.environ | {"ANYSPV_PROCESSOR": "z80"},
    )
    assert (done.status, "ANYSPV_PROCESSOR" in done.err) == (2, True)
