"""What a shader takes from whoever dispatches it.

Its launch record has only the words that it reads. The push constants are the launch block if that fits, and otherwise
its address in a buffer.
"""

from dataclasses import dataclass
from enum import IntEnum

from anyspv.codegen.abi.layout import WORD, record_offsets, record_start
from anyspv.codegen.ir import Function, Node
from anyspv.codegen.vulkan.spaces import home_of
from anyspv.environments.vulkan import SUBGROUPS, Features
from anyspv.llvm.primitives import GLOBAL, LOCAL, PRIVATE
from anyspv.spirv.signature import Signature
from anyspv.spirv.types import align_up

ENTRY_POINT = "main"
LOCAL_ALIGNMENT = 16

_READS = {"global_id": "first_id", "group_id": "first_group"}
_READS |= {name: name for name in ("global_size", "group_count", "global_offset")}
_READS |= {name: name for name in ("work_dim", "program_data", "print_buffer")}
_BLIND_TO_GROUPS = {*_READS, "unreachable", "space_of"} - {"group_id", "group_count"}


class Constant(IntEnum):
    """The ids of the specialisation constants, each of 32 bits."""

    local_size_x = 0
    local_size_y = 1
    local_size_z = 2
    local_memory_bytes = 3
    subgroup_size = 4


@dataclass
class Placement:
    values: dict[str, int]  # the offset of each launch value in the block
    block_bytes: int
    spilled: bool
    offsets: dict[Node, int]  # of each variable, among those of its address space
    local_bytes: int
    private_bytes: int
    constants: bytes  # to be put in a buffer, whose address is the launch value "constants"
    constants_alignment: int
    subgroups: bool  # if so the work-group is dispatched as one row, which Vulkan deals out to sub-groups in order


def place(function: Function, signature: Signature, features: Features, addresses_arguments: bool) -> Placement:
    ends, offsets = dict.fromkeys((PRIVATE, GLOBAL, LOCAL), 0), {}
    variables = [leaf for leaf in function.leaves() if leaf.op == "variable"]
    constants, alignment = bytearray(), 8
    for variable in sorted(variables, key=lambda node: -node.attr.alignment):
        space = home_of(variable)
        start = offsets[variable] = align_up(ends[space], variable.attr.alignment)
        ends[space] = start + max(variable.attr.size, 1)
        if space == GLOBAL:
            constants += bytes(start - len(constants)) + (variable.attr.data or bytes(ends[space] - start))
            alignment = max(alignment, variable.attr.alignment)

    primitives = [node.attr.partition(".") for node in function.nodes() if node.op == "primitive"]
    stems = {stem for stem, _, _ in primitives}
    names = {_READS[stem] + dot + rest for stem, dot, rest in primitives if stem in _READS}
    if constants:
        names.add("constants")
    # Such a kernel cannot tell how it is grouped, so its last group may reach past the range.
    if stems <= _BLIND_TO_GROUPS and not ends[LOCAL] and all(p.kind != "local" for p in signature.parameters):
        names.add("row_items")
    block_bytes = record_start(signature) + WORD * len(names)
    return Placement(
        values=record_offsets(signature, sorted(names)),
        block_bytes=block_bytes,
        spilled=addresses_arguments or block_bytes > features.push_constant_bytes,
        offsets=offsets,
        local_bytes=align_up(ends[LOCAL], LOCAL_ALIGNMENT),
        private_bytes=ends[PRIVATE],
        constants=bytes(constants),
        constants_alignment=alignment,
        subgroups=SUBGROUPS in features.names and not stems.isdisjoint({"subgroup", "subgroup_max_size"}),
    )
