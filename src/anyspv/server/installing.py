"""Make the platform known to OpenCL's loaders.

A loader reads a .icd file, which names a link to our library. Beside that link, the file `server` has the command that
starts the server, with a NUL after each word. So the host may be any program, with any environment.
"""

import contextlib
import hashlib
import os
import sys
from pathlib import Path

from anyspv import cache
from anyspv.errors import DeviceError
from anyspv.files import FileError, write_file
from anyspv.libraries import LAYER_LIBRARY, OPENCL_LIBRARY

SYSTEM_VENDORS = Path("/etc/OpenCL/vendors")
_SYSTEM_HOME = Path("/usr/local/lib/anyspv")
_ICD, _COMMAND = "anyspv.icd", "server"
_LIBRARIES = (OPENCL_LIBRARY, LAYER_LIBRARY)
_START = "import sys; sys.path[:] = sys.argv[1:]; from anyspv.server.serving import serve; serve()"
# site runs a line of a .pth file that starts with import.
_ADD_TO_LOADER = (
    "import os; os.environ['OCL_ICD_FILENAMES'] = os.pathsep.join(dict.fromkeys("
    "filter(None, [*os.environ.get('OCL_ICD_FILENAMES', '').split(os.pathsep), {!a}])))\n"
)


def _server_command() -> bytes:
    """-E, as the host may be another Python. The first of `sys.path` is the script's folder or the current one."""
    paths = [os.path.abspath(path) for path in sys.path[not sys.flags.safe_path :] if path]
    package = str(Path(__file__).resolve().parents[2])
    words = [sys.executable, "-E", "-P", "-c", _START, *dict.fromkeys([*paths, package])]
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def _furnish(home: Path) -> Path:
    """Returns the link to the platform's library. Several processes may do this at once."""
    if not OPENCL_LIBRARY.exists():
        raise DeviceError("its library was not built", place="the OpenCL platform", remedy="install anyspv on Linux")
    home.mkdir(parents=True, exist_ok=True)
    write_file(home / _COMMAND, _server_command())
    for library in _LIBRARIES:
        (fresh := home / f"link-{os.getpid()}").symlink_to(library.resolve())
        fresh.replace(home / library.name)
    return home / OPENCL_LIBRARY.name


def vendors_folder(driver: str = "") -> Path:
    """For OCL_ICD_VENDORS: it lists our platform alone, or else the library `driver`. The layer is there too.

    It outlives the command, as a program's children may.
    """
    name = f"platform-{hashlib.sha256(_server_command() + os.fsencode(driver)).hexdigest()[:16]}"
    with contextlib.suppress(OSError, FileError):
        if root := cache.folder():
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            cache.require_private(root.stat())
            return _listing(root.absolute() / name, driver)
    import tempfile

    # Without a cache, as in a container whose home is read-only.
    (root := Path(tempfile.gettempdir(), f"anyspv-{os.getuid()}")).mkdir(mode=0o700, exist_ok=True)
    cache.require_private(root.lstat())
    return _listing(root / name, driver)


def _listing(home: Path, driver: str) -> Path:
    own = _furnish(home)
    write_file(home / _ICD, os.fsencode(driver or own) + b"\n")
    return home


def _places(system: bool) -> tuple[Path, Path]:
    """The library's home, and the file that tells loaders of it."""
    if system:
        return _SYSTEM_HOME, SYSTEM_VENDORS / _ICD
    import sysconfig

    packages = Path(sysconfig.get_path("purelib"))
    if not os.access(packages, os.W_OK) and sys.prefix == sys.base_prefix:
        packages = Path(sysconfig.get_path("purelib", sysconfig.get_preferred_scheme("user")))
    return packages / "anyspv-platform", packages / "anyspv-platform.pth"


def register(system: bool) -> tuple[Path, Path]:
    """The file that was written, and the layer's library."""
    home, notice = _places(system)
    missing = [folder for folder in {*home.parents, *notice.parents} if not folder.exists()]
    link = _furnish(home)
    if missing:  # so that `unregister` leaves none of them behind
        write_file(home / "made", b"".join(os.fsencode(folder) + b"\0" for folder in sorted(missing, reverse=True)))
    notice.parent.mkdir(parents=True, exist_ok=True)
    write_file(notice, os.fsencode(link) + b"\n" if system else _ADD_TO_LOADER.format(str(link)).encode())
    return notice, home / LAYER_LIBRARY.name


def unregister(system: bool) -> Path | None:
    """The file that was removed, if there was one."""
    home, notice = _places(system)
    was_there, record = notice.exists(), home / "made"
    made = record.read_bytes().split(b"\0")[:-1] if record.exists() else []
    for path in (notice, record, home / _COMMAND, *(home / library.name for library in _LIBRARIES)):
        path.unlink(missing_ok=True)
    for folder in (os.fsencode(home), *made):
        with contextlib.suppress(OSError):  # it is gone, or holds something of someone else's
            os.rmdir(folder)
    return notice if was_there else None
