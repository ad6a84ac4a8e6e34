"""Build the native libraries, with the clang in the package ziglang. pip runs this as a hook of hatchling's.

After changing the C in an editable install, run: python native/build.py
"""

import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

NATIVE = Path(__file__).resolve().parent
SOURCE = NATIVE.parent / "src"
OUTPUT = SOURCE / "anyspv/lib"
FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", f"-I{NATIVE}", "-pthread", "-Wall", "-Wextra", "-Wshadow"]
LINUX_LIBRARIES = {
    "libanyspv_opencl.so": ("launch", "common", "opencl"),
    "libanyspv_layer.so": ("launch/host.c", "common", "layer"),
}

_MACHINE = {"x86_64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}.get(platform.machine())
_HAS_GLIBC = platform.libc_ver()[0] == "glibc"


def sources(*parts):
    """Each is a folder or a file."""
    return [str(path) for path in sorted(NATIVE.rglob("*.c")) if any(path.is_relative_to(NATIVE / p) for p in parts)]


def write_tables(folder):
    """What the platform says of itself is written once, in Python. Returns the flag that finds it."""
    sys.path.insert(0, str(SOURCE))
    from anyspv.server.facts import c_tables

    Path(folder, "facts.inc").write_text(c_tables())
    return f"-I{folder}"


def _link(name, *arguments):
    """The target is named, or zig would use every instruction of this processor and this glibc."""
    system = "macos" if sys.platform == "darwin" else "linux-gnu.2.17" if _HAS_GLIBC else "linux-musl"
    # Its threads outlive any dlclose.
    linking = [f"-Wl,-soname,{name}", "-Wl,-z,nodelete", "-Wl,-Bsymbolic"] * (sys.platform == "linux")
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", f"{_MACHINE}-{system}", "-O2", "-g0", *FLAGS]
    with tempfile.TemporaryDirectory(dir=OUTPUT) as folder:
        built, settings = Path(folder, name), {"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder}
        command = [*compiler, "-shared", "-fPIC", "-fvisibility=hidden", *linking, *arguments, "-o", built]
        subprocess.run(command, check=True, env=settings | os.environ)
        built.replace(OUTPUT / name)  # a process that has the old one loaded keeps it


def build():
    """False where the built-in device does not run."""
    if not _MACHINE or sys.platform not in ("linux", "darwin"):
        return False
    OUTPUT.mkdir(exist_ok=True)
    _link("libanyspv_launch.so", *sources("launch"))
    if sys.platform == "linux":
        with tempfile.TemporaryDirectory() as folder:
            # Kernels find the C library's maths through this library.
            libraries = ["-ldl", "-Wl,--no-as-needed", "-lm"]
            for name, parts in LINUX_LIBRARIES.items():
                _link(name, write_tables(folder), *sources(*parts), *libraries)
    return True


def get_build_hook():
    from hatchling.builders.hooks.plugin.interface import BuildHookInterface

    class NativeLibraries(BuildHookInterface):
        def initialize(self, version, build_data):
            if build() and version != "editable":
                system = f"manylinux_2_17_{_MACHINE}" if _HAS_GLIBC else sysconfig.get_platform()
                build_data["tag"] = f"py3-none-{system.replace('-', '_').replace('.', '_')}"
                build_data["pure_python"] = False
                build_data["artifacts"].append("src/anyspv/lib/*.so")

    return NativeLibraries


if __name__ == "__main__":
    build()
