"""Constants as bytes, and the block of memory that holds a program's variables."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.spirv.constants import to_signed
from anyspv.spirv.grammar import BuiltIn, Decoration, Enumerant, LinkageType, Op, StorageClass
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import ACCESS_CHAINS, VARIABLE_OPS
from anyspv.spirv.signature import BUFFER_STORAGE
from anyspv.spirv.types import POINTER_SIZE, Type, align_up

MAX_OBJECT_BYTES = 1 << 30  # of one variable or value, and of the data block
MAX_EMBEDDED_BYTES = 1 << 20  # a larger constant is not written into each kernel's code
MAX_ALIGNMENT = 1 << 16
BUILTIN_PREFIX = "__spirv_BuiltIn"

COMPOSITE_OPS = (Op.ConstantComposite, Op.SpecConstantComposite)
POINTER_CASTS = (
    Op.PtrCastToGeneric,
    Op.GenericCastToPtr,
    Op.PtrCastToCrossWorkgroupINTEL,
    Op.CrossWorkgroupCastToPtrINTEL,
)
_KEEP_ADDRESS = (*POINTER_CASTS, Op.Bitcast, Op.CopyObject, Op.ConvertPtrToU, Op.ConvertUToPtr)


class Address(NamedTuple):
    variable: Id
    offset: int


class Image(NamedTuple):
    """A constant's bytes. Each of `pointers` is a position in them, and what the word there points to."""

    data: bytes
    pointers: tuple[tuple[int, Address], ...] = ()


class Variable(NamedTuple):
    type: Type
    initializer: Id | None  # None also where it is OpUndef
    alignment: int


class ProgramData(NamedTuple):
    """Copy `image` to an address that is a multiple of `alignment`, and add that address to the 64-bit word at
    each of `relocations`. The image is empty for a module that needs no block."""

    image: bytes
    alignment: int
    relocations: tuple[int, ...]

    def placed_at(self, address: int) -> bytearray:
        """The image as it must be at that address."""
        image = bytearray(self.image)
        for at in self.relocations:
            target = (int.from_bytes(image[at : at + POINTER_SIZE], "little") + address) % (1 << 64)
            image[at : at + POINTER_SIZE] = target.to_bytes(POINTER_SIZE, "little")
        return image


def unwrapped(inst: Instruction) -> Instruction:
    """The operation inside an OpSpecConstantOp, or else the instruction itself."""
    return inst._replace(op=inst.operands[0], operands=inst.operands[1:]) if inst.op == Op.SpecConstantOp else inst


def import_name(module: Module, target: int) -> str | None:
    name, linkage = module.decorations_of(target).get(Decoration.LinkageAttributes, (None, None))
    return name if linkage == LinkageType.Import else None


def builtin_of(module: Module, variable: int) -> Enumerant | None:
    """Some producers mark a built-in by its linkage name alone."""
    if marked := module.decorations_of(variable).get(Decoration.BuiltIn):
        builtin: Enumerant = marked[0]
        return builtin
    name = import_name(module, variable) or ""
    return BuiltIn.by_name.get(name.removeprefix(BUILTIN_PREFIX)) if name.startswith(BUILTIN_PREFIX) else None


def checked_size(module: Module, inst: Instruction, held: Type) -> int:
    if held.size > MAX_OBJECT_BYTES:
        cause = f"it needs {held.size} bytes, over the limit of {MAX_OBJECT_BYTES >> 30} GiB"
        raise module.error(UnsupportedError, inst, cause, "pass the data in a buffer")
    return held.size


def checked_alignment(module: Module, inst: Instruction, alignment: int) -> int:
    if alignment & (alignment - 1) or alignment > MAX_ALIGNMENT:
        cause = f"an alignment of {alignment} is not a power of two up to {MAX_ALIGNMENT}"
        raise module.error(UnsupportedError, inst, cause, "ask for a smaller power of two")
    return alignment or 1


