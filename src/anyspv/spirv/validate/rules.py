"""The checks that a signature cannot express: indices, counts, literals and calls.

A rule runs after the signature has matched. It gets the types of the result and of each id operand.
"""

from collections.abc import Callable, Iterable, Sequence

from anyspv.spirv.grammar import Enumerant, GroupOperation, MemoryAccess, Op, OpenCLStd, Scope, StorageClass
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.operands import kinds_of
from anyspv.spirv.sections import ACCESS_CHAINS, CONSTANT_OPS, VARIABLE_OPS
from anyspv.spirv.types import Type
from anyspv.spirv.validate.constraints import NO_VALUE, VALUE, same

Types = Sequence[Type]
Rule = Callable[[Module, Instruction, Types], None]

RULES: dict[Enumerant, list[Rule]] = {}
LOOKS_AT_VALUES: set[Enumerant] = set()
"""The opcodes whose verdict depends on which ids the operands are, not only on their types."""

MAX_ALIGNMENT = 1 << 29  # LLVM's tightest limit, that on a parameter
_UNDEFINED_LANE = 0xFFFFFFFF
_UNTYPED_CHAINS = {op for op in ACCESS_CHAINS if op.name.startswith("OpUntyped")}


class Mismatch(Exception):
    """The cause of an InvalidModuleError."""


def require(condition: object, cause: str, *details: object) -> None:
    """`details` fill the braces in `cause`, and only on failure, because spelling a type takes long."""
    if not condition:
        raise Mismatch(cause.format(*details))


def require_same(what: str, found: Type, wanted: Type) -> None:
    if not same(found, wanted):
        raise Mismatch(
            f"{what} must be {wanted} ({wanted.id!r}), but it is {found}" + f" ({found.id!r})" * bool(found.id)
        )


def differ_in_pointee(found: Type, wanted: Type) -> bool:
    """LLVM's pointers have no pointee, so its back end leaves out the casts between them in global initialisers."""
    return found.kind == "pointer" and found.storage == wanted.storage and not same(found, wanted)


def require_alignment(alignment: int) -> None:
    valid = alignment.bit_count() == 1 and alignment <= MAX_ALIGNMENT
    require(valid, "an alignment must be a power of two up to {}, not {}", MAX_ALIGNMENT, alignment)


def _rule(*ops: Enumerant, looks_at_values: bool = False) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for op in ops:
            RULES.setdefault(op, []).append(rule)
        LOOKS_AT_VALUES.update(ops if looks_at_values else ())
        return rule

    return register


def _taking(kind: str) -> list[Enumerant]:
    return [op for op in Op if any(slot.kind == kind for slot in op.slots)]


def _fixed_count(module: Module, composite: Type) -> int | None:
    """How many parts it has, or None for an array whose length can be specialised."""
    if composite.kind == "struct":
        return len(composite.members)
    if composite.kind == "array":
        length = module.definitions[composite.id].operands[1]
        return composite.count if module.definitions[length].op == Op.Constant else None
    return composite.count


def _part(composite: Type, index: int) -> Type:
    require(composite.kind in ("struct", "array", "vector"), "it indexes into {}, which is not a composite", composite)
    if composite.kind != "struct":
        return composite.element
    require(index < len(composite.members), "index {} is past the end of {}", index, composite)
    return composite.members[index]


def _part_at(module: Module, composite: Type, indices: Sequence[int]) -> Type:
    require(indices, "it needs at least one index")
    for index in indices:
        part, count = _part(composite, index), _fixed_count(module, composite)
        require(count is None or index < count, "index {} is past the end of {}", index, composite)
        composite = part
    return composite


@_rule(Op.CompositeExtract)
def _extract(module: Module, inst: Instruction, types: Types) -> None:
    require_same("the result", types[0], _part_at(module, types[1], inst.operands[1:]))


@_rule(Op.CompositeInsert)
def _insert(module: Module, inst: Instruction, types: Types) -> None:
    require_same("the composite", types[2], types[0])
    require_same("the inserted object", types[1], _part_at(module, types[0], inst.operands[2:]))


@_rule(Op.CompositeConstruct, Op.ConstantComposite, Op.SpecConstantComposite)
def _construct(module: Module, inst: Instruction, types: Types) -> None:
    result, parts = types[0], types[1:]
    require(result.kind in ("struct", "array", "vector"), "the result must be a composite, but it is {}", result)
    if result.kind == "vector" and inst.op == Op.CompositeConstruct:  # this one joins shorter vectors too
        parts = [lane for part in parts for lane in ([part.element] * part.count if part.kind == "vector" else [part])]
    count = _fixed_count(module, result)
    require(count in (None, len(parts)), "{} has {} parts, but {} are given", result, count, len(parts))
    for index, part in enumerate(parts):
        wanted = result.members[index if result.kind == "struct" else 0]
        if part is not wanted and (inst.op == Op.CompositeConstruct or not differ_in_pointee(part, wanted)):
            require_same(f"part {index}", part, wanted)


