"""A PyOpenCL program that knows nothing of anyspv. Each line of input is a request, as Python; the answers are JSON."""

import ctypes
import json
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

context = cl.create_some_context(False)
queue, (device,) = cl.CommandQueue(context), context.devices


def created(path):
    return cl._cl._create_program_with_il(context, Path(path).read_bytes())


def built(path, constants=()):
    program = created(path)
    for number, value in constants:
        program.set_specialization_constant(number, value)
    program._build(b"")
    return program


def linked(*paths):
    parts = list(map(created, paths))
    for part in parts:
        part.compile(b"", None, [])
    return cl._cl._Program.link(context, parts, b"")


def run(program, name, arguments, size=1, local=None):
    """The first argument afterwards."""
    kernel, flags = cl.Kernel(program, name), cl.mem_flags.COPY_HOST_PTR
    assert kernel.get_info(cl.kernel_info.PROGRAM).int_ptr == program.int_ptr
    given = [cl.Buffer(context, flags, hostbuf=each) if each.ndim else each for each in arguments]
    kernel(queue, (size,), local, *given)
    cl.enqueue_copy(queue, arguments[0], given[0])
    return arguments[0].tolist()


def saxpy(path):
    arguments = [np.ones(64, "f4"), np.arange(64, dtype="f4"), np.float32(2), np.int32(60)]
    return run(built(path), "saxpy", arguments, 64, (32,))[:60]


def refusal(path):
    program = created(path)
    try:
        program._build(b"")
    except cl.Error as error:
        asked = (cl.program_build_info.STATUS, cl.program_build_info.LOG)
        return [error.code, *(program.get_build_info(device, each) for each in asked)]


def extensions():
    size, names, loader = ctypes.c_size_t(), (ctypes.c_char_p * 256)(), ctypes.CDLL(cl._cl.__file__)
    loader.clGetDeviceInfo(ctypes.c_void_p(device.int_ptr), 0x12BA, ctypes.c_size_t(2048), names, ctypes.byref(size))
    return [name.decode() for name in names[: size.value // 8]]


for line in sys.stdin:
    print(json.dumps(eval(line)), flush=True)
