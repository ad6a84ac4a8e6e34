"""Compile every kernel that `check` says will run.

    python verdicts.py FILE_OR_FOLDER... [--device cpu]

Files that do not load are left out. Exits 1 if a kernel is then refused.
"""

import argparse
import sys
from pathlib import Path

import anyspv

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.verdicts import broken_promises

SUFFIXES = (".spv", ".spvasm", ".spvasm64", ".ll", ".bc")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--device", default="cpu")
    options, loaded, broken = parser.parse_args(), 0, 0
    for path in (file for given in options.paths for file in sorted(given.rglob("*")) or [given]):
        try:
            module = anyspv.load(path) if path.suffix in SUFFIXES else None
        except anyspv.Error:
            continue
        if module:
            errors = broken_promises(module, anyspv.device(options.device))
            loaded, broken = loaded + 1, broken + bool(errors)
            for error in errors[:1]:
                print(f"{path}: {error.cause}", flush=True)
    print(f"{broken} of {loaded} modules have a kernel that `check` passes and `build` refuses")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main())
