"""Which functions call which."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from anyspv import graph
from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.spirv.grammar import Op
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module

MAX_INLINED_INSTRUCTIONS = 1_000_000  # LLVM inlines and simplifies about 30,000 a second


def instructions_of(function: Function) -> Iterator[Instruction]:
    return (inst for block in function.blocks for inst in block.body)


class CallGraph:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.kernels = list(dict.fromkeys(entry.function for entry in module.entry_points))
        self.callees: dict[Id, list[Id]] = {  # once for each call
            function.definition.id: [i.operands[0] for i in instructions_of(function) if i.op is Op.FunctionCall]
            for function in module.functions.values()
        }

    @cached_property
    def _callers(self) -> dict[Id, list[Id]]:
        return graph.reversed_edges(self.callees)

    def reached_from(self, functions: Iterable[Id]) -> set[Id]:
        return graph.reach(self.callees, functions)

    def code_reached_from(self, functions: Iterable[Id]) -> Iterator[Instruction]:
        for function in sorted(self.reached_from(functions)):
            yield from instructions_of(self.module.functions[function])

    def leading_to(self, sites: Iterable[Instruction]) -> set[Id]:
        """The functions that hold one of these instructions, or call one that does, however indirectly."""
        wanted, functions = set(map(id, sites)), self.module.functions
        holders = (each for each in self.callees if not wanted.isdisjoint(map(id, instructions_of(functions[each]))))
        return graph.reach(self._callers, holders if wanted else ())

    def callees_first(self, function: Id) -> list[Id]:
        """It and all that it reaches. Refuses what could not be inlined."""
        sizes: dict[Id, int] = {}  # once inlined
        for each in reversed(graph.reverse_postorder([function], lambda caller: self.callees[caller][::-1])):
            own = self.module.functions[each]
            if not all(callee in sizes for callee in self.callees[each]):
                raise self.module.error(InvalidModuleError, own.definition, "it is recursive", "use a loop instead")
            sizes[each] = sum(len(block.body) for block in own.blocks) + sum(sizes[n] for n in self.callees[each])
            if sizes[each] > MAX_INLINED_INSTRUCTIONS:
                cause = f"with its calls inlined it has over {MAX_INLINED_INSTRUCTIONS:,} instructions"
                raise self.module.error(UnsupportedError, own.definition, cause, "turn repeated calls into a loop")
        return list(sizes)
