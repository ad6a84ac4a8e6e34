"""Find the valid code that a driver is known to get wrong."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from anyspv.graph import reach
from anyspv.spirv.grammar import Decoration, MemoryAccess, MemorySemantics, Op, Scope, SourceLanguage, StorageClass
from anyspv.spirv.images import ImageType
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.flow.body import is_by_value
from anyspv.transforms.flow.calls import CallGraph, instructions_of
from anyspv.transforms.flow.meetings import (
    guarded_barrier_branches,
    meetings,
    nested_barrier_branches,
    partial_subgroup_meetings,
)
from anyspv.transforms.flow.negations import negations_near_barriers
from anyspv.transforms.flow.tangles import tangled_functions

_DERIVING_OPS = frozenset(op for op in Op if "AccessChain" in op.name) | {
    Op.Bitcast,
    Op.CopyObject,
    Op.PtrCastToGeneric,
    Op.GenericCastToPtr,
    Op.Phi,
    Op.Select,
}
_BALLOT_READERS = [
    op for op in Op if "Ballot" in op.name and op.category == "Non-Uniform" and op is not Op.GroupNonUniformBallot
]
_LANGUAGES_OF_OPENCL_2 = (SourceLanguage.OpenCL_CPP, SourceLanguage.CPP_for_OpenCL)
_CAPABILITIES_OF_OPENCL_2 = ("GenericPointer", "Group", "Subgroup", "Pipe", "DeviceEnqueue", "ImageReadWrite")
_BUILT_INS_OF_OPENCL_2 = ("Enqueued", "Subgroup", "GlobalLinearId", "LocalInvocationIndex")
_ATOMICS = [op for op in Op if op.category == "Atomic"]
OPENCL_C_2 = 200_000
ORDERS = 0x1E  # the bits of MemorySemantics from Acquire to SequentiallyConsistent


def semantics_positions(inst: Instruction) -> list[int]:
    return [at for at, slot in enumerate(inst.op.slots) if slot.kind == "IdMemorySemantics"]


def orders_of(module: Module, inst: Instruction) -> int:
    """Of an atomic or a barrier. All of them, if they are not constant."""
    given = (inst.operands[at] for at in semantics_positions(inst))
    return ORDERS & reduce(or_, (ORDERS if bits is None else bits for bits in map(module.integer, given)))


def _sequentially_consistent(module: Module) -> list[Instruction]:
    ordered = module.with_opcode(*_ATOMICS, Op.ControlBarrier, Op.MemoryBarrier)
    return [inst for inst in ordered if orders_of(module, inst) & MemorySemantics.SequentiallyConsistent]


def written_arguments(module: Module) -> list[Instruction]:
    """The ByVal parameters of kernels, unless all that is ever done with one is to read it.

    The functions that kernels call directly count as kernels, since drivers run those in place of a wrapper.
    """
    if not any(each.kind == "struct" for kernel in module.kernels.values() for each in kernel.parameters):
        return []
    entries = {kernel.function for kernel in module.kernels.values()}
    kernels = set(entries)
    sources: dict[Id, list[Id]] = defaultdict(list)  # the pointers that each value may stem from
    escaped: set[Id] = set()
    for number, function in module.functions.items():
        for inst in instructions_of(function):
            if inst.op in _DERIVING_OPS:
                sources[inst.id] += inst.uses()
            elif inst.op is Op.FunctionCall:
                callee = module.functions[inst.operands[0]]
                if number in entries:
                    kernels.add(callee.definition.id)
                for argument, parameter in zip(inst.operands[1:], callee.parameters, strict=True):
                    if not callee.blocks:
                        escaped.add(argument)
                    elif not is_by_value(module, parameter):
                        sources[parameter.id].append(argument)
            elif inst.op in (Op.CopyMemory, Op.CopyMemorySized):
                escaped.add(inst.operands[0])
            elif inst.op is not Op.Load:
                escaped.update([operand for operand in inst.operands if type(operand) is Id])
    written = reach(sources, escaped)
    parameters = (parameter for kernel in sorted(kernels) for parameter in module.functions[kernel].parameters)
    return [parameter for parameter in parameters if parameter.id in written and is_by_value(module, parameter)]


def unusual_arguments(module: Module) -> list[Instruction]:
    """The aggregates that kernels take by value in any other way than as a ByVal pointer to a struct."""
    aggregates = (each for kernel in module.kernels.values() for each in kernel.parameters if each.kind == "struct")
    parameters = {each.id: each.type for each in aggregates}
    return [
        module.definitions[parameter]
        for parameter, held in parameters.items()
        if held.kind != "struct" or not is_by_value(module, module.definitions[parameter])
    ]


def private_pointer_phis(module: Module) -> list[Instruction]:
    """In the kernels that have barriers, the phis that may choose the address of a private variable.

    Unoptimised code has variables in their stead, and for those the loads are given.
    """

    def is_private(value: Id) -> bool:
        inst = module.definitions[value]
        while inst.op in _DERIVING_OPS - {Op.Phi, Op.Select} and module.type_of(inst.operands[0]).kind == "pointer":
            inst = module.definitions[inst.operands[0]]
        return module.types[inst.type].storage is StorageClass.Function

    calls = CallGraph(module)
    waiting = calls.leading_to(meetings(module, Scope.Workgroup)).intersection(calls.kernels)
    code, stored = list(calls.code_reached_from(waiting)), defaultdict(list)
    for inst in code:
        if inst.op is Op.Store:
            stored[inst.operands[0]].append(inst.operands[1])

    def choices(inst: Instruction) -> Sequence[Id]:
        if inst.op is Op.Load and not (inst.operands[1:] and inst.operands[1] & MemoryAccess.Volatile):
            return stored[inst.operands[0]]
        return inst.operands[::2] if inst.op is Op.Phi else ()

    pointers = (inst for inst in code if inst.op in (Op.Phi, Op.Load) and module.types[inst.type].kind == "pointer")
    return [inst for inst in pointers if len(choices(inst)) > 1 and any(map(is_private, choices(inst)))]


def _misleading_sources(module: Module) -> list[Instruction]:
    """Intel's runtime crashes on other languages than these, and links no more built-ins than the one named has."""
    sources = module.with_opcode(Op.Source)
    known = (SourceLanguage.Unknown, SourceLanguage.OpenCL_C, *_LANGUAGES_OF_OPENCL_2)
    if foreign := [inst for inst in sources if inst.operands[0] not in known]:
        return foreign
    if sources and all(_is_opencl_2(inst) for inst in sources):
        return []
    marks = (inst.operands[1:] for inst in module.with_opcode(Op.Decorate))
    built_ins = [mark[1].name for mark in marks if mark[0] is Decoration.BuiltIn]
    needs_more = any(word in name for name in built_ins for word in _BUILT_INS_OF_OPENCL_2)
    needs_more |= any(name.startswith(_CAPABILITIES_OF_OPENCL_2) for name in module.capabilities)
    return (sources or module.with_opcode(Op.MemoryModel)) if needs_more else []


