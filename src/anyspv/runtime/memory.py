"""See another library's array as plain memory, without a copy."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyspv.runtime import dlpack

# What exporters raise when they refuse.
REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)
NOWHERE = 4096  # an address for an outline that needs none

_first_byte = ctypes.c_char.from_buffer


class _Described:
    def __init__(self, owner: object, interface: dict[str, Any]) -> None:
        self.owner, self.__array_interface__ = owner, interface


def outline(owner: object, interface: dict[str, Any]) -> NDArray[Any]:
    """A NumPy array that keeps `owner` alive. If the address is a device's, use only its layout, never its data."""
    address, read_only = interface["data"]
    return np.asarray(_Described(owner, interface | {"data": (address or NOWHERE, read_only)}))


def _dlpack_device(value: Any) -> int | None:
    if hasattr(value, "__dlpack_device__"):
        return int(value.__dlpack_device__()[0])
    return dlpack.CPU if hasattr(value, "__dlpack__") else None


def host_view(value: Any) -> NDArray[Any] | None:
    """A view of anything that exports host memory, or None if it is no array. Raises one of REFUSALS."""
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, np.generic):  # it has the buffer protocol, but is a value
        return None
    if (device := _dlpack_device(value)) in (dlpack.CPU, dlpack.CUDA_HOST):
        return outline(*dlpack.exported(value))
    if device is not None or hasattr(value, "__cuda_array_interface__"):
        raise BufferError("it is in another device's memory")
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        return np.asarray(value, copy=False) if hasattr(value, "__array_interface__") else None


def cuda_outline(value: Any) -> tuple[NDArray[Any], int] | None:
    """The outline of an array in CUDA memory and the stream to wait for, or None. Raises one of REFUSALS."""
    stream = dlpack.CUDA_DEFAULT_STREAM
    if _dlpack_device(value) in (dlpack.CUDA, dlpack.CUDA_MANAGED):
        return outline(*dlpack.exported(value, stream)), stream
    if interface := getattr(value, "__cuda_array_interface__", None):
        return outline(value, interface), interface.get("stream") or stream
    return None


def address_of(array: Any) -> int:
    try:
        return ctypes.addressof(_first_byte(array))  # three times as fast as the general way
    except (TypeError, ValueError, BufferError):
        return int(array.ctypes.data)


def memory_at(address: int, nbytes: int) -> memoryview:
    """The bytes at a host address. The caller keeps their owner alive."""
    interface = {"version": 3, "shape": (nbytes,), "typestr": "|u1", "data": (address, False)}
    return outline(None, interface).data
