"""The live device arrays. A kernel may reach any of them through a pointer that it finds in memory."""

from dataclasses import dataclass
from weakref import WeakSet


@dataclass(eq=False)
class TrackedBuffer:
    address: int
    nbytes: int
    owner: object

    def __post_init__(self) -> None:
        LIVE.add(self)


LIVE: WeakSet[TrackedBuffer] = WeakSet()
