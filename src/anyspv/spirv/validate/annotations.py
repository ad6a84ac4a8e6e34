"""Check the preamble: entry points, execution modes, names and decorations, all of which refer ahead."""

from collections.abc import Callable, Sequence
from typing import Any

from anyspv.errors import InvalidModuleError
from anyspv.spirv.grammar import (
    BuiltIn,
    Capability,
    Decoration,
    Enumerant,
    ExecutionMode,
    FunctionParameterAttribute,
    LinkageType,
    Op,
    StorageClass,
)
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import CONSTANT_OPS, VARIABLE_OPS
from anyspv.spirv.types import Type
from anyspv.spirv.validate.constraints import NO_VALUE
from anyspv.spirv.validate.rules import Mismatch, require, require_alignment

_TRIPLES = (
    *(BuiltIn.GlobalInvocationId, BuiltIn.GlobalSize, BuiltIn.GlobalOffset, BuiltIn.LocalInvocationId),
    *(BuiltIn.WorkgroupId, BuiltIn.WorkgroupSize, BuiltIn.EnqueuedWorkgroupSize, BuiltIn.NumWorkgroups),
)
_BUILT_IN_LANES = dict.fromkeys(_TRIPLES, 3) | {
    built_in: 4 for built_in in BuiltIn if built_in.name.startswith("Subgroup") and built_in.name.endswith("Mask")
}
_SETTABLE = (Op.SpecConstant, Op.SpecConstantTrue, Op.SpecConstantFalse)


def _type_of(module: Module, inst: Instruction) -> Type:
    return module.types.get(inst.type, NO_VALUE)


def _is_global_variable(inst: Instruction) -> bool:
    return inst.op in VARIABLE_OPS and inst.operands[0] != StorageClass.Function


def _require_constant(module: Module, value: Id, kind: str) -> None:
    definition = module.definitions[value]
    is_constant = definition.op in CONSTANT_OPS and _type_of(module, definition).kind == kind
    require(is_constant, "{!r} must be a constant {}", value, kind)


def _require_member(module: Module, struct: Id, index: int) -> None:
    declared = module.types.get(struct, NO_VALUE)
    require(
        declared.kind == "struct" and index < len(declared.members), "{!r} is no struct with a member {}", struct, index
    )


def _check_built_in(module: Module, target: Instruction, built_in: Enumerant) -> None:
    require(_is_global_variable(target), "only a global variable can be a built-in")
    held = _type_of(module, target).pointee or module.types[target.operands[1]]
    lanes = _BUILT_IN_LANES.get(built_in, 0)
    wanted = f"a vector of {lanes} integers" if lanes else "an integer"
    require(held.scalar.kind == "int" and held.count == lanes, "{} is {}, not {}", built_in, wanted, held)


def _check_decoration(module: Module, target: Instruction, decoration: Enumerant, parameters: Sequence[Any]) -> None:
    if decoration == Decoration.Alignment:
        require_alignment(parameters[0])
    elif decoration == Decoration.ConditionalINTEL:
        _require_constant(module, parameters[0], "bool")
    elif decoration in (Decoration.AlignmentId, Decoration.MaxByteOffsetId):
        _require_constant(module, parameters[0], "int")
    elif target.op == Op.DecorationGroup:
        return  # what remains depends on the target, and is checked where the group is applied
    elif decoration == Decoration.BuiltIn:
        _check_built_in(module, target, parameters[0])
    elif decoration == Decoration.CPacked:
        require(target.op == Op.TypeStruct, "only a struct can be packed")
    elif decoration == Decoration.SpecId:
        require(target.op in _SETTABLE, "only a scalar specialisation constant can have a SpecId")
    elif decoration == Decoration.LinkageAttributes:
        require(
            target.op == Op.Function or _is_global_variable(target), "only a function or global variable has linkage"
        )
        initialised = target.op == Op.Variable and len(target.operands) > 1
        require(not initialised or parameters[1] != LinkageType.Import, "an imported variable has no initialiser")
    elif decoration == Decoration.FuncParamAttr and FunctionParameterAttribute.ByVal in parameters:
        require(_type_of(module, target).kind == "pointer", "only a pointer can be passed ByVal")


