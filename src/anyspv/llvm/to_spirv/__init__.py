"""LLVM IR to SPIR-V: LLVM's back end, with its input prepared and its output put right."""

from collections.abc import Callable
from typing import TypeVar

from anyspv import process
from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.llvm.to_spirv.atomics import order_all_memory
from anyspv.llvm.to_spirv.backend import CAN_FORK, TIME_LIMIT, run_back_end, to_bitcode
from anyspv.llvm.to_spirv.repairs import repaired
from anyspv.spirv.module import Module
from anyspv.spirv.validate import validate
from anyspv.transforms.builtin_calls import lower_builtin_calls
from anyspv.transforms.declarations import trim_capabilities

T = TypeVar("T")

_REMEDY = "remove the construct that it names, or compile with less optimisation"


def _in_worker(function: Callable[[T], bytes], argument: T, source: str) -> bytes:
    return process.call(
        function,
        argument,
        what="LLVM",
        time_limit=TIME_LIMIT,
        error=UnsupportedError,
        place=source,
        remedy=_REMEDY,
        keep="llvm" if CAN_FORK else "",
    )


def checked_bitcode(text: str, source: str) -> bytes:
    """Text as bitcode, once LLVM's verifier has passed it."""
    return _in_worker(to_bitcode, text, source)


def from_llvm(data: bytes, source: str) -> Module:
    """A valid module from text or bitcode. It uses whichever extensions express the IR best."""
    binary = _in_worker(run_back_end, data, source)
    try:
        module = order_all_memory(Module.from_binary(binary, source))
        return validate(trim_capabilities(repaired(lower_builtin_calls(module))))
    except (LookupError, ValueError) as error:  # the repairs come before validation
        raise UnsupportedError("LLVM's back end has no valid SPIR-V for it", place=source, remedy=_REMEDY) from error
    except InvalidModuleError as error:
        cause = f"LLVM's back end has no valid SPIR-V for it: {error.cause} ({error.place.partition(': ')[2]})"
        raise UnsupportedError(cause, place=source, remedy=_REMEDY) from None


def from_printed(text: bytes, source: str) -> Module:
    """As `from_llvm`, of what our own clang has just printed, and so needs no second reading."""
    return from_llvm(text, source)
