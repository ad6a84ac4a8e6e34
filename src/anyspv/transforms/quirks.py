"""Find the valid code that a driver is known to get wrong."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from anyspv.spirv.grammar import Decoration, FunctionParameterAttribute, Op
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.dead_code import reach

_DERIVING_OPS = frozenset(op for op in Op if "AccessChain" in op.name) | {
    Op.Bitcast,
    Op.CopyObject,
    Op.PtrCastToGeneric,
    Op.GenericCastToPtr,
    Op.Phi,
    Op.Select,
}
_EXCHANGES = tuple(op for op in Op if op.category == "Non-Uniform" or "SubgroupShuffleINTEL" in op.capabilities)


def _is_by_value(module: Module, parameter: Instruction) -> bool:
    attributes = module.decorations_of(parameter.id).get(Decoration.FuncParamAttr, ())
    return FunctionParameterAttribute.ByVal in attributes and module.types[parameter.type].pointee is not None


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
        for inst in (inst for block in function.blocks for inst in block.body):
            if inst.op in _DERIVING_OPS:
                sources[inst.id] += inst.uses()
            elif inst.op is Op.FunctionCall:
                callee = module.functions[inst.operands[0]]
                if number in entries:
                    kernels.add(callee.definition.id)
                for argument, parameter in zip(inst.operands[1:], callee.parameters, strict=True):
                    if not callee.blocks:
                        escaped.add(argument)
                    elif not _is_by_value(module, parameter):
                        sources[parameter.id].append(argument)
            elif inst.op in (Op.CopyMemory, Op.CopyMemorySized):
                escaped.add(inst.operands[0])
            elif inst.op is not Op.Load:
                escaped.update([operand for operand in inst.operands if type(operand) is Id])
    written = reach(sources, escaped)
    parameters = (parameter for kernel in sorted(kernels) for parameter in module.functions[kernel].parameters)
    return [parameter for parameter in parameters if parameter.id in written and _is_by_value(module, parameter)]


def _divergent_exchanges(module: Module) -> list[Instruction]:
    exchanges = module.with_opcode(*_EXCHANGES)
    if not exchanges:
        return []
    from anyspv.transforms.uniformity import Uniformity

    return list(filter(Uniformity(module).is_reached_by_lane, exchanges))


def _repacking_copies(module: Module) -> list[Instruction]:
    copies = module.with_opcode(Op.CopyLogical)
    packs = copies and any(
        Decoration.CPacked in module.decorations_of(inst.id) for inst in module.with_opcode(Op.TypeStruct)
    )
    return copies if packs else []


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
    "missing-sizeof": Quirk("cannot build OpSizeOf", lambda module: module.with_opcode(Op.SizeOf)),
    "bytewise-copy-logical": Quirk(
        "copies bytes for OpCopyLogical, even between packed and padded structs", _repacking_copies
    ),
    "converged-subgroups": Quirk(
        "miscompiles a sub-group instruction that only some work-items reach", _divergent_exchanges
    ),
}
