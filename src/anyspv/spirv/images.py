"""Images and samplers as plain data: their types, their formats, and how an argument block holds them.

docs/images.md makes the descriptor and a sampler's bits public, so neither may change.
"""

import struct
from collections.abc import Sequence
from typing import Literal, NamedTuple

from anyspv.spirv.grammar import KINDS
from anyspv.spirv.instruction import Instruction

Access = Literal["read_only", "write_only", "read_write"]

_ACCESS: tuple[Access, ...] = ("read_only", "write_only", "read_write")
_DIMENSIONS = {"1D": 1, "Buffer": 1, "2D": 2, "3D": 3}


class ImageType(NamedTuple):
    """One of OpenCL's image types."""

    dimensions: int  # 1 to 3, without the layers of an array
    access: Access
    arrayed: bool = False
    depth: bool = False
    buffer: bool = False

    @property
    def axes(self) -> int:
        """Coordinates that name a texel. An array's layer is the last."""
        return self.dimensions + self.arrayed

    def __str__(self) -> str:
        suffix = "_buffer" * self.buffer + "_array" * self.arrayed + "_depth" * self.depth
        return f"{self.access} image{self.dimensions}d{suffix}_t"


def read_image_type(inst: Instruction) -> ImageType | None:
    """None for an OpTypeImage that OpenCL lacks, or has only with multisampling."""
    _, dim, depth, arrayed, multisampled, _, _, *access = inst.operands
    if multisampled or dim.name not in (("2D",) if depth == 1 else ("1D", "2D") if arrayed else _DIMENSIONS):
        return None
    qualifier = _ACCESS[access[0] if access else 0]
    return ImageType(_DIMENSIONS[dim.name], qualifier, bool(arrayed), depth == 1, dim.name == "Buffer")


class ChannelOrder(NamedTuple):
    code: int  # SPIR-V's number for it
    stored: str  # the components in memory, in order
    read: str  # what a read gives as red, green, blue and alpha: a stored component, 0 or 1
    srgb: bool


class ChannelType(NamedTuple):
    code: int  # SPIR-V's number for it
    bits: int
    encoding: Literal["normalized", "integer", "float"]
    signed: bool

    @property
    def highest(self) -> int:
        return (1 << self.bits - self.signed) - 1

    @property
    def lowest(self) -> int:
        return -self.highest - 1 if self.signed else 0


def _order(name: str, stored: str = "", read: str = "") -> tuple[str, ChannelOrder]:
    stored = stored or name.removeprefix("s")
    read = read or "".join(each if each in stored else "1" if each == "A" else "0" for each in "RGBA")
    return name, ChannelOrder(int(KINDS["ImageChannelOrder"].by_name[name]), stored, read, name.startswith("s"))


ORDERS = dict(
    [
        *map(_order, ("R", "A", "RG", "RA", "RGBA", "BGRA", "ARGB", "ABGR", "sRGBA", "sBGRA")),
        _order("Intensity", "R", "RRRR"),
        _order("Luminance", "R", "RRR1"),
        _order("Depth", "R"),
    ]
)

_DATA_TYPES = KINDS["ImageChannelDataType"]
TYPES = {
    "unorm_int8": ChannelType(int(_DATA_TYPES.UnormInt8), 8, "normalized", False),
    "unorm_int16": ChannelType(int(_DATA_TYPES.UnormInt16), 16, "normalized", False),
    "snorm_int8": ChannelType(int(_DATA_TYPES.SnormInt8), 8, "normalized", True),
    "snorm_int16": ChannelType(int(_DATA_TYPES.SnormInt16), 16, "normalized", True),
    "unsigned_int8": ChannelType(int(_DATA_TYPES.UnsignedInt8), 8, "integer", False),
    "unsigned_int16": ChannelType(int(_DATA_TYPES.UnsignedInt16), 16, "integer", False),
    "unsigned_int32": ChannelType(int(_DATA_TYPES.UnsignedInt32), 32, "integer", False),
    "signed_int8": ChannelType(int(_DATA_TYPES.SignedInt8), 8, "integer", True),
    "signed_int16": ChannelType(int(_DATA_TYPES.SignedInt16), 16, "integer", True),
    "signed_int32": ChannelType(int(_DATA_TYPES.SignedInt32), 32, "integer", True),
    "half_float": ChannelType(int(_DATA_TYPES.HalfFloat), 16, "float", False),
    "float": ChannelType(int(_DATA_TYPES.Float), 32, "float", False),
}
_ORDER_NAMES = {order.code: name for name, order in ORDERS.items()}
_TYPE_NAMES = {type_.code: name for name, type_ in TYPES.items()}

# These orders have only some types in OpenCL.
_BYTES = [name for name, own in TYPES.items() if own.bits == 8]
_REALS = [name for name, own in TYPES.items() if own.encoding != "integer"]
_TYPES_OF_ORDERS = {
    **dict.fromkeys(("BGRA", "ARGB", "ABGR"), _BYTES),
    **dict.fromkeys(("Intensity", "Luminance"), _REALS),
    **dict.fromkeys(("sRGBA", "sBGRA"), ("unorm_int8",)),
    "Depth": ["unorm_int16", "float"],
}

MAX_EXTENT = 1 << 30  # texels along one axis
WORD_BYTES = 4  # a larger texel is read and written in words of this size, and is aligned only as they are


def types_of(order: str) -> Sequence[str]:
    return _TYPES_OF_ORDERS.get(order, list(TYPES))


class Descriptor(NamedTuple):
    """All of an image but its address. An axis that it lacks has the extent 1."""

    width: int
    height: int
    depth: int
    order: int
    type: int
    row_pitch: int  # bytes from one texel to the next along the second axis
    slice_pitch: int  # and along the third

    @property
    def format(self) -> tuple[str, str]:
        """As keys of ORDERS and TYPES."""
        return _ORDER_NAMES[self.order], _TYPE_NAMES[self.type]

    @property
    def texel_bytes(self) -> int:
        order, type_ = self.format
        return len(ORDERS[order].stored) * TYPES[type_].bits // 8


DESCRIPTOR_NAME = "anyspv_image"
DESCRIPTOR_BITS = Descriptor(width=32, height=32, depth=32, order=16, type=16, row_pitch=64, slice_pitch=64)
DESCRIPTOR = struct.Struct("=IIIHHQQ")
FORMAT_OFFSETS = (12, 14)  # of the order and the type

ADDRESSING = ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")  # by SPIR-V's numbers
FILTERS = ("nearest", "linear")

# A sampler's bits are those of OpenCL C's CLK_ constants.
NORMALIZED_BIT, ADDRESSING_SHIFT, ADDRESSING_MASK, NEAREST_BIT, LINEAR_BIT = 1, 1, 7, 0x10, 0x20


class SamplerState(NamedTuple):
    """In the order of OpConstantSampler's operands, and with their numbers."""

    addressing: int
    normalized: int
    filter: int

    @property
    def bits(self) -> int:
        filter_bit = LINEAR_BIT if self.filter else NEAREST_BIT
        return self.addressing << ADDRESSING_SHIFT | NORMALIZED_BIT * bool(self.normalized) | filter_bit

    @classmethod
    def from_bits(cls, bits: int) -> "SamplerState":
        return cls(bits >> ADDRESSING_SHIFT & ADDRESSING_MASK, bits & NORMALIZED_BIT, int(bool(bits & LINEAR_BIT)))
