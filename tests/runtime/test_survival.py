"""What could hang the interpreter or end it, each in a process of its own."""

import io
import subprocess
import sys

import pytest
from support.devices import BOTH_WAYS, device_fixture
from support.source import built

device = device_fixture(BOTH_WAYS)

START = "import anyspv, numpy as np, sys, threading, time\n"


def finishes(script, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", START + script, *arguments], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr


@pytest.mark.parametrize(
    ("contender", "take"),
    [
        pytest.param("get_local_id(0) == 0", "while (atomic_cmpxchg(lock, 0, 1)) {}", id="first-of-each-group"),
        pytest.param("i % size == 0", "while (atomic_xchg(lock, 1)) {}", id="blind-to-groups"),
        pytest.param(
            "i % size == 0",
            "int mine = atomic_inc(lock + 1); while (*(volatile global int *)count != mine) {}",
            id="ticket",
        ),
    ],
)
def test_a_lock_between_work_groups(contender, take):
    source = f"""kernel void k(global int *lock, global int *count, global float *out, int size) {{
        size_t i = get_global_id(0);
        float s = i;
        for (int n = 0; n < 20; n++) s = sin(s) + n;
        out[i] = s;
        if ({contender}) {{ {take} *(volatile global int *)count += 1; atomic_xchg(lock, 0); }}
    }}"""
    finishes(f"""
for width in (None, 16):
    run = anyspv.build({source.encode()!r}, width=width)["k"]
    for size in (1, 2, 8):
        count = np.zeros(1, "i4")
        run(np.zeros(2, "i4"), count, np.zeros(256, "f4"), size, global_size=256, local_size=size)
        assert count[0] == 256 // size
print("done")""")


def test_a_draft_on_threads_with_small_stacks():
    steps = "".join(f"float v{n} = sin(x * {n}); if (v{n} > 0.9f) x += 1e-3f;" for n in range(120))
    total = " + ".join(f"v{n}" for n in range(120))
    source = (
        f"kernel void k(global float *p) {{ float x = p[get_global_id(0)]; {steps} p[get_global_id(0)] = {total}; }}"
    )
    finishes(f"""
from anyspv.adapters.cpu import specialiser
specialiser.LARGE_CODE = 1
def work():
    run, data = anyspv.build({source.encode()!r}, width=16)["k"], np.zeros(1 << 14, "f4")
    run(data, global_size=len(data))
    assert run.report["draft"] and not data.any()
    print("done")
threading.stack_size(128 << 10)
threading.Thread(target=work).start()""")


def test_the_end_of_a_program_whose_daemon_thread_is_launching(device):
    source = b"""kernel void k(global uint *o, uint n) {
        uint h = get_global_id(0);
        for (uint k = 0; k < n; k++) h = h * 1664525u + (h >> 7) + k;
        o[get_global_id(0)] = h;
    }"""
    script = f"""
import atexit
stop = threading.Event()
def forever(stop):
    while not stop.is_set():
        run(np.zeros(4096, "u4"), 2000, global_size=4096)
tidy = threading.Thread(target=forever, args=(stop,), daemon=True)
atexit.register(lambda: (stop.set(), tidy.join(), print("done")))  # it must still be able to use the device
run = anyspv.build({source!r}, sys.argv[1])["k"]
tidy.start()
threading.Thread(target=forever, args=(threading.Event(),), daemon=True).start()
time.sleep(0.3)"""
    finishes(script, device.name)


@pytest.mark.parametrize(("encoding", "expected"), [("ascii", b"caf\\xe9 7\n"), ("utf-8", "café 7\n".encode())])
def test_printf_to_a_stream_that_lacks_a_character(monkeypatch, encoding, expected):
    run = built('kernel void k(int n) { printf("café %d\\n", n); }')
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    run(7, global_size=1)
    assert stream.buffer.getvalue() == expected
    stream.close()
    run(7, global_size=1)
    monkeypatch.setattr(sys, "stdout", None)
    run(7, global_size=1)
