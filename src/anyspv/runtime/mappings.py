"""Which bytes of which file an array is a shared map of. Two maps of one file overlap, at unrelated addresses."""

import array
import mmap
import os
import sys
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anyspv.runtime import memory
from anyspv.spirv.signature import Parameter

_PAGE_IS_OF_A_FILE, _PAGE_IS_PRESENT = 1 << 61, 1 << 63  # in /proc/self/pagemap
_LISTS_MAPS = os.path.exists("/proc/self/maps")
_PRIVATE_OWNERS = (bytes, bytearray, array.array)


class HostArray(NamedTuple):
    """An argument that is still in the caller's memory."""

    parameter: Parameter
    address: int
    nbytes: int
    written: bool  # whether the kernel may change it
    owner: NDArray[Any]  # or an empty one of its dtype, if the memory is no map


class Place(NamedTuple):
    file: tuple[str, ...]  # its device and inode; empty for plain memory, where the position is the address
    position: int


_known: "weakref.WeakKeyDictionary[mmap.mmap, tuple[int, Place | None]]" = weakref.WeakKeyDictionary()


def _foreign_owner(data: NDArray[Any]) -> object:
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


def _place_of(owner: object, address: int) -> Place | None:
    """None for memory that has no other address."""
    if not isinstance(owner, mmap.mmap):
        return None if _is_anonymous(address) else _look_up(address)
    start = memory.address_of(np.frombuffer(owner, np.uint8))  # it changes if the map is resized
    if owner not in _known or _known[owner][0] != start:
        _known[owner] = start, _look_up(start)
    first = _known[owner][1]
    return first and first._replace(position=first.position + address - start)


def is_mapped_once(address: int) -> bool:
    return _LISTS_MAPS and _place_of(None, address) is None


def _named_place(data: NDArray[Any], address: int) -> Place | None:
    """Where the system lists no maps, a numpy.memmap still knows its file."""
    whole = data
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if not isinstance(whole, np.memmap) or whole.mode == "c" or not whole.filename:
        return None
    return Place((os.path.realpath(whole.filename),), whole.offset + address - memory.address_of(whole))


def places_of(hosts: Sequence[HostArray]) -> list[Place] | None:
    """Where each array's bytes are kept. None in the usual case, that their addresses tell which of them overlap."""
    viewing = [each for each in hosts if each.owner.base is not None]
    if len(viewing) < 2:
        return None
    owners = {id(each): owner for each in viewing if each.nbytes and (owner := _foreign_owner(each.owner)) is not None}
    if len(owners) < 2:
        return None

    def place(each: HostArray) -> Place | None:
        if id(each) not in owners:
            return None
        return _place_of(owners[id(each)], each.address) if _LISTS_MAPS else _named_place(each.owner, each.address)

    places = [place(each) or Place((), each.address) for each in hosts]
    return places if any(each.file for each in places) else None
