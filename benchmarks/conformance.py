"""Run every kernel of the Khronos conformance files on one device, and compare with the OpenCL drivers.

    python conformance.py FILE_OR_FOLDER... [--device cpu] [--references opencl:intel opencl:portable]

The files are the 64-bit assembly of the OpenCL CTS, test_conformance/spirv_new. A kernel passes if it agrees, in
its buffers and in what it prints, with any reference. Exits 1 if one does not.
"""

import argparse
import ctypes
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import anyspv

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.conformance import agree, is_defined, outcome


def with_output(*arguments):
    """Drivers print from C, so this catches the file descriptor."""
    sys.stdout.flush()
    saved = os.dup(1)
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), 1)
        try:
            buffers = outcome(*arguments)
        finally:
            sys.stdout.flush()
            ctypes.CDLL(None).fflush(None)
            os.dup2(saved, 1)
            os.close(saved)
        file.seek(0)
        return buffers, file.read()


def judge(path, name, device, references):
    try:
        buffers, printed = with_output(path, name, device)
    except anyspv.Error as error:
        return f"FAILS: {error.cause}"
    if not is_defined(path):
        return "runs; its result is undefined"
    for reference in references:
        try:
            theirs = with_output(path, name, reference)
        except anyspv.Error:
            continue
        if agree(buffers, theirs[0]) and printed == theirs[1]:
            return f"agrees with {reference}"
    return "FAILS: no reference agrees"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--references", nargs="+", default=["opencl:intel", "opencl:portable"])
    options = parser.parse_args()
    counts = Counter()
    for path in (file for given in options.paths for file in sorted(given.rglob("*.spvasm64")) or [given]):
        for name in anyspv.load(path).kernels:
            verdict = judge(path, name, options.device, options.references)
            counts[verdict] += 1
            if verdict.startswith("FAILS"):
                print(f"{path.name} {name}: {verdict}", flush=True)
    for verdict, count in counts.most_common():
        print(f"{count:5} {verdict}")
    return any(verdict.startswith("FAILS") for verdict in counts)


if __name__ == "__main__":
    sys.exit(main())
