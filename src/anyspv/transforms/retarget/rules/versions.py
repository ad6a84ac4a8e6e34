"""Write what one version of SPIR-V has in the instructions of another."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from anyspv.spirv.grammar import Capability, Decoration, ExecutionMode, Kind, LinkageType, MemoryAccess, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.operands import kinds_of
from anyspv.spirv.types import Type
from anyspv.transforms.editor import Declined
from anyspv.transforms.merge import merge_equal
from anyspv.transforms.needs import COMPOSITE_SELECT, EQUAL_TARGETS, POINTER_VECTOR_CAST, TWO_MEMORY_OPERANDS
from anyspv.transforms.retarget.rules.base import Rewriter, rule

MAX_COPIED_MEMBERS = 16_384
_SPECIALISE = "give its specialisation constants values first, by `anyspv specialize`"

_SUCCESSORS = {
    Op.AtomicCompareExchangeWeak: Op.AtomicCompareExchange,
    Op.LessOrGreater: Op.FOrdNotEqual,
    Op.DecorateString: Op.Decorate,
    Op.MemberDecorateString: Op.MemberDecorate,
    Op.PoisonKHR: Op.Undef,
}
_LITERAL_DECORATIONS = {
    Decoration.AlignmentId: Decoration.Alignment,
    Decoration.MaxByteOffsetId: Decoration.MaxByteOffset,
}
_LITERAL_MODES = {
    ExecutionMode.LocalSizeId: ExecutionMode.LocalSize,
    ExecutionMode.LocalSizeHintId: ExecutionMode.LocalSizeHint,
    ExecutionMode.SubgroupsPerWorkgroupId: ExecutionMode.SubgroupsPerWorkgroup,
}


@rule("equivalents", *_SUCCESSORS, summary="used the equivalent instruction of the target's version")
def equivalents(inst: Instruction, edit: Rewriter) -> None:
    edit.change(inst, inst._replace(op=_SUCCESSORS[inst.op]))


def _fixed_values(inst: Instruction, edit: Rewriter) -> tuple[int, ...] | None:
    """The values of a decoration's or mode's parameters, unless specialisation may change them."""
    read = edit.literal if edit.module.spec_constants else edit.module.integer
    values = [read(parameter) for parameter in inst.operands[2:]]
    fixed = tuple(value for value in values if value is not None and value < 1 << 32)
    return fixed if len(fixed) == len(values) else None


@rule(
    "id-decorations", Op.DecorateId, *_LITERAL_DECORATIONS, summary="wrote the value as a literal, or dropped the hint"
)
def id_decorations(inst: Instruction, edit: Rewriter) -> None:
    target, decoration = inst.operands[:2]
    if decoration in _LITERAL_DECORATIONS and (values := _fixed_values(inst, edit)):
        edit.change(inst, Instruction(Op.Decorate, operands=(target, _LITERAL_DECORATIONS[decoration], *values)))
    elif decoration is Decoration.AlignmentId and edit.definitions[target].op is Op.Variable:
        raise Declined("a variable's alignment is not a fixed number", _SPECIALISE)
    elif decoration in (*_LITERAL_DECORATIONS, Decoration.AliasScopeINTEL, Decoration.NoAliasINTEL):
        edit.erase(inst)
    else:
        raise Declined(f"{decoration} has no literal form")


@rule("id-modes", Op.ExecutionModeId, *_LITERAL_MODES, summary="wrote the sizes as literals")
def id_modes(inst: Instruction, edit: Rewriter) -> None:
    function, mode = inst.operands[:2]
    if mode not in _LITERAL_MODES:
        raise Declined(f"{mode} has no literal form")
    if values := _fixed_values(inst, edit):
        edit.change(inst, Instruction(Op.ExecutionMode, operands=(function, _LITERAL_MODES[mode], *values)))
    elif mode is ExecutionMode.LocalSizeHintId:
        edit.erase(inst)
    else:
        raise Declined("the size is not a fixed number", _SPECIALISE)


def _address(pointer: Id, edit: Rewriter) -> Id:
    return edit.emit(Op.ConvertPtrToU, edit.int_type(64), pointer)


def _stride(pointers: Sequence[Id], edit: Rewriter) -> Id:
    """The size of the pointee. The consumer works it out, so an array's length may still be open."""
    size_type = edit.int_type(64)
    pointer = next((each for each in pointers if edit.module.type_of(each).pointee), None)
    if pointer is None:
        return edit.constant(size_type, 1)
    following = edit.apply(Op.PtrAccessChain, pointer, edit.constant(size_type, 1))
    return edit.apply(Op.ISub, _address(following, edit), _address(pointer, edit))


