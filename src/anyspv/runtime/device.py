"""A device: an adapter that opens on first use, and the lock that puts calls to it in order."""

import os
from typing import TYPE_CHECKING, cast
from weakref import WeakValueDictionary

from anyspv.adapters.base import Adapter, Found
from anyspv.environments.model import Environment
from anyspv.errors import DeviceError
from anyspv.runtime.locks import new_lock

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from anyspv.adapters.cpu import CpuAdapter
    from anyspv.runtime.arrays import DeviceArray, Shape


class Device:
    """Something that runs kernels. Get one from `anyspv.device` or `anyspv.devices`."""

    def __init__(self, kind: str, index: int, found: Found) -> None:
        self.kind, self.index = kind, index
        self.is_host = kind == "cpu"
        self.name = kind if self.is_host else f"{kind}:{index}"
        self.platform, self.model, self.unusable = found.platform, found.name, found.unusable
        self.lock = new_lock()  # held during every call to the adapter
        self.allocations: WeakValueDictionary[int, DeviceArray] = WeakValueDictionary()  # by address
        self._open = found.open
        self._adapter: Adapter | None = None
        if not self.is_host and hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._lose_driver)

    def _lose_driver(self) -> None:
        """A driver's threads do not survive a fork, so a call to it would never return."""
        self.unusable = (
            "its driver was loaded before this process forked, and does not survive that; "
            "start workers with multiprocessing's 'spawn' method"
        )

    def usable(self) -> "Device":
        if self.unusable:
            raise DeviceError(
                self.unusable,
                place=f"device {self.name} ({self.model})",
                remedy="choose another; `anyspv devices` lists them",
            )
        return self

    @property
    def adapter(self) -> Adapter:
        if self._adapter is None or self.unusable:
            with self.usable().lock:
                self._adapter = self._adapter or self._open()
        return self._adapter

    @property
    def environment(self) -> Environment:
        """The SPIR-V that it accepts as it is, and its limits."""
        with self.lock:
            return self.adapter.environment

    # The arrays module is imported late, because asking what a device accepts needs no NumPy.

    def asarray(self, data: "ArrayLike", dtype: "DTypeLike | None" = None) -> "DeviceArray":
        """A copy of `data` that stays on the device. An array that is there already is returned as it is."""
        from anyspv.runtime import arrays

        return arrays.upload(self, data, dtype)

    def empty(self, shape: "Shape", dtype: "DTypeLike" = float) -> "DeviceArray":
        """A device array whose contents are not set."""
        from anyspv.runtime import arrays

        array = arrays.allocate(self, shape, dtype)
        if self.is_host:
            cast("CpuAdapter", self.adapter).mark_unwritten(array.span.buffer, array.nbytes)
        return array

    def zeros(self, shape: "Shape", dtype: "DTypeLike" = float) -> "DeviceArray":
        from anyspv.runtime import arrays

        return arrays.cleared(arrays.allocate(self, shape, dtype))

    def __repr__(self) -> str:
        return f"<Device {self.name}: {self.platform}, {self.model}{'; unusable' * bool(self.unusable)}>"
