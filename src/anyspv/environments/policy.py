"""llvm-spirv's flags for versions and extensions, as edits to an environment."""

import re
from collections.abc import Iterable
from dataclasses import replace

from anyspv.environments.model import Environment
from anyspv.environments.names import (
    KNOWN_EXTENSIONS,
    POLICY_NAME,
    capabilities_from,
    choose,
    parse_version,
    spellings,
    version_range,
)
from anyspv.errors import ArgumentError
from anyspv.spirv.grammar import VERSIONS


def _with_extensions(env: Environment, lists: Iterable[str]) -> Environment:
    """Allowing an extension brings its capabilities. Forbidding one leaves them, as a later version may have them."""
    extensions, capabilities = set(env.extensions), set(env.capabilities)
    for item in (item for text in lists for item in re.split(r"[,;\s]+", text) if item):
        if item[0] not in "+-":
            raise ArgumentError(
                f"{item[:80]!r} has no sign", place="--spirv-ext", remedy="write +NAME to allow it, or -NAME"
            )
        known = KNOWN_EXTENSIONS | env.extensions
        name = choose(item[1:], known | {"all"}, "extension")
        if item[0] == "+":
            added = known if name == "all" else {name}
            extensions |= added
            capabilities.update(*map(capabilities_from, added))
        else:
            extensions -= known if name == "all" else spellings(name)
    return replace(env, extensions=frozenset(extensions), capabilities=frozenset(capabilities))


def apply_policy(
    env: Environment,
    *,
    max_version: str | None = None,
    min_version: str | None = None,
    version: str | None = None,
    extensions: Iterable[str] = (),
) -> Environment:
    """`extensions` are lists such as "+A,-B,+all", applied left to right. Versions can only narrow the range."""
    lowest = max(parse_version(text) for text in (min_version, version, "1.0") if text is not None)
    highest = min([parse_version(text) for text in (max_version, version) if text is not None], default=VERSIONS[-1])
    versions = frozenset(each for each in env.versions if lowest <= each <= highest)
    if not versions:
        remedy = f"ask for a version that {env.name} takes: {version_range(env.versions)}"
        raise ArgumentError("the version options leave no version of SPIR-V", remedy=remedy)
    edited = replace(_with_extensions(env, extensions), versions=versions)
    if edited == env:
        return env
    return replace(edited, name=POLICY_NAME if env.name == "all" else f"{env.name} under {POLICY_NAME}")
