"""Widen integers such as i3, i24 and i56, which LLVM's optimiser makes and SPIR-V lacks.

Each is held sign-extended in the next usual width. That keeps both orders, and is how LLVM prints constants, so
most instructions need only their type renamed. The back end's own widening leaves the spare bits unspecified.
"""

import re
from functools import partial, reduce

from anyspv.errors import UnsupportedError
from anyspv.llvm.text import Builder, Value, as_integers, is_float, lanes, like, scalar, width
from anyspv.llvm.writer.syntax import NAME, Line, rewrite_lines

_USUAL = (1, 8, 16, 32, 64)
_ODD = r"(?<![-\w$.%@!#])i(?!(?:1|8|16|32|64)\b)\d+(?![-\w$.:])"
ODD_TYPE = re.compile(_ODD)
_WANTED = re.compile(rf"{_ODD}| x i1>| = load ")
_BIT_PACKED = re.compile(rf"{_ODD}|<\d+ x (?:{_ODD}|i1)>")  # in memory, unlike what they become
_SMALL_LANES_IN_LAYOUT = re.compile(r"(?:getelementptr|= type|= .*global|= .*constant) .*?(<\d+ x i[1-7]>)")
_TYPE_OR_STRING = re.compile(rf'"[^"]*"|;.*|{_ODD}')
_STRUCT = re.compile(rf"^(%{NAME}) = type (.*)", re.MULTILINE)
_KERNEL = re.compile(r"^(define [^\n]*?\bspir_kernel [^\n]*\n[^\n]*\n)", re.MULTILINE)
_OVERFLOWING = ("add", "sub", "mul", "shl")
_UNSIGNED = ("udiv", "urem", "lshr")


def is_odd(type_: str) -> bool:
    return bool(ODD_TYPE.fullmatch(scalar(type_))) if type_ else False


def widened(type_: str) -> str:
    if not is_odd(type_):
        return type_
    if width(type_) > _USUAL[-1]:
        raise UnsupportedError(f"SPIR-V has no integer as wide as {scalar(type_)}", remedy="use 64 bits or fewer")
    return like(type_, f"i{min(bits for bits in _USUAL if bits >= width(type_))}")


def _held(value: Value) -> Value:
    """As it is once types are renamed."""
    return Value(widened(value.type), value.name)


def _unsigned(f: Builder, value: Value) -> Value:
    return f.binary("and", _held(value), (1 << width(value.type)) - 1) if is_odd(value.type) else value


def _as(f: Builder, type_: str, value: Value) -> Value:
    """The low bits of a value of usual width, held as `type_` is."""
    value = f.resize(value, widened(type_))
    spare = width(value.type) - width(type_)
    return f.binary("ashr", f.binary("shl", value, spare), spare) if spare else value


def _cast(f: Builder, line: Line) -> Value | None:
    value, target = line.cast()
    match line.op:
        case "trunc" | "zext":
            return _as(f, target, _unsigned(f, value) if line.op == "zext" else _held(value))
        case "sext":
            return f.resize(_held(value), widened(target), signed=True)
        case "uitofp" | "inttoptr":
            return f.cast(line.op, _unsigned(f, value), target)
        case "fptoui" | "ptrtoint":
            return _as(f, target, f.cast(line.op, value, widened(target)))
    if not any(is_odd(type_) or scalar(type_) == "i1" for type_ in (value.type, target)):
        return None
    return _unpacked(f, target, _packed(f, value))


def _packed(f: Builder, value: Value) -> Value:
    """All its bits, lane 0 lowest, zero-extended to a usual width."""
    whole = widened(f"i{max(width(value.type) * (lanes(value.type) or 1), 2)}")
    value = f.reinterpret(value, as_integers(value.type)) if is_float(value.type) else value
    parts = [f.resize(part, whole) for part in f.split(_unsigned(f, value))]
    return reduce(
        partial(f.binary, "or"), (f.binary("shl", part, width(value.type) * at) for at, part in enumerate(parts))
    )


def _unpacked(f: Builder, type_: str, bits: Value) -> Value:
    lane = scalar(as_integers(type_))
    parts = [_as(f, lane, f.binary("lshr", bits, width(type_) * at)) for at in range(lanes(type_) or 1)]
    return f.reinterpret(f.join(parts), widened(type_))