def _decorate(module: Module, inst: Instruction) -> None:
    target, decoration, *parameters = inst.operands
    _check_decoration(module, module.definitions[target], decoration, parameters)


def _apply_group(module: Module, inst: Instruction) -> None:
    group, *rest = inst.operands
    require(module.definitions[group].op == Op.DecorationGroup, "{!r} is not a decoration group", group)
    if inst.op == Op.GroupMemberDecorate:
        for struct, index in zip(rest[::2], rest[1::2], strict=True):
            _require_member(module, struct, index)
        return
    for target in rest:
        require(module.definitions[target].op != Op.DecorationGroup, "a decoration group cannot decorate another")
        for decoration, parameters in module.decorations_of(group).items():
            _check_decoration(module, module.definitions[target], decoration, parameters)


def _member(module: Module, inst: Instruction) -> None:
    _require_member(module, *inst.operands[:2])


def _conditional(module: Module, inst: Instruction) -> None:
    _require_constant(module, inst.operands[0], "bool")


def _execution_mode(module: Module, inst: Instruction) -> None:
    _, mode, *parameters = inst.operands
    if mode in (ExecutionMode.LocalSizeId, ExecutionMode.LocalSizeHintId, ExecutionMode.SubgroupsPerWorkgroupId):
        for size in parameters:
            _require_constant(module, size, "int")
    elif mode in (ExecutionMode.LocalSize, ExecutionMode.SubgroupSize):
        require(all(parameters), "a size in {} cannot be 0", mode)


_CHECKS: dict[Enumerant, Callable[[Module, Instruction], None]] = {
    **dict.fromkeys((Op.Decorate, Op.DecorateId, Op.DecorateString), _decorate),
    **dict.fromkeys((Op.GroupDecorate, Op.GroupMemberDecorate), _apply_group),
    **dict.fromkeys((Op.MemberName, Op.MemberDecorate, Op.MemberDecorateString), _member),
    **dict.fromkeys((Op.ExecutionMode, Op.ExecutionModeId), _execution_mode),
    **dict.fromkeys(
        (Op.ConditionalCapabilityINTEL, Op.ConditionalExtensionINTEL, Op.ConditionalEntryPointINTEL), _conditional
    ),
}


def _check_entry_points(module: Module, preamble: Sequence[Instruction]) -> None:
    unconditional: set[str] = set()
    for entry in module.entry_points:
        function = module.functions.get(entry.function)
        strangers = [variable for variable in entry.interface if not _is_global_variable(module.definitions[variable])]
        if function is None or not function.blocks:
            cause = f"{entry.function!r} is not a function with a body"
        elif _type_of(module, function.definition).kind != "void":
            cause = "a kernel must return void"
        elif strangers:
            cause = f"{strangers[0]!r} in its interface is not a global variable"
        elif not entry.condition and entry.name in unconditional:
            cause = f"two kernels are named {entry.name!r}"
        else:
            unconditional.update([] if entry.condition else [entry.name])
            continue
        raise module.error(InvalidModuleError, entry.declaration, cause)
    functions = {entry.function for entry in module.entry_points}
    for inst in preamble:
        if inst.op in (Op.ExecutionMode, Op.ExecutionModeId) and inst.operands[0] not in functions:
            raise module.error(InvalidModuleError, inst, f"{inst.operands[0]!r} is not an entry point")


def check_annotations(module: Module, preamble: Sequence[Instruction]) -> None:
    definitions = module.definitions
    for inst in preamble:
        for operand in inst.operands:
            if type(operand) is Id and operand not in definitions:
                cause = f"{operand!r} is never defined"
                raise module.error(InvalidModuleError, inst, cause, "check that the file is complete, or rebuild it")
        try:
            if inst.op in _CHECKS:
                _CHECKS[inst.op](module, inst)
        except Mismatch as mismatch:
            raise module.error(InvalidModuleError, inst, str(mismatch)) from None
    _check_entry_points(module, preamble)
    if not module.entry_points and Capability.Linkage not in module.possible_capabilities:
        cause = "it has no entry point, and is not a library with the Linkage capability"
        raise InvalidModuleError(cause, place=module.source, remedy="check that the file is complete, or rebuild it")
