"""What several environments share, and where they differ."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from anyspv.environments.model import Environment, Identity, Limits
from anyspv.environments.storage import to_json
from anyspv.errors import ArgumentError

_SETS = tuple(field.name for field in fields(Environment) if field.type == frozenset[str])


def _tightest(limits: Sequence[Limits]) -> Limits:
    def known(name: str) -> list[Any]:
        return [getattr(each, name) for each in limits if getattr(each, name) is not None]

    sizes, lanes = known("max_local_size"), known("subgroup_sizes")
    return Limits(
        max_work_group_size=min(known("max_work_group_size"), default=None),
        max_local_size=tuple(map(min, zip(*sizes, strict=False))) if sizes else None,
        local_memory_bytes=min(known("local_memory_bytes"), default=None),
        argument_bytes=min(known("argument_bytes"), default=None),
        subgroup_sizes=tuple(sorted(set(lanes[0]).intersection(*lanes))) if lanes else None,
        non_uniform_work_groups=all(each.non_uniform_work_groups for each in limits),
    )


def _shared_identity(identities: Sequence[Identity]) -> Identity:
    """Features mean something only within one target, as does a family within a category, and so on."""

    def shared(*names: str) -> str:
        agreed = len({tuple(getattr(each, name) for name in names) for each in identities}) == 1
        return getattr(identities[0], names[-1]) if agreed else ""

    target = shared("target")
    features = frozenset.intersection(*(each.features for each in identities)) if target else frozenset()
    return Identity(
        target, features, shared("category"), shared("category", "family"), shared("category", "family", "architecture")
    )


def intersection(envs: Sequence[Environment]) -> Environment:
    """The modules that every one of them takes. It has the quirks of all."""
    name = " & ".join(env.name for env in envs)
    versions = frozenset.intersection(*(env.versions for env in envs))
    if not versions:
        raise ArgumentError("they have no version of SPIR-V in common", place=name, remedy="retarget for each apart")
    shared: dict[str, Any] = {key: frozenset.intersection(*(getattr(env, key) for env in envs)) for key in _SETS}
    shared["quirks"] = frozenset().union(*(env.quirks for env in envs))
    shared["opencl_version"] = min(env.opencl_version for env in envs)
    patterns = frozenset().union(*(env.imports for env in envs))
    shared["imports"] = frozenset(each for each in patterns if all(env.supplies(each) for env in envs))
    limits, identity = _tightest([env.limits for env in envs]), _shared_identity([env.identity for env in envs])
    return replace(envs[0], name=name, versions=versions, limits=limits, identity=identity, **shared)


def flat_fields(env: Environment) -> dict[str, Any]:
    """The JSON form without its name and nesting: "limits.argument_bytes" and so on."""
    flat: dict[str, Any] = {}
    for key, value in to_json(env).items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": each for inner, each in value.items()}
        elif key not in ("version", "name"):
            flat[key] = value
    return flat


def differences(envs: Sequence[Environment]) -> dict[str, list[Any]]:
    """For each field that differs, every environment's value. Of a set of names, only those that not all have."""
    found = {}
    flat = [flat_fields(env) for env in envs]
    for key in flat[0]:
        values = [each[key] for each in flat]
        if any(value != values[0] for value in values):
            if isinstance(values[0], list) and not key.startswith(("limits.", "versions")):
                common = set(values[0]).intersection(*values)
                values = [[name for name in value if name not in common] for value in values]
            found[key] = values
    return found
