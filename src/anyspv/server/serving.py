"""The server's life. It has one end of a socket pair, says its process id, and ends when the other end closes."""

import contextlib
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


def _leave_host_alone() -> None:
    os.setsid()  # the terminal's Ctrl-C is for the host
    os.closerange(_SOCKET + 1, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    os.set_inheritable(_SOCKET, False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _answer(message: bytes) -> bytes:
    from anyspv.server.requests import answer

    return answer(message)


def _answer_all(channel: socket.socket) -> None:
    ahead, incoming, was_known = _AHEAD.split(), channel.makefile("rb"), False
    os.chdir("/")
    while True:
        while ahead and not was_known and not select.select([channel], [], [], 0)[0]:
            importlib.import_module(f"anyspv.{ahead.pop(0)}")
        if not (length := incoming.read(WORD)):
            return
        reply, was_known = recalled(incoming.read(int.from_bytes(length, "little")), _answer)
        channel.sendall(encoded([len(reply)]) + reply)


def serve(host: int = 0) -> None:
    _leave_host_alone()
    if os.environ.get("ANYSPV_CACHE", "").strip() not in ("", "0"):  # before it changes folder
        os.environ["ANYSPV_CACHE"] = os.path.abspath(os.path.expanduser(os.environ["ANYSPV_CACHE"].strip()))
    channel = socket.socket(fileno=_SOCKET)
    channel.sendall(encoded([os.getpid()]))
    threading.Thread(target=_end_with_host, args=[host], daemon=True).start()
    _answer_all(channel)


def start_for_exec() -> str:
    """Start a server for the program that this process is about to become. The result is for ANYSPV_SERVER."""
    (ours, theirs), host = socket.socketpair(), os.getpid()
    if not (child := os.fork()):
        try:
            if not os.fork():  # so that it is no child of the program's
                os.dup2(theirs.fileno(), _SOCKET)
                for stream in range(_SOCKET):
                    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
                serve(host)
        finally:
            os._exit(0)
    with contextlib.suppress(ChildProcessError):  # SIGCHLD may be ignored
        os.waitpid(child, 0)
    ours.set_inheritable(True)
    number = ours.detach()
    return ":".join(
        map(str, [number, os.fstat(number).st_ino, host, *(os.environ.get(name, "") for name in _SETTINGS)])
    )
