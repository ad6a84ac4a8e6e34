"""Check a launch's range against the kernel and the device."""

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

from anyspv.adapters.base import Grid, Size
from anyspv.environments.model import Limits
from anyspv.errors import ArgumentError
from anyspv.runtime.values import described
from anyspv.spirv.signature import Signature

Sizes = SupportsIndex | Sequence[SupportsIndex]

MAX_INDEX = (1 << 63) - 1


class _Refusal(Exception):
    """Holds a cause and a remedy."""


def _numbers(name: str, given: Any, least: int, dimensions: int | None = None) -> tuple[int, ...]:
    try:
        is_sequence = isinstance(given, tuple | list) or getattr(given, "ndim", 0) > 0
        numbers = tuple(map(operator.index, given if is_sequence else (given,)))
    except TypeError:
        numbers = ()
    if not 1 <= len(numbers) <= 3 or not all(least <= number <= MAX_INDEX for number in numbers):
        raise _Refusal(f"{name} is {described(given)}", f"give one to three whole numbers from {least} to 2**63 - 1")
    if dimensions and len(numbers) != dimensions:
        raise _Refusal(f"{name} has {len(numbers)} dimension(s), and global_size {dimensions}", "give both as many")
    return numbers


def _padded(numbers: tuple[int, ...], filler: int) -> Size:
    x, y, z, *_ = (*numbers, filler, filler)
    return x, y, z


def _local_size(given: Any, required: Size | None, dimensions: int) -> Size | None:
    local = required if given is None else _padded(_numbers("local_size", given, 1, dimensions), 1)
    if required and local != required:
        raise _Refusal(f"the kernel requires a local size of {required}, and got {given}", "leave local_size out")
    return local


def _check_fit(sizes: tuple[int, ...], local: Size, limits: Limits) -> None:
    if math.prod(local[len(sizes) :]) > 1:
        raise _Refusal(f"the kernel requires a local size of {local}", "give global_size as many dimensions")
    if not limits.non_uniform_work_groups and any(map(operator.mod, sizes, local)):
        remedy = "round the global size up to a multiple and guard the kernel's accesses, or change the local size"
        raise _Refusal(
            f"the local size {local[: len(sizes)]} does not divide the global size {sizes}, as this device requires",
            remedy,
        )
    if limits.max_work_group_size and math.prod(local) > limits.max_work_group_size:
        cause = f"a local size of {math.prod(local)} work-items is over the device's {limits.max_work_group_size}"
        raise _Refusal(cause, "use a smaller local size")
    if limits.max_local_size and any(map(operator.gt, local, limits.max_local_size)):
        raise _Refusal(f"the local size {local} is over the device's {limits.max_local_size}", "use a smaller one")


def checked_grid(signature: Signature, limits: Limits, global_size: Any, local_size: Any, offset: Any) -> Grid:
    try:
        if global_size is None:
            raise _Refusal("global_size is missing", "say how many work-items to run, as in global_size=len(x)")
        sizes = _numbers("global_size", global_size, 0)
        starts = (0,) * len(sizes) if offset is None else _numbers("global_offset", offset, 0, len(sizes))
        if max(math.prod(sizes), *map(operator.add, sizes, starts)) > MAX_INDEX:
            raise _Refusal("the range has indices beyond 2**63 - 1", "use a smaller global_size or global_offset")
        local = _local_size(local_size, signature.required_local_size, len(sizes))
        if local:
            if 0 in local:
                raise _Refusal(f"the kernel requires a local size of {local}", "set its specialisation constants")
            _check_fit(sizes, local, limits)
    except _Refusal as refusal:
        cause, remedy = refusal.args
        raise ArgumentError(cause, place=f"kernel {signature.name}", remedy=remedy) from None
    return Grid(len(sizes), _padded(sizes, 1), local, _padded(starts, 0))
