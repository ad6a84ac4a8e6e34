"""Check the C with clang-format, and the libraries with clang-tidy and the compiler's warnings."""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main():
    build = runpy.run_path(str(ROOT / "native/build.py"))
    files = [
        path for folder in ("native", "tests/platform", "tests/stand_ins") for path in (ROOT / folder).rglob("*.[ch]")
    ]
    formatted = subprocess.run(["clang-format", "--dry-run", "-Werror", *files], check=False)
    with tempfile.TemporaryDirectory() as folder:
        flags = [*build["FLAGS"], build["write_tables"](folder)]
        tidied = subprocess.run(["clang-tidy", "--quiet", *build["sources"]("."), "--", *flags], check=False)
    return formatted.returncode or tidied.returncode


if __name__ == "__main__":
    sys.exit(main())
