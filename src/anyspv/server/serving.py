"""A server's life. It has one end of a socket pair, says its process id, and ends when the other end closes.

A request may bring another socket, for which it forks a sibling.
"""

import contextlib
import gc
import importlib
import os
import resource
import select
import signal
import socket
import threading

from anyspv.server.memory import recalled
from anyspv.server.messages import WORD, encoded

_SOCKET = 3
_IDLE_SECONDS = 0.002  # without a request, after which it collects garbage
_OBJECTS_A_COLLECTION = 200_000  # at Python's 700, collections are a tenth of a compiler's time
# Loaded while the host is busy with other things, in the order in which a first launch needs them.
_AHEAD = """
    spirv.grammar spirv.module adapters.base codegen.cpu.target server.programs server.requests llvm.ir.parser
    llvm.to_spirv llvm.opencl_c.compiler llvm.lowering llvm.kernel codegen.frontend codegen.cpu.compiler
"""
# As in native/common/server.c.
_SETTINGS = ("ANYSPV_CACHE", "ANYSPV_CLANG", "XDG_CACHE_HOME", "ANYSPV_PROCESSOR", "ANYSPV_CHECKED")


def _end_with_host(host: int) -> None:
    """Even in the middle of a build, and with any clang that it has started."""
    watcher = select.poll()
    watcher.register(_SOCKET, 0)  # a hang-up is always reported
    with contextlib.suppress(OSError):  # an old kernel, or no `host`
        watcher.register(os.pidfd_open(host), select.POLLIN)
    watcher.poll()
    os.killpg(0, signal.SIGKILL)


def _take_over(file: int, host: int) -> socket.socket:
    """Leave the host's session and files alone, and serve the socket `file`."""
    os.setsid()  # the terminal's Ctrl-C is for the host
    os.dup2(file, _SOCKET)
    os.closerange(_SOCKET + 1, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    os.set_inheritable(_SOCKET, False)
    channel = socket.socket(fileno=_SOCKET)
    channel.sendall(encoded([os.getpid()]))
    threading.Thread(target=_end_with_host, args=[host], daemon=True).start()
    return channel


def _load(name: str) -> None:
    importlib.import_module(f"anyspv.{name}")
    gc.freeze()  # so that no collection looks at it again


def _collect_garbage() -> None:
    """The young, and the older as often as Python would."""
    due = [n for n, (count, most) in enumerate(zip(gc.get_count(), gc.get_threshold(), strict=True)) if count > most]
    gc.collect(max(due, default=0))


def _answer(message: bytes) -> bytes:
    from anyspv.server.requests import answer

    return answer(message)


def _received(channel: socket.socket, size: int) -> bytes:
    """Unbuffered, since a read past its end would lose the next request's socket."""
    message = b""
    while len(message) < size and (part := channel.recv(size - len(message), socket.MSG_WAITALL)):
        message += part
    return message


def _is_sibling() -> bool:
    """Fork. If that fails, the host finds the sibling's socket closed."""
    with contextlib.suppress(OSError):
        os.waitpid(-1, os.WNOHANG)  # one that has crashed, and that this replaces
    with contextlib.suppress(OSError):
        return not os.fork()
    return False


def serve(host: int = 0, file: int = _SOCKET) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    if os.environ.get("ANYSPV_CACHE", "").strip() not in ("", "0"):  # before it changes folder
        os.environ["ANYSPV_CACHE"] = os.path.abspath(os.path.expanduser(os.environ["ANYSPV_CACHE"].strip()))
    os.chdir("/")
    channel, ahead, was_known = _take_over(file, host), _AHEAD.split(), False
    while True:
        while ahead and not was_known and not select.select([channel], [], [], 0)[0]:
            _load(ahead.pop(0))
        if not select.select([channel], [], [], _IDLE_SECONDS)[0]:
            _collect_garbage()
        length, siblings, _, _ = socket.recv_fds(channel, WORD, 1)
        if not length:
            return
        if siblings and _is_sibling():
            channel.detach()
            channel = _take_over(siblings[0], host)
            continue
        for sibling in siblings:
            os.close(sibling)
        reply, was_known = recalled(_received(channel, int.from_bytes(length, "little")), _answer)
        channel.sendall(encoded([len(reply)]) + reply)


def start_for_exec() -> str:
    """Start a server for the program that this process is about to become. The result is for ANYSPV_SERVER."""
    (ours, theirs), host = socket.socketpair(), os.getpid()
    if not (child := os.fork()):
        try:
            if not os.fork():  # so that it is no child of the program's
                for stream in range(_SOCKET):
                    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
                serve(host, theirs.fileno())
        finally:
            os._exit(0)
    with contextlib.suppress(ChildProcessError):  # SIGCHLD may be ignored
        os.waitpid(child, 0)
    ours.set_inheritable(True)
    number = ours.detach()
    return ":".join(
        map(str, [number, os.fstat(number).st_ino, host, *(os.environ.get(name, "") for name in _SETTINGS)])
    )
