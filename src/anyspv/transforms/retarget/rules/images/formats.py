"""Between a texel's bits and the four components that a kernel sees, by OpenCL's conversion rules.

A texel's *words* are its bytes as a uint4, and its *channels* are its values in the order of memory. Those that it
lacks hold anything. Every choice here depends only on the format, so none is left where that is known.
"""

from collections.abc import Callable
from functools import reduce
from operator import or_

from anyspv.spirv.grammar import Decoration, Op, OpenCLStd, StorageClass
from anyspv.spirv.images import ORDERS, TYPES, ChannelOrder, ChannelType
from anyspv.spirv.instruction import NO_ID
from anyspv.transforms.retarget.rules.expressions import Value, look_up
from anyspv.transforms.retarget.rules.images.handles import field

_FLOAT, _HALF = TYPES["float"].code, TYPES["half_float"].code
_NORMALIZED = [each for each in TYPES.values() if each.encoding == "normalized"]
_INTEGERS = [each for each in TYPES.values() if each.encoding == "integer"]


def _by_type(image: Value, entry: Callable[[ChannelType], Value], among: list[ChannelType] | None = None) -> Value:
    return look_up(field(image, "type"), {each.code: entry(each) for each in among or TYPES.values()})


def _by_order(image: Value, entry: Callable[[ChannelOrder], Value]) -> Value:
    return look_up(field(image, "order"), {each.code: entry(each) for each in ORDERS.values()})


def _channel_bits(image: Value) -> Value:
    return _by_type(image, lambda type_: image.code.int(type_.bits))


def _is_signed(image: Value) -> Value:
    return field(image, "type").is_among(each.code for each in TYPES.values() if each.signed)


def texel_bytes(image: Value) -> Value:
    return _by_order(image, lambda order: image.code.int(len(order.stored))) * (_channel_bits(image) >> 3)


def unpack_integers(image: Value, words: Value) -> Value:
    """Each channel moves to the top of its lane, and comes down with its sign or with zeros."""
    bits = _channel_bits(image)
    bytes_on_top, shorts_on_top = (
        words.shuffled(0, 0, 0, 0) << (24, 16, 8, 0),
        words.shuffled(0, 0, 1, 1) << (16, 0) * 2,
    )
    on_top = words.unless(bits.equals(8), bytes_on_top).unless(bits.equals(16), shorts_on_top)
    return (on_top >> (32 - bits)).unless(_is_signed(image), on_top.apply(Op.ShiftRightArithmetic, 32 - bits))


def _pack(image: Value, channels: Value) -> Value:
    bits = _channel_bits(image)
    bytes_, shorts = (channels & 0xFF) << (0, 8, 16, 24), (channels & 0xFFFF) << (0, 16) * 2
    of_bytes, of_shorts = reduce(or_, bytes_.components()), shorts.shuffled(0, 2, 0, 2) | shorts.shuffled(1, 3, 1, 3)
    return channels.unless(bits.equals(8), of_bytes).unless(bits.equals(16), of_shorts)


def _from_halves(channels: Value) -> Value:
    """By vload_half, which needs no arithmetic on halves."""
    edit = channels.code.edit
    cell = edit.variable(edit.int_type(16, 4))
    edit.emit(Op.Store, NO_ID, cell, channels.resized(16).id)
    where = edit.constant(edit.int_type(64), 0), edit.point_at(edit.float_type(16), cell)
    return Value(channels.code, edit.std(OpenCLStd.vload_halfn, edit.float_type(32, 4), *where, 4))


def _to_halves(channels: Value) -> Value:
    edit = channels.code.edit
    cell = edit.variable(shorts := edit.int_type(16, 4))
    where = edit.constant(edit.int_type(64), 0), edit.point_at(edit.float_type(16), cell)
    edit.std(OpenCLStd.vstore_halfn, edit.intern(Op.TypeVoid, NO_ID), channels.id, *where)
    return channels.code.emit(Op.Load, shorts, cell).resized(32)


def _linear_light(encoded: float) -> float:
    return encoded / 12.92 if encoded <= 0.04045 else float(((encoded + 0.055) / 1.055) ** 2.4)


