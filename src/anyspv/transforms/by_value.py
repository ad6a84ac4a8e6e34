"""Find the structs passed by value that a kernel may write."""

from collections import defaultdict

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