@rule(
    "pointer-arithmetic",
    Op.PtrEqual,
    Op.PtrNotEqual,
    Op.PtrDiff,
    Op.SizeOf,
    "missing-sizeof",
    summary="computed with the addresses as integers",
)
def pointer_arithmetic(inst: Instruction, edit: Rewriter) -> None:
    if inst.op is Op.SizeOf:
        size = edit.module.type_of(inst.operands[0]).pointee
        if not size or not size.size:
            raise Declined("the size is not a fixed number", _SPECIALISE)
        edit.replace(inst, edit.constant(inst.type, size.size))
        return
    left, right = (_address(pointer, edit) for pointer in inst.operands)
    if inst.op is Op.PtrDiff:
        elements = edit.apply(Op.SDiv, edit.apply(Op.ISub, left, right), _stride(inst.operands, edit))
        edit.replace(inst, edit.convert(Op.SConvert, inst.type, elements))
    else:
        edit.replace(inst, edit.compare(Op.IEqual if inst.op is Op.PtrEqual else Op.INotEqual, left, right))


@rule("pointer-bitcast", POINTER_VECTOR_CAST, summary="cast by way of an integer")
def pointer_bitcast(inst: Instruction, edit: Rewriter) -> None:
    (source,) = inst.operands
    if edit.lanes(inst.type) > 1:
        edit.replace(inst, edit.emit(Op.Bitcast, inst.type, _address(source, edit)))
    else:
        address = edit.emit(Op.Bitcast, edit.int_type(64), source)
        edit.replace(inst, edit.emit(Op.ConvertUToPtr, inst.type, address))


def _members(of_type: Type) -> Iterator[Type]:
    return iter(of_type.members) if of_type.kind == "struct" else (of_type.element for _ in range(of_type.count))


def _copy_members(inst: Instruction, edit: Rewriter) -> None:
    """Move each largest part whose type is the same on both sides."""
    (source,) = inst.operands
    result = edit.intern(Op.Undef, inst.type)
    stack: list[tuple[tuple[int, ...], Type, Type]] = [((), edit.module.type_of(source), edit.module.types[inst.type])]
    budget = MAX_COPIED_MEMBERS
    while stack:
        path, old, new = stack.pop()
        if old is new:
            result = edit.emit(
                Op.CompositeInsert, inst.type, edit.emit(Op.CompositeExtract, old.id, source, *path), result, *path
            )
            continue
        budget -= old.count or len(old.members)
        if budget < 0 or (old.kind == "array" and edit.literal(edit.definitions[old.id].operands[1]) is None):
            why = f"its layouts differ, and it has over {MAX_COPIED_MEMBERS} members or an open length"
            raise Declined(why, "copy it in a loop", [inst])
        stack += [((*path, n), *pair) for n, pair in enumerate(zip(_members(old), _members(new), strict=True))]
    edit.replace(inst, result)


