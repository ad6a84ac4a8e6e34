"""Which bytes of which file an array is a shared memory map of. Two maps of one file overlap, at unrelated addresses."""

import array
import mmap
import os
import sys
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anyspv.runtime import memory

_PAGE_IS_OF_A_FILE, _PAGE_IS_PRESENT = 1 << 61, 1 << 63  # in /proc/self/pagemap
_PRIVATE_OWNERS = (bytes, bytearray, array.array)


class Place(NamedTuple):
    file: tuple[str, ...]  # its device and inode
    position: int


_known: "weakref.WeakKeyDictionary[mmap.mmap, tuple[int, Place | None]]" = weakref.WeakKeyDictionary()


def foreign_owner(data: NDArray[Any]) -> object:
    """Whatever holds the array's memory; None if Python or NumPy allocated it, so that it is no map."""
    owner: Any = data
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return None if isinstance(owner, _PRIVATE_OWNERS) else owner


def _is_anonymous(address: int) -> bool:
    """A quick answer for the memory of other libraries, whose lists of maps are long."""
    try:
        pages = os.open("/proc/self/pagemap", os.O_RDONLY)
    except OSError:
        return False
    try:
        entry = int.from_bytes(os.pread(pages, 8, address // mmap.PAGESIZE * 8), sys.byteorder)
    finally:
        os.close(pages)
    return entry & (_PAGE_IS_PRESENT | _PAGE_IS_OF_A_FILE) == _PAGE_IS_PRESENT


def _look_up(address: int) -> Place | None:
    with open("/proc/self/maps", "rb") as maps:
        for line in maps:
            extent, permissions, offset, device, inode = line.split(maxsplit=5)[:5]
            start, end = (int(bound, 16) for bound in extent.split(b"-"))
            if address < end:
                is_shared = permissions.endswith(b"s")
                return (
                    Place((device.decode(), inode.decode()), int(offset, 16) + address - start) if is_shared else None
                )
    return None


def place_of(owner: object, address: int) -> Place | None:
    """None for memory that has no other address. Raises OSError where the system does not tell."""
    if not isinstance(owner, mmap.mmap):
        return None if _is_anonymous(address) else _look_up(address)
    start = memory.address_of(np.frombuffer(owner, np.uint8))  # it changes if the map is resized
    if owner not in _known or _known[owner][0] != start:
        _known[owner] = start, _look_up(start)
    first = _known[owner][1]
    return first and first._replace(position=first.position + address - start)
