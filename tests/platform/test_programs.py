"""Building programs, through PyOpenCL."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support.mutation import damaged_bytes, damaged_instructions
from support.platform import EXEC, new_queue, pyopencl, run_on_platform

import anyspv
from anyspv.llvm.opencl_c.macros import NEEDS
from anyspv.server import binaries
from anyspv.server.facts import EXTENSIONS, FEATURES

cl = pyopencl()

SET = "kernel void k(global int *a) { *a = VALUE; }"


@pytest.fixture(scope="module")
def queue():
    return new_queue()


def built(queue, source, options=""):
    """Without PyOpenCL's cache and its retries."""
    program = cl._cl._Program(queue.context, source)
    program._build(options.encode())
    return program


def result(queue, program, count=1):
    out = np.zeros(count, np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=out)
    kernel = cl.Kernel(program, "k")
    kernel.set_arg(0, buffer)
    cl.enqueue_nd_range_kernel(queue, kernel, (count,), None)
    cl.enqueue_copy(queue, out, buffer)
    return out.tolist()


def failure(queue, source, options=""):
    program = cl._cl._Program(queue.context, source)
    with pytest.raises(cl.Error) as caught:
        program._build(options.encode())
    return caught.value.code, program.get_build_info(queue.device, cl.program_build_info.LOG)


@pytest.mark.parametrize(
    ("source", "options", "code", "words"),
    [
        ("kernel void k() {\n  nope; }", "", -11, "<source>:2:3: error: use of undeclared identifier 'nope'"),
        ("int f(int); kernel void k(global int *a) { *a = f(*a); }", "", -11, "it imports f, which nothing defines"),
        ("int f(int n) { return n < 2 ? 1 : f(n - 1) * f(n - 2); } " + SET, "-DVALUE=f(*a)", -11, "recurs"),
        (SET, "-o elsewhere", -43, "not a build option"),
    ],
)
def test_a_failed_build_says_why(queue, source, options, code, words):
    status, log = failure(queue, source, options)
    assert status == code
    assert words in log and "remedy:" in log


def test_every_macro_is_true_of_the_device(queue):
    listed = {*queue.device.extensions.split(), *(feature.name for feature in queue.device.opencl_c_features)}
    names = sorted(name for name in {*EXTENSIONS, *FEATURES, *NEEDS} if name.startswith(("cl_", "__opencl_c_")))
    lines = "".join(f"#ifdef {name}\na[{n}] = 1;\n#endif\n" for n, name in enumerate(names))
    program = built(queue, f"kernel void k(global int *a) {{\n{lines}}}", "-cl-std=CL3.0")
    assert result(queue, program, len(names)) == [name in listed for name in names]


def test_arguments_are_described_as_on_another_driver(queue):
    source = """typedef struct { char c; long n; } Pair;
    __attribute__((vec_type_hint(uchar4)))
    kernel void k(global const uint4 *restrict a, local volatile float *b, constant char *c, Pair d, image3d_t e) {}"""
    names = ("NAME", "TYPE_NAME", "ADDRESS_QUALIFIER", "ACCESS_QUALIFIER", "TYPE_QUALIFIER")

    def described(kernel):
        return [[kernel.get_arg_info(n, getattr(cl.kernel_arg_info, name)) for name in names] for n in range(5)]

    ours, theirs = (cl.Kernel(built(each, source, "-cl-kernel-arg-info"), "k") for each in (queue, new_queue("intel")))
    assert described(ours) == described(theirs)
    assert ours.attributes == "vec_type_hint(uchar4)"


@pytest.mark.parametrize(("options", "bits"), [("", 64), ("-cl-denorms-are-zero", 0)])
def test_denormals_are_kept_unless_the_option_says_otherwise(queue, options, bits):
    assert result(queue, built(queue, SET, f"-DVALUE=as_int(*a+as_float(64)) {options}")) == [bits]


def test_careless_pointer_types_are_taken_as_by_other_drivers(queue):
    assert result(queue, built(queue, "kernel void k(global int *a) { global char *c = a; c[1] = 1; }")) == [256]


