"""Put right what LLVM's back end writes against SPIR-V's rules, and refuse what cannot be."""

from anyspv.errors import UnsupportedError
from anyspv.spirv.grammar import Decoration, Op, StorageClass
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.spirv.module import Module
from anyspv.transforms.editor import Editor

_USM = (StorageClass.DeviceOnlyINTEL, StorageClass.HostOnlyINTEL)
_CHAINS = (Op.PtrAccessChain, Op.InBoundsPtrAccessChain)
_CACHE_HINTS = (Decoration.CacheControlLoadINTEL, Decoration.CacheControlStoreINTEL)


def _refuse_unfit(edit: Editor) -> None:
    def refuse(cause: str, remedy: str) -> UnsupportedError:
        return UnsupportedError(cause, place=edit.module.source, remedy=remedy)

    for inst in edit.module.instructions:
        if inst.op == Op.TypeVector and inst.operands[1] not in (2, 3, 4, 8, 16):
            raise refuse(f"it has a vector of {inst.operands[1]} lanes", "use 2, 3, 4, 8 or 16")
        if inst.op in (Op.ConstantFunctionPointerINTEL, Op.FunctionPointerCallINTEL):
            raise refuse("it has a function pointer, which LLVM's back end mistypes", "call the function directly")
        if inst.op == Op.TypeCooperativeMatrixKHR:
            raise refuse("it has a cooperative matrix, which anyspv cannot validate", "use llvm-spirv for it")
        if inst.type and (inst.op == Op.ExtInst or inst.op.category in ("Atomic", "Arithmetic")):
            scalar = edit.definitions[edit.scalar(inst.type)]
            if scalar.op == Op.TypeFloat and scalar.operands[1:]:
                raise refuse(f"it has {inst.op} on bfloat, which SPIR-V only stores and converts", "compute in float")


def _route_usm_casts(edit: Editor) -> None:
    """Generic pointers convert only to and from plain global ones."""
    for inst in edit.module.instructions:
        if inst.op not in (Op.PtrCastToGeneric, Op.GenericCastToPtr):
            continue
        (source,), (storage, pointee) = inst.operands, edit.definitions[inst.type].operands
        if edit.storage(source) in _USM or storage in _USM:
            ops = (
                (inst.op, Op.CrossWorkgroupCastToPtrINTEL)
                if storage in _USM
                else (Op.PtrCastToCrossWorkgroupINTEL, inst.op)
            )
            between = edit.emit(
                ops[0], edit.pointer_type(StorageClass.CrossWorkgroup, pointee), edit.point_at(pointee, source)
            )
            edit.change(inst, inst._replace(op=ops[1], operands=(between,)))


def _constant_pointer_to(edit: Editor, pointee: Id, address: Id) -> Id:
    wanted = edit.pointer_type(edit.storage(address), pointee)
    return address if edit.type_of(address) == wanted else edit.emit(Op.SpecConstantOp, wanted, Op.Bitcast, address)


def _retype_constant_addresses(edit: Editor) -> None:
    """LLVM folds an address in a constant to a count of bytes, which the back end then takes for an index.

    Nor does the back end keep the pointee of a constant cast.
    """
    for inst in edit.module.with_opcode(Op.SpecConstantOp):
        op, base, *indices = inst.operands
        if op == Op.PtrCastToGeneric:
            base = _constant_pointer_to(edit, edit.definitions[inst.type].operands[1], base)
            edit.change(inst, inst._replace(operands=(op, base)))
        elif op in _CHAINS and [edit.literal(index) for index in indices[:-1]] in ([], [0]):
            base = _constant_pointer_to(edit, edit.int_type(8), base)
            moved = (op, base, indices[-1])
            cast = inst.type != edit.type_of(base)
            operands = (Op.Bitcast, edit.emit(Op.SpecConstantOp, edit.type_of(base), *moved)) if cast else moved
            edit.change(inst, inst._replace(operands=operands))


def _mark_open_composites(edit: Editor) -> None:
    """A composite of specialisation constants, addresses included, must be one itself."""
    unsettled: set[Id] = set()
    for inst in edit.module.instructions:
        if inst.op == Op.ConstantComposite and not unsettled.isdisjoint(inst.operands):
            edit.change(inst, inst._replace(op=Op.SpecConstantComposite))
            unsettled.add(inst.id)
        elif inst.op.name.startswith("OpSpecConstant") or inst.op == Op.Variable:
            unsettled.add(inst.id)


def _drop_repeated_hints(edit: Editor) -> None:
    seen = set()
    for inst in edit.module.with_opcode(Op.Decorate):
        if inst.operands[1] in _CACHE_HINTS and inst.operands[:2] in seen:
            edit.erase(inst)
        seen.add(inst.operands[:2])


def _wrap_called_kernels(edit: Editor) -> None:
    """OpenCL C lets one kernel call another, and SPIR-V does not. So such a kernel gets a new entry point."""
    module, wrappers = edit.module, {}
    called = {inst.operands[0] for inst in module.with_opcode(Op.FunctionCall)}
    for entry in module.with_opcode(Op.EntryPoint):
        if (kernel := entry.operands[1]) not in called:
            continue
        definition, parameters, _ = module.functions[kernel]
        wrappers[kernel] = edit.emit(Op.Function, definition.type, 0, definition.operands[1])
        arguments = [edit.emit(Op.FunctionParameter, parameter.type) for parameter in parameters]
        for parameter, argument in zip(parameters, arguments, strict=True):
            for attribute in module.decorations_of(parameter.id).get(Decoration.FuncParamAttr, ()):
                edit.decorate(argument, Decoration.FuncParamAttr, attribute)
        edit.emit(Op.Label, NO_ID)
        edit.emit(Op.FunctionCall, definition.type, kernel, *arguments)
        edit.emit(Op.Return, NO_ID)
        edit.emit(Op.FunctionEnd, NO_ID)
        edit.change(definition, definition)
    for inst in (*module.with_opcode(Op.EntryPoint), *module.with_opcode(Op.ExecutionMode)):
        if any(type(operand) is Id and operand in wrappers for operand in inst.operands):
            edit.change(inst, inst.renamed(lambda target: wrappers.get(target, target)))


def repaired(module: Module) -> Module:
    edit = Editor(module)
    for repair in (
        _refuse_unfit,
        _route_usm_casts,
        _retype_constant_addresses,
        _mark_open_composites,
        _drop_repeated_hints,
        _wrap_called_kernels,
    ):
        repair(edit)
    return edit.finish()
