"""The names of versions, extensions and capabilities, and how to find them in what a user typed."""

import difflib
import re
from collections.abc import Iterable
from functools import cache

from anyspv.errors import ArgumentError
from anyspv.spirv.grammar import EXTENSIONS, VERSIONS, Capability, Version

KNOWN_EXTENSIONS = EXTENSIONS | {"SPV_KHR_non_semantic_info", "SPV_EXT_relaxed_printf_string_address_space"}
"""The grammar's extensions, and those that add no token to it."""

POLICY_NAME = "the policy"  # ends the name of an environment that the policy options have edited


def version_text(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def version_range(versions: Iterable[Version]) -> str:
    """As in "1.0 to 1.4", or "1.0, 1.2"."""
    ordered = sorted(versions)
    if len(ordered) > 2 and ordered[-1][1] - ordered[0][1] == len(ordered) - 1:
        return f"{version_text(ordered[0])} to {version_text(ordered[-1])}"
    return ", ".join(map(version_text, ordered)) or "none"


def parse_version(given: str | float) -> Version:
    """A version as users write it: "1.4", "spv1.4", or the number 1.4."""
    text = str(given)
    versions = {version_text(version): version for version in VERSIONS}
    if (version := versions.get(re.sub(r"^(?:spir-?v|spv|v)[ _]?", "", text.strip().lower()))) is None:
        raise ArgumentError(f"{text[:80]!r} is not a SPIR-V version", remedy=f"use one of {version_range(VERSIONS)}")
    return version


def choose(text: str, known: Iterable[str], what: str) -> str:
    """The known name that `text` spells, in any letter case. Otherwise an error that suggests the nearest."""
    names = {name.lower(): name for name in sorted(known)}
    wanted = text.strip().lower()[:200]
    if wanted in names:
        return names[wanted]
    close = [name for name in names if wanted and name.endswith(wanted)][:1] or difflib.get_close_matches(
        wanted, names, 1
    )
    if close:
        remedy = f"did you mean {names[close[0]]}?"
    else:
        remedy = f"use one of {', '.join(names.values())}" if len(names) < 20 else "`anyspv env all` lists the names"
    raise ArgumentError(f"{text[:80]!r} is not a known {what}", remedy=remedy)


@cache
def with_implied(capability: str) -> frozenset[str]:
    """The capability, and all that declaring it declares too."""
    return frozenset({capability}).union(*map(with_implied, Capability.by_name[capability].capabilities))


def capabilities_from(extension: str) -> frozenset[str]:
    return frozenset(capability.name for capability in Capability if extension in capability.extensions)


def spellings(extension: str) -> frozenset[str]:
    """An extension with its other names, such as the ALTERA name of an INTEL one."""
    twins = (capability.extensions for capability in Capability if extension in capability.extensions)
    stem = extension.split("_", 2)[-1]
    return frozenset({extension}).union(name for names in twins for name in names if name.endswith(stem))
