"""Compilers recurse deeply, and a thread's stack may be as small as 128 KiB."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
Result = TypeVar("Result")

STACK_BYTES = 64 << 20

_resizing = threading.Lock()


def on_deep_stack(function: Callable[P, Result]) -> Callable[P, Result]:
    """Outside the main thread, a thread with a large stack makes the call, which must take no lock of the caller's."""

    @wraps(function, updated=())
    def call(*arguments: P.args, **keywords: P.kwargs) -> Result:
        if threading.current_thread() is threading.main_thread():
            return function(*arguments, **keywords)
        outcome: Future[Result] = Future()

        def work() -> None:
            try:
                outcome.set_result(function(*arguments, **keywords))
            except BaseException as error:
                outcome.set_exception(error)

        with _resizing:  # the size is a setting of the whole interpreter
            usual = threading.stack_size(STACK_BYTES)
            try:
                threading.Thread(target=work, name="anyspv-compiler").start()
            finally:
                threading.stack_size(usual)
        return outcome.result()

    return call
