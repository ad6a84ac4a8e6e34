"""Run modules through SYCL's kernel bundles: sycl.py ARGUMENTS.spv SAXPY.spv..."""

import ctypes
import struct
import sys
from pathlib import Path

import dpctl
import dpctl.memory
import dpctl.program
import numpy as np

queue = dpctl.SyclQueue()


def kernel_of(path, name):
    return dpctl.program.create_program_from_spirv(queue, Path(path).read_bytes()).get_sycl_kernel(name)


def shared(values, kind=dpctl.memory.MemoryUSMShared):
    memory = kind(values.nbytes, queue=queue)
    memory.copy_from_host(values.view(np.uint8))
    return memory


x = np.arange(64, dtype=np.float32)
for path in sys.argv[2:]:
    y = shared(np.ones_like(x))
    arguments = [y, shared(x, dpctl.memory.MemoryUSMDevice), ctypes.c_float(2), ctypes.c_int(60)]
    queue.submit(kernel_of(path, "saxpy"), arguments, [64], [32])
    assert np.array_equal(y.copy_to_host().view(np.float32)[:60], 2 * x[:60] + 1), path

out, far = shared(np.zeros(14)), shared(np.float64([0.25]), dpctl.memory.MemoryUSMHost)
signed, unsigned = ([getattr(ctypes, f"c_{sign}int{bits}") for bits in (8, 16, 32, 64)] for sign in ("", "u"))
numbers = [*(kind(-3) for kind in signed), *(kind(200) for kind in unsigned), ctypes.c_float(1.5), ctypes.c_double(2.5)]
numbers[0] = ctypes.c_char(253)  # dpctl knows no c_int8
raw = [dpctl.RawKernelArg(data) for data in (struct.pack("e", 3.5), struct.pack("cP", b"\7", far._pointer))]
local = [dpctl.LocalAccessor("i4", (4,)), dpctl.WorkGroupMemory(16)]
queue.submit(kernel_of(sys.argv[1], "k"), [out, *numbers, *raw, *local], [4], [4])
print(queue.sycl_device.sycl_platform.name, *out.copy_to_host().view(np.float64))
