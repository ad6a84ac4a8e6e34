"""A function's address becomes a number, and a call through it a switch over the functions that it may be."""

from collections.abc import Iterator, Sequence
from functools import partial

from anyspv import graph
from anyspv.environments.translated import TRAP_SYMBOL
from anyspv.spirv.grammar import Capability, Decoration, Op, StorageClass
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.types import Type
from anyspv.transforms.editor import Declined
from anyspv.transforms.flow.calls import CallGraph, instructions_of
from anyspv.transforms.merge import merge_equal
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_SPACING = 16  # C++ keeps flags in the low bits of a function's address
_CASTS = (Op.Bitcast, Op.CopyObject, Op.PtrCastToGeneric, Op.GenericCastToPtr, Op.GenericCastToPtrExplicit)


def _passes_as(given: Type, wanted: Type) -> bool:
    """LLVM's pointers have no pointee, so a call and its target may guess different ones."""
    return given.id == wanted.id or (given.kind == wanted.kind == "pointer" and given.storage == wanted.storage)


def _sources(inst: Instruction) -> Sequence[Id] | None:
    """The values that an instruction passes on; None if it has others."""
    op, operands = inst.operation
    if op in (Op.ConstantFunctionPointerINTEL, Op.ConstantNull, Op.Undef):
        return ()
    return operands[:1] if op in _CASTS else {Op.Select: operands[1:], Op.Phi: operands[::2]}.get(op)


def _targets(module: Module, call: Instruction) -> Iterator[Id]:
    """Those whose address is taken and whose type fits; or fewer, where the pointer has not been through memory."""
    flowing = graph.reverse_postorder([call.operands[0]], lambda value: _sources(module.definitions[value]) or ())
    origins = [module.definitions[value] for value in flowing]
    if any(_sources(origin) is None for origin in origins):
        origins = module.with_opcode(Op.ConstantFunctionPointerINTEL)
    given = [module.types[call.type], *map(module.type_of, call.operands[1:])]
    for function in sorted({inst.operands[0] for inst in origins if inst.op is Op.ConstantFunctionPointerINTEL}):
        wanted = module.types[module.definitions[function].operands[1]].members
        if len(given) == len(wanted) and all(map(_passes_as, given, wanted)):
            yield function


def _refuse_recursion(module: Module, targets: dict[int, tuple[Id, ...]]) -> None:
    callees = CallGraph(module).callees
    indirect = {
        function: [inst for inst in instructions_of(module.functions[function]) if inst.id in targets]
        for function in callees
    }
    edges = {each: [*callees[each], *(to for call in indirect[each] for to in targets[call.id])] for each in callees}
    for ring in graph.components(list(edges), edges):
        sites = [call for each in ring for call in indirect[each] if not set(ring).isdisjoint(targets[call.id])]
        if sites:
            name = module.names.get(ring[0], "a function")
            remedy = "call it directly, or give it another type than the functions that it calls through pointers"
            raise Declined(f"{name} may call itself through a pointer, and a kernel may not recurse", remedy, sites)


def _dispatch(edit: Rewriter, result: Id, targets: Sequence[Id], _: Id, pointer: Id, *arguments: Id) -> Id:
    labels, nowhere = {function: edit.new_id() for function in targets}, edit.new_id()
    number = edit.emit(Op.ConvertPtrToU, edit.int_type(32), pointer)
    edit.emit(Op.Switch, NO_ID, number, nowhere, *(each for to in targets for each in (to * _SPACING, labels[to])))
    for function, label in labels.items():
        edit.emit(Op.Label, NO_ID, result=label)
        returned, *wanted = edit.definitions[edit.definitions[function].operands[1]].operands
        passed = [edit.convert(Op.Bitcast, *pair) for pair in zip(wanted, arguments, strict=True)]
        value = edit.convert(Op.Bitcast, result, edit.emit(Op.FunctionCall, returned, function, *passed))
        if edit.definitions[result].op is Op.TypeVoid:
            edit.emit(Op.Return, NO_ID)
        else:
            edit.emit(Op.ReturnValue, NO_ID, value)
    edit.emit(Op.Label, NO_ID, result=nowhere)
    return edit.emit(Op.Unreachable, NO_ID)


def _to_data(inst: Instruction, edit: Rewriter) -> None:
    """A pointer type points to bytes in place of a function, and not into the code section."""
    operands = [StorageClass.Function if each is StorageClass.CodeSectionINTEL else each for each in inst.operands]
    if inst.op is Op.TypePointer and edit.definitions[operands[1]].op is Op.TypeFunction:
        operands[1] = edit.int_type(8)
    edit.change(inst, inst._replace(operands=tuple(operands)))


@rule(
    "function-pointers",
    Capability.FunctionPointersINTEL,
    Capability.IndirectReferencesINTEL,
    whole_module=True,
    summary="numbered the functions, and made each call a switch over those that it may reach",
)
def function_pointers(edit: Rewriter) -> Module:
    module, calls = edit.module, edit.module.with_opcode(Op.FunctionPointerCallINTEL)
    addresses = module.with_opcode(Op.ConstantFunctionPointerINTEL)
    is_whole = module.entry_points and all(name.startswith(("llvm.", TRAP_SYMBOL)) for name in module.imports)
    if (calls or addresses) and not is_whole:
        raise Declined("other modules may have functions to point to", "link it first", [*calls, *addresses])
    targets = {int(call.id): tuple(_targets(module, call)) for call in calls}
    _refuse_recursion(module, targets)
    for call in calls:
        body = partial(_dispatch, edit, call.type, targets[call.id])
        edit.replace(call, edit.call(targets[call.id], call.type, call.operands, body))
    for inst in addresses:
        number = edit.constant(edit.int_type(64), inst.operands[0] * _SPACING)
        edit.change(inst, inst._replace(op=Op.SpecConstantOp, operands=(Op.ConvertUToPtr, number)))
    for inst in module.with_opcode(Op.TypePointer, Op.TypeUntypedPointerKHR, Op.TypeForwardPointer):
        _to_data(inst, edit)
    for inst in module.with_opcode(Op.Decorate):
        if inst.operands[1] is Decoration.ReferencedIndirectlyINTEL:
            edit.erase(inst)
    return merge_equal(edit.finish())
