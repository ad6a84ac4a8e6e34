"""Find under which variants each capability and extension is declared, so that one target's do not burden another."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from anyspv.environments.names import KNOWN_EXTENSIONS
from anyspv.spirv.grammar import Capability, Op
from anyspv.spirv.instruction import Id
from anyspv.spirv.module import Module
from anyspv.transforms.declarations import NOTHING, Features, declared_by, provide
from anyspv.transforms.link.presence import NEVER, Presence, under
from anyspv.transforms.link.sharing import Parts
from anyspv.transforms.link.units import BASE, Combined, Unit
from anyspv.transforms.needs import Need, needs_of

_ANYTHING = Features(frozenset(capability.name for capability in Capability), KNOWN_EXTENSIONS)
_USED_UP = frozenset({"Linkage", "SPV_KHR_linkonce_odr"})  # by linking itself: they stay only where still needed


def feature_presence(
    combined: Combined, module: Module, parts: Parts, presence: Mapping[Id, Presence]
) -> dict[str, Presence]:
    """By name: wherever code needs it, and wherever a unit that declares it applies.

    The base applies everywhere, but what it declares for the sake of some code goes where that code goes.
    """
    declared = {unit: declared_by(unit.module) for unit in combined.units}
    nodes = {id(inst): node for node, own in parts.items() for inst in own}
    found: dict[str, Presence] = defaultdict(lambda: NEVER)
    explained: set[str] = set()

    def names_for(need: Need, unit: Unit) -> frozenset[str]:
        features = provide(need, module.version, _ANYTHING, declared[unit]) or NOTHING
        return features.capabilities | features.extensions

    def declare(names: Iterable[str], where: Presence) -> None:
        for name in names:
            found[name] = found[name].joined(where)

    for need, sites in needs_of(module).items():
        if sites[0].op is Op.MemoryModel and "Linkage" in need.capabilities:
            continue  # it lacks entry points only until they are put back
        users = {nodes[id(inst)] for inst in sites}
        for unit, where in {(combined.unit_of(node), presence.get(node, NEVER)) for node in users}:
            declare(names := names_for(need, unit), where)
            explained.update(names if unit.variant == BASE else ())
    for unit in combined.units:
        own, spared = declared[unit], _USED_UP | (explained if unit.variant == BASE else set())
        for name in own.capabilities - spared:
            declare(names_for(Need(name, (name,)), unit) | {name}, under(unit.variant))
        declare(own.extensions - spared, under(unit.variant))
    return {name: where for name, where in sorted(found.items()) if where != NEVER}
