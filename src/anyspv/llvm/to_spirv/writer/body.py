"""One function in the making, and the id of each value in it.

A pointer's id need not have the storage class that LLVM says: a cast that SPIR-V lacks is put off, and is refused only
if the pointer is then stored or passed on.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.to_spirv.writer.unit import NULLS, UNDEFINED, Unit
from anyspv.spirv.grammar import Enumerant
from anyspv.spirv.instruction import NO_ID, Id

Handler = Callable[["Body", Instruction], Id]
HandlerT = TypeVar("HandlerT", bound=Handler)

HANDLERS: dict[str, Handler] = {}


def writes(*ops: str) -> Callable[[HandlerT], HandlerT]:
    """Register the function that writes these instructions, and returns the result or NO_ID."""

    def register(handler: HandlerT) -> HandlerT:
        HANDLERS.update(dict.fromkeys(ops, handler))
        return handler

    return register


class Body:
    def __init__(self, unit: Unit, labels: dict[str, Id]) -> None:
        self.unit, self.edit, self.type, self.emit = unit, unit.edit, unit.type, unit.edit.emit
        self.labels = labels
        self.values: dict[str, Id] = {}
        self.casts: dict[tuple[Id, Id], Id] = {}  # made in this block
        self.has_dynamic_memory = False

    def __getitem__(self, value: Value) -> Id:
        return self.values[value.name] if value.name[0] == "%" else self.unit.constant(value)

    def fitted(self, value: Value, wanted: Id) -> Id:
        if value.name in NULLS or value.name in UNDEFINED:
            return self.unit.blank(value, wanted)
        own = self[value]
        if self.edit.definitions[own].type == wanted:
            return own
        if (own, wanted) not in self.casts:
            self.casts[own, wanted] = self.unit.fit(self.emit, own, wanted)
        return self.casts[own, wanted]

    def exact(self, value: Value) -> Id:
        """With the type that it has in memory and in signatures."""
        return self.fitted(value, self.type(value.type)) if value.type[0] == "p" else self[value]

    def pointing(self, address: Value, pointee: str) -> Id:
        return self.fitted(address, self.edit.pointer_type(self.edit.storage(self[address]), self.type(pointee)))

    def apply(self, op: Enumerant, inst: Instruction, *operands: Any) -> Id:
        """Write an instruction that has the type of `inst`, or none."""
        return self.emit(op, self.type(inst.type) if op.has_type else NO_ID, *operands)
