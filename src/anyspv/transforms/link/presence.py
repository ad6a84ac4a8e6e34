"""Work out under which variants each function, variable, type and constant must exist."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

from anyspv.errors import Error
from anyspv.spirv.instruction import Id
from anyspv.transforms.link.units import BASE

Target = TypeVar("Target")


class Presence(NamedTuple):
    """True where one of the variants in `live` applies, or where none of those in `absent` does."""

    live: frozenset[int] = frozenset()
    absent: frozenset[int] | None = None  # None leaves only `live`

    def joined(self, other: "Presence") -> "Presence":
        """True wherever either is. It is exact unless the two have different `absent` sets."""
        if self.absent is None or other.absent is None:
            return Presence(self.live | other.live, other.absent if self.absent is None else self.absent)
        return Presence(self.live | other.live, self.absent & other.absent)


NEVER = Presence()
ALWAYS = Presence(absent=frozenset())


def under(variant: int) -> Presence:
    return ALWAYS if variant == BASE else Presence(frozenset({variant}))


def alternatives(definitions: Mapping[int, Target]) -> dict[Target, Presence]:
    """Each different definition of one name, with exactly when it is the one: the base's where no variant's is."""
    found: dict[Target, Presence] = {}
    for variant, target in definitions.items():
        own = Presence(absent=frozenset(definitions) - {BASE}) if variant == BASE else under(variant)
        found[target] = own.joined(found.get(target, NEVER))
    return found


class Rivalry:
    """Variants that define a common name never apply together: the earlier wins. Others are independent."""

    def __init__(self, definitions: Iterable[Mapping[int, object]]) -> None:
        self.rivals: dict[int, set[int]] = defaultdict(set)
        for variants in {frozenset(each) - {BASE} for each in definitions}:
            for variant in variants:
                self.rivals[variant] |= variants - {variant}

    def can_meet(self, first: Presence, second: Presence) -> bool:
        """False only if the two never hold together."""
        if first.absent is not None and second.absent is not None:
            return True
        if any(one.absent is not None and other.live - one.absent for one, other in ((first, second), (second, first))):
            return True
        return any(second.live - self.rivals[variant] for variant in first.live)

    def simplified(self, presence: Presence) -> Presence:
        """The same, naming fewer variants: among rivals, "a, or neither a nor b" is "not b"."""
        if presence.absent is None:
            return presence
        absent = presence.absent
        absent -= {variant for variant in presence.live if absent - {variant} <= self.rivals[variant]}
        return Presence(frozenset(variant for variant in presence.live if not absent <= self.rivals[variant]), absent)


class Reach:
    """Spreads presence from the roots to all that they use. `references` has each placeholder's alternatives."""

    def __init__(
        self, uses: Mapping[Id, set[Id]], references: Mapping[Id, Mapping[Id | Error, Presence]], rivalry: Rivalry
    ) -> None:
        self._uses, self._alternatives, self._rivalry = uses, references, rivalry
        self.presence: dict[Id, Presence] = {}

    def candidates(self, reference: Id, user: Id) -> dict[Id, Presence]:
        """The definitions that a user may get, and when. NO_ID is among them if it may get none."""
        found = {}
        for target, guard in self._alternatives[reference].items():
            if self._rivalry.can_meet(self.presence[user], guard):
                if isinstance(target, Error):
                    raise target
                found[target] = guard
        return found

    def is_exhaustive(self, reference: Id, user: Id) -> bool:
        """Whether every device gets one of the user's candidates, even a device that does not get the user."""
        found = self.candidates(reference, user)
        return all(found) and len(found) == len(self._alternatives[reference])

    def add(self, roots: Iterable[tuple[Id, Presence]]) -> None:
        pending = list(roots)
        while pending:
            node, presence = pending.pop()
            before = self.presence.get(node, NEVER)
            if (presence := presence.joined(before)) == before:
                continue
            self.presence[node] = presence
            for used in self._uses.get(node, ()):
                if used not in self._alternatives:
                    pending.append((used, presence))
                    continue
                found = self.candidates(used, node)
                pending += [(key, guard if len(found) > 1 else presence) for key, guard in found.items() if key]
