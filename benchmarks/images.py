"""Time a 3x3 filter and a bilinear rotation of an image on `cpu` and on drivers, and the same filter on buffers.

    python images.py [--size 2048] [--peers opencl:intel opencl:portable] [--instruction-set avx2]

Each time is the best of 30 launches, by the device's clock, so it leaves out compiling and copying. Every device gets
the same module, and must give the results of `cpu`. Exits 1 if one does not.
"""

import argparse
import math
import sys
from pathlib import Path

import numpy as np

import anyspv
from anyspv.codegen.cpu.target import NAMED_TARGETS

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.cpu import shaped

FORMATS = {"R float": (np.float32, 1), "RGBA float": (np.float32, 4), "RGBA unorm_int8": (np.uint8, 4)}
ANGLE = math.radians(30)
SCALARS = {"filter": (), "filter_buffers": (), "rotate_image": (math.cos(ANGLE), math.sin(ANGLE))}
ROUNDS = 10


def measure(module, runs, picture):
    """Milliseconds and the result, for each kernel and device. They take turns, so that all meet the same noise."""
    kernels = [anyspv.build(module, device)[name] for name, device in runs]
    arrays = [(k.device.zeros(picture.shape, picture.dtype), k.device.asarray(picture)) for k in kernels]

    def burst(kernel, pair):
        return min(kernel(*pair, *SCALARS[kernel.name], global_size=picture.shape[1::-1]).seconds for _ in range(3))

    rounds = [list(map(burst, kernels, arrays)) for _ in range(ROUNDS)]
    return [
        (1e3 * best, out.to_numpy().astype(float)) for best, (out, _) in zip(np.min(rounds, 0), arrays, strict=True)
    ]


def rows(label, size, peers):
    """Each with whether the results agree."""
    dtype, channels = FORMATS[label]
    macros = [f"-DCHANNELS={channels}"] + ["-DBYTES"] * (dtype is np.uint8)
    module = anyspv.load(Path(__file__).with_suffix(".cl"), options=macros)
    picture = (np.random.default_rng(0).random((size, size, channels)) * (256 if dtype is np.uint8 else 1)).astype(
        dtype
    )
    for title, name in (("3x3 filter", "filter"), ("Rotation", "rotate_image")):
        runs = [(name, device) for device in ("cpu", *peers)] + [("filter_buffers", "cpu")] * (name == "filter")
        (ours, expected), *others = measure(module, runs, picture)
        theirs, buffers = others[: len(peers)], others[len(peers) :]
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
