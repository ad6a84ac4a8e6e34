"""PoCL keeps the private memory of a whole work-group on the stack of one thread, and does not check that it fits."""

import ctypes
import os
from functools import cache

from anyspv.graph import reverse_postorder
from anyspv.spirv.grammar import Op, Scope
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import Id
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature
from anyspv.transforms.flow.body import is_by_value
from anyspv.transforms.flow.calls import CallGraph, instructions_of
from anyspv.transforms.flow.meetings import MEETING_OPS, meetings
from anyspv.transforms.flow.uniformity import plain_variables

_LARGEST_REGISTER = 128  # bytes in a double16
_WINDOWS_STACK_BYTES = 1 << 20


@cache
def usable_stack_bytes() -> int:
    """Of a thread that asks for no size, less a margin for the driver's own frames."""
    size = ctypes.c_size_t(_WINDOWS_STACK_BYTES)
    if os.name == "posix":
        libc, attributes = ctypes.CDLL(None), (ctypes.c_uint64 * 32)()
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
    return size.value * 7 // 8


def _lasting_values(function: Function) -> set[Id]:
    """Those that are used beyond the stretch of straight code that makes them, and so may have to outlive a barrier."""
    made_in: dict[int, int] = {}
    used_in: list[tuple[Id, int]] = []
    stretch = 0
    for block in function.blocks:
        stretch += 1
        for inst in block.body:
            used_in += [(value, stretch) for value in inst.uses()]
            stretch += inst.op in MEETING_OPS or inst.op is Op.FunctionCall
            if inst.type and inst.op is not Op.Variable:
                made_in[inst.id] = stretch
    return {value for value, stretch in used_in if made_in.get(value, stretch) != stretch}


def private_bytes(module: Module, signature: Signature) -> int:
    """An upper estimate of what one work-item keeps, once every call is inlined."""
    calls, types = CallGraph(module), module.types
    meeting = calls.leading_to(meetings(module, Scope.Workgroup, Scope.Subgroup))
    cells, totals = plain_variables(module), dict[int, int]()
    for each in reversed(reverse_postorder([signature.function], calls.callees.__getitem__)):
        function = module.functions[each]
        pointers = [inst for inst in instructions_of(function) if inst.op is Op.Variable]
        pointers += [inst for inst in function.parameters if is_by_value(module, inst) and each != signature.function]
        held = {inst.id: pointee.size for inst in pointers if (pointee := types[inst.type].pointee)}
        if each in meeting:
            held |= {value: module.type_of(value).size for value in _lasting_values(function)}
        else:
            held = {value: size for value, size in held.items() if value not in cells or size > _LARGEST_REGISTER}
        totals[each] = sum(held.values()) + sum(totals.get(callee, 0) for callee in calls.callees[each])
    return totals[signature.function]