def _from_srgb(channel: Value) -> Value:
    """A table is exact, and far smaller than `pow` at every read."""
    code, edit, constant = channel.code, channel.code.edit, StorageClass.UniformConstant
    entries = [code.float(_linear_light(number / 255)) for number in range(256)]
    array = edit.intern(Op.TypeArray, NO_ID, entries[0].type, edit.uint(len(entries)))
    contents = edit.intern(Op.ConstantComposite, array, *(entry.id for entry in entries))
    table = edit.declare(Op.Variable, edit.pointer_type(constant, array), constant, contents)
    edit.decorate(table, Decoration.Constant)
    entry = code.emit(Op.InBoundsAccessChain, edit.pointer_type(constant, entries[0].type), table, channel & 0xFF)
    return code.emit(Op.Load, entries[0].type, entry)


def _from_normalized(image: Value, channels: Value) -> Value:
    code = image.code
    # A bare product could fuse with the kernel's next sum, and the highest value would then not be exactly 1.
    scale = _by_type(image, lambda type_: code.float(1 / type_.highest), _NORMALIZED)
    scaled = channels.to_float().std(OpenCLStd.mad, scale, 0)
    result = scaled.unless(_is_signed(image).splat(4) & (scaled < -1), -1)

    def decoded() -> Value:
        colours = [code.call(_from_srgb, code.edit.float_type(32), channels[n]) for n in range(3)]
        return code.vector([*colours, result[3]])

    is_srgb = field(image, "order").is_among(order.code for order in ORDERS.values() if order.srgb)
    chosen: Value = code.branch(is_srgb, decoded, lambda: result)
    return chosen


def unpack_floats(image: Value, words: Value) -> Value:
    code, channels = image.code, unpack_integers(image, words)
    cases = {
        _FLOAT: lambda: words.cast(Op.Bitcast, code.edit.float_type(32)),
        _HALF: lambda: code.call(_from_halves, code.edit.float_type(32, 4), channels),
    }
    chosen: Value = code.switch(field(image, "type"), cases, lambda: _from_normalized(image, channels))
    return chosen


def _to_normalized(image: Value, channels: Value) -> Value:
    lowest = _by_type(image, lambda type_: image.code.float(type_.lowest), _NORMALIZED)
    highest = _by_type(image, lambda type_: image.code.float(type_.highest), _NORMALIZED)
    # A NaN gives 0, which clamping sees to only where that is the lowest.
    numbers = channels.unless(_is_signed(image).splat(4) & ~channels.equals(channels), 0)
    return (numbers * highest).clamped(lowest, highest).std(OpenCLStd.rint).to_int()


def pack_floats(image: Value, channels: Value) -> Value:
    code = image.code
    cases = {
        _FLOAT: lambda: channels.cast(Op.Bitcast, code.edit.int_type(32)),
        _HALF: lambda: code.call(_to_halves, code.edit.int_type(32, 4), channels),
    }
    return _pack(image, code.switch(field(image, "type"), cases, lambda: _to_normalized(image, channels)))


def pack_integers(image: Value, channels: Value) -> Value:
    lowest = _by_type(image, lambda type_: image.code.int(type_.lowest), _INTEGERS)
    highest = _by_type(image, lambda type_: image.code.int(type_.highest), _INTEGERS)
    unsigned, signed = channels.std(OpenCLStd.u_min, highest), channels.clamped(lowest, highest)
    return _pack(image, unsigned.unless(_is_signed(image), signed))


def components_of(image: Value, channels: Value) -> Value:
    """Red, green, blue and alpha. Channels of zero give the border colour of every order."""
    values = channels.components()
    fixed = {"0": values[0].like(0), "1": values[0].like(1)}

    def component(n: int) -> Value:
        return _by_order(image, lambda order: (dict(zip(order.stored, values, strict=False)) | fixed)[order.read[n]])

    return image.code.vector([component(n) for n in range(4)])


def channels_of(image: Value, components: Value) -> Value:
    values = dict(zip("RGBA", components.components(), strict=True))

    def channel(n: int) -> Value:
        return _by_order(image, lambda order: values[order.stored[n : n + 1] or "RGBA"[n]])

    return image.code.vector([channel(n) for n in range(4)])
