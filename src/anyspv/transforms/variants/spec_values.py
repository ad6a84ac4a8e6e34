"""The values that a caller gives for specialisation constants, checked against the constants' types."""

import difflib
import numbers
import struct
from collections.abc import Iterable, Mapping
from typing import Any

from anyspv.errors import ArgumentError
from anyspv.spirv.constants import FLOAT_FORMATS, SpecConstant
from anyspv.spirv.module import Module

SpecValues = Mapping[Any, Any]
"""A Boolean or number for each SpecId or name."""


def _parse_value(text: str) -> bool | int | float:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return int(text, 16 if "0x" in text.lower() else 10)
    except ValueError:
        return float(text)


def parse_assignments(assignments: Iterable[str]) -> dict[str, bool | int | float]:
    """Read `ID=VALUE` and `NAME=VALUE` as typed in a shell. A later one overrides an earlier."""
    values = {}
    for assignment in assignments:
        key, _, text = assignment.rpartition("=")
        try:
            if not key.strip():
                raise ValueError
            values[key.strip()] = _parse_value(text.strip())
        except ValueError:
            remedy = "write ID=VALUE or NAME=VALUE, where VALUE is a number, true or false"
            raise ArgumentError(f"cannot read {assignment[:80]!r}", place="--spec", remedy=remedy) from None
    return values


def _label(constant: SpecConstant) -> str:
    return f"{constant.spec_id} ({constant.name})" if constant.name else str(constant.spec_id)


def _find(module: Module, key: object) -> list[SpecConstant]:
    """Every constant that `key` sets: several may share a SpecId, and then they change together."""
    constants = module.spec_constants
    spec_ids = {
        constant.spec_id for constant in constants if str(key) in (str(constant.spec_id), constant.name or None)
    }
    if spec_ids:
        return [constant for constant in constants if constant.spec_id in spec_ids]
    close = difflib.get_close_matches(str(key), [constant.name for constant in constants if constant.name], 1)
    listed = ", ".join(dict.fromkeys(map(_label, constants[:20])))
    remedy = f"use one of {listed}" if listed else "leave it out, as the module has none"
    remedy = f"did you mean {close[0]!r}?" if close else remedy
    raise ArgumentError(f"it has no specialisation constant {key!r}", place=module.source, remedy=remedy)


def _bits(constant: SpecConstant, value: Any) -> int:
    declared = constant.type

    def refuse(wanted: str) -> ArgumentError:
        place = f"specialisation constant {_label(constant)}"
        return ArgumentError(
            f"its type is {declared}, which cannot hold {value!r}", place=place, remedy=f"give {wanted}"
        )

    # NumPy's Boolean is no Integral, and this layer must not import NumPy to name it.
    number = value.item() if getattr(value, "shape", None) == () else value
    if declared.kind == "float" and declared.width in FLOAT_FORMATS:
        try:
            return int.from_bytes(struct.pack(FLOAT_FORMATS[declared.width], number), "little")
        except (struct.error, OverflowError):
            raise refuse(f"a number within the range of {declared}") from None
    # Kernel integers carry no sign, so either range fits.
    width = declared.width or 1
    low, high = (0, 1) if declared.kind == "bool" else (-(1 << width - 1), (1 << width) - 1)
    if not isinstance(number, numbers.Integral) or not low <= int(number) <= high:
        raise refuse("true or false" if declared.kind == "bool" else f"an integer from {low} to {high}")
    return int(number) & high


def given_bits(module: Module, spec: SpecValues | None) -> dict[int, int]:
    """Result id -> the bits that `spec` gives it."""
    if spec is not None and not isinstance(spec, Mapping):
        raise ArgumentError(
            f"its type is {type(spec).__name__}", place="spec", remedy="give a dict of {id or name: value}"
        )
    found: dict[int, int] = {}
    for key, value in (spec or {}).items():
        for constant in _find(module, key):
            bits = _bits(constant, value)
            if found.setdefault(constant.id, bits) != bits:
                place = f"specialisation constant {_label(constant)}"
                raise ArgumentError("it is given two different values", place=place, remedy="give it once")
    return found
