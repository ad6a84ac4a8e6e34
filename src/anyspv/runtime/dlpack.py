"""Read and relabel DLPack capsules.

NumPy's own importer will not do: it refuses GPU memory and bfloat16, and takes older exporters' tensors as read-only.
"""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p, py_object
from typing import Any

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
CUDA_DEFAULT_STREAM = 1

_READ_ONLY, _IS_COPY = 1, 2
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # any other, such as bfloat16, is seen as unsigned integers


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def _opened(capsule: object) -> tuple[_Tensor, int]:
    """The tensor and its flags."""
    name = _capsule_name(capsule)
    if name == b"dltensor":
        return _Tensor.from_address(_capsule_pointer(capsule, name)), 0
    versioned = _Versioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
    if versioned.major != 1:
        raise BufferError(f"it uses DLPack {versioned.major}")
    return versioned.tensor, versioned.flags


def exported(value: Any, stream: int | None = None) -> tuple[object, dict[str, Any]]:
    """A capsule, which owns the memory for as long as it lives, and the memory's `__array_interface__`."""
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # it is older than DLPack 1.0
        capsule = value.__dlpack__(stream=stream)
    tensor, flags = _opened(capsule)
    size, spare_bits = divmod(tensor.bits * tensor.lanes, 8)
    if spare_bits:
        raise BufferError("its elements are not whole bytes")
    return capsule, {
        "version": 3,
        "shape": tuple(tensor.shape[: tensor.ndim]),
        "strides": tuple(stride * size for stride in tensor.strides[: tensor.ndim]) if tensor.strides else None,
        "typestr": f"={_KINDS.get(tensor.code, 'u') if tensor.lanes == 1 else 'V'}{size}",
        # What a kernel wrote to a copy would be lost.
        "data": ((tensor.data or 0) + tensor.byte_offset, bool(flags & (_READ_ONLY | _IS_COPY))),
    }


def relabelled(capsule: object, device: tuple[int, int]) -> object:
    """The same capsule, saying that its memory is on `device`."""
    tensor, _ = _opened(capsule)
    tensor.device_type, tensor.device_id = device
    return capsule
