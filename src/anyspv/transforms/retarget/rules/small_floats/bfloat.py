"""bfloat16, which is the upper half of a float."""

from anyspv.spirv.grammar import KINDS, Capability, Decoration, Enumerant, FPRoundingMode, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.editor import Editor
from anyspv.transforms.retarget.rules.base import Rewriter, rule
from anyspv.transforms.retarget.rules.expressions import Code, Value
from anyspv.transforms.retarget.rules.small_floats.widening import Widening

_ENCODING = KINDS["FPEncoding"].BFloat16KHR
_QUIET_BIT = 1 << 22


def _to_float(edit: Editor, value: Id) -> Id:
    bits = Value(Code(edit), value).cast(Op.UConvert, edit.int_type(32)) << 16
    return bits.cast(Op.Bitcast, edit.float_type(32)).id


def _increment(bits: Value, mode: Enumerant) -> Value:
    """What to add before the lower half is cut off."""
    if mode is FPRoundingMode.RTE:
        return ((bits >> 16) & 1) + 0x7FFF
    outwards = 0xFFFF * (mode is FPRoundingMode.RTP), 0xFFFF * (mode is FPRoundingMode.RTN)
    return bits.like(outwards[0]).unless(bits < 0, outwards[1])


def _from_float(edit: Editor, value: Id, to_type: Id, mode: Enumerant = FPRoundingMode.RTE) -> Id:
    bits = Value(Code(edit), value).cast(Op.Bitcast, edit.int_type(32))
    # Rounding or cutting a NaN's payload could leave an infinity, so set its quiet bit instead.
    chosen = (bits + _increment(bits, mode)).unless((bits & 0x7FFF_FFFF) > 0x7F80_0000, bits | _QUIET_BIT)
    return edit.emit(Op.UConvert, to_type, (chosen >> 16).id)


@rule("bfloat16", Capability.BFloat16ConversionINTEL, summary="converted on the bits, rounding to nearest even")
def bfloat_conversions(inst: Instruction, edit: Rewriter) -> None:
    (value,) = inst.operands
    edit.replace(
        inst, _to_float(edit, value) if inst.op is Op.ConvertBF16ToFINTEL else _from_float(edit, value, inst.type)
    )


class _Bfloats(Widening):
    name, fraction_bits = "bfloats", 7

    def to_float(self, value: Id) -> Id:
        return _to_float(self.edit, value)

    def rounded(self, value: Id, mode: Enumerant) -> Id:
        """A double goes by way of float, as SPV_KHR_bfloat16 says."""
        edit, lanes = self.edit, self.edit.lanes(self.edit.type_of(value))
        single = edit.convert(Op.FConvert, edit.float_type(32, lanes), value)
        if single != value and mode is not FPRoundingMode.RTE:
            edit.decorate(single, Decoration.FPRoundingMode, mode)
        return _from_float(edit, single, edit.vector_type(self.small, lanes), mode)


@rule(
    "bfloat16-values",
    _ENCODING,
    Capability.BFloat16DotProductKHR,
    whole_module=True,
    summary="held its 16 bits, and computed in float",
)
def bfloat_values(edit: Rewriter) -> Module:
    return _Bfloats(edit, edit.intern(Op.TypeFloat, NO_ID, 16, _ENCODING)).run()
