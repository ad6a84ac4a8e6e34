"""Values, instructions, functions and modules. Names keep their sigil: "%x" is a register or block, "@x" a symbol."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from anyspv.llvm.ir.types import pointer

CASTS = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"ptrtoint", "inttoptr", "bitcast", "addrspacecast"}
)
DIVISIONS = frozenset({"udiv", "sdiv", "urem", "srem"})
BINARY = DIVISIONS | {"add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor"}
BINARY |= {"fadd", "fsub", "fmul", "fdiv", "frem"}
MEMORY = frozenset({"load", "store", "atomicrmw", "cmpxchg"})
ORDERINGS = ("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst")

_OVERLOADS = re.compile(r"(\.(v\d+)?(bf|[ifp])\d+)+$")


def argument_of(attributes: Sequence[str], name: str) -> str:
    """The "4" of "align 4", or the "i32" of "byval(i32)"; empty if there is no such attribute."""
    for word in attributes:
        if word.startswith((f"{name} ", f"{name}(")):
            return word[len(name) + 1 : -1 if word[-1] == ")" else None]
    return ""


class Value(NamedTuple):
    type: str
    name: str  # a register, a symbol, or a constant as LLVM spells it
    made: "Instruction | None" = None  # for a constant with parts: an expression, a "splat" or an "aggregate"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def is_constant(self) -> bool:
        return self.name[0] != "%"

    @property
    def integer(self) -> int | None:
        """The signed value of a constant that is one integer."""
        if self.type[0] == "i" and self.name[0] in "-0123456789":
            return int(self.name)
        return {"true": -1, "false": 0}.get(self.name)


class Access(NamedTuple):
    alignment: int = 0  # 0 for that of the type
    ordering: str = ""  # empty where not atomic
    scope: str = ""  # empty for the whole system
    failure: str = ""  # the second ordering of a cmpxchg


class Instruction(NamedTuple):
    """Operands come in LLVM's order. One that the model has no form for has the op "verbatim", and is its `detail`."""

    op: str
    type: str  # of the result
    operands: Sequence[Value] = ()  # of a switch: the selector, then each case
    name: str = ""  # of the result
    flags: Sequence[str] = ()  # nsw, fast, inbounds, volatile; a call's convention and its result's attributes
    detail: str = ""  # a predicate, the operation of an atomicrmw, or a callee, which may be inline assembly
    inner: str = ""  # the type that an alloca holds, a getelementptr steps over, or a variadic callee has
    labels: Sequence[str] = ()  # a terminator's targets, the default first; a phi's predecessors
    indices: Sequence[int] = ()  # of an extractvalue or insertvalue; a branch's weights
    access: Access = Access()
    operand_attributes: Sequence[Sequence[str]] = ()  # of a call: none, or some for each operand
    attributes: str = ""  # of a call
    metadata: Sequence[tuple[str, str]] = ()

    @property
    def result(self) -> Value:
        return Value(self.type, self.name)

    @property
    def callee(self) -> str:
        return self.detail if self.op == "call" else ""

    @property
    def is_assembly(self) -> bool:
        return self.callee[:4] == "asm "

    @property
    def intrinsic(self) -> str:
        """The one that it calls, such as "sadd.sat" for @llvm.sadd.sat.i32."""
        return _OVERLOADS.sub("", self.detail[6:]) if self.callee[:6] == "@llvm." else ""

    @property
    def address(self) -> Value:
        """Of a memory access."""
        return self.operands[self.op == "store"]

    @property
    def accessed_type(self) -> str:
        return self.type if self.op == "load" else self.operands[self.op != "store"].type

    def attributes_of(self, operand: int) -> Sequence[str]:
        return self.operand_attributes[operand] if self.operand_attributes else ()

    def alignment_of(self, operand: int) -> int:
        """What a call promises of a pointer."""
        return int(argument_of(self.attributes_of(operand), "align") or 1)

    def attached(self, kind: str) -> str:
        """The metadata node of a kind such as "!dbg"; empty if it has none."""
        return next((node for own, node in self.metadata if own == kind), "")


class Block(NamedTuple):
    label: str  # empty for an entry block that has only its number
    code: list[Instruction]


@dataclass(slots=True)
class Function:
    symbol: str
    type: str  # of the result
    parameters: Sequence[Value]
    blocks: list[Block] = field(default_factory=list)  # none for a declaration
    flags: Sequence[str] = ()  # linkage, convention, and the result's attributes
    attributes: str = ""  # with any metadata
    parameter_attributes: Sequence[Sequence[str]] = ()  # none, or some for each parameter
    variadic: bool = False

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.code

    @property
    def is_kernel(self) -> bool:
        return "spir_kernel" in self.flags and bool(self.blocks)

    def attributes_of(self, parameter: int) -> Sequence[str]:
        return self.parameter_attributes[parameter] if self.parameter_attributes else ()


class Variable(NamedTuple):
    symbol: str
    type: str  # of the contents
    space: int = 0
    initializer: Value | None = None
    flags: Sequence[str] = ()  # linkage and the like
    constant: bool = False
    alignment: int = 0
    rest: str = ""  # section, comdat and metadata

    @property
    def address(self) -> Value:
        return Value(pointer(self.space), self.symbol)


@dataclass(slots=True)
class Module:
    """Variables and functions go by their symbols. The lists are of lines that nothing here looks into."""

    header: list[str] = field(default_factory=list)  # the target
    structs: dict[str, str] = field(default_factory=dict)  # the body of each named one
    variables: dict[str, Variable] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)  # aliases, and declarations that the model has no form for
    functions: dict[str, Function] = field(default_factory=dict)
    trailer: list[str] = field(default_factory=list)  # groups of attributes, and metadata

    def definitions(self) -> list[Function]:
        return [function for function in self.functions.values() if function.blocks]

    def instructions(self) -> Iterator[Instruction]:
        for function in self.functions.values():
            yield from function.instructions()

    def target(self, key: str) -> str:
        """The "triple" or the "datalayout"; empty if it states none."""
        return next((line.split('"')[1] for line in self.header if line.startswith(f"target {key}")), "")

    def add(self, variable: Variable) -> Value:
        self.variables[variable.symbol] = variable
        return variable.address
