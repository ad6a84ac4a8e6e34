"""Check the global types, constants and variables."""

from collections.abc import Sequence

from anyspv.errors import UnsupportedError
from anyspv.spirv.binary import MAX_LITERAL_BITS
from anyspv.spirv.grammar import Capability, Enumerant, Op, StorageClass
from anyspv.spirv.instruction import NO_ID, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import ACCESS_CHAINS, CONSTANT_OPS, VARIABLE_OPS
from anyspv.spirv.types import TYPE_OPS, Type
from anyspv.spirv.validate.continuations import with_continuations
from anyspv.spirv.validate.instructions import Checker
from anyspv.spirv.validate.rules import Mismatch, require

MAX_TYPE_BYTES = 1 << 48
MAX_LANES = 4096

_ANY_WIDTH = {Capability.ArbitraryPrecisionIntegersINTEL, Capability.Int4TypeINTEL}
_ANY_LANES = {Capability.VectorAnyINTEL, Capability.LongVectorEXT}
_NUMBERS = frozenset({Op.Constant, Op.SpecConstant})
_FOLDABLE = ACCESS_CHAINS | {
    *(op for op in Op if op.category in ("Conversion", "Arithmetic", "Bit", "Relational_and_Logical", "Composite")),
    Op.PtrCastToCrossWorkgroupINTEL,
    Op.CrossWorkgroupCastToPtrINTEL,
    Op.CooperativeMatrixLengthKHR,
}


def _declares(module: Module, capabilities: set[Enumerant]) -> bool:
    return not capabilities.isdisjoint(module.possible_capabilities)


def _require_data(part: Type, role: str) -> None:
    require(part.kind not in ("void", "function"), "{} cannot be of type {}", role, part)


def _check_type(module: Module, inst: Instruction, declared: Type) -> None:
    if inst.op == Op.TypeInt:
        usual = declared.width in (8, 16, 32, 64)
        allowed = usual or (0 < declared.width <= MAX_LITERAL_BITS and _declares(module, _ANY_WIDTH))
        require(allowed, "an integer has 8, 16, 32 or 64 bits, not {}", declared.width)
        require(inst.operands[1] in (0, 1), "its signedness must be 0 or 1")
    elif inst.op == Op.TypeFloat:
        widths = (16, 32, 64) if declared.kind == "float" else (8, 16)
        require(declared.width in widths, "this float has one of {} bits, not {}", widths, declared.width)
    elif declared.kind == "vector":
        element = declared.element
        require(element.width or element.kind in ("bool", "pointer"), "a vector cannot hold {}", element)
        usual = declared.count in (2, 3, 4, 8, 16)
        allowed = usual or (0 < declared.count <= MAX_LANES and _declares(module, _ANY_LANES))
        require(allowed, "a vector has 2, 3, 4, 8 or 16 lanes, not {}", declared.count)
    elif declared.kind == "array":
        _require_data(declared.element, "an element")
        length = module.definitions[inst.operands[1]]
        require(
            length.op in CONSTANT_OPS and module.type_of(length.id).kind == "int",
            "its length must be a constant integer",
        )
        require(declared.count or length.op not in (Op.Constant, Op.ConstantNull), "its length must be at least 1")
    elif declared.kind == "struct":
        for member in declared.members:
            _require_data(member, "a member")
    elif declared.kind == "function":
        require(declared.members[0].kind != "function", "a function cannot return a function")
        for parameter in declared.members[1:]:
            _require_data(parameter, "a parameter")
    elif inst.op == Op.TypePointer:
        require(declared.pointee, "{!r} is not a type", declared.pointee_id)
    if declared.size > MAX_TYPE_BYTES:
        raise module.error(UnsupportedError, inst, f"the type is larger than {MAX_TYPE_BYTES} bytes", "make it smaller")


def _check_forward_pointer(inst: Instruction, pointer: Type) -> None:
    require(pointer.storage == inst.operands[1], "the pointer that it announces is into {} storage", pointer.storage)
    # Otherwise pointers could point to each other in a ring.
    require(not pointer.pointee or pointer.pointee.kind != "pointer", "it must announce a pointer to a struct")


def _check_number(checker: Checker, inst: Instruction) -> None:
    declared = checker.result_type(inst)
    require(declared.width, "the result must be an integer or float, but it is {}", declared)
    spare = inst.operands[0] >> declared.width
    signed = declared.kind == "int" and checker.module.definitions[inst.type].operands[1]
    require(not spare or signed, "the literal does not fit in {} bits", declared.width)


def _check_declaration(checker: Checker, inst: Instruction) -> None:
    module, op = checker.module, inst.op
    if op in _NUMBERS:
        _check_number(checker, inst)
        checker.visible[inst.id] = inst.type
    elif op == Op.TypeForwardPointer:
        _check_forward_pointer(inst, checker.types[inst.operands[0]])
        checker.visible[inst.operands[0]] = NO_ID
    else:
        checker.check([inst])
        if op in TYPE_OPS:
            _check_type(module, inst, checker.types[inst.id])
        elif op in VARIABLE_OPS:
            require(inst.operands[0] != StorageClass.Function, "a variable in Function storage must be in a function")
        elif op == Op.SpecConstantOp:
            inner, *operands = inst.operands
            require(inner in _FOLDABLE, "{} cannot be a constant expression", inner)
            checker.check_types(Instruction(inner, inst.type, inst.id, tuple(operands)), inst)


def check_declarations(checker: Checker, declarations: Sequence[Instruction]) -> None:
    """Afterwards the checker sees every global id."""
    module = checker.module
    early = (Op.String, Op.ExtInstImport, Op.Function)
    checker.visible.update((result, NO_ID) for result, inst in module.definitions.items() if inst.op in early)
    # Tables bring constants by the ten thousand, and any words will do for these types.
    whole_words = {inst.id for inst in module.with_opcode(Op.TypeInt, Op.TypeFloat) if inst.operands[0] in (32, 64)}
    visible, constant = checker.visible, Op.Constant
    for inst in with_continuations(module, declarations):
        if inst.op is constant and inst.type in whole_words:
            visible[inst.id] = inst.type
            continue
        try:
            _check_declaration(checker, inst)
        except Mismatch as mismatch:
            raise checker.error(inst, str(mismatch)) from None
