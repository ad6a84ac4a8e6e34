"""The two shapes of control flow that generated code has beyond the kernel's own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import TRUE
from anyspv.llvm.ir.model import Value

Case = tuple[Value, Callable[[], Sequence[Value]]]


def first_that_holds(out: Builder, cases: Sequence[Case]) -> list[Value]:
    """Run the first case whose condition holds, and merge what they give. Earlier ones are likelier."""
    outcomes: list[list[tuple[Value, str]]] = []
    end = out.fresh()
    for condition, action in cases:
        if condition == TRUE and not outcomes:
            return list(action())
        with nullcontext() if condition == TRUE else out.when(out.freeze(condition), (50, 1)):
            outcomes.append([(value, out.block) for value in action()])
            out.jump(end)
        if condition == TRUE:
            break
    out.start(end)
    return [out.phi(edges[0][0].type, edges) for edges in zip(*outcomes, strict=True)]


@contextmanager
def counted_loop(out: Builder, start: Value, end: Value, step: int = 1) -> Iterator[Value]:
    """It runs at least once."""
    preheader, header, after = out.block, out.next_block(), out.fresh()
    index = out.phi(start.type, [(start, preheader)])
    yield index
    out.next_block()
    out.feed(index, following := out.binary("add", index, step, ["nuw", "nsw"]))
    out.branch(out.compare("ult", following, end), header, after)
    out.start(after)
