"""Replies that are kept in the cache whole, so that a program's second run waits for none of the compiler to load."""

import importlib.util
import os
import re
from collections.abc import Callable
from functools import cache as once

from anyspv import cache
from anyspv.server.messages import Outcome, Reader, Request

_PURE = {Request.INSPECT_SPIRV, Request.INSPECT_BINARY, Request.COMPILE_SPIRV, Request.LINK, Request.DESCRIBE}
_PURE |= {Request.COMPILE_FORM, Request.DESCRIBE_DRIVER, Request.FIT_TO_DRIVERS}
_OUTSIDE = re.compile(rb"include|import|imacros|embed|__TIME|__DATE")  # what may bring in more than the request has
_NO_FORM_BYTES = 64  # such a reply only says that this server has nothing better


@once
def _machine() -> str:
    """All that a reply depends on, but for its request and anyspv itself."""
    with open("/proc/cpuinfo") as file:
        first = file.read(1 << 14).partition("\n\n")[0]
    lasting = [line for line in first.splitlines() if not re.match(r"(?i)cpu mhz|bogomips|.*apicid|core id", line)]
    specs = map(importlib.util.find_spec, ("llvmlite", "ziglang"))
    installed = [os.stat(spec.origin).st_mtime_ns for spec in specs if spec and spec.origin]
    return repr((lasting, installed, os.environ.get("ANYSPV_PROCESSOR"), bool(os.environ.get("ANYSPV_CHECKED"))))


def _is_pure(kind: int, message: bytes) -> bool:
    if kind != Request.COMPILE_SOURCE:
        return kind in _PURE
    request = Reader(message)
    _, _, options, text = request.word(), request.data(), request.data(), request.data()
    words = b" ".join(word for word in options.split() if word.startswith(b"-") and not word.startswith(b"-I"))
    return not (os.environ.get("ANYSPV_CLANG") or _OUTSIDE.search(words + re.sub(rb"\\\s*\n", b"", text)))


def _key(message: bytes) -> tuple[str, str, bytes]:
    return "reply", _machine(), message


def forget(message: bytes) -> None:
    cache.remove(_key(message))


def recalled(message: bytes, answer: Callable[[bytes], bytes]) -> tuple[bytes, bool]:
    """The reply, and whether it was known."""
    if not (cache.folder() and _is_pure(kind := Reader(message).word(), message)):
        return answer(message), False
    if (reply := cache.fetch(key := _key(message))) is not None:
        return reply, True
    reply = answer(message)
    if Reader(reply).word() == Outcome.DONE and (kind != Request.COMPILE_FORM or len(reply) > _NO_FORM_BYTES):
        cache.store(key, reply)
    return reply, False
