"""Run many random kernels on `cpu`, in random pack shapes, and compare each with a Python interpreter.

python benchmarks/differential.py FIRST_SEED COUNT
"""

import os
import sys
from pathlib import Path

os.environ["ANYSPV_CACHE"] = "0"
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.cpu import random_shape, shaped
from support.random_kernels import random_case

import anyspv


def main(first, count):
    failures = 0
    for seed in range(first, first + count):
        case, shape = random_case(seed), random_shape(seed)
        try:
            with shaped(**shape):
                right = (case.run(anyspv.build(case.module)["main"]) == case.expected).all()
            outcome = "" if right else "wrong result"
        except Exception as error:
            outcome = repr(error)[:300]
        if outcome:
            failures += 1
            print(f"seed {seed}, {shape}: {outcome}", flush=True)
    print(f"{count - failures} of {count} agree")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2])))
