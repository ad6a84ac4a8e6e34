"""Environments as JSON."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, fields
from typing import Any, get_args

from anyspv.environments import registry
from anyspv.environments.model import KNOWN_QUIRKS, Dialect, Environment, Identity, Limits
from anyspv.environments.names import KNOWN_EXTENSIONS, choose, parse_version, version_text
from anyspv.errors import ArgumentError
from anyspv.files import StrPath, read_file
from anyspv.spirv.grammar import AddressingModel, Capability, Scope
from anyspv.spirv.signature import ParameterKind

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 20

_CAPTURE = "compare it with the output of `anyspv env opencl3.0 --json`"
Reader = Callable[[Any], Any]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return sorted(value) if isinstance(value, frozenset) else list(value) if isinstance(value, tuple) else value


def to_json(env: Environment) -> dict[str, Any]:
    data: dict[str, Any] = {"version": FORMAT_VERSION, **_plain(asdict(env))}
    versions = [version_text(version) for version in sorted(env.versions)]
    return data | {"versions": versions, "opencl_version": version_text(env.opencl_version)}


def _expect(value: Any, kind: type, described: str) -> Any:
    if type(value) is not kind:
        raise ArgumentError(f"expected {described}, not {json.dumps(value)[:60]}", remedy=_CAPTURE)
    return value


def _text(value: Any) -> str:
    return str(_expect(value, str, "a string")).strip()


def _count(value: Any) -> int:
    if _expect(value, int, "a whole number") < 0:
        raise ArgumentError(f"{value} is negative", remedy="use null where no limit is known")
    return int(value)


def _one_of(known: Iterable[str], what: str) -> Reader:
    return lambda value: choose(_text(value), known, what)


def _list_of(read: Reader, collect: Callable[[Iterable[Any]], Any] = frozenset) -> Reader:
    return lambda value: collect(map(read, _expect(value, list, "a list")))


def _optional(read: Reader) -> Reader:
    return lambda value: None if value is None else read(value)


def _extension(value: Any) -> str:
    """A device may list an extension that is newer than we are."""
    name = _text(value)
    known = name.lower() in map(str.lower, KNOWN_EXTENSIONS)
    return (
        name if not known and re.fullmatch(r"SPV_[A-Z0-9]+_\w+", name) else choose(name, KNOWN_EXTENSIONS, "extension")
    )


def _opencl_version(value: Any) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([1-9])\.(\d)", str(value).strip())):
        raise ArgumentError(f"{json.dumps(value)[:60]} is not a version of OpenCL", remedy='give one such as "3.0"')
    return int(found[1]), int(found[2])


def _registered(table: registry.Table) -> Reader:
    return lambda value: _text(value) and table.name(table.value(_text(value)))


def _record(make: Callable[..., Any], readers: Mapping[str, Reader]) -> Reader:
    def read(value: Any) -> Any:
        values = {}
        for key, each in _expect(value, dict, "an object").items():
            name = choose(key.replace("-", "_"), readers, "field")
            try:
                values[name] = readers[name](each)
            except ArgumentError as error:
                raise ArgumentError(f"in {name}: {error.cause}", remedy=error.remedy) from None
        return make(**values)

    return read


_SIZES = _optional(_list_of(_count, tuple))
_SCOPES = _list_of(_one_of(Scope.by_name, "scope"))
_FIELDS: dict[str, Reader] = {
    "version": _count,
    "name": _text,
    "dialect": _one_of(get_args(Dialect), "dialect"),
    "versions": _list_of(parse_version),
    "capabilities": _list_of(_one_of(Capability.by_name, "capability")),
    "extensions": _list_of(_extension),
    "instruction_sets": _list_of(_text),
    "addressing": _list_of(_one_of(AddressingModel.by_name, "addressing model")),
    "argument_kinds": _list_of(_one_of(get_args(ParameterKind), "kind of argument")),
    "memory_scopes": _SCOPES,
    "group_scopes": _SCOPES,
    "imports": _list_of(_text),
    "opencl_version": _opencl_version,
    "quirks": _list_of(_one_of(KNOWN_QUIRKS, "quirk")),
    "limits": _record(
        Limits,
        {field.name: _optional(_count) for field in fields(Limits)}
        | {"max_local_size": _SIZES, "subgroup_sizes": _SIZES}
        | {"non_uniform_work_groups": lambda value: _expect(value, bool, "true or false")},
    ),
    "identity": _record(
        Identity,
        {
            "target": _registered(registry.TARGETS),
            "features": _list_of(_text),
            "category": _registered(registry.CATEGORIES),
            "family": _text,
            "architecture": _text,
        },
    ),
}


def from_json(data: Any, name: str) -> Environment:
    """The reverse of `to_json`. Only `version`, `versions` and `capabilities` are required."""
    stated = {key.lower(): value for key, value in _expect(data, dict, "an object").items()}
    if type(stated.get("version")) is int and stated["version"] != FORMAT_VERSION:  # before its fields puzzle us
        cause = f"its format is version {stated['version']}, and this anyspv reads {FORMAT_VERSION}"
        raise ArgumentError(cause, remedy="upgrade anyspv, or capture the environment again")
    values = _record(dict, _FIELDS)(data)
    if missing := [key for key in ("version", "versions", "capabilities") if key not in values]:
        raise ArgumentError(f"it has no field {missing[0]!r}", remedy=_CAPTURE)
    del values["version"]
    return Environment(**values | {"name": values.get("name") or name})


def parse_environment(data: bytes, source: str) -> Environment:
    """From the bytes of a JSON file, which `source` names."""
    try:
        return from_json(json.loads(data), source)
    except (ValueError, RecursionError) as error:
        raise ArgumentError(f"it is not JSON: {error}", place=source, remedy=_CAPTURE) from None
    except ArgumentError as error:
        raise ArgumentError(error.cause, place=source, remedy=error.remedy) from None


def read_environment(path: StrPath) -> Environment:
    return parse_environment(read_file(path, MAX_FILE_BYTES), os.fspath(path))
