"""How a PTX entry takes its arguments: one parameter for each of the kernel's, then the launch record."""

import struct
from typing import Any, NamedTuple

from anyspv.spirv.signature import Parameter, Signature
from anyspv.spirv.types import align_up

LOCAL_ALIGNMENT = 128  # that of double16, the most that any type asks for

LAUNCH_FIELDS = {
    "first_id": 3,  # the global id of thread 0 of block 0
    "first_group": 3,  # the group id of block 0
    "global_size": 3,
    "group_count": 3,
    "global_offset": 3,
    "work_dim": 1,
    "program_data": 1,
    "print_buffer": 1,
}
"""What CUDA's own registers do not tell a kernel, with the number of 64-bit words of each."""

LAUNCH_RECORD = struct.Struct(f"<{sum(LAUNCH_FIELDS.values())}Q")
LAUNCH_OFFSETS = {name: 8 * sum(list(LAUNCH_FIELDS.values())[:n]) for n, name in enumerate(LAUNCH_FIELDS)}


class Promises(NamedTuple):
    """What every launch of the code will keep to."""

    local_size: tuple[int, int, int] | None = None  # lets the driver fit the registers to the block
    pointer_alignment: int = 1  # of buffer arguments; at 16, a float4 is one load rather than four


class Slot(NamedTuple):
    """One parameter of the PTX entry. Its offset is the same as in the runtime's argument block."""

    name: str
    kind: str  # a Parameter's kind, or "launch"
    type: str
    offset: int
    size: int
    alignment: int


def _slot(parameter: Parameter) -> Slot:
    type_ = parameter.type
    return Slot(parameter.name, parameter.kind, str(type_), parameter.offset, parameter.size, type_.alignment)


def slots(signature: Signature) -> list[Slot]:
    """PTX has no empty parameters, so an empty struct gets no slot."""
    launch = Slot("launch", "launch", "record", align_up(signature.block_size, 8), LAUNCH_RECORD.size, 8)
    return [*(_slot(parameter) for parameter in signature.parameters if parameter.size), launch]


def describe_arguments(signature: Signature) -> dict[str, Any]:
    record = [{"name": name, "offset": LAUNCH_OFFSETS[name], "words": words} for name, words in LAUNCH_FIELDS.items()]
    return {"parameters": [slot._asdict() for slot in slots(signature)], "launch_record": record}
