"""Turn the translator's device-neutral text into a module for NVPTX, one line at a time."""

import re
from collections.abc import Callable
from typing import NamedTuple

from anyspv.codegen.ptx import primitives
from anyspv.codegen.ptx.layout import LOCAL_ALIGNMENT
from anyspv.codegen.ptx.primitives import LAUNCH
from anyspv.llvm.primitives import CONSTANT, GENERIC, KERNEL_SYMBOL, LOCAL
from anyspv.spirv.types import align_up

MAX_STATIC_SHARED_BYTES = 48 << 10

DYNAMIC_SHARED = "addrspacecast (ptr addrspace(3) @dynamic_shared to ptr)"

_DROPPED = re.compile(r"^(?:target |declare [^@\n]*@anyspv\.).*\n", re.MULTILINE)
_WHOLE_CALL = re.compile(r'@anyspv\.subgroup(\.[^"\n]*\)) "whole"$', re.MULTILINE)
_PRIMITIVE_CALL = re.compile(r'^[^"\n]*\bcall [^"@\n]*@anyspv\.([\w.]+)\(', re.MULTILINE)
_DEFINITION = re.compile(r"^define [^@\n]*(@[\w.]+)\(", re.MULTILINE)
_LOCAL = re.compile(rf"^(@[\w.]+) = external addrspace\({LOCAL}\) global \[(\d+) x i8\], align (\d+)$", re.MULTILINE)
_ATOMIC = re.compile(
    r"^(?P<start> *(?:%[\w.]+ = )?(?P<op>atomicrmw|cmpxchg|load atomic|store atomic|fence)\b.*?) "
    r"(?P<ordering>monotonic|acquire|release|acq_rel|seq_cst)\b(?P<end>.*)$",
    re.MULTILINE,
)


class Rewritten(NamedTuple):
    text: str
    static_shared_bytes: int
    reserved_shared_bytes: int  # the start of dynamic shared memory that variables occupy


def _outside_strings(pattern: str, replace: Callable[[re.Match[str]], str], text: str) -> str:
    """Constants and inline assembly are quoted, and may spell anything."""
    return re.sub(rf'"[^"]*"|{pattern}', lambda found: found[0] if found[0][0] == '"' else replace(found), text)


def _scoped_atomic(found: re.Match[str]) -> str:
    """Nothing beyond the GPU sees its memory while a kernel runs, so that is the widest scope needed."""
    start, ordering, end = found["start"], found["ordering"], found["end"]
    if found["op"] != "atomicrmw":
        return f'{start} syncscope("device") {ordering}{end}'
    # LLVM's NVPTX back end ignores the ordering of an atomicrmw, so fences have to supply it.
    before = {"release": "acq_rel", "acq_rel": "acq_rel", "seq_cst": "seq_cst"}.get(ordering)
    after = "acq_rel" if ordering in ("acquire", "acq_rel", "seq_cst") else None
    scope = "block" if re.search(rf"atomicrmw \w+ ptr addrspace\({LOCAL}\)", start) else "device"
    first, last = (f'  fence syncscope("{scope}") {fence}' if fence else "" for fence in (before, after))
    return f'{first}\n{start} syncscope("{scope}") monotonic{end}\n{last}'


def _flatten_spaces(text: str) -> str:
    """Make every pointer that is not global a generic one, as CUDA C does; LLVM infers the spaces again.

    Address 0 of shared memory is valid, so a local pointer could not otherwise be told from null.
    """
    text = _outside_strings(rf"ptr addrspace\([{CONSTANT}{LOCAL}{GENERIC}]\)", lambda _: "ptr", text)
    text = re.sub(rf"^(@[\w.]+ = private) addrspace\({CONSTANT}\)", r"\1", text, flags=re.MULTILINE)
    return re.sub(r"= addrspacecast (ptr [%@\w.]+ to ptr)$", r"= bitcast \1", text, flags=re.MULTILINE)


def _place_locals(text: str) -> Rewritten:
    """Variables too large for static shared memory go at the start of the dynamic kind."""
    variables = {symbol: (int(size), int(alignment)) for symbol, size, alignment in _LOCAL.findall(text)}
    offsets, end = {}, 0
    for symbol, (size, alignment) in variables.items():
        offsets[symbol] = align_up(end, alignment)
        end = offsets[symbol] + size
    end = align_up(end, LOCAL_ALIGNMENT)
    is_static = end <= MAX_STATIC_SHARED_BYTES
    most = max([LOCAL_ALIGNMENT, *(alignment for _, alignment in variables.values())])
    lines = [f"@dynamic_shared = external addrspace(3) global [0 x i8], align {most}"]
    addresses = {}
    for symbol, (size, alignment) in variables.items():
        if is_static:
            lines.append(f"{symbol} = internal addrspace(3) global [{size} x i8] undef, align {alignment}")
            addresses[symbol] = f"addrspacecast (ptr addrspace(3) {symbol} to ptr)"
        else:
            addresses[symbol] = f"getelementptr (i8, ptr {DYNAMIC_SHARED}, i64 {offsets[symbol]})"
    body = _outside_strings(r"@[\w.]+", lambda found: addresses.get(found[0], found[0]), _LOCAL.sub("", text))
    return Rewritten("\n".join([*lines, body]), end * is_static, end * (not is_static))


def _pass_launch_record(text: str) -> str:
    """Give every function the record as a first parameter, so that the primitives can read it."""
    defined = set(_DEFINITION.findall(text))

    def extend(found: re.Match[str]) -> str:
        return f"{found[1]}(ptr {LAUNCH}{found[2] or ', '}" if found[1] in defined else found[0]

    return _outside_strings(r"(@[\w.]+)\((\))?", extend, text)


def for_nvptx(text: str) -> Rewritten:
    """Afterwards `@anyspv.kernel` is internal, and takes the launch record before its own parameters."""
    text = _WHOLE_CALL.sub(r"@anyspv.whole\1", _DROPPED.sub("", text))
    text = text.replace(f"\ndefine void @{KERNEL_SYMBOL}(", f"\ndefine internal void @{KERNEL_SYMBOL}(")
    text = _flatten_spaces(_ATOMIC.sub(_scoped_atomic, text))
    definitions = map(primitives.definition, dict.fromkeys(_PRIMITIVE_CALL.findall(text)))
    return _place_locals(_pass_launch_record("\n".join([text, *definitions])))
