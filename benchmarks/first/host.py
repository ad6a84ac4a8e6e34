"""As host.c, by PyOpenCL or by anyspv's own API, which the first word names."""

import sys

import numpy as np


def with_pyopencl(source, name, global_size, local_size, arguments):
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    with open(source) as file:
        kernel = cl.Kernel(cl.Program(context, file.read()).build(), name)
    makers = {
        "B": lambda path: cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.load(path, "r")),
        "V": lambda path: np.load(path)[()],
        "L": lambda size: cl.LocalMemory(int(size)),
    }
    placed = [makers[word[0]](word[1:]) for word in arguments]
    kernel.set_args(*placed)
    cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size)
    cl.enqueue_copy(queue, result := np.empty(placed[0].size, np.uint8), placed[0])
    return result


def with_anyspv(source, name, global_size, local_size, arguments):
    import anyspv

    device = anyspv.device("cpu")
    kernel = anyspv.build(source, device=device)[name]
    makers = {
        "B": lambda path: device.asarray(np.load(path, "r")),
        "V": lambda path: np.load(path)[()],
        "L": lambda size: anyspv.Local(np.float32, int(size) // 4),
    }
    placed = [makers[word[0]](word[1:]) for word in arguments]
    kernel(*placed, global_size=global_size, local_size=local_size)
    return placed[0].to_numpy()


api, source, name, *words = sys.argv[1:]
sizes = (tuple(map(int, word.split(","))) for word in words[:2])
sys.stdout.buffer.write({"pyopencl": with_pyopencl, "anyspv": with_anyspv}[api](source, name, *sizes, words[2:]))