def test_each_program_has_variables_of_its_own(queue):
    source = "global int count = 5; global int *global at = &count; " + SET
    first, second = (built(queue, source, "-cl-std=CL3.0 -DVALUE=++*at") for _ in range(2))
    assert [result(queue, each) for each in (first, first, second)] == [[6], [7], [6]]


def test_a_trap_fails_the_next_wait_and_not_the_queue(queue, capfd):
    with pytest.raises(cl.Error, match="EXEC_STATUS_ERROR"):
        result(queue, built(queue, "kernel void k(global int *a) { if (!*a) __builtin_trap(); }"))
    assert "kernel k, work-item (0, 0, 0)" in capfd.readouterr().err
    assert result(queue, built(queue, SET, "-DVALUE=3")) == [3]


def test_a_binary_loads_in_another_process(queue, tmp_path):
    (tmp_path / "binary").write_bytes(built(queue, SET, "-DVALUE=9").get_info(cl.program_info.BINARIES)[0])
    script = """if True:
        import sys, pyopencl as cl, pyopencl.array
        queue = cl.CommandQueue(cl.create_some_context(False))
        out = cl.array.empty(queue, 1, "i4")
        program = cl.Program(queue.context, [queue.device], [open(sys.argv[1], "rb").read()]).build()
        program.k(queue, (1,), None, out.data)
        print(out)"""
    assert run_on_platform(sys.executable, "-c", script, tmp_path / "binary").stdout == "[9]\n"


def test_a_second_run_compiles_nothing_and_sees_a_changed_header(tmp_path):
    script = """if True:
        import sys, pyopencl as cl, pyopencl.array
        queue = cl.CommandQueue(cl.create_some_context(False))
        out = cl.array.empty(queue, 1, "i4")
        cl.Program(queue.context, sys.argv[1]).build(["-I", sys.argv[2]]).k(queue, (1,), None, out.data)
        print(*out.get())"""
    settings = {"ANYSPV_CACHE": str(tmp_path / "cache"), "PYOPENCL_NO_CACHE": "1"}

    def printed(source):
        return run_on_platform(sys.executable, "-c", script, source, tmp_path, **settings).stdout

    assert printed(SET.replace("VALUE", "4")) == "4\n"
    for entry in (entries := list((tmp_path / "cache").glob("code-*/*"))):
        os.utime(entry, (0, 0))
    assert printed(SET.replace("VALUE", "4")) == "4\n"
    assert sum(entry.stat().st_mtime > 0 for entry in entries) == 4  # the replies to compile, link, describe and launch
    for value in 5, 6:
        (tmp_path / "value.h").write_text(f"#define VALUE {value}")
        assert printed(f'#include "value.h"\n{SET}') == f"{value}\n"


def _damaged(data, chance):
    """Mostly with the right checksum, or nothing past it would be tried."""
    binary = binaries.decode(data)
    odd = chance.choice([None, 7, "text", [], {}, [None], ["a"] * 9, -1.5])
    return chance.choice(
        [
            lambda: damaged_bytes(data + bytes(-len(data) % 4), chance)[: len(data)],
            lambda: binaries.encode(binary._replace(spirv=damaged_bytes(binary.spirv, chance))),
            lambda: binaries.encode(binary._replace(spirv=damaged_instructions(anyspv.load(binary.spirv), chance))),
            lambda: binaries.encode(binary._replace(**{chance.choice(["stage", "notes"]): odd})),
            lambda: binaries.encode(binary._replace(notes={"k": chance.choices([odd, ["int"]], k=5)})),
        ]
    )()


def test_a_damaged_binary_gets_an_error_code(queue):
    source = "kernel void k(global int *a, int n) { for (int i = 0; i < n; i++) a[i] += i / n; }"
    data, chance, codes = built(queue, source).get_info(cl.program_info.BINARIES)[0], random.Random(0), set()
    for _ in range(400):
        try:
            cl._cl._Program(queue.context, [queue.device], [_damaged(data, chance) or b"\0"])._build(b"")
            codes.add(0)
        except cl.Error as error:
            codes.add(error.code)
    assert codes - {-11} == {0, -42}


