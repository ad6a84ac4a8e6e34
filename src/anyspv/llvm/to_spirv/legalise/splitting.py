"""Replace each value of some types by several values. A subclass says which types, and writes the instructions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.edit import rewrite_function
from anyspv.llvm.ir.model import Instruction, Module, Value
from anyspv.llvm.to_spirv.legalise.shapes import Shapes

Parts = Sequence[Value]


class Splitter(Builder, ABC):
    def __init__(self, module: Module, shapes: Shapes) -> None:
        super().__init__(module, f"anyspv.{type(self).__name__.lower()}.")
        self.shapes = shapes
        self._parts: dict[str, Parts] = {}
        self._replacements: dict[str, Value] = {}

    @abstractmethod
    def splits(self, type_: str) -> bool: ...

    @abstractmethod
    def part_types(self, type_: str) -> Sequence[str]: ...

    @abstractmethod
    def constant_parts(self, value: Value) -> Parts: ...

    @abstractmethod
    def write(self, inst: Instruction) -> Parts:
        """Returns the parts of the result; or, if its type is not split, the result alone."""

    def takes(self, inst: Instruction) -> bool:
        return self.splits(inst.type) or any(self.splits(value.type) for value in inst.operands)

    def parts(self, value: Value) -> Parts:
        if not self.splits(value.type):
            return [value]
        if value.is_constant:
            return self.constant_parts(value)
        if value.name not in self._parts:  # a phi takes it from further on
            self._parts[value.name] = [self.register(type_) for type_ in self.part_types(value.type)]
        return self._parts[value.name]

    def each_part(self, inst: Instruction) -> Parts:
        """Do it to the first part of every split operand, then to the second, and so on."""
        columns = [self.parts(value) if self.splits(value.type) else None for value in inst.operands]
        results = []
        for at, type_ in enumerate(self.part_types(inst.type)):
            operands = [
                whole if parts is None else parts[at] for whole, parts in zip(inst.operands, columns, strict=True)
            ]
            self.code.append(new := inst._replace(type=type_, operands=operands, name=self.fresh()))
            results.append(new.result)
        return results

    def aligned(self, inst: Instruction, offset: int) -> tuple[Value, int, bool]:
        """The address, alignment and volatility of a part of a load or store."""
        alignment = inst.access.alignment or self.shapes.layout.alignment(inst.accessed_type)
        return (
            self.offset(inst.address, offset),
            min(alignment, offset & -offset or alignment),
            "volatile" in inst.flags,
        )

    def _rewrite(self, _: Builder, inst: Instruction) -> Value | None:
        if not self.takes(inst):
            return None
        by_part = inst.op == "phi" or (inst.op == "select" and inst.operands[0].type == "i1")
        results = self.each_part(inst) if by_part else self.write(inst)
        if not self.splits(inst.type):
            return results[0] if results else NOTHING
        if inst.name in self._parts:
            self._replacements.update(zip((part.name for part in self._parts[inst.name]), results, strict=True))
        self._parts[inst.name] = results
        return NOTHING

    @classmethod
    def run(cls, module: Module, shapes: Shapes) -> None:
        """A signature may still have a type that is split, if that has one part."""
        for function in module.functions.values():
            f = cls(module, shapes)
            function.type = f.part_types(function.type)[0] if f.splits(function.type) else function.type
            for at, given in enumerate(function.parameters):
                if f.splits(given.type):
                    f._parts[given.name] = only = [Value(f.part_types(given.type)[0], given.name)]
                    function.parameters = [*function.parameters[:at], *only, *function.parameters[at + 1 :]]
            if function.blocks:
                rewrite_function(f, function, f._rewrite, f._replacements)
