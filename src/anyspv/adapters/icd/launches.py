"""What OpenCL drivers need of a launch, whichever interface reaches them."""

import math
import struct
from typing import NamedTuple

from anyspv.adapters.base import Arguments, Grid
from anyspv.environments.model import Limits
from anyspv.errors import ArgumentError, DeviceError
from anyspv.spirv.signature import Signature

# A CPU driver can use the caller's array where it lies, if no vector instruction would find it misaligned.
SHARING_ALIGNMENT = 64

_WORD = struct.Struct("=Q")


class HostMemory(NamedTuple):
    """The caller's memory as a Buffer."""

    address: int
    nbytes: int


def check_allocation(nbytes: int, limit: int, place: str) -> None:
    if nbytes > limit:
        cause = f"cannot allocate {nbytes:,} bytes; its limit is {limit:,} in one piece"
        raise DeviceError(cause, place=place, remedy="work on the data in parts")


def word_at(arguments: Arguments, offset: int) -> int:
    """A pointer's address, or a local argument's size."""
    return _WORD.unpack_from(arguments.block, offset)[0]  # type: ignore[no-any-return]


class KernelLimits:
    """What one compiled kernel can take. A driver asked for more gives a bare number, or aborts."""

    def __init__(self, signature: Signature, limits: Limits, max_work_group_size: int, own_local_bytes: int) -> None:
        self._place = f"kernel {signature.name}"
        self._local_offsets = [parameter.offset for parameter in signature.parameters if parameter.kind == "local"]
        self._max_work_group_size, self._own_local_bytes = max_work_group_size, own_local_bytes
        self._max_local_bytes = limits.local_memory_bytes or math.inf

    def check(self, grid: Grid, arguments: Arguments) -> None:
        if grid.local_size and math.prod(grid.local_size) > self._max_work_group_size:
            cause = f"this device runs it in work-groups of at most {self._max_work_group_size} work-items"
            raise ArgumentError(cause, place=self._place, remedy="use a smaller local size")
        needed = self._own_local_bytes
        for offset in self._local_offsets:
            needed += word_at(arguments, offset)
        if needed > self._max_local_bytes:
            cause = f"it needs {needed} bytes of local memory, and the device has {self._max_local_bytes}"
            raise ArgumentError(cause, place=self._place, remedy="use smaller work-groups or tiles")

    def report(self) -> dict[str, object]:
        return {"max_work_group_size": self._max_work_group_size, "local_memory_bytes": self._own_local_bytes}