def read_variable(module: Module, inst: Instruction) -> Variable:
    rest = inst.operands[1:]
    if inst.op == Op.Variable:
        held = module.types[inst.type].pointee
    else:
        held, rest = module.types.get(rest[0]) if rest else None, rest[1:]
    if held is None:
        raise module.error(InvalidModuleError, inst, "the variable has no type of data")
    checked_size(module, inst, held)
    decorations = module.decorations_of(inst.id)
    asked = [*decorations.get(Decoration.Alignment, ())]
    asked += [module.integer(n) or 1 for n in decorations.get(Decoration.AlignmentId, ())]
    initializer = rest[0] if rest and module.definitions[rest[0]].op != Op.Undef else None
    return Variable(held, initializer, checked_alignment(module, inst, max([held.alignment, *asked])))


def member_at(composite: Type, index: int) -> tuple[int, Type]:
    """The offset and type of one member."""
    if composite.kind == "struct":
        return composite.offsets[index], composite.members[index]
    return index * composite.element.size, composite.element


class Step(NamedTuple):
    """One index of an access chain: it adds `nbytes`, times `factor` if that is not a constant."""

    nbytes: int
    factor: Id | None
    packed: bool


def chain_operands(module: Module, inst: Instruction) -> tuple[Type, Id, tuple[Id, ...]]:
    """For any kind of access chain: what its base points to, the base, and the indices."""
    if "Untyped" in inst.op.name:
        current, base, indices = module.types.get(inst.operands[0]), inst.operands[1], inst.operands[2:]
    else:
        base, indices = inst.operands[0], inst.operands[1:]
        current = module.type_of(base).pointee
    if current is None:
        raise module.error(InvalidModuleError, inst, "its base does not point to a known type")
    return current, base, indices


def chain_steps(module: Module, inst: Instruction) -> tuple[Id, list[Step]]:
    """The base pointer of an access chain, and the steps from there."""
    current, base, indices = chain_operands(module, inst)
    if "Ptr" in inst.op.name:
        current = Type("array", current.id, members=(current,))
    steps = []
    for index in indices:
        known = module.integer(index)
        if not current.members or (current.kind == "struct" and (known is None or known >= len(current.members))):
            raise module.error(InvalidModuleError, inst, f"{index!r} selects no member of {current}")
        packed = current.kind == "struct" and current.alignment == 1
        if known is not None and current.kind != "struct":
            known = to_signed(known, module.type_of(index).width)
        nbytes, current = member_at(current, 1 if known is None else known)
        steps.append(Step(nbytes, index if known is None else None, packed))
    return base, steps


