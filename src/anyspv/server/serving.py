"""The server's life. It has one end of a socket pair, says its process id, and ends when the other end closes."""

import importlib
import os
import resource
import select
import signal
import socket
import threading

from anyspv.server.messages import WORD, encoded

_SOCKET = 3
# Loaded while the host is busy with other things, in the order in which a first launch needs them.
_AHEAD = ("llvm.opencl_c.compiler", "llvm.kernel", "codegen.cpu.compiler", "transforms.retarget.rewriting")


def _end_with_host() -> None:
    """Even in the middle of a build, and with any clang that it has started."""
    watcher = select.poll()
    watcher.register(_SOCKET, 0)  # a hang-up is always reported
    watcher.poll()
    os.killpg(0, signal.SIGKILL)


def _leave_host_alone() -> None:
    os.setsid()  # the terminal's Ctrl-C is for the host
    os.closerange(_SOCKET + 1, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    os.set_inheritable(_SOCKET, False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _answer_all(channel: socket.socket) -> None:
    from anyspv.server.requests import answer

    ahead, incoming = list(_AHEAD), channel.makefile("rb")
    os.chdir("/")
    while True:
        while ahead and not select.select([channel], [], [], 0)[0]:
            importlib.import_module(f"anyspv.{ahead.pop(0)}")
        if not (length := incoming.read(WORD)):
            return
        reply = answer(incoming.read(int.from_bytes(length, "little")))
        channel.sendall(encoded([len(reply)]) + reply)


def serve() -> None:
    _leave_host_alone()
    if os.environ.get("ANYSPV_CACHE", "").strip() not in ("", "0"):  # before it changes folder
        os.environ["ANYSPV_CACHE"] = os.path.abspath(os.path.expanduser(os.environ["ANYSPV_CACHE"].strip()))
    channel = socket.socket(fileno=_SOCKET)
    channel.sendall(encoded([os.getpid()]))
    threading.Thread(target=_end_with_host, daemon=True).start()
    _answer_all(channel)
