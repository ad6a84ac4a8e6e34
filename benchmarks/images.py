"""Time a 3x3 filter and a bilinear rotation of an image on `cpu` and on drivers, and the same filter on buffers.

    python images.py [--size 2048] [--peers opencl:intel opencl:portable] [--instruction-set avx2]

Each time is the best of some launches, by the device's clock, so it leaves out compiling and copying. Every device gets
the same module, and must give the results of `cpu`. Exits 1 if one does not.
"""

import argparse
import math
import sys
import time
from pathlib import Path

import numpy as np

import anyspv
from anyspv.codegen.cpu.target import NAMED_TARGETS

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.cpu import shaped
from support.outside import compile_opencl

FORMATS = {"R float": (np.float32, 1), "RGBA float": (np.float32, 4), "RGBA unorm_int8": (np.uint8, 4)}
ANGLE = math.radians(30)
SCALARS = {"filter": (), "filter_buffers": (), "rotate_image": (math.cos(ANGLE), math.sin(ANGLE))}
MIN_LAUNCHES, SECONDS = 5, 1.0


def measure(module, name, device, picture):
    """Milliseconds, and the result."""
    kernel = anyspv.build(module, device)[name]
    out, source = kernel.device.zeros(picture.shape, picture.dtype), kernel.device.asarray(picture)

    def launch():
        return kernel(out, source, *SCALARS[name], global_size=picture.shape[1::-1]).seconds

    times, end = [launch()], time.perf_counter() + SECONDS
    while len(times) < MIN_LAUNCHES or time.perf_counter() < end:
        times.append(launch())
    return 1e3 * min(times), out.to_numpy().astype(float)


def rows(label, size, peers):
    """Each with whether the results agree."""
    dtype, channels = FORMATS[label]
    macros = [f"-DCHANNELS={channels}"] + ["-DBYTES"] * (dtype is np.uint8)
    module = anyspv.load(compile_opencl(Path(__file__).with_suffix(".cl").read_text(), *macros))
    picture = (np.random.default_rng(0).random((size, size, channels)) * (256 if dtype is np.uint8 else 1)).astype(
        dtype
    )
    for title, name in (("3x3 filter", "filter"), ("Rotation", "rotate_image")):
        ours, expected = measure(module, name, "cpu", picture)
        theirs = [measure(module, name, peer, picture) for peer in peers]
        buffers = [measure(module, "filter_buffers", "cpu", picture)] if name == "filter" else []
        cells = [title, label, f"{ours:.2f}", "".join(f"{ms:.2f}" for ms, _ in buffers)]
        cells += [*(f"{ms:.1f}" for ms, _ in theirs), "".join(f"{ours / ms:.2f}" for ms, _ in buffers)]
        cells.append(f"{min(ms for ms, _ in theirs) / ours:.1f}" if peers else "")
        tolerance = 1 if dtype is np.uint8 else size * 2.0**-21  # a coordinate's last bits move the weights
        yield cells, all(np.abs(result - expected).max() <= tolerance for _, result in theirs + buffers)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--peers", nargs="*", default=["opencl:intel", "opencl:portable"])
    parser.add_argument("--instruction-set", choices=["sse2", "avx2"], help="for cpu, in place of the host's widest")
    options = parser.parse_args()
    heading = ["Kernel", "Format", "cpu, ms", "On buffers", *options.peers, "Image / buffers", "Faster peer / cpu"]
    print(f"| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
    all_agree = True
    with shaped(bits=options.instruction_set and NAMED_TARGETS[options.instruction_set].vector_bits):
        for label in FORMATS:
            for cells, agree in rows(label, options.size, options.peers):
                print(f"| {' | '.join(cells)} |{'' if agree else ' RESULTS DIFFER'}", flush=True)
                all_agree &= agree
    return not all_agree


if __name__ == "__main__":
    sys.exit(main())
