"""What a kernel gives when it is built as plain C."""

import _ctypes
import ctypes
import tempfile
from pathlib import Path

import numpy as np

from support.outside import run_tool
from support.random_kernels.launches import fresh_buffers

_OPTIONS = ["-w", "-shared", "-fPIC", "-fsigned-char", "-ffp-contract=off", "-fno-strict-aliasing"]
_OPTIONS += ["-fsanitize=undefined", "-fsanitize-trap=undefined"]


def _run(library, launch, subgroup_size, backwards):
    size, local, offset = launch.range.values()
    numbers = [*[*size, 1, 1][:3], *[*(local or [64]), 1, 1][:3], *[*(offset or [0]), 0, 0][:3], *launch.scalars]
    buffers = fresh_buffers(launch)
    addresses = (ctypes.c_void_p * len(buffers))(*(buffer.ctypes.data for buffer in buffers))
    stuck = library.run(addresses, (ctypes.c_long * len(numbers))(*numbers), subgroup_size, backwards)
    assert not stuck, "the generator made a barrier that only some work-items reach"
    return buffers


def reference_results(source, launches, subgroup_size):
    """The buffers after each launch."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cl").write_text(source)
        built = Path(folder, "reference.so")
        run_tool("clang-19", *_OPTIONS, "-I", folder, Path(__file__).with_suffix(".c"), "-lm", "-o", built)
        library, results = ctypes.CDLL(str(built)), []
    for launch in launches:
        forwards, backwards = (_run(library, launch, subgroup_size, order) for order in (0, 1))
        assert all(map(np.array_equal, forwards, backwards)), "the generator made a race"
        results.append(forwards)
    _ctypes.dlclose(library._handle)
    return results
