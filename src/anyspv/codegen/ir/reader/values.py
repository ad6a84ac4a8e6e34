"""Operands and constants."""

from collections.abc import Callable

from anyspv.codegen import ir
from anyspv.codegen.ir import Block, Node, Variable, const
from anyspv.codegen.ir.reader import layout
from anyspv.errors import UnsupportedError
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.constants import bits_of, bytes_of


def unreadable(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"LLVM simplified the kernel to something that anyspv cannot generate code for: {what}",
        remedy="report this with the module; compiling its source at another optimisation level may avoid it",
    )


class Values:
    """The names read so far, and the block that new nodes go in. `read` gives the nodes of a constant's parts."""

    def __init__(self, module: ll.Module, read: Callable[["Values", ll.Instruction], list[Node]]) -> None:
        self.named: dict[str, list[Node]] = {}
        self.block = Block()
        self._module, self._read = module, read

    def __getitem__(self, value: ll.Value) -> list[Node]:
        if value.name in self.named:
            return self.named[value.name]
        if value.made:
            return self._read(self, value.made)
        if variable := self._module.variables.get(value.name):
            return self.named.setdefault(value.name, [self._variable(variable)])
        if (bits := bits_of(value)) is not None:
            return [const(scalar, bits) for scalar in layout.scalars(value.type)]
        if (data := bytes_of(value)) is None:
            raise unreadable(f"a reference to {value.name}")
        return [const("i8", byte) for byte in data]

    def scalar(self, value: ll.Value) -> Node:
        (node,) = self[value]
        return node

    def _image(self, value: ll.Value) -> bytes:
        if (data := bytes_of(value)) is not None:
            return data
        image = bytearray(layout.size_of(value.type))
        if bits_of(value) != 0:
            for at, node in zip(layout.scalar_offsets(value.type), self[value], strict=True):
                if node.op != "const":
                    raise unreadable("a constant that holds an address")
                image[at : at + ir.size_of(node.type)] = node.attr.to_bytes(ir.size_of(node.type), "little")
        return bytes(image)

    def _variable(self, variable: ll.Variable) -> Node:
        data = self._image(variable.initializer) if variable.constant and variable.initializer else None
        size, alignment = layout.size_of(variable.type), variable.alignment or layout.alignment_of(variable.type)
        return Node("variable", variable.address.type, attr=Variable(size, alignment, data, variable.symbol))