def _is_opencl_2(source: Instruction) -> bool:
    """Whether an OpSource names a language that has the built-ins of OpenCL 2.0."""
    language, version = source.operands[:2]
    return language in _LANGUAGES_OF_OPENCL_2 or (language is SourceLanguage.OpenCL_C and version >= OPENCL_C_2)


def _repacking_copies(module: Module) -> list[Instruction]:
    copies = module.with_opcode(Op.CopyLogical)
    packs = copies and any(
        Decoration.CPacked in module.decorations_of(inst.id) for inst in module.with_opcode(Op.TypeStruct)
    )
    return copies if packs else []


def _image_types(module: Module, wanted: Callable[[ImageType], bool]) -> list[Instruction]:
    return [
        inst for inst in module.with_opcode(Op.TypeImage) if (image := module.types[inst.id].image) and wanted(image)
    ]


class Quirk(NamedTuple):
    fault: str  # follows the environment's name
    find: Callable[[Module], list[Instruction]]


QUIRKS = {
    "shared-byval": Quirk(
        "shares a struct passed by value between work-items, and this one may be written", written_arguments
    ),
    "missing-broadcast": Quirk(
        "lists the non-uniform broadcasts but cannot build them",
        lambda module: module.with_opcode(Op.GroupNonUniformBroadcast, Op.GroupNonUniformBroadcastFirst),
    ),
    "missing-ballot-bits": Quirk(
        "lists ballots but cannot build what reads their bits", lambda module: module.with_opcode(*_BALLOT_READERS)
    ),
    "missing-sizeof": Quirk("cannot build OpSizeOf", lambda module: module.with_opcode(Op.SizeOf)),
    "bytewise-copy-logical": Quirk(
        "copies bytes for OpCopyLogical, even between packed and padded structs", _repacking_copies
    ),
    "converged-subgroups": Quirk(
        "miscompiles a sub-group instruction that only some work-items reach", partial_subgroup_meetings
    ),
    "guarded-barriers": Quirk(
        "miscompiles barriers that lie between a branch and its join, if work-items part there",
        guarded_barrier_branches,
    ),
    "nested-barriers": Quirk(
        "miscompiles a conditional barrier that lies within another condition", nested_barrier_branches
    ),
    "shared-negation": Quirk(
        "gives all work-items the same value for a negated float that outlives a barrier",
        lambda module: [inst for inst, _ in negations_near_barriers(module)],
    ),
    "private-pointer-phi": Quirk(
        "may choose another work-item's private variable in a phi after a barrier", private_pointer_phis
    ),
    "struct-arguments": Quirk("takes an aggregate by value only as a ByVal pointer to a struct", unusual_arguments),
    "source-language": Quirk("chooses its built-ins by OpSource, and knows few languages", _misleading_sources),
    "tangled-loops": Quirk("need not take a loop that has several entries", tangled_functions),
    "relaxed-atomics": Quirk(
        "has only relaxed atomics",
        lambda module: [inst for inst in module.with_opcode(*_ATOMICS) if orders_of(module, inst)],
    ),
    "missing-seq-cst": Quirk("has no sequential consistency", _sequentially_consistent),
    "missing-depth-images": Quirk(
        "has no depth images", lambda module: _image_types(module, lambda image: image.depth)
    ),
    "missing-3d-writes": Quirk(
        "cannot write 3D images",
        lambda module: _image_types(module, lambda image: image.dimensions == 3 and image.access != "read_only"),
    ),
}
