"""Which of LLVM's types SPIR-V has, as values and in memory."""

import re
from collections.abc import Iterator
from functools import cache

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.layout import Layout
from anyspv.llvm.ir.metadata import place_of
from anyspv.llvm.ir.model import MEMORY, Instruction, Module
from anyspv.llvm.ir.types import array, is_integer, is_pointer, lanes, nested, scalar, width
from anyspv.llvm.primitives import DATA_LAYOUT

USUAL_WIDTHS = (8, 16, 32, 64)
MAX_INTEGER_BITS = 4096
MAX_LANES = 4096
MAX_MEMBERS = 16_000  # of one SPIR-V struct or constant

_USUAL_LANES = (2, 3, 4, 8, 16)
_FOREIGN_FLOATS = ("fp128", "x86_fp80", "ppc_fp128", "token", "x86_amx")


def is_wide(type_: str) -> bool:
    return type_[0] == "i" and width(type_) > 64


def is_odd(type_: str) -> bool:
    """An integer, or a vector of them, of a width that SPIR-V lacks. i1 is its Boolean."""
    return is_integer(type_) and width(type_) not in (1, *USUAL_WIDTHS)


def is_odd_vector(type_: str) -> bool:
    return bool(lanes(type_)) and (lanes(type_) not in _USUAL_LANES or is_pointer(type_) or is_odd(type_))


def handles_bits(inst: Instruction) -> bool:
    """Whether it needs the bits of Booleans, which have none in SPIR-V."""
    if inst.op == "bitcast":
        return "i1" in (scalar(inst.type), scalar(inst.operands[0].type))
    return inst.op in MEMORY and scalar(inst.accessed_type) == "i1"


def _value_types(module: Module) -> Iterator[str]:
    for function in module.functions.values():
        yield function.type
        yield from (parameter.type for parameter in function.parameters)
        for inst in function.instructions():
            yield inst.type
            for operand in inst.operands:
                yield operand.type


class Shapes:
    def __init__(self, module: Module) -> None:
        self._module, self._natural = module, Layout(module.structs, DATA_LAYOUT)
        self.layout = Layout(module.structs, module.target("datalayout") or DATA_LAYOUT)
        self.is_plain = cache(self._is_plain)

    def _is_plain(self, type_: str) -> bool:
        """Whether SPIR-V has the same type, and lays it out alike."""
        if (parts := self.layout.parts(type_)) is None:
            usual = scalar(type_) != "i1" and not is_odd(type_) and not is_odd_vector(type_)
        else:
            usual = parts.length > 0 and len(parts.members) <= MAX_MEMBERS and all(map(self.is_plain, parts.members))
            usual = usual and self.layout.offsets(type_) == self._natural.offsets(type_)
        return usual and self.layout.size(type_) == self._natural.size(type_)

    def is_odd_aggregate(self, type_: str) -> bool:
        return self.layout.parts(type_) is not None and not self.is_plain(type_)

    def is_split(self, type_: str) -> bool:
        """Whether a value of the type becomes several."""
        return is_wide(type_) or is_odd_vector(type_) or self.is_odd_aggregate(type_)

    def stored(self, type_: str) -> str:
        """A plain type of the same size, unless that is 0."""
        if self.is_plain(type_):
            return type_
        size, parts = self.layout.size(type_), self.layout.parts(type_)
        if parts and parts.kind == "array" and size:
            return array(parts.length, self.stored(parts.members[0]))
        if not parts and is_integer(type_) and not lanes(type_) and size <= 8:
            return f"i{8 * size}"
        element = "i8" if parts or not self.is_plain(scalar(type_)) else scalar(type_)
        count = size // self.layout.size(element)
        return array(count, element) if count > 1 else element

    def has_unusual_values(self) -> bool:
        module = self._module
        kernels = (function for function in module.functions.values() if function.is_kernel)
        return (
            any(is_odd(type_) or self.is_split(type_) for type_ in set(_value_types(module)))
            or any(map(handles_bits, module.instructions()))
            or any(parameter.type == "i1" for kernel in kernels for parameter in kernel.parameters)
        )


def _refusal(type_: str) -> tuple[str, str] | None:
    if type_ in _FOREIGN_FLOATS:
        return f"SPIR-V has no type {type_}", "use half, bfloat, float or double"
    if lanes(type_) > MAX_LANES:
        return f"{type_} has over the limit of {MAX_LANES} lanes", "use an array"
    if type_[0] == "i" and width(type_) > MAX_INTEGER_BITS:
        return f"{type_} has over the limit of {MAX_INTEGER_BITS} bits", "use an array"
    return None


def refuse_foreign(module: Module) -> None:
    """What no step can help: exceptions, variadic arguments, scalable vectors, and other machines' layouts."""
    layout = module.target("datalayout")
    if foreign := re.search(r"(?:^|-)(E|p[0-6]?:(?!64:)\d+)", layout):
        cause = f"its data layout has {foreign[1]}, and SPIR-V's is little-endian with 64-bit pointers"
        raise UnsupportedError(cause, remedy="compile for spir64 or spirv64")
    for function in module.definitions():
        for inst in function.instructions():
            if inst.op == "verbatim":
                found = re.search(r"blockaddress|vscale|no_cfi|dso_local_equivalent|ptrauth", inst.detail)
                name = found[0] if found else inst.detail.rpartition(" = ")[2].split()[0]
                remedy = "do without exceptions, variadic functions, computed gotos and scalable vectors"
                raise UnsupportedError(f"SPIR-V has no {name}", place=place_of(module, function, inst), remedy=remedy)
    types = {*_value_types(module), *(variable.type for variable in module.variables.values())}
    types.update(inst.inner for inst in module.instructions() if inst.op in ("alloca", "getelementptr"))
    seen: set[str] = set()
    while types:
        for part in sorted(set(nested(types.pop())) - seen):
            if refusal := _refusal(part):
                raise UnsupportedError(refusal[0], remedy=refusal[1])
            seen.add(part)
            types.update([module.structs[part]] if part in module.structs else ())
