"""What clGetProgramInfo gives as a program's binary: a magic line, a checksum, a line of JSON, then SPIR-V.

It holds no machine code, so it loads in any process and on any machine.
"""

import hashlib
import json
from enum import IntEnum
from typing import Any, NamedTuple

from anyspv.errors import InvalidModuleError

_MAGIC = b"anyspv program 1\n"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class Stage(IntEnum):
    """With the numbers of cl_program_binary_type."""

    OBJECT = 1
    LIBRARY = 2
    EXECUTABLE = 4


class Notes(NamedTuple):
    """What OpenCL knows of a kernel, and SPIR-V does not."""

    uniform: bool  # whether its work-groups must divide the range
    flushes: bool  # whether denormals count as 0
    attributes: str
    types: list[str]  # of its parameters, as the source spells them; empty if they are not to be told
    qualifiers: list[str]


class Binary(NamedTuple):
    stage: Stage
    notes: dict[str, Notes]
    spirv: bytes


def encode(binary: Binary) -> bytes:
    body = json.dumps([binary.stage, binary.notes]).encode() + b"\n" + binary.spirv
    return _MAGIC + hashlib.sha256(body).digest() + body


def _notes(uniform: Any, flushes: Any, attributes: Any, types: Any, qualifiers: Any) -> Notes:
    return Notes(bool(uniform), bool(flushes), str(attributes), list(map(str, types)), list(map(str, qualifiers)))


def decode(data: bytes) -> Binary:
    def refuse(cause: str) -> InvalidModuleError:
        return InvalidModuleError(cause, place="the program's binary", remedy="build the program from its source")

    if not data.startswith(_MAGIC):
        raise refuse("it is not from this platform")
    checksum, body = data[len(_MAGIC) :][:_CHECKSUM_BYTES], data[len(_MAGIC) + _CHECKSUM_BYTES :]
    if hashlib.sha256(body).digest() != checksum:
        raise refuse("it is damaged or cut short")
    heading, _, spirv = body.partition(b"\n")
    try:
        stage, notes = json.loads(heading)
        return Binary(Stage(stage), {name: _notes(*fields) for name, fields in notes.items()}, spirv)
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise refuse("its heading is malformed") from None
