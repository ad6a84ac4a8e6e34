"""The SPIR-V grammar: opcodes, enumerants and their operands, loaded from grammar.json.

`Op.IAdd`, `Capability.Float64` and the like are ints that also carry their grammar entry.
"""

import json
import pkgutil
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

Version = tuple[int, int]
VERSIONS: tuple[Version, ...] = tuple((1, minor) for minor in range(7))


class Slot(NamedTuple):
    """One operand in the grammar."""

    kind: str
    quantifier: str  # "" once, "?" optional, "*" any number of times


@cache
def _operands(text: str) -> tuple[bool, bool, tuple[Slot, ...]]:
    """Whether there is a result type and a result, and the other operands. Most rows share theirs with many."""
    words = text.split()
    has_type, has_result = "IdResultType" in words, "IdResult" in words
    rest = words[has_type + has_result :]
    return (
        has_type,
        has_result,
        tuple(Slot(word[:-1], word[-1]) if word[-1] in "?*" else Slot(word, "") for word in rest),
    )


@cache
def _version(text: str | None) -> Version | None:
    if text is None or text == "None":
        return None
    major, minor = text.split(".")
    return int(major), int(minor)


class Enumerant(int):
    """An opcode, an extended instruction, or one value of an operand kind."""

    name: str
    kind: "Kind"
    slots: tuple[Slot, ...]  # an instruction's operands after its result, or an enumerant's parameters
    has_type: bool
    has_result: bool
    aliases: tuple[str, ...]
    capabilities: tuple[str, ...]  # any one enables it; for a capability, those that it implies
    extensions: tuple[str, ...]  # any one enables it before `version`
    version: Version | None  # the first in which it is core, or None for never
    last_version: Version | None
    category: str  # an instruction's class, such as "Atomic"

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__

    def __format__(self, spec: str) -> str:
        return format(int(self), spec) if spec else self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self.kind.path, self.name)


class Kind:
    """The enumerants of one operand kind, as attributes. Opcodes drop their "Op" as attributes only."""

    def __init__(self, path: str, rows: list[Any], is_mask: bool = False) -> None:
        self.path, self.is_mask = path, is_mask
        self.by_value: dict[int, Enumerant] = {}
        self.by_name: dict[str, Enumerant] = {}
        _KINDS_BY_PATH[path] = self
        for name, value, operands, extras in rows:
            member = self._member(name, value, operands, extras)
            self.by_value.setdefault(value, member)
            for spelling in (name, *member.aliases):
                self.by_name[spelling] = member
                setattr(self, spelling.removeprefix("Op") if path == "Op" else spelling, member)

    def _member(self, name: str, value: int, operands: str, extras: Mapping[str, Any]) -> Enumerant:
        member = Enumerant(value)
        member.name, member.kind = name, self
        member.has_type, member.has_result, member.slots = _operands(operands)
        member.aliases = tuple(extras.get("aliases", ()))
        member.capabilities = tuple(extras.get("capabilities", ()))
        member.extensions = tuple(extras.get("extensions", ()))
        member.version = _version(extras.get("version", "1.0"))
        member.last_version = _version(extras.get("lastVersion"))
        member.category = extras.get("class", "")
        return member

    def __iter__(self) -> Iterator[Enumerant]:
        return iter(self.by_value.values())

    def bits(self, mask: int) -> list[Enumerant]:
        """The known flags set in `mask`, lowest first, which is the order of their parameters."""
        return [self.by_value[1 << n] for n in range(mask.bit_length()) if mask >> n & 1 and 1 << n in self.by_value]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Enumerant: ...


class InstructionSet(NamedTuple):
    """An extended instruction set, and the operand kinds that it can use."""

    instructions: Kind
    kinds: Mapping[str, Kind]


_KINDS_BY_PATH: dict[str, Kind] = {}


def _find(path: str, name: str) -> Enumerant:
    return _KINDS_BY_PATH[path].by_name[name]


def _kinds(tables: Mapping[str, Any], prefix: str = "") -> dict[str, Kind]:
    return {
        name: Kind(prefix + name, rows, is_mask=category == "BitEnum")
        for category in ("ValueEnum", "BitEnum")
        for name, rows in tables[category].items()
    }


_TABLE = json.loads(pkgutil.get_data("anyspv.spirv", "grammar.json") or b"")

KINDS = _kinds(_TABLE["core"])
INSTRUCTION_SETS = {
    name: InstructionSet(Kind(name, tables["instructions"]), KINDS | _kinds(tables, f"{name}/"))
    for name, tables in _TABLE["sets"].items()
}
GENERATORS: dict[int, str] = {int(number): name for number, name in _TABLE["generators"].items()}

Op = Kind("Op", _TABLE["core"]["instructions"])
OpenCLStd = INSTRUCTION_SETS["OpenCL.std"].instructions

AddressingModel = KINDS["AddressingModel"]
BuiltIn = KINDS["BuiltIn"]
Capability = KINDS["Capability"]
Decoration = KINDS["Decoration"]
ExecutionMode = KINDS["ExecutionMode"]
ExecutionModel = KINDS["ExecutionModel"]
FPFastMathMode = KINDS["FPFastMathMode"]
FPRoundingMode = KINDS["FPRoundingMode"]
FunctionControl = KINDS["FunctionControl"]
FunctionParameterAttribute = KINDS["FunctionParameterAttribute"]
GroupOperation = KINDS["GroupOperation"]
LinkageType = KINDS["LinkageType"]
LoopControl = KINDS["LoopControl"]
MemoryAccess = KINDS["MemoryAccess"]
MemoryModel = KINDS["MemoryModel"]
MemorySemantics = KINDS["MemorySemantics"]
Scope = KINDS["Scope"]
SourceLanguage = KINDS["SourceLanguage"]
StorageClass = KINDS["StorageClass"]

EXTENSIONS = frozenset(name for kind in (Op, *KINDS.values()) for member in kind for name in member.extensions)
"""Every extension that adds a token to the grammar."""

del _TABLE
