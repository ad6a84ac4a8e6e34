"""A SPIR-V module, with its types, constants and kernels."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

from anyspv.spirv import binary
from anyspv.spirv.constants import SpecConstant, fold_integers, literal_integer, read_spec_constants
from anyspv.spirv.grammar import Version
from anyspv.spirv.index import Index
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.names import no_such_kernel
from anyspv.spirv.signature import Signature, read_signatures
from anyspv.spirv.types import Type, read_types


class _Kernels(dict[str, Signature]):
    def __init__(self, signatures: Mapping[str, Signature], source: str) -> None:
        super().__init__(signatures)
        self._source = source

    def __missing__(self, name: object) -> Signature:
        raise no_such_kernel(self, str(name), self._source)


class Module(Index):
    """A SPIR-V module. It never changes: transforms return new ones. `bytes(module)` is its binary."""

    @classmethod
    def from_binary(cls, data: bytes, source: str = "<module>") -> "Module":
        """Decode without validating; `anyspv.load` does both."""
        module = cls(*binary.decode(data, source), source)
        if binary.BYTE_ORDERS[data[:4]] == "<" and any(data[-4:]):  # without padding
            module._binary = bytes(data)  # encoding would give the same words, at some cost
        return module

    def rewritten(self, instructions: Iterable[Instruction], version: Version | None = None) -> "Module":
        """A module of the same origin with other instructions, and a bound to fit them."""
        instructions = tuple(instructions)
        bound = 1 + max((inst.id for inst in instructions), default=0)
        return Module(self.header._replace(version=version or self.version, bound=bound), instructions, self.source)

    @cached_property
    def kernels(self) -> Mapping[str, Signature]:
        return MappingProxyType(_Kernels(read_signatures(self, self.types, self.integer), self.source))

    @cached_property
    def spec_constants(self) -> tuple[SpecConstant, ...]:
        """The specialisation constants that a caller can set."""
        return read_spec_constants(self, self.types)

    @cached_property
    def types(self) -> Mapping[int, Type]:
        return read_types(self, self.integer)

    def type_of(self, value: int) -> Type:
        return self.types[self.definitions[value].type]

    @cached_property
    def _integers(self) -> Mapping[int, int]:
        return fold_integers(self)

    def integer(self, constant: int) -> int | None:
        """The unsigned value of an integer or Boolean constant, or a specialisation constant's default."""
        return self._integers.get(constant, literal_integer(self, constant))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Module) and self._binary == other._binary

    def __hash__(self) -> int:
        return hash(self._binary)

    def __reduce__(self) -> tuple[Any, ...]:
        return Module.from_binary, (self._binary, self.source)

    def __repr__(self) -> str:
        count = len(self.entry_points)
        return f"<Module {self.source!r}: SPIR-V {self.version[0]}.{self.version[1]}, {count} entry point(s)>"