class Constants:
    """Evaluates a module's constants, with specialisation constants at their defaults."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._images: dict[int, Image | None] = {}

    def address(self, value: Id) -> Address | None:
        """Where a pointer points, if it is a fixed distance into a variable."""
        offset = 0
        for _ in self.module.definitions:  # no chain is longer, unless it is a cycle
            inst = unwrapped(self.module.definitions[value])
            if inst.op in VARIABLE_OPS:
                return Address(self.module.stand_ins.get(value, value), offset)
            if inst.op in _KEEP_ADDRESS and self.module.types[inst.type].size == POINTER_SIZE:
                value = inst.operands[0]
                continue
            if inst.op not in ACCESS_CHAINS:
                break
            value, steps = chain_steps(self.module, inst)
            if any(step.factor for step in steps):
                break
            offset += sum(step.nbytes for step in steps)
        return None

    def image(self, value: Id) -> Image | None:
        """None if only running code can tell."""
        if value not in self._images:
            self._images[value] = self._evaluate(self.module.definitions[value])
        return self._images[value]

    def _evaluate(self, inst: Instruction) -> Image | None:
        own = self.module.types[inst.type]
        size = checked_size(self.module, inst, own)
        if inst.op in (Op.ConstantNull, Op.Undef):
            return Image(bytes(size))
        if inst.op in COMPOSITE_OPS:
            return self._composite(own, inst.operands)
        bits = inst.operands[0] if inst.op in (Op.Constant, Op.SpecConstant) else self.module.integer(inst.id)
        if bits is not None:
            return Image((bits % (1 << 8 * size)).to_bytes(size, "little"))
        op, operands = inst.operation
        if op is Op.ConvertUToPtr and (number := self.module.integer(operands[0])) is not None:
            return Image(number.to_bytes(size, "little"))
        if op in _KEEP_ADDRESS and self.module.type_of(operands[0]).size == size:
            return self.image(operands[0])
        address = self.address(inst.id)
        return Image(bytes(size), ((0, address),)) if address else None

    def _composite(self, own: Type, members: Sequence[Id]) -> Image | None:
        data, pointers = bytearray(own.size), []
        for index, member in enumerate(members):
            if (image := self.image(member)) is None:
                return None
            offset, _ = member_at(own, index)
            data[offset : offset + len(image.data)] = image.data
            pointers += [(offset + at, address) for at, address in image.pointers]
        return Image(bytes(data), tuple(pointers))

    def initial_image(self, inst: Instruction) -> Image:
        variable = read_variable(self.module, inst)
        image = self.image(variable.initializer) if variable.initializer else Image(bytes(variable.type.size))
        if image is None:
            cause = "its initialiser is an expression that cannot be evaluated before the program runs"
            raise self.module.error(UnsupportedError, inst, cause, "specialise the module first")
        return image

    def string(self, address: Address) -> str | None:
        """The text at an address in a variable that nothing writes."""
        inst = self.module.definitions[address.variable]
        fixed = Decoration.Constant in self.module.decorations_of(inst.id)
        if not (fixed or inst.operands[0] == StorageClass.UniformConstant) or import_name(self.module, inst.id):
            return None
        return self.initial_image(inst).data[address.offset :].partition(b"\0")[0].decode(errors="replace")

    def _defined_variables(self) -> Iterator[Instruction]:
        for inst in self.module.instructions:
            if inst.op == Op.Function:
                return
            defined = inst.op in VARIABLE_OPS and not import_name(self.module, inst.id)
            if defined and inst.operands[0] in BUFFER_STORAGE and builtin_of(self.module, inst.id) is None:
                yield inst

    @cached_property
    def block_offsets(self) -> dict[Id, int]:
        """Of the variables in the data block: all but the small constants that take no part in any pointer."""
        variables = {inst: read_variable(self.module, inst) for inst in self._defined_variables()}
        linked = set()
        for inst, variable in variables.items():
            for _, address in self.initial_image(inst).pointers if variable.initializer else ():
                linked |= {inst.id, address.variable}
        offsets, end = {}, 0
        for inst, variable in variables.items():
            small = variable.type.size <= MAX_EMBEDDED_BYTES
            if inst.operands[0] != StorageClass.UniformConstant or inst.id in linked or not small:
                offsets[inst.id] = align_up(end, variable.alignment)
                end = offsets[inst.id] + max(variable.type.size, 1)
                checked_size(self.module, inst, Type("array", inst.id, size=end))
        return offsets


def program_data(module: Module) -> ProgramData:
    """The initial contents of the block that `@anyspv.program_data` returns."""
    constants = Constants(module)
    block, alignment, relocations = bytearray(), POINTER_SIZE, []
    for variable, offset in constants.block_offsets.items():
        inst = module.definitions[variable]
        image = constants.initial_image(inst)
        block += bytes(offset - len(block)) + (image.data or b"\0")
        alignment = max(alignment, read_variable(module, inst).alignment)
        for at, address in image.pointers:
            if address.variable not in constants.block_offsets:
                cause = f"its initialiser points to {address.variable!r}, which is not a global variable defined here"
                raise module.error(UnsupportedError, inst, cause, "link the module that defines it")
            target = (constants.block_offsets[address.variable] + address.offset) % (1 << 64)
            block[offset + at : offset + at + POINTER_SIZE] = target.to_bytes(POINTER_SIZE, "little")
            relocations.append(offset + at)
    return ProgramData(bytes(block), alignment, tuple(relocations))
