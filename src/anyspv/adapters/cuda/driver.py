"""NVIDIA's driver API through cuda-bindings, with failures as anyspv errors."""

import contextlib
import os
import weakref
from collections.abc import Iterator
from functools import cache
from typing import Any

from anyspv.errors import DeviceError, KernelFault

_FAULTS = {
    f"CUDA_ERROR_{name}"
    for name in (
        *("ILLEGAL_ADDRESS", "MISALIGNED_ADDRESS", "INVALID_ADDRESS_SPACE", "HARDWARE_STACK_ERROR"),
        *("LAUNCH_FAILED", "ILLEGAL_INSTRUCTION", "INVALID_PC", "ASSERT"),
    )
}
_LOG_BYTES = 4096
_AFTER_FAULT = "find the fault with checked=True on the cpu device; CUDA works again only in a new process"
_REMEDIES = {
    "CUDA_ERROR_OUT_OF_MEMORY": "free arrays that you no longer need, or work on the data in parts",
    "CUDA_ERROR_NO_DEVICE": "check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the device cpu",
    "CUDA_ERROR_LAUNCH_TIMEOUT": "use shorter launches, or a GPU that drives no display",
}


@cache
def api() -> Any:
    """The module `cuda.bindings.driver`."""
    try:
        from cuda.bindings import driver
    except ImportError:
        raise DeviceError("cuda-bindings is not installed", place="cuda", remedy="pip install 'anyspv[cuda]'") from None
    return driver


def call(name: str, *arguments: Any) -> Any:
    """What the driver's function puts out, if anything."""
    try:
        status, *outputs = getattr(api(), name)(*arguments)
    except RuntimeError as error:  # the library is missing, or too old to have this function
        remedy = "install or update NVIDIA's driver, or use the device cpu"
        raise DeviceError(f"NVIDIA's driver is not available: {error}", place="cuda", remedy=remedy) from None
    if status == api().CUresult.CUDA_SUCCESS:
        return outputs[0] if outputs else None
    if status.name in _FAULTS:
        raise KernelFault(f"a kernel stopped with {status.name}", place="cuda", remedy=_AFTER_FAULT)
    remedy = _REMEDIES.get(status.name, "look the error up in the CUDA driver API reference")
    raise DeviceError(f"{name} failed with {status.name}", place="cuda", remedy=remedy)


def device_attribute(device: Any, name: str) -> int:
    return int(call("cuDeviceGetAttribute", getattr(api().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), device))


def function_attribute(name: str) -> Any:
    return getattr(api().CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")


def load_ptx(ptx: str) -> Any:
    """A module in the current context. A failure quotes the driver's compiler."""
    log, option = bytearray(_LOG_BYTES), api().CUjit_option
    options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    try:
        return call("cuModuleLoadDataEx", ptx.encode() + b"\0", len(options), options, [log, len(log)])
    except DeviceError as error:
        error.cause = "\n".join([error.cause, log.partition(b"\0")[0].decode(errors="replace")]).strip()
        raise


class Context:
    """A device's primary context, which PyTorch and CuPy use too, and one stream in it. Both last until exit."""

    def __init__(self, device: Any) -> None:
        self._handle, self._process = call("cuDevicePrimaryCtxRetain", device), os.getpid()
        with self.current():
            # With these flags the stream keeps in order with CUDA's default stream, and so with those libraries.
            self.stream = call("cuStreamCreate", int(api().CUstream_flags.CU_STREAM_DEFAULT))

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Calls need this in every thread. Another library's choice of device is back in force afterwards."""
        call("cuCtxPushCurrent", self._handle)
        try:
            yield
        finally:
            call("cuCtxPopCurrent")

    def finish(self) -> None:
        call("cuStreamSynchronize", self.stream)

    def release_with(self, holder: object, function: str, handle: Any, *, wait: bool = True) -> None:
        """Call the driver's `function` when `holder` goes; with `wait`, after the launches that may use `handle`."""
        weakref.finalize(holder, self._release, function, handle, wait).atexit = False

    def _release(self, function: str, handle: Any, wait: bool) -> None:
        if os.getpid() != self._process:
            return
        # After a fault every call fails, and the launch that failed reports it.
        with contextlib.suppress(DeviceError, KernelFault), self.current():
            if wait:
                self.finish()
            call(function, handle)
