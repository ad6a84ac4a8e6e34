"""Give memory only types that SPIR-V has, with every byte where it was."""

from collections.abc import Sequence
from functools import partial

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import bits_of, byte_array, composite, compound, constant, from_bits, members_of, zero
from anyspv.llvm.ir.edit import repeat, rewrite_module
from anyspv.llvm.ir.layout import Layout, bit_size
from anyspv.llvm.ir.model import Instruction, Module, Value, argument_of
from anyspv.llvm.ir.types import array, lanes, like, scalar, struct, width
from anyspv.llvm.to_spirv.legalise.shapes import MAX_MEMBERS, Shapes

_BLANK = ("zeroinitializer", "undef", "poison")


def _steps(layout: Layout, inst: Instruction) -> tuple[int, list[tuple[Value, int]]]:
    """The bytes that a getelementptr adds: a number, and its other indices, each with its factor."""
    fixed, scaled, current = 0, [], array(0, inst.inner)
    for index in inst.operands[1:]:
        parts = layout.parts(current)
        if parts and parts.kind != "array":
            member = (members_of(index, [scalar(index.type)])[0] if lanes(index.type) else index).integer or 0
            fixed, current = fixed + layout.offsets(current)[member], parts.members[member]
            continue
        current = parts.members[0] if parts else scalar(current)
        if index.integer is None:
            scaled.append((index, layout.size(current)))
        else:
            fixed += index.integer * layout.size(current)
    return fixed, scaled


def _address(shapes: Shapes, f: Builder, inst: Instruction) -> Value:
    (fixed, scaled), wide = _steps(shapes.layout, inst), like(inst.type, "i64")
    terms = []
    for index, factor in scaled:
        index = f.splat(index, lanes(wide)) if lanes(wide) != lanes(index.type) else index
        terms.append(f.binary("mul", f.resize(index, wide, signed=True), factor))
    offset = f.fold("add", terms + [constant(wide, fixed)] * (bool(fixed) or not terms))
    return f.element("i8", inst.operands[0], offset, inst.flags)


def _with_stored_types(shapes: Shapes, attributes: Sequence[Sequence[str]]) -> list[list[str]]:
    def restated(word: str) -> str:
        name = word.partition("(")[0]
        return f"{name}({shapes.stored(argument_of([word], name))})" if name in ("byval", "sret") else word

    return [list(map(restated, words)) for words in attributes]


def _rewrite(shapes: Shapes, f: Builder, inst: Instruction) -> Value | None:
    if inst.op == "getelementptr":
        return None if shapes.is_plain(inst.inner) and not lanes(inst.type) else _address(shapes, f, inst)
    if inst.op == "call" and inst.operand_attributes:
        restated = _with_stored_types(shapes, inst.operand_attributes)
        return None if restated == inst.operand_attributes else repeat(f, inst, operand_attributes=restated)
    if inst.op != "alloca":
        return None
    held, count, access = inst.inner, inst.operands, inst.access
    if count and (known := count[0].integer) is not None:
        held, count = held if known == 1 else array(known % (1 << width(count[0].type)), held), ()
    elif shapes.is_plain(held):
        return None
    access = access._replace(alignment=access.alignment or shapes.layout.alignment(held))
    return repeat(f, inst, inner=shapes.stored(held), operands=count, access=access)


class _Initialisers:
    """A variable's type need not be LLVM's, since each use casts its address."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes, self.layout = shapes, shapes.layout

    def restated(self, value: Value) -> Value:
        """The same bytes, in plain types of which none is too long for one instruction."""
        if value.name in _BLANK:
            return Value(self.shapes.stored(value.type), value.name)
        if value.made and value.made.op not in ("aggregate", "splat"):
            return self._expression(value.made)
        if self.layout.parts(value.type):
            return self._aggregate(value, self.layout.members(value.type), self.layout.offsets(value.type))
        if self.shapes.is_plain(value.type):
            return value
        if lanes(value.type) and self.shapes.is_plain(lane := scalar(value.type)):
            offsets = range(0, bit_size(value.type) // 8, width(lane) // 8)
            return self._aggregate(value, [lane] * lanes(value.type), offsets)
        return self._bytes(value)

    def _expression(self, made: Instruction) -> Value:
        if not all(self.shapes.is_plain(each.type) for each in (made.result, *made.operands)):
            raise UnsupportedError(f"SPIR-V has no constant {made.op} of these types", remedy="compute it in a kernel")
        operands = [self.restated(operand) for operand in made.operands]
        if made.op == "getelementptr":
            fixed, scaled = _steps(self.layout, made)
            if scaled:
                raise UnsupportedError("its address has an index that is no number", remedy="compute it in a kernel")
            return compound(made._replace(inner="i8", operands=(operands[0], constant("i64", fixed))))
        return compound(made._replace(operands=tuple(operands)))

    def _bytes(self, value: Value) -> Value:
        parts = members_of(value, [scalar(value.type)] * lanes(value.type)) if lanes(value.type) else [value]
        step, number = width(value.type), 0
        for at, part in enumerate(parts):
            if (bits := bits_of(part)) is None:
                raise UnsupportedError(f"SPIR-V has no constant {part}", remedy="compute it in a kernel")
            number |= bits % (1 << step) << step * at
        stored, size = self.shapes.stored(value.type), self.layout.size(value.type)
        return from_bits(stored, number) if stored[0] == "i" else byte_array(number.to_bytes(size, "little"))

    def _aggregate(self, value: Value, types: Sequence[str], offsets: Sequence[int]) -> Value:
        fits = self.shapes.is_plain(value.type) and len(types) <= MAX_MEMBERS
        if fits and not value.made:
            return value
        old = members_of(value, types)
        new = [member if member.name[0] in "-0123456789" and fits else self.restated(member) for member in old]
        if fits and all(member.type == type_ for member, type_ in zip(new, types, strict=True)):
            assert value.made
            return value if new == list(old) else compound(value.made._replace(operands=tuple(new)))
        members, end = [], 0
        for member, type_, offset in zip(new, types, offsets, strict=True):
            if size := self.layout.size(type_):
                members += [*_padding(offset - end), member]
                end = offset + size
        return _joined([*members, *_padding(self.layout.size(value.type) - end)] or [zero("i8")])


def _padding(nbytes: int) -> list[Value]:
    return [zero(array(nbytes))] if nbytes else []


def _joined(members: Sequence[Value]) -> Value:
    """With no gaps."""
    if len(members) > MAX_MEMBERS:
        return _joined([_joined(members[at : at + MAX_MEMBERS]) for at in range(0, len(members), MAX_MEMBERS)])
    types = [member.type for member in members]
    if len(set(types)) == 1:
        return composite("array", array(len(types), types[0]), members)
    return composite("packed", struct(types, packed=True), members)


def restate_storage(module: Module, shapes: Shapes) -> None:
    initialisers = _Initialisers(shapes)
    for variable in list(module.variables.values()):
        try:
            contents = variable.initializer and initialisers.restated(variable.initializer)
        except UnsupportedError as error:
            error.place = f"in the initialiser of {variable.symbol}"
            raise
        held = contents.type if contents else shapes.stored(variable.type)
        alignment = variable.alignment or shapes.layout.alignment(variable.type)
        module.add(variable._replace(type=held, initializer=contents, alignment=alignment))
    for function in module.functions.values():
        function.parameter_attributes = _with_stored_types(shapes, function.parameter_attributes)
    rewrite_module(module, "stored", partial(_rewrite, shapes))
