"""Work-item functions, mathematics, conversions, comparisons and vector loads."""

from anyspv.environments.translated import TRAPS
from anyspv.spirv.grammar import (
    KINDS,
    BuiltIn,
    Decoration,
    Enumerant,
    FPRoundingMode,
    LinkageType,
    Op,
    OpenCLStd,
    Scope,
    StorageClass,
)
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.transforms.builtin_calls.call import Call, any_of, rewrites
from anyspv.transforms.builtin_calls.names import GROUP_SCOPES, PER_DIMENSION, RELATIONS, WORK_ITEM

_ROUNDING = "(?:_(rt[eznp]))?"
_NUMBER = r"(u?)(?:char|short|int|long|half|float|double)\d*"
_STD_NAMES = {function.name.removeprefix("s_").removeprefix("u_") for function in OpenCLStd} - {"printf"}
_FLOAT_SPELLINGS = {"min": "fmin_common", "max": "fmax_common", "clamp": "fclamp"}
# A scalar argument stands for a vector of it in these.
_SPLATS = frozenset({"min", "max", "clamp", "fmin", "fmax", "mix", "step", "smoothstep", "ldexp"})
_INTEGER_OUTPUTS = ("frexp", "remquo", "lgamma_r")
_FLOAT_OUTPUTS = ("fract", "modf", "sincos")
_BIT_FUNCTIONS = {
    "bitfield_insert": Op.BitFieldInsert,
    "bitfield_extract_signed": Op.BitFieldSExtract,
    "bitfield_extract_unsigned": Op.BitFieldUExtract,
    "bit_reverse": Op.BitReverse,
}
_SPACES = {"global": StorageClass.CrossWorkgroup, "local": StorageClass.Workgroup, "private": StorageClass.Function}


@rewrites(any_of(WORK_ITEM))
@rewrites("__spirv_BuiltIn" + any_of(builtin.name for builtin in WORK_ITEM.values()) + "(?:KHR)?")
@rewrites(r"__spirv_BuiltIn(SubDeviceIDINTEL|GlobalHWThreadIDINTEL)")
def _work_item(call: Call, name: str) -> Id:
    edit, builtin = call.edit, WORK_ITEM.get(name) or BuiltIn.by_name[name]
    if builtin not in call.declared:
        held = edit.vector_type(call.type, 3) if builtin in PER_DIMENSION.values() and call.arguments else call.type
        variable = edit.declare(Op.Variable, edit.pointer_type(StorageClass.Input, held), StorageClass.Input)
        edit.decorate(variable, Decoration.BuiltIn, builtin)
        edit.decorate(variable, Decoration.LinkageAttributes, f"__spirv_BuiltIn{builtin}", LinkageType.Import)
        call.declared[builtin] = variable
    variable = call.declared[builtin]
    held = edit.definitions[edit.type_of(variable)].operands[1]
    value = edit.emit(Op.Load, held, variable)
    if call.arguments:
        (index,), element = call.arguments, edit.scalar(held)
        # Past the last dimension an id is 0, and a size or count is 1.
        beyond = edit.constant(element, builtin.name.endswith("Size") or builtin == BuiltIn.NumWorkgroups)
        if (known := edit.literal(index)) is not None:
            value = edit.emit(Op.CompositeExtract, element, value, known) if known < edit.lanes(held) else beyond
        else:
            within = edit.compare(Op.ULessThan, index, edit.constant(edit.type_of(index), edit.lanes(held)))
            index = edit.select(within, index, edit.constant(edit.type_of(index), 0))
            value = edit.select(within, edit.emit(Op.VectorExtractDynamic, element, value, index), beyond)
    return edit.convert(Op.UConvert, call.type, value)


def _splat(call: Call, value: Id) -> Id:
    edit, lanes = call.edit, call.edit.lanes(call.type)
    if edit.lanes(edit.type_of(value)) == lanes:
        return value
    return edit.emit(Op.CompositeConstruct, edit.vector_type(edit.type_of(value), lanes), *[value] * lanes)


@rewrites(r"(?:__spirv_ocl_)?vload(a?_half)?(?:n|\d+)?(?:__?R\w+)?")
def _vector_load(call: Call, half: str | None) -> Id:
    edit, (offset, address) = call.edit, call.arguments[:2]
    address = edit.point_at(edit.float_type(16) if half else edit.scalar(call.type), address)
    if edit.lanes(call.type) == 1:
        return edit.std(OpenCLStd.vload_half, call.type, offset, address)
    return edit.std(OpenCLStd.by_name[f"vload{half or ''}n"], call.type, offset, address, edit.lanes(call.type))


@rewrites(rf"(?:__spirv_ocl_)?vstore(a?_half)?(?:n|\d+)?(?:_r)?{_ROUNDING}")
def _vector_store(call: Call, half: str | None, rounding: str | None) -> Id:
    edit, (value, offset, address, *given) = call.edit, call.arguments
    modes = [FPRoundingMode.by_value[call.literal(mode)] for mode in given]
    modes += [FPRoundingMode.by_name[rounding.upper()]] if rounding else []
    address = edit.point_at(edit.float_type(16) if half else edit.scalar(edit.type_of(value)), address)
    name = "vstore_half" if edit.lanes(edit.type_of(value)) == 1 else f"vstore{half or ''}n"
    return edit.std(OpenCLStd.by_name[name + "_r" * len(modes)], call.type, value, offset, address, *modes)


@rewrites(r"(?:__spirv_ocl_)?printf")
def _printf(call: Call) -> Id:
    text = call.edit.point_at(call.edit.int_type(8), call.arguments[0])
    return call.edit.std(OpenCLStd.printf, call.type, text, *call.arguments[1:])


