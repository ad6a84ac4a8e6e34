"""llvm-spirv's way of listing and setting specialisation constants."""

import re
import struct
from collections.abc import Iterable

from anyspv.errors import ArgumentError
from anyspv.spirv.constants import FLOAT_FORMATS, SpecConstant
from anyspv.spirv.module import Module
from anyspv.transforms.variants.spec_values import parse_assignments

_SETTING = re.compile(r"(\d{1,10}):(i1|i8|i16|i32|i64|f16|f32|f64):(.+)")


def _type_code(constant: SpecConstant) -> str:
    return f"{'f' if constant.type.kind == 'float' else 'i'}{constant.type.width or 1}"


def describe_spec_constants(module: Module) -> str:
    rows = [
        f"Spec const id = {constant.spec_id}, size in bytes = {constant.type.size}, type = {_type_code(constant)}"
        for constant in module.spec_constants
    ]
    return "\n".join([f"Number of scalar specialization constants in the module = {len(rows)}", *rows])


def parse_spec_flag(module: Module, lists: Iterable[str]) -> dict[str, bool | int | float]:
    """Read settings such as "0:i32:4 1:f32:0.5". A float in hexadecimal is its bits. A later setting wins."""
    types = {constant.spec_id: _type_code(constant) for constant in module.spec_constants}
    values = {}
    for setting in (word for text in lists for word in text.split()):
        found = _SETTING.fullmatch(setting.lower())
        if not found:
            remedy = "write ID:TYPE:VALUE, where TYPE is i1, i8, i16, i32, i64, f16, f32 or f64"
            raise ArgumentError(f"cannot read {setting[:80]!r}", place="--spec-const", remedy=remedy)
        spec_id, code, text = int(found[1]), found[2], found[3]
        if types.get(spec_id, code) != code:
            cause = f"constant {spec_id} is {types[spec_id]}, not {code}"
            raise ArgumentError(cause, place="--spec-const", remedy="see --spec-const-info")
        width = int(code[1:])
        if code[0] == "f" and re.fullmatch(rf"0x[0-9a-f]{{1,{width // 4}}}", text):
            values[str(spec_id)] = struct.unpack(FLOAT_FORMATS[width], int(text, 16).to_bytes(width // 8, "little"))[0]
        else:
            values |= parse_assignments([f"{spec_id}={text}"])
    return values
