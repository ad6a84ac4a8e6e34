"""What OpenCL drivers need of a launch, whichever interface reaches them."""

import math
import struct
from typing import NamedTuple

from anyspv.adapters.base import Arguments, Grid, Size
from anyspv.adapters.geometry import choose_local_size
from anyspv.adapters.opencl_common.facts import POCL
from anyspv.environments.model import Environment
from anyspv.errors import ArgumentError, DeviceError, UnsupportedError
from anyspv.spirv.grammar import Op, StorageClass
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

# A CPU driver can use the caller's array where it lies, if no vector instruction would find it misaligned.
SHARING_ALIGNMENT = 64

_MORE_STACK = "use the device cpu, or raise `ulimit -s`"
_WORD = struct.Struct("=Q")


class HostMemory(NamedTuple):
    """The caller's memory as a Buffer."""

    address: int
    nbytes: int


def check_allocation(nbytes: int, limit: int, place: str) -> None:
    if nbytes > limit:
        cause = f"cannot allocate {nbytes:,} bytes; its limit is {limit:,} in one piece"
        raise DeviceError(cause, place=place, remedy="work on the data in parts")


def finds_pointers(module: Module) -> bool:
    """Whether a kernel may get a pointer out of an array. A driver must then be told of all that it could lead to."""
    pointers = (inst for inst in module.with_opcode(Op.Load) if module.types[inst.type].kind in ("pointer", "struct"))
    is_loaded = any(module.type_of(inst.operands[0]).storage is not StorageClass.Function for inst in pointers)
    return is_loaded or bool(module.with_opcode(Op.ConvertUToPtr))


def word_at(arguments: Arguments, offset: int) -> int:
    """A pointer's address, or a local argument's size."""
    return _WORD.unpack_from(arguments.block, offset)[0]  # type: ignore[no-any-return]


class KernelLimits:
    """What one compiled kernel can take. A driver asked for more gives a bare number, or aborts."""

    def __init__(
        self, module: Module, signature: Signature, env: Environment, max_work_group_size: int, own_local_bytes: int
    ) -> None:
        self._place = f"kernel {signature.name}"
        self._local_offsets = [parameter.offset for parameter in signature.parameters if parameter.kind == "local"]
        self._max_work_group_size, self._own_local_bytes = max_work_group_size, own_local_bytes
        self._max_local_bytes, self._max_local_size = (
            env.limits.local_memory_bytes or math.inf,
            env.limits.max_local_size,
        )
        self._stack_limit = ""  # in words, if that is what bounds a work-group
        if POCL in env.name and env.identity.category == "cpu":
            self._fit_the_stack(module, signature)

    def _fit_the_stack(self, module: Module, signature: Signature) -> None:
        from anyspv.adapters.opencl_common import stack

        needed, room = stack.private_bytes(module, signature), stack.usable_stack_bytes()
        if needed * self._max_work_group_size > room:
            self._max_work_group_size = room // needed
            self._stack_limit = f"each needs up to {needed:,} private bytes, on a stack with room for {room:,}"
        if not self._max_work_group_size:
            cause = f"PoCL cannot run even one work-item: {self._stack_limit}"
            raise UnsupportedError(cause, place=self._place, remedy=f"keep large arrays in a buffer, {_MORE_STACK}")

    def local_size(self, grid: Grid, arguments: Arguments) -> Size | None:
        """The one to pass to the driver, once the launch is checked."""
        if grid.local_size and math.prod(grid.local_size) > self._max_work_group_size:
            cause = f"this device runs it in work-groups of at most {self._max_work_group_size} work-items"
            remedy = "use a smaller local size"
            if self._stack_limit:
                cause, remedy = f"{cause}: {self._stack_limit}", f"{remedy}, {_MORE_STACK}"
            raise ArgumentError(cause, place=self._place, remedy=remedy)
        needed = self._own_local_bytes
        for offset in self._local_offsets:
            needed += word_at(arguments, offset)
        if needed > self._max_local_bytes:
            cause = f"it needs {needed} bytes of local memory, and the device has {self._max_local_bytes}"
            raise ArgumentError(cause, place=self._place, remedy="use smaller work-groups or tiles")
        if self._stack_limit and not grid.local_size and self._max_local_size:
            return choose_local_size(grid.global_size, self._max_work_group_size, self._max_local_size)
        return grid.local_size

    def report(self) -> dict[str, object]:
        return {"max_work_group_size": self._max_work_group_size, "local_memory_bytes": self._own_local_bytes}
