"""What a module reveals about the memory behind a kernel's pointer parameter."""

from typing import Any

import numpy as np

from anyspv.spirv.grammar import Decoration, FunctionParameterAttribute, Op, StorageClass
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Parameter, Signature
from anyspv.spirv.types import Type

# Floats are updated atomically by swapping their bits as integers.
_BIT_SWAPS = frozenset({Op.AtomicCompareExchange, Op.AtomicCompareExchangeWeak, Op.AtomicExchange})


def _element(pointer: Type) -> Type | None:
    element = pointer.pointee
    while element and element.kind in ("array", "vector"):
        element = element.element
    return element


def _may_hold(pointer: Type, dtype: np.dtype[Any]) -> bool:
    element = _element(pointer)
    # Producers use bytes for "unknown", and callers use them to overrule this check.
    if element is None or element.kind not in ("int", "float") or element.size == 1:
        return True
    if dtype.kind in "VS" or dtype.itemsize == 1:
        return True
    if dtype.itemsize // (2 if dtype.kind == "c" else 1) != element.size:
        return False
    if element.kind == "int":
        return dtype.kind not in "fc"
    return dtype.kind in "fc" or dtype == np.uint16  # OpenCL hosts keep halves as ushort


def _direct_uses(module: Module, signature: Signature, parameter: Parameter) -> list[Instruction]:
    """Instructions that take the parameter, in the kernel and in the functions that it is handed to."""
    uses, pending = [], [(signature.function, parameter.id)]
    seen = set(pending)
    while pending:
        function, pointer = pending.pop()
        for inst in (inst for block in module.functions[function].blocks for inst in block.body):
            if pointer not in inst.uses():
                continue
            uses.append(inst)
            if inst.op == Op.FunctionCall:
                callee = inst.operands[0]
                pairs = zip(inst.operands[1:], module.functions[callee].parameters, strict=True)
                handed = {(callee, formal.id) for actual, formal in pairs if actual == pointer} - seen
                seen |= handed
                pending += handed
    return uses


def contradicts(module: Module, signature: Signature, parameter: Parameter, dtype: np.dtype[Any]) -> bool:
    """Whether the kernel surely sees other elements than `dtype`. A pointee type alone is only a hint."""
    if _may_hold(parameter.type, dtype):
        return False
    element = _element(parameter.type)
    for inst in _direct_uses(module, signature, parameter):
        if inst.op in _BIT_SWAPS and element and element.size == dtype.itemsize:
            return False
        if inst.op == Op.Bitcast and (cast := module.types[inst.type]).kind == "pointer":
            seen_as = _element(cast)
            # A cast to bytes is how every compiler spells pointer arithmetic, so it says nothing.
            if seen_as and seen_as.size > 1 and _may_hold(cast, dtype):
                return False
    return True


def declared_read_only(module: Module, parameter: Parameter) -> bool:
    attributes = module.decorations_of(parameter.id).get(Decoration.FuncParamAttr, ())
    return parameter.type.storage == StorageClass.UniformConstant or FunctionParameterAttribute.NoWrite in attributes