def _pieces(line: Line, type_: str) -> list[tuple[int, str, str]]:
    """The offset, type and alignment of each access that makes up one of exactly the type's bytes."""
    if line.fields[0].startswith("atomic"):
        raise UnsupportedError(f"an atomic access to {type_} cannot be widened", remedy="use 32 or 64 bits")
    nbytes, pieces, at = -(-width(type_) * (lanes(type_) or 1) // 8), [], 0
    for size in (8, 4, 2, 1):
        if nbytes & size:
            pieces.append((at, f"i{8 * size}", f"align {min(size, int(line.fields[-1].split()[-1]))}"))
            at += size
    return pieces


def _load(f: Builder, line: Line) -> Value | None:
    volatile, type_ = "volatile " * ("volatile " in line.fields[0]), re.sub("^(atomic |volatile )+", "", line.fields[0])
    whole = widened(f"i{max(width(type_) * (lanes(type_) or 1), 2)}")
    parts = []
    for at, piece, alignment in _pieces(line, type_):
        part = f.emit(piece, f"load {volatile}{piece}, {f.offset(line.operand(1), at)}, {alignment}")
        parts.append(f.binary("shl", f.resize(part, whole), 8 * at))
    return _unpacked(f, type_, reduce(partial(f.binary, "or"), parts))


def _store(f: Builder, line: Line) -> Value:
    value, volatile = line.operand(0), "volatile " * line.fields[0].startswith("volatile ")
    bits = _packed(f, value)
    for at, piece, alignment in _pieces(line, value.type):
        part = f.resize(f.binary("lshr", bits, 8 * at), piece)
        f.do(f"store {volatile}{part}, {f.offset(line.operand(1), at)}, {alignment}")
    return value


def _rewrite(tainted: set[str], f: Builder, line: Line) -> Value | None:
    first = re.sub("^(atomic |volatile )+", "", line.fields[0])
    if line.op == "load":
        if _BIT_PACKED.fullmatch(first):
            return _load(f, line)
        if _mentions(first, tainted):
            raise UnsupportedError(
                f"a load of {first}, with its odd integers, cannot be widened", remedy="load its members"
            )
    elif line.op == "store":
        return _store(f, line) if _BIT_PACKED.match(first) else None
    elif line.op in _OVERFLOWING + _UNSIGNED and is_odd(line.operand(0).type):
        left, right = (_unsigned(f, value) if line.op in _UNSIGNED else _held(value) for value in line.pair())
        if line.op == "shl":
            right = _unsigned(f, line.pair()[1])
        return _as(f, line.operand(0).type, f.binary(line.op, left, right))
    elif line.op in ("trunc", "zext", "sext", "uitofp", "fptoui", "inttoptr", "ptrtoint", "bitcast"):
        return _cast(f, line)
    elif line.op in ("extractelement", "insertelement") and is_odd(line.operand(-1).type):
        result = line.operand(0).type if line.op == "insertelement" else scalar(line.operand(0).type)
        return f.emit(result, f"{line.op} {', '.join(line.fields[:-1])}, {_unsigned(f, line.operand(-1))}")
    elif line.op.startswith(("@llvm.", "atomicrmw", "cmpxchg")) and ODD_TYPE.search(
        " ".join([line.type, *line.fields])
    ):
        raise UnsupportedError(f"{line.op} on an integer of odd width cannot be widened", remedy="use 32 or 64 bits")
    return None


def _mentions(type_: str, tainted: set[str]) -> bool:
    return bool(ODD_TYPE.search(type_)) or not tainted.isdisjoint(re.findall(f"%{NAME}", type_))


def _tainted_structs(text: str) -> set[str]:
    """The named structs with an odd integer somewhere inside."""
    structs, tainted = dict(_STRUCT.findall(text)), set[str]()
    while found := {name for name, body in structs.items() if name not in tainted and _mentions(body, tainted)}:
        tainted |= found
    return tainted


def _extend_parameters(kernel: re.Match[str]) -> str:
    """A kernel's caller knows nothing of how its odd integers are held. Needs every value and block to have a name."""
    header, code = kernel[1], []
    for number, found in enumerate(re.finditer(rf"({_ODD})[a-z ]* (%{NAME})(?=[,)])", kernel[1])):
        given, spare = f"%anyspv.given.{number}", width(widened(found[1])) - width(found[1])
        header = header.replace(found[0], f"{found[1]} {given}", 1)
        code += [
            f"  {given}.high = shl {found[1]} {given}, {spare}\n",
            f"  {found[2]} = ashr {found[1]} {given}.high, {spare}\n",
        ]
    return header + "".join(code)


def widen_integers(text: str) -> str:
    """Also spells out bitcasts, loads and stores of vectors of i1, which SPIR-V lacks too."""
    if small := _SMALL_LANES_IN_LAYOUT.search(text):
        raise UnsupportedError(f"widening {small[1]} would change the layout of memory", remedy="use lanes of 8 bits")
    # Calls to the intrinsics are gone or will be refused, and renaming would make the declarations clash.
    text = re.sub(rf"^declare .*{_ODD}.*@llvm\..*|^declare .*@llvm\..*{_ODD}.*", "", text, flags=re.MULTILINE)
    text = re.sub(rf" range\({_ODD} [^)]*\)", "", text)
    text = rewrite_lines(text, "widened", _WANTED, partial(_rewrite, _tainted_structs(text)))
    text = _KERNEL.sub(_extend_parameters, text)
    return _TYPE_OR_STRING.sub(lambda found: widened(found[0]) if found[0][0] == "i" else found[0], text)
