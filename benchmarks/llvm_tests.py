"""Translate many LLVM IR files with every extension allowed, beside llvm-spirv, and have spirv-val judge each result.

    python llvm_tests.py FILE_OR_FOLDER...

Meant for the test folder of KhronosGroup/SPIRV-LLVM-Translator. Files for other targets than spir64 and spirv64
are left out. Prints the counts and our causes of refusal. Exits 1 if any result of ours is invalid.
"""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from retarget_sweep import complaint

import anyspv

TARGET = re.compile(rb'^\s*target triple\s*=\s*"spirv?64', re.MULTILINE)


def ours(path):
    try:
        module = anyspv.to_spirv(path, extensions="+all")
    except anyspv.Error as error:
        return "refused: " + re.sub(r"%\w+|\s+", " ", error.cause.replace("its output:", ""))[:110]
    problem = complaint(module)
    return f"INVALID {path}: {problem}" if problem else "valid"


def theirs(path):
    data = path.read_bytes()
    for command in (["llvm-as-19"], ["llvm-spirv-19", "--spirv-ext=+all"]):
        done = subprocess.run(command, input=data, capture_output=True, check=False)
        if done.returncode:
            return f"refused by {command[0]}"
        data = done.stdout
    invalid = subprocess.run(["spirv-val", "-"], input=data, capture_output=True, check=False).returncode
    return "invalid" if invalid else "valid"


def main():
    paths = [file for given in map(Path, sys.argv[1:]) for file in sorted(given.rglob("*.ll")) or [given]]
    counts = Counter()
    for path in paths:
        if TARGET.search(path.read_bytes()):
            counts.update([f"anyspv: {ours(path)}", f"llvm-spirv: {theirs(path)}"])
    for outcome, count in counts.most_common():
        print(f"{count:5} {outcome}")
    return any("INVALID" in outcome for outcome in counts)


if __name__ == "__main__":
    sys.exit(main())
