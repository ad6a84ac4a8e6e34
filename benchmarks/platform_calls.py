"""Time OpenCL's calls from C, in microseconds, on our platform and on each driver: python platform_calls.py"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import anyspv
from anyspv.adapters.opencl.driver import library_of
from anyspv.server.installing import vendors_folder

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))
from support.platform import c_program  # noqa: E402


def main():
    drivers = {"anyspv": ""} | {
        each.platform: library_of(each.index) for each in anyspv.devices() if each.kind == "opencl"
    }
    with tempfile.TemporaryDirectory() as folder:
        program, columns = c_program(HERE / "platform_calls.c", folder), []
        for library in drivers.values():
            settings = {"OCL_ICD_VENDORS": str(vendors_folder(library)), "LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
            lines = subprocess.check_output([program], env=os.environ | settings, text=True).splitlines()
            columns.append(dict(line.split("\t") for line in lines))
    print("", *drivers, sep=" | ")
    for what in columns[0]:
        print(what, *(column[what] for column in columns), sep=" | ")


if __name__ == "__main__":
    main()