def _servers():
    """Of the host below. Each leads a session."""
    mark, found = f"ANYSPV_TEST_HOST={os.getpid()}\0".encode(), []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if mark in (folder / "environ").read_bytes() and os.getsid(int(folder.name)) == int(folder.name):
                found.append(int(folder.name))
        except OSError:
            continue
    return found


def _wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


HOST = """if True:
    import sys, pyopencl as cl
    context = cl.create_some_context(False)
    for line in sys.stdin:
        program = cl._cl._Program(context, "kernel void k() {}")
        try:
            program._build(b"")
        except cl.Error:
            pass
        print(repr(program.get_build_info(context.devices[0], cl.program_build_info.LOG)), flush=True)"""


def test_a_server_that_dies_or_hangs_is_replaced_and_none_outlives_its_host():
    settings = os.environ | {"ANYSPV_TEST_HOST": str(os.getpid()), "ANYSPV_BUILD_TIMEOUT": "6"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*EXEC, sys.executable, "-c", HOST], env=settings, **pipes) as host:

        def log_of_build(meanwhile=None):
            print(file=host.stdin, flush=True)
            if meanwhile:
                time.sleep(0.5)
                meanwhile()
            return host.stdout.readline().strip()

        assert log_of_build() == "''"
        os.kill(*_servers(), signal.SIGSTOP)
        assert "did not answer in time" in log_of_build()
        assert log_of_build() == "''"
        os.kill(*_servers(), signal.SIGSTOP)
        assert "its process ended" in log_of_build(lambda: os.kill(*_servers(), signal.SIGKILL))
        assert log_of_build() == "''"
        host.kill()
    _wait_until(lambda: not _servers())


MANY_KERNELS = """import numpy, pyopencl as cl
queue = cl.CommandQueue(context := cl.create_some_context(False))
source = "".join(f"kernel void k{n}(global int *a) {{ *a = 2 * *a + {n % 3}; }}" for n in range(20))
total = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=(result := numpy.zeros(1, "i4")))
for kernel in sorted(cl.Program(context, source).build().all_kernels(), key=lambda k: int(k.function_name[1:])):
    kernel(queue, (1,), None, total)
cl.enqueue_copy(queue, result, total)
print(*result, flush=True)
input()"""


def test_kernels_compile_side_by_side_and_run_in_order():
    settings = os.environ | {"ANYSPV_TEST_HOST": str(os.getpid()), "ANYSPV_CACHE": "0", "ANYSPV_THREADS": "3"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*EXEC, sys.executable, "-c", MANY_KERNELS], env=settings, **pipes) as host:
        assert int(host.stdout.readline()) == sum(n % 3 << 19 - n for n in range(20))
        assert len(_servers()) == 4
        host.kill()
    _wait_until(lambda: not _servers())


@pytest.mark.parametrize("size", [4, 532, 1 << 16])
def test_small_new_memory_holds_zeros(queue, size):
    for _ in range(20):  # the heap gives back what was just freed
        buffer, found = cl.Buffer(queue.context, 0, size), np.ones(size, np.uint8)
        cl.enqueue_copy(queue, found, buffer)
        assert not found.any()
        cl.enqueue_copy(queue, buffer, found + 1)
        buffer.release()


def test_a_profile_leaves_out_the_wait_for_machine_code():
    queue = new_queue(properties=cl.command_queue_properties.PROFILING_ENABLE)
    kernel = cl.Kernel(built(queue, SET, f"-DVALUE={time.time_ns() % 10**9}"), "k")
    kernel.set_args(buffer := cl.Buffer(queue.context, 0, 4))
    (event := cl.enqueue_nd_range_kernel(queue, kernel, (1,), None)).wait()
    times = event.profile
    assert times.queued <= times.submit <= times.start <= times.end
    assert times.end - times.start < times.start - times.submit  # one store, against a whole compilation
    buffer.release()
