"""Time whole processes from their start to a kernel's first result, from source, beside Intel's runtime.

    python compare.py [--rounds 3] [--hosts C PyOpenCL Python] [KERNEL ...]

A host is a C program or a PyOpenCL script through `anyspv exec`, or a script on anyspv's own API. Intel's runtime gets
the C program or the PyOpenCL script. A time is the best of alternating rounds, and every result is checked.
"""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import anyspv
from anyspv.adapters.opencl.driver import library_of
from anyspv.server.installing import vendors_folder

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parents[1] / "tests"), str(HERE.parent / "yardstick")]
from case import Scratch  # noqa: E402
from support.platform import c_program  # noqa: E402

EXEC = [Path(sys.executable).with_name("anyspv"), "exec"]


def words_for(source, case, folder, suffix):
    """An argument is B and a buffer's file, V and a value's, or L and the bytes of local memory."""
    words = [source, source.stem, *(",".join(map(str, size)) for size in (case.global_size, case.local_size))]
    for n, argument in enumerate(case.args):
        if isinstance(argument, Scratch):
            words.append(f"L{np.dtype(argument.dtype).itemsize * argument.count}")
            continue
        path = Path(folder, f"{n}{suffix}")
        np.save(path, argument) if suffix == ".npy" else path.write_bytes(argument.tobytes())
        words.append(f"{'B' if isinstance(argument, np.ndarray) else 'V'}{path}")
    return words


def seconds(command, settings, case):
    """Until the first byte of the result."""
    start = time.perf_counter()
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE) as host:
        host.stdout.peek()
        taken, result = time.perf_counter() - start, host.stdout.read()
    if host.returncode or not case.accepts(np.frombuffer(result, case.args[0].dtype)):
        sys.exit(f"a wrong result from {command}")
    return taken


def measure(ours, theirs, case, rounds, intel):
    """The seconds with an empty cache, with the cache that this left, and on Intel's runtime."""
    times = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            runs = [(ours, {"ANYSPV_CACHE": cache})] * 2 + [(theirs, intel)]
            times.append([seconds(command, settings, case) for command, settings in runs])
    return np.min(times, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--hosts", nargs="+", default=["C", "PyOpenCL", "Python"])
    options = parser.parse_args()

    os.environ.update(PYOPENCL_NO_CACHE="1", PYTHONWARNINGS="ignore", LD_LIBRARY_PATH=f"{sys.prefix}/lib")
    intel = {"OCL_ICD_VENDORS": str(vendors_folder(library_of(anyspv.device("opencl:intel").index)))}
    cases, rows = runpy.run_path(HERE.parent / "yardstick/cases.py"), {host: [] for host in options.hosts}
    with tempfile.TemporaryDirectory() as folder:
        program, script = c_program(HERE / "host.c", folder), [sys.executable, HERE / "host.py"]
        hosts = {
            "C": ([*EXEC, program], [program], ".bin"),
            "PyOpenCL": ([*EXEC, *script, "pyopencl"], [*script, "pyopencl"], ".npy"),
            "Python": ([*script, "anyspv"], [*script, "pyopencl"], ".npy"),
        }
        for source in sorted(HERE.parent.glob("yardstick/kernels/*.cl")):
            if source.stem in (options.kernels or [source.stem]):
                case = cases[source.stem](np.random.default_rng(7))
                for host, times in rows.items():
                    ours, theirs, suffix = hosts[host]
                    words = words_for(source, case, folder, suffix)
                    times.append(measure([*ours, *words], [*theirs, *words], case, options.rounds, intel))
                    print(source.stem, host, *(f"{1e3 * each:.0f}" for each in times[-1]), file=sys.stderr)
    print("| Host | Cold | From the cache | Intel | Ratio, cold | From the cache |\n|---|--:|--:|--:|--:|--:|")
    for host, times in rows.items():
        cold, cached, peer = (1e3 * geometric_mean(column) for column in zip(*times, strict=True))
        print(f"| {host} | {cold:.0f} | {cached:.0f} | {peer:.0f} | {cold / peer:.2f} | {cached / peer:.2f} |")


if __name__ == "__main__":
    main()
