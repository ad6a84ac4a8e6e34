"""What a rule is, and what it may ask while it rewrites."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from anyspv.environments.model import Environment
from anyspv.spirv.grammar import Enumerant, Op, Version
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.spirv.module import Module
from anyspv.transforms.declarations import provide
from anyspv.transforms.editor import Editor
from anyspv.transforms.flow.uniformity import Uniformity
from anyspv.transforms.needs import Need, need_of
from anyspv.transforms.retarget.gaps import offered_by

Removable = Enumerant | Need | str  # a capability stands for every token that needs it


class Rule(NamedTuple):
    """`rewrite(inst, edit)` edits one instruction. For a whole-module rule, `rewrite(edit)` returns the new module."""

    name: str
    effect: Literal["emulated", "dropped"]
    summary: str
    removes: frozenset[str]
    rewrite: Callable[..., Any]
    whole_module: bool


def _key(removed: Removable) -> str:
    if isinstance(removed, Enumerant):
        need = need_of(removed)
        assert need, f"every environment has {removed}"
        return need.name
    return removed.name if isinstance(removed, Need) else removed


def rule(
    name: str,
    *removes: Removable,
    effect: Literal["emulated", "dropped"] = "emulated",
    whole_module: bool = False,
    summary: str,
) -> Callable[[Callable[..., Any]], Rule]:
    """Declare what a rewrite removes, and how. Reports quote the summary."""
    return lambda rewrite: Rule(name, effect, summary, frozenset(map(_key, removes)), rewrite, whole_module)


class Rewriter(Editor):
    """An editor that knows its target."""

    def __init__(self, module: Module, env: Environment, version: Version) -> None:
        super().__init__(module)
        self.env, self.version = env, version

    @cached_property
    def uniformity(self) -> Uniformity:
        return Uniformity(self.module)

    def lacks(self, token: Enumerant) -> bool:
        """Whether it has to go from the version being written."""
        need = need_of(token)
        return need is not None and provide(need, self.version, offered_by(self.env)) is None

    def offers(self, capability: Enumerant) -> bool:
        """Whether new code may use it, if need be by raising the version."""
        return provide(Need("", (capability.name,)), max(self.env.versions), offered_by(self.env)) is not None

    def by(self, op: Enumerant, value: Id, number: int) -> Id:
        """Apply a binary operation to a value and a number."""
        return self.apply(op, value, self.constant(self.type_of(value), number))

    def splat(self, value: Id, lanes: int) -> Id:
        vector = self.vector_type(self.type_of(value), lanes)
        return value if lanes == 1 else self.emit(Op.CompositeConstruct, vector, *[value] * lanes)

    def components(self, value: Id) -> list[Id]:
        """The lanes of a vector; a scalar is its own one lane."""
        of_type = self.type_of(value)
        if (lanes := self.lanes(of_type)) == 1:
            return [value]
        return [self.emit(Op.CompositeExtract, self.scalar(of_type), value, lane) for lane in range(lanes)]

    def gather(self, of_type: Id, components: Sequence[Id]) -> Id:
        """The reverse of `components`."""
        return components[0] if len(components) == 1 else self.emit(Op.CompositeConstruct, of_type, *components)

    def loop(self, entry: Id, start: Sequence[Id], step: Callable[..., tuple[Id, Sequence[Id]]]) -> Sequence[Id]:
        """In a new function whose block `entry` is open: do `step` at least once, and return its last values.

        `step(*values)` writes straight-line code, and returns whether to go on, and the next values.
        """
        body, done = self.new_id(), self.new_id()
        following = [self.new_id() for _ in start]
        self.emit(Op.Branch, NO_ID, body)
        self.emit(Op.Label, NO_ID, result=body)
        pairs = zip(start, following, strict=True)
        again, values = step(*[self.apply(Op.Phi, first, entry, later, body) for first, later in pairs])
        for value, later in zip(values, following, strict=True):
            self.emit(Op.CopyObject, self.type_of(value), value, result=later)
        self.emit(Op.BranchConditional, NO_ID, again, body, done)
        self.emit(Op.Label, NO_ID, result=done)
        return values