@_rule(Op.CompositeConstructReplicateEXT, Op.ConstantCompositeReplicateEXT, Op.SpecConstantCompositeReplicateEXT)
def _replicate(module: Module, inst: Instruction, types: Types) -> None:
    for index in range(max(1, len(types[0].members))):
        require_same("the value", types[1], _part(types[0], index))


@_rule(Op.VectorShuffle)
def _shuffle(module: Module, inst: Instruction, types: Types) -> None:
    chosen, available = inst.operands[2:], types[1].count + types[2].count
    require(len(chosen) == types[0].count, "the result has {} lanes, but {} are chosen", types[0].count, len(chosen))
    for lane in chosen:
        require(lane < available or lane == _UNDEFINED_LANE, "lane {} is past the {} of its operands", lane, available)


@_rule(Op.CopyLogical)
def _copy_logical(module: Module, inst: Instruction, types: Types) -> None:
    cause = "{} and {} are not structs or arrays of the same shape"
    require(types[0].kind in ("struct", "array"), cause, types[1], types[0])
    pending, seen = [(types[0], types[1])], set()
    while pending:
        left, right = pending.pop()
        if (left.id, right.id) not in seen and not same(left, right):
            seen.add((left.id, right.id))
            shapes = {(t.kind, t.count, len(t.members)) for t in (left, right)}
            require(len(shapes) == 1 and left.kind in ("struct", "array"), cause, types[1], types[0])
            pending += zip(left.members, right.members, strict=True)


@_rule(Op.ConditionalCopyObjectINTEL)
def _conditional_copy(module: Module, inst: Instruction, types: Types) -> None:
    require(len(types) > 1 and len(types) % 2, "it takes pairs of a condition and a value")
    for condition, value in zip(types[1::2], types[2::2], strict=True):
        require(condition.kind == "bool", "a condition must be a Boolean, but it is {}", condition)
        require_same("each value", value, types[0])


def _declared_type(module: Module, operand: Id) -> Type:
    require(operand in module.types and VALUE.test(module.types[operand], ()), "{!r} must be a type of data", operand)
    return module.types[operand]


@_rule(*ACCESS_CHAINS, looks_at_values=True)
def _access_chain(module: Module, inst: Instruction, types: Types) -> None:
    untyped = inst.op in _UNTYPED_CHAINS
    result, base, first = types[0], types[1 + untyped], 1 + untyped
    if result.kind != "pointer" or base.kind != "pointer" or result.storage != base.storage:
        raise Mismatch(f"the base and the result must be pointers into one storage class, not {base} and {result}")
    reached = _declared_type(module, inst.operands[0]) if untyped else base.pointee
    if reached is None or reached.kind in ("void", "function"):
        raise Mismatch(f"the base must point to a type of data, but it is {base}")
    steps_over_base = "PtrAccessChain" in inst.op.name
    for index, index_type in zip(inst.operands[first:], types[first + 1 :], strict=True):
        if index_type.kind != "int":
            raise Mismatch(f"the index {index!r} must be an integer, but it is {index_type}")
        if steps_over_base:
            steps_over_base = False
        elif reached.kind == "struct":
            member = module.integer(index) if module.definitions[index].op in (Op.Constant, Op.ConstantNull) else None
            require(member is not None, "the index {!r} into a struct must be an OpConstant", index)
            reached = _part(reached, member or 0)
        else:
            reached = _part(reached, 0)
    if result.pointee:
        require_same("what the result points to", result.pointee, reached)


@_rule(*VARIABLE_OPS, looks_at_values=True)
def _variable(module: Module, inst: Instruction, types: Types) -> None:
    pointer, (storage, *rest) = types[0], inst.operands
    require(pointer.storage == storage, "the result must be a pointer into {} storage, but it is {}", storage, pointer)
    require(storage != StorageClass.Generic, "a variable cannot be in Generic storage")
    require((pointer.pointee is None) == (inst.op == Op.UntypedVariableKHR), "it cannot have the type {}", pointer)
    require(pointer.pointee or rest, "it needs a data type")
    held = _declared_type(module, pointer.pointee_id or rest.pop(0))
    if rest:
        fixed = module.definitions[rest[0]]
        is_global = fixed.op in VARIABLE_OPS and fixed.operands[0] != StorageClass.Function
        require(is_global or fixed.op in CONSTANT_OPS or fixed.op == Op.Undef, "its initialiser must be a constant")
        if storage == StorageClass.Function or not differ_in_pointee(types[-1], held):
            require_same("the initialiser", types[-1], held)


