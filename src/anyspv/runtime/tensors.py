"""PyTorch's tensors, which know of gradients, and which DLPack takes several times a small launch to export."""

import sys
import weakref
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyspv.runtime.mappings import is_mapped_once

_DTYPES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64 complex64 complex128"

_private: "weakref.WeakKeyDictionary[Any, int]" = weakref.WeakKeyDictionary()  # storages, and where they were


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def records_gradients() -> bool:
    return bool(sys.modules["torch"].is_grad_enabled())


def mark_changed(tensor: Any) -> None:
    """So that a backward pass which needs its old values fails, as after any operation in place."""
    sys.modules["torch"].autograd.graph.increment_version(tensor)


@cache
def _plain_kinds() -> dict[tuple[Any, ...], NDArray[Any]]:
    """A subclass may hold anything."""
    torch = sys.modules["torch"]
    empties = {getattr(torch, name): np.empty(0, name) for name in _DTYPES.split() if hasattr(torch, name)}
    empties[torch.bfloat16] = np.empty(0, np.uint16)
    classes = torch.Tensor, torch.nn.Parameter
    return {(own, dtype, torch.strided): empty for own in classes for dtype, empty in empties.items()}


def plain_model(tensor: Any) -> NDArray[Any] | None:
    """An empty array of its dtype, if it is just its `nbytes` at its `data_ptr()`, in the host's private memory."""
    model = _plain_kinds().get((type(tensor), tensor.dtype, tensor.layout))
    if model is None or not (tensor.is_cpu and tensor.is_contiguous()) or tensor.is_conj() or tensor.is_neg():
        return None
    try:
        start = (storage := tensor.untyped_storage()).data_ptr()
    except RuntimeError:  # it has no memory of its own, as within vmap
        return None
    if _private.get(storage) != start:
        if not (start and is_mapped_once(start)):
            return None
        _private[storage] = start
    return model