@rewrites(r"(?:__spirv_ocl_)?prefetch|intel_sub_group_block_prefetch\w*")
def _prefetch(call: Call) -> Id:
    return NO_ID


@rewrites(any_of(_STD_NAMES))
@rewrites(f"__spirv_ocl_{any_of(set(OpenCLStd.by_name) - {'printf'})}(?:__?R\\w+)?")
def _standard(call: Call, name: str) -> Id:
    edit, arguments, spelling = call.edit, call.arguments, name
    if call.is_float(call.type):
        spelling = _FLOAT_SPELLINGS.get(name, name)
    if spelling not in OpenCLStd.by_name:
        spelling = f"{'u' if call.name.unsigned else 's'}_{name}"
    if name in _SPLATS:
        arguments = [_splat(call, argument) for argument in arguments]
    if name in _INTEGER_OUTPUTS + _FLOAT_OUTPUTS:
        held = call.type if name in _FLOAT_OUTPUTS else edit.int_type(32, edit.lanes(call.type))
        arguments = [*arguments[:-1], edit.point_at(held, arguments[-1])]
    return edit.std(OpenCLStd.by_name[spelling], call.type, *arguments)


def _converted(call: Call, name: str, saturates: str | None, rounding: str | None) -> Id:
    result = call.emit(Op.by_name[f"Op{name}"], *call.arguments)
    if saturates and not call.is_float(call.type):
        call.edit.decorate(result, Decoration.SaturatedConversion)
    if rounding and "F" in name:
        call.edit.decorate(result, Decoration.FPRoundingMode, FPRoundingMode.by_name[rounding.upper()])
    return result


rewrites(rf"__spirv_(Convert[FSU]To[FSU]|[FSU]Convert|SatConvert[SU]To[SU])(?:_R\w+?)?(_sat)?{_ROUNDING}")(_converted)


@rewrites(f"convert_{_NUMBER}(_sat)?{_ROUNDING}")
def _convert(call: Call, unsigned: str, saturates: str | None, rounding: str | None) -> Id:
    (value,), target = call.arguments, "F" if call.is_float(call.type) else "U" if unsigned else "S"
    source = call.pick("SUF", call.edit.type_of(value))
    if source != target and "F" in (source, target):
        return _converted(call, f"Convert{source}To{target}", saturates, rounding)
    if source != target and saturates:
        return _converted(call, f"SatConvert{source}To{target}", None, None)
    return value if call.edit.type_of(value) == call.type else _converted(call, f"{source}Convert", saturates, rounding)


@rewrites(any_of(RELATIONS))
def _relation(call: Call, name: str) -> Id:
    return call.from_bool(call.edit.compare(RELATIONS[name], *call.arguments))


@rewrites("(any|all)")
def _any_or_all(call: Call, name: str) -> Id:
    edit, (value,) = call.edit, call.arguments
    signs = edit.compare(Op.SLessThan, value, edit.constant(edit.type_of(value), 0))
    if edit.lanes(edit.type_of(value)) > 1:
        signs = edit.emit(Op.Any if name == "any" else Op.All, edit.bool_type(), signs)
    return call.from_bool(signs)


@rewrites(any_of(_BIT_FUNCTIONS))
def _bits(call: Call, name: str) -> Id:
    return call.emit(_BIT_FUNCTIONS[name], *call.arguments)


def _signed_dot(call: Call, signs: str, *format_: Enumerant) -> Id:
    first, second, *total = call.arguments
    name = {"uu": "U", "ss": "S"}.get(signs, "SU") + "Dot" + "AccSat" * len(total)
    return call.emit(
        Op.by_name[f"Op{name}"], *((second, first) if signs == "us" else (first, second)), *total, *format_
    )


@rewrites("dot(?:_acc_sat)?_4x8packed_([su]{2})_u?int")
def _packed_dot(call: Call, signs: str) -> Id:
    return _signed_dot(call, signs, KINDS["PackedVectorFormat"].PackedVectorFormat4x8Bit)


@rewrites("dot(?:_acc_sat)?")
def _dot(call: Call) -> Id:
    """Of integers, the mangled name repeats the first type (S_) unless the signs differ."""
    first, second = call.arguments[:2]
    if call.is_float(call.type):
        return call.emit(Op.FMul if call.edit.type_of(first) == call.type else Op.Dot, first, second)
    own, other = "us" if call.name.unsigned else "su"
    return _signed_dot(call, own + (own if "S_" in call.name.symbol else other))


@rewrites(r"intel_convert_(as_)?bfloat16\d*_(?:as_ushort|float)\d*")
def _bfloat_bits(call: Call, from_bits: str | None) -> Id:
    return call.emit(Op.ConvertBF16ToFINTEL if from_bits else Op.ConvertFToBF16INTEL, *call.arguments)


@rewrites("clock_read_(?:hilo_)?(device|work_group|sub_group)")
def _clock(call: Call, scope: str) -> Id:
    return call.emit(Op.ReadClockKHR, call.edit.uint(GROUP_SCOPES.get(scope, Scope.Device)))


@rewrites("(?:__)?to_" + any_of(_SPACES))
@rewrites("__spirv_GenericCastToPtrExplicit_To" + any_of(map(str.title, _SPACES)))
def _to_space(call: Call, space: str) -> Id:
    address = call.edit.point_at(call.edit.definitions[call.type].operands[1], call.arguments[0])
    return call.emit(Op.GenericCastToPtrExplicit, address, _SPACES[space.lower()])


@rewrites(any_of([*TRAPS, "__spirv_AbortKHR"]))
def _trap(call: Call, name: str) -> Id:
    call.edit.trap()
    return NO_ID
