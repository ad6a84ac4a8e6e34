"""What a module's code needs of its consumer, whatever the module declares."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from anyspv.spirv.grammar import (
    KINDS,
    VERSIONS,
    Capability,
    Decoration,
    Enumerant,
    GroupOperation,
    Op,
    OpenCLStd,
    StorageClass,
    Version,
)
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.operands import kinds_of, tokens_of
from anyspv.spirv.sections import VARIABLE_OPS


class Need(NamedTuple):
    """One feature. It takes one of its capabilities, and either its version or one of its extensions."""

    name: str
    capabilities: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()
    version: Version | None = VERSIONS[0]  # None if it is core in no version
    last_version: Version | None = None


Sites = Mapping[Need, list[Instruction]]

# Forms of instructions that the grammar does not tell apart.
HALF_VALUES = Need("half arithmetic", ("Float16",))
COMPOSITE_SELECT = Need("OpSelect of a composite by one condition", version=(1, 4))
TWO_MEMORY_OPERANDS = Need("separate memory operands for target and source", version=(1, 4))
POINTER_VECTOR_CAST = Need("OpBitcast between a pointer and a vector", version=(1, 5))
DYNAMIC_BROADCAST = Need("a broadcast from a lane that is not constant", version=(1, 5))
UNWRITTEN_VARIABLE = Need("NonWritable on a private variable", version=(1, 4))
EQUAL_TARGETS = Need("OpBranchConditional with equal targets", last_version=(1, 5))
NON_SEMANTIC = Need("a non-semantic instruction set", extensions=("SPV_KHR_non_semantic_info",), version=(1, 6))
RELAXED_PRINTF = Need(
    "a printf format outside constant memory", extensions=("SPV_EXT_relaxed_printf_string_address_space",), version=None
)


def token_name(token: Enumerant) -> str:
    return token.name if token.kind is Op else f"{token.kind.path} {token.name}"


def need_of(token: Enumerant) -> Need | None:
    """What the grammar says an opcode or enumerant takes. A capability needs itself."""
    return _need_of(token.kind.path, token)


@cache
def _need_of(kind: str, token: Enumerant) -> Need | None:
    if kind == "Capability":
        return Need(token.name, (token.name,))
    if kind == "PackedVectorFormat" or not (kind == "Op" or kind in KINDS):
        return None  # the instruction that holds it says enough
    # A token that is core nowhere and names no extension comes with its capability's.
    version = token.version or (None if token.extensions else VERSIONS[0])
    need = Need(token_name(token), token.capabilities, token.extensions, version, token.last_version)
    return None if need == Need(need.name) else need


def _takes(name: str, *capabilities: str) -> Need:
    return Need(name, tuple(Capability.by_name[capability].name for capability in capabilities))


def _integer_type(module: Module, inst: Instruction) -> Iterator[Need]:
    width = inst.operands[0]
    if width in (8, 16, 64):
        yield _takes(f"{width}-bit integers", f"Int{width}")
    elif width != 32:
        yield _takes(f"{width}-bit integers", "ArbitraryPrecisionIntegersINTEL", *["Int4TypeINTEL"] * (width == 4))


def _float_type(module: Module, inst: Instruction) -> Iterator[Need]:
    if inst.operands == (64,):
        yield _takes("double precision", "Float64")
    elif inst.operands == (16,):
        yield _takes("half storage", "Float16Buffer", "Float16")


def _vector_type(module: Module, inst: Instruction) -> Iterator[Need]:
    lanes = inst.operands[1]
    if lanes not in (2, 3, 4):
        yield _takes(f"vectors of {lanes}", "Vector16" if lanes in (8, 16) else "VectorAnyINTEL")
    if module.definitions[inst.operands[0]].op in (Op.TypePointer, Op.TypeUntypedPointerKHR):
        yield _takes("vectors of pointers", "MaskedGatherScatterINTEL")


def _matrix_type(module: Module, inst: Instruction) -> Iterator[Need]:
    if module.types[inst.operands[0]].is_bfloat:
        yield _takes("matrices of bfloat", "BFloat16CooperativeMatrixKHR")


def _float_dot(module: Module, inst: Instruction) -> Iterator[Need]:
    if module.types[inst.type].is_bfloat:
        yield _takes("dot products of bfloat", "BFloat16DotProductKHR")


def _image_type(module: Module, inst: Instruction) -> Iterator[Need]:
    yield _takes("images", "ImageBasic")
    if inst.operands[-1] is KINDS["AccessQualifier"].ReadWrite:
        yield _takes("read-write images", "ImageReadWrite")
    # No token tells where these are used, so the declaration is taken at its word.
    yield from (_takes(name, name) for name in ("Image1D", "ImageBuffer", "ImageMipmap") if name in module.capabilities)


def _atomic(module: Module, inst: Instruction) -> Iterator[Need]:
    value = inst.operands[-1] if inst.op is Op.AtomicStore else inst.id
    if value and module.type_of(value).kind == "int" and module.type_of(value).width == 64:
        yield _takes("64-bit atomics", "Int64Atomics")


def _float_atomic(module: Module, inst: Instruction) -> Iterator[Need]:
    result = module.types[inst.type]
    name = f"AtomicFloat{result.width}{'Add' if inst.op is Op.AtomicFAddEXT else 'MinMax'}EXT"
    extensions = ("SPV_EXT_shader_atomic_float_add",) if inst.op is Op.AtomicFAddEXT else ()
    capability = name if name in Capability.by_name else "AtomicFloat16VectorNV"
    yield Need(inst.op.name, (capability,), extensions, None if extensions else VERSIONS[0])


def _dot_product(module: Module, inst: Instruction) -> Iterator[Need]:
    vector = module.type_of(inst.operands[0])
    if vector.kind != "vector":
        yield _takes(inst.op.name, "DotProductInput4x8BitPacked")
    elif (vector.count, vector.element.width) == (4, 8):
        yield _takes(inst.op.name, "DotProductInput4x8Bit", "DotProductInputAll")
    else:
        yield _takes(inst.op.name, "DotProductInputAll")


def _group_arithmetic(module: Module, inst: Instruction) -> Iterator[Need]:
    if inst.operands[1] in (GroupOperation.Reduce, GroupOperation.InclusiveScan, GroupOperation.ExclusiveScan):
        yield _takes(inst.op.name, "GroupNonUniformArithmetic")


def _broadcast(module: Module, inst: Instruction) -> Iterator[Need]:
    if module.definitions[inst.operands[2]].op.category != "Constant-Creation":
        yield DYNAMIC_BROADCAST


def _select(module: Module, inst: Instruction) -> Iterator[Need]:
    if (
        module.types[inst.type].kind in ("vector", "array", "struct")
        and module.type_of(inst.operands[0]).kind == "bool"
    ):
        yield COMPOSITE_SELECT


def _bitcast(module: Module, inst: Instruction) -> Iterator[Need]:
    kind = module.types[inst.type].kind
    if kind in ("pointer", "vector") and {kind, module.type_of(inst.operands[0]).kind} == {"pointer", "vector"}:
        yield POINTER_VECTOR_CAST


def _copy(module: Module, inst: Instruction) -> Iterator[Need]:
    if sum(not isinstance(kind, str) for kind, _ in kinds_of(inst)) > 1:
        yield TWO_MEMORY_OPERANDS


def _branch(module: Module, inst: Instruction) -> Iterator[Need]:
    if inst.operands[1] == inst.operands[2]:
        yield EQUAL_TARGETS


def _extended(module: Module, inst: Instruction) -> Iterator[Need]:
    prints = inst.operands[1] is OpenCLStd.printf
    if prints and module.type_of(inst.operands[2]).storage is not StorageClass.UniformConstant:
        yield RELAXED_PRINTF


def _decoration(module: Module, inst: Instruction) -> Iterator[Need]:
    if inst.operands[1] is Decoration.NonWritable and module.definitions[inst.operands[0]].op in VARIABLE_OPS:
        yield UNWRITTEN_VARIABLE


def _import(module: Module, inst: Instruction) -> Iterator[Need]:
    if inst.operands[0].startswith("NonSemantic."):
        yield NON_SEMANTIC


DOT_OPS = (Op.SDot, Op.UDot, Op.SUDot, Op.SDotAccSat, Op.UDotAccSat, Op.SUDotAccSat)
FLOAT_ATOMIC_OPS = (Op.AtomicFAddEXT, Op.AtomicFMinEXT, Op.AtomicFMaxEXT)

_BY_FORM: dict[Enumerant, Callable[[Module, Instruction], Iterator[Need]]] = {
    **{op: _atomic for op in Op if op.category == "Atomic"},
    **{op: _group_arithmetic for op in Op if "GroupNonUniformArithmetic" in op.capabilities},
    **dict.fromkeys(FLOAT_ATOMIC_OPS, _float_atomic),
    **dict.fromkeys(DOT_OPS, _dot_product),
    Op.TypeInt: _integer_type,
    Op.TypeFloat: _float_type,
    Op.TypeVector: _vector_type,
    Op.TypeCooperativeMatrixKHR: _matrix_type,
    Op.TypeImage: _image_type,
    Op.GroupNonUniformBroadcast: _broadcast,
    Op.GroupNonUniformQuadBroadcast: _broadcast,
    Op.Dot: _float_dot,
    Op.Select: _select,
    Op.Bitcast: _bitcast,
    Op.CopyMemory: _copy,
    Op.CopyMemorySized: _copy,
    Op.BranchConditional: _branch,
    Op.Decorate: _decoration,
    Op.ExtInst: _extended,
    Op.ExtInstImport: _import,
}
DECLARING_OPS = frozenset({Op.Capability, Op.Extension, Op.ConditionalCapabilityINTEL, Op.ConditionalExtensionINTEL})
_WITH_ENUMERANTS = {op for op in Op if any(slot.kind in KINDS for slot in op.slots)} - DECLARING_OPS | {
    Op.SpecConstantOp
}


def _by_token(instructions: list[Instruction]) -> Iterator[tuple[Enumerant, list[Instruction]]]:
    """The enumerants in instructions of one opcode. The grammar is asked once for all that differ only in ids."""
    alike = defaultdict(list)
    for inst in instructions:
        alike[tuple([operand for operand in inst.operands if type(operand) not in (Id, str)])].append(inst)
    for group in alike.values():
        yield from ((token, group) for token in tokens_of(group[0])[1:] if token.kind is not Capability)


def half_types(module: Module) -> set[Id]:
    """Half, and the vectors, arrays and structs that hold one."""
    found: set[Id] = set()
    for declared in module.types.values():
        holds = declared.kind != "function" and any(member.id in found for member in declared.members)
        if holds or (declared.kind, declared.width) == ("float", 16):
            found.add(declared.id)
    return found


def needs_of(module: Module) -> Sites:
    """Each feature with the instructions that use it."""
    sites: dict[Need, list[Instruction]] = defaultdict(list)
    for op in module.opcodes:
        need = need_of(op)
        if not (need or op in _WITH_ENUMERANTS or op in _BY_FORM):
            continue
        instructions = module.with_opcode(op)
        if need and op not in FLOAT_ATOMIC_OPS:
            sites[need] += instructions
        if op in _WITH_ENUMERANTS:
            for token, group in _by_token(instructions):
                if need := need_of(token):
                    sites[need] += group
        if form := _BY_FORM.get(op):
            for inst in instructions:
                for need in form(module, inst):
                    sites[need].append(inst)
    if any(inst.operands == (16,) for inst in module.with_opcode(Op.TypeFloat)):
        halves = half_types(module)
        # Float16Buffer allows a pointer to half, and nothing else made from it.
        if uses := [
            inst
            for inst in module.instructions
            if inst.type in halves or (inst.id in halves and inst.op is not Op.TypeFloat)
        ]:
            sites[HALF_VALUES] = sorted(uses, key=lambda inst: inst.op.category != "Arithmetic")
    if not module.entry_points:
        sites[_takes("a module without entry points", "Linkage")] = module.with_opcode(Op.MemoryModel)
    return dict(sites)
