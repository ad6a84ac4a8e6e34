"""C programs on the installed library, and on builds of it with sanitisers."""

import os
import subprocess
from pathlib import Path

import pytest
from support.outside import tool
from support.platform import c_program, native_build, pyopencl, run_on_platform

from anyspv.libraries import OPENCL_LIBRARY
from anyspv.server.installing import vendors_folder

PROGRAMS = Path(__file__).with_name("programs")

pyopencl()


def test_every_kind_of_object(tmp_path):
    done = run_on_platform(c_program(PROGRAMS / "objects.c", tmp_path), ANYSPV_THREADS="3")
    assert (done.stdout, done.stderr) == ("7\n", "")


def test_it_is_a_good_guest(tmp_path):
    done = run_on_platform(c_program(PROGRAMS / "guest.c", tmp_path))
    assert (done.stdout, done.stderr) == ("", "")


def test_a_million_commands_from_four_threads_grow_no_memory(tmp_path):
    grown_kib = int(run_on_platform(c_program(PROGRAMS / "threads.c", tmp_path), 1_000_000).stdout)
    assert grown_kib < 2048  # the smallest leak, 32 bytes a round, would be over 5,000


@pytest.mark.parametrize("sanitisers", ["address,undefined", "thread"])
def test_under_sanitisers(sanitisers, tmp_path):
    build, library = native_build(), tmp_path / OPENCL_LIBRARY.name
    compiler = [tool("gcc"), "-O1", "-g", *build["FLAGS"], "-Werror", f"-fsanitize={sanitisers}"]
    compiler += ["-fno-sanitize-recover=all", build["write_tables"](tmp_path)]
    linking = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-Wl,--no-as-needed", "-lm", "-o", library]
    subprocess.run([*compiler, *build["sources"](*build["LINUX_LIBRARIES"][library.name]), *linking], check=True)
    (tmp_path / "server").symlink_to(vendors_folder() / "server")
    for name in "objects", "threads":
        subprocess.run([*compiler, PROGRAMS / f"{name}.c", library, "-o", tmp_path / name], check=True)
        # The sanitisers of some compilers cannot place their memory among addresses that are as random as Linux's.
        words = [tool("setarch"), "-R", tmp_path / name, "20000"]
        settings = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "ANYSPV_THREADS": "3"}
        done = subprocess.run(words, env=settings, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, "")