@_rule(Op.GenericCastToPtrExplicit)
def _explicit_cast(module: Module, inst: Instruction, types: Types) -> None:
    require(types[0].storage == inst.operands[1], "the result must point into {} storage", inst.operands[1])


@_rule(Op.PtrEqual, Op.PtrNotEqual)
def _comparable(module: Module, inst: Instruction, types: Types) -> None:
    require(types[1].storage == types[2].storage, "both pointers must be into one storage class")


@_rule(Op.CopyMemory)
def _sized_copy(module: Module, inst: Instruction, types: Types) -> None:
    require(types[1].pointee or types[2].pointee, "one of the pointers must have a type, which gives the size")


@_rule(*_taking("MemoryAccess"))
def _aligned(module: Module, inst: Instruction, types: Types) -> None:
    for index, (kind, operand) in enumerate(kinds_of(inst)):
        if kind is MemoryAccess and operand & MemoryAccess.Aligned:
            require_alignment(inst.operands[index + 1])


@_rule(*_taking("IdScope"), looks_at_values=True)
def _known_scope(module: Module, inst: Instruction, types: Types) -> None:
    for slot, operand in zip(inst.op.slots, inst.operands, strict=False):
        if slot.kind == "IdScope" and (scope := module.integer(operand)) is not None:
            require(scope in Scope.by_value, "{} is not a scope", scope)


@_rule(*(op for op in _taking("GroupOperation") if op.slots[-1].quantifier))
def _clustered(module: Module, inst: Instruction, types: Types) -> None:
    if inst.operands[1] == GroupOperation.ClusteredReduce:
        require(len(types) == 4 and types[3].kind == "int", "a clustered reduction needs an integer cluster size")


@_rule(*_taking("PackedVectorFormat"))
def _dot_product(module: Module, inst: Instruction, types: Types) -> None:
    packed = type(inst.operands[-1]) is not Id
    require(packed == (types[1].kind == "int"), "scalar operands need a packed vector format, and vectors take none")
    require(not packed or types[1].width == 32, "packed operands must be 32-bit integers")
    require(types[0].width >= (8 if packed else types[1].scalar.width), "the result is narrower than the operands")


@_rule(Op.ExtInst)
def _opencl_std(module: Module, inst: Instruction, types: Types) -> None:
    require(all(VALUE.test(operand, ()) for operand in types[1:]), "each operand must be a value")
    if inst.operands[1] in (OpenCLStd.vloadn, OpenCLStd.vload_halfn, OpenCLStd.vloada_halfn):
        require(inst.operands[-1] == (types[0].count or 1), "it loads {} lanes into {}", inst.operands[-1], types[0])


def require_arguments(function: Type, result: Type, arguments: Iterable[Type], what: str) -> None:
    returned, *parameters = function.members
    given = list(arguments)
    require_same("the result", result, returned)
    require(len(given) == len(parameters), "the function's type has {} parameters, not {}", len(parameters), len(given))
    for index, (argument, parameter) in enumerate(zip(given, parameters, strict=True)):
        require_same(f"{what} {index}", argument, parameter)


def function_type(module: Module, definition: Instruction) -> Type:
    declared = module.types.get(definition.operands[1], NO_VALUE)
    require(declared.kind == "function", "{!r} is not a function type", definition.operands[1])
    return declared


@_rule(Op.FunctionCall, looks_at_values=True)
def _call(module: Module, inst: Instruction, types: Types) -> None:
    callee = module.definitions[inst.operands[0]]
    require(callee.op == Op.Function, "{!r} is not a function", callee.id)
    require_arguments(function_type(module, callee), types[0], types[2:], "argument")


@_rule(
    *(
        op
        for op in CONSTANT_OPS
        if op.name.endswith(("True", "False", "TargetINTEL", "ArchitectureINTEL", "CapabilitiesINTEL"))
    )
)
def _boolean_constant(module: Module, inst: Instruction, types: Types) -> None:
    require(types[0].kind == "bool", "the result must be a Boolean, but it is {}", types[0])


@_rule(Op.Line, looks_at_values=True)
def _line(module: Module, inst: Instruction, types: Types) -> None:
    require(module.definitions[inst.operands[0]].op == Op.String, "its file must be an OpString")


@_rule(Op.ConstantNull)
def _null(module: Module, inst: Instruction, types: Types) -> None:
    require(VALUE.test(types[0], ()), "{} has no null value", types[0])


@_rule(Op.CompositeConstruct)
def _matrix_filling(module: Module, inst: Instruction, types: Types) -> None:
    declared = module.definitions[inst.type]
    if declared.op is Op.TypeCooperativeMatrixKHR:
        require([each.id for each in types[1:]] == [declared.operands[0]], "a matrix is made from one of its elements")


FOR_ANY_TYPE = frozenset({_aligned, _matrix_filling, _call})
"""The rules that also hold for matrices and bfloats."""
