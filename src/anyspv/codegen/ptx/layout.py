"""How a PTX entry takes its arguments: one parameter for each of the kernel's, then the launch record."""

from typing import Any, NamedTuple

from anyspv.codegen.abi.form import Facts
from anyspv.codegen.abi.layout import WORD, per_dimension, record_start
from anyspv.spirv.signature import Parameter, Signature

LOCAL_ALIGNMENT = 128  # that of double16, the most that any type asks for

# What CUDA's own registers do not tell a kernel. "first" is of thread 0 of block 0.
_VECTORS = ("first_id", "first_group", "global_size", "group_count", "global_offset")
_SCALARS = ("work_dim", "program_data", "print_buffer")
LAUNCH_WORDS = (*per_dimension(*_VECTORS), *_SCALARS)


class Promises(NamedTuple):
    """What every launch of the code will keep to."""

    local_size: tuple[int, int, int] | None = None  # lets the driver fit the registers to the block
    pointer_alignment: int = 1  # of buffer arguments; at 16, a float4 is one load rather than four

    def facts(self) -> Facts:
        sizes = zip(per_dimension("local_size"), self.local_size or (), strict=False)
        return frozenset([*sizes, ("pointer_alignment", self.pointer_alignment)])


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
    launch = Slot("launch", "launch", "record", record_start(signature), WORD * len(LAUNCH_WORDS), WORD)
    return [*(_slot(parameter) for parameter in signature.parameters if parameter.size), launch]


def word_offset(name: str) -> int:
    """Within the launch record."""
    return WORD * LAUNCH_WORDS.index(name)


def describe_arguments(signature: Signature) -> dict[str, Any]:
    record = [{"name": name, "offset": word_offset(f"{name}.0"), "words": 3} for name in _VECTORS]
    record += [{"name": name, "offset": word_offset(name), "words": 1} for name in _SCALARS]
    return {"parameters": [slot._asdict() for slot in slots(signature)], "launch_record": record}