@rule(
    "copy-logical",
    Op.CopyLogical,
    "bytewise-copy-logical",
    whole_module=True,
    summary="merged the two types, or copied member by member",
)
def copy_logical(edit: Rewriter) -> Module:
    merged = Rewriter(merge_equal(edit.module), edit.env, edit.version)
    declined: list[Declined] = []
    for inst in merged.module.instructions:
        if inst.op is Op.CopyLogical:
            try:
                _copy_members(inst, merged)
            except Declined as reason:
                declined.append(reason)
    if declined:
        raise Declined(declined[0].why, declined[0].remedy, [edit.definitions[each.sites[0].id] for each in declined])
    return merged.finish()


@rule("composite-select", COMPOSITE_SELECT, summary="selected lane by lane, or by a branch")
def composite_select(inst: Instruction, edit: Rewriter) -> None:
    condition, *choices = inst.operands
    if (lanes := edit.lanes(inst.type)) > 1:
        edit.change(inst, inst._replace(operands=(edit.splat(condition, lanes), *choices)))
        return

    def choose(entry: Id, condition: Id, chosen: Id, otherwise: Id) -> Id:
        taken, done = edit.new_id(), edit.new_id()
        edit.emit(Op.BranchConditional, NO_ID, condition, taken, done)
        edit.emit(Op.Label, NO_ID, result=taken)
        edit.emit(Op.Branch, NO_ID, done)
        edit.emit(Op.Label, NO_ID, result=done)
        return edit.apply(Op.Phi, chosen, taken, otherwise, entry)

    edit.replace(inst, edit.call(Op.Select, inst.type, inst.operands, choose))


@rule("memory-operands", TWO_MEMORY_OPERANDS, summary="kept one set of operands that holds for both sides")
def memory_operands(inst: Instruction, edit: Rewriter) -> None:
    first, second = (n for n, (kind, _) in enumerate(kinds_of(inst)) if isinstance(kind, Kind))
    target, source = inst.operands[first], inst.operands[second]
    if any(flag.capabilities and flag.version for flag in MemoryAccess.bits(target | source)):
        raise Declined("it uses the Vulkan memory model")
    mask = (target | source) & MemoryAccess.Volatile | target & source & MemoryAccess.Nontemporal
    # Where one side states no alignment, only a byte's is sure to hold for both.
    alignments = [inst.operands[n + 1] if inst.operands[n] & MemoryAccess.Aligned else 1 for n in (first, second)]
    edit.change(inst, inst._replace(operands=(*inst.operands[:first], mask | MemoryAccess.Aligned, min(alignments))))


@rule("equal-targets", EQUAL_TARGETS, whole_module=True, summary="branched without a condition")
def equal_targets(edit: Rewriter) -> Module:
    for before, inst in pairwise(edit.module.instructions):
        if inst.op is Op.BranchConditional and inst.operands[1] == inst.operands[2]:
            edit.change(inst, Instruction(Op.Branch, operands=inst.operands[1:2]))
            if before.op is Op.SelectionMerge:
                edit.erase(before)
    return edit.finish()


@rule("linkonce-odr", LinkageType.LinkOnceODR, summary="exported the definition in the plain way")
def linkonce_odr(inst: Instruction, edit: Rewriter) -> None:
    edit.change(inst, inst._replace(operands=(*inst.operands[:-1], LinkageType.Export)))


_REPEATED = {
    Op.ConstantCompositeReplicateEXT: Op.ConstantComposite,
    Op.SpecConstantCompositeReplicateEXT: Op.SpecConstantComposite,
    Op.CompositeConstructReplicateEXT: Op.CompositeConstruct,
}


@rule("replicated-composites", Capability.ReplicatedCompositesEXT, summary="listed every member")
def replicated_composites(inst: Instruction, edit: Rewriter) -> None:
    of_type = edit.module.types[inst.type]
    count = (
        edit.literal(edit.definitions[inst.type].operands[1])
        if of_type.kind == "array"
        else of_type.count or len(of_type.members)
    )
    if not count or count > MAX_COPIED_MEMBERS:
        raise Declined(f"it has over {MAX_COPIED_MEMBERS} members, or an open length")
    edit.change(inst, inst._replace(op=_REPEATED[inst.op], operands=inst.operands * count))
