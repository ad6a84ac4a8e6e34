"""Time whole jobs through `anyspv exec`, beside Intel's runtime and PoCL, and check their results.

    python compare.py [--python PYTHON] [--devices cpu opencl:intel opencl:portable] [--only TEXT...] [LIBRARY...]

PYTHON needs pyopencl, mako, tinygrad, dpnp and opencv-python-headless,
and the system CLBlast (Debian's libclblast1). Every cache starts empty.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import anyspv
from anyspv.adapters.opencl.driver import library_of
from anyspv.server.installing import vendors_folder

HERE = Path(__file__).resolve().parent
LIBRARIES = [path.stem.removeprefix("with_") for path in sorted(HERE.glob("with_*.py"))]


def measure(python, library, device, only):
    """Each job's seconds, the first time and later. The peers run with no layer in front of them."""
    words = [python, HERE / f"with_{library}.py", *only]
    with tempfile.TemporaryDirectory() as caches:
        settings = os.environ | {"XDG_CACHE_HOME": caches, "ANYSPV_CACHE": caches, "PYOPENCL_NO_CACHE": "1"}
        if device == "cpu":
            words = [sys.executable, "-m", "anyspv", "exec", *words]
        else:
            settings["OCL_ICD_VENDORS"] = str(vendors_folder(library_of(anyspv.device(device).index)))
        printed = subprocess.run(words, env=settings, stdout=subprocess.PIPE, text=True, check=False).stdout
    return {name: times for name, *times in map(json.loads, printed.splitlines())}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("libraries", nargs="*", default=LIBRARIES, metavar="LIBRARY")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--devices", nargs="+", default=["cpu", "opencl:intel", "opencl:portable"])
    parser.add_argument("--only", nargs="+", default=[])
    options, ratios, firsts = parser.parse_args(), {}, []
    print("| Job, in ms |", " | ".join([*options.devices, *(f"first: {name}" for name in options.devices[:2])]), "|")
    for library in options.libraries:
        ours, *peers = (measure(options.python, library, device, options.only) for device in options.devices)
        for job in {**ours, **(peers[0] if peers else {})}:
            found = [each.get(job, (None, None)) for each in (ours, *peers)]
            times = [later for _, later in found] + [first for first, _ in found[:2]]
            print(
                f"| {library} {job} |", " | ".join(f"{1e3 * t:.1f}" if t else "fails" for t in times), "|", flush=True
            )
            if peers and found[0][1] and found[1][1]:
                ratios[f"{library} {job}"] = [later / found[0][1] for _, later in found[1:] if later]
                firsts.append(found[0][0] / found[1][0])
    if ratios:
        worst = min(ratios, key=lambda job: min(ratios[job]))
        print(f"against {options.devices[1]}: {geometric_mean(each[0] for each in ratios.values()):.2f}")
        print(f"against the better peer: {geometric_mean(map(min, ratios.values())):.2f}", end="")
        print(f", at worst {min(ratios[worst]):.2f} ({worst})")
        print(f"time of the first run against {options.devices[1]}'s: {geometric_mean(firsts):.2f}")


if __name__ == "__main__":
    main()
