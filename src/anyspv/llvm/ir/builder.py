"""Write one function's instructions. A Python number takes the type of the value beside it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from anyspv.llvm.ir.constants import TRUE, constant, expression, integers, poison, zero
from anyspv.llvm.ir.model import Access, Block, Function, Instruction, Module, Value
from anyspv.llvm.ir.types import as_integers, is_float, is_pointer, lanes, like, scalar, struct, suffix, vector, width

Operand = Value | float

NOTHING = Value("void", "")


def _beside(type_: str, operand: Operand) -> Value:
    return operand if isinstance(operand, Value) else constant(type_, operand)


class Builder:
    """`prefix` starts the names of its registers and blocks."""

    def __init__(self, module: Module, prefix: str = "t") -> None:
        self.llvm, self._prefix, self._count = module, f"%{prefix}", 0
        self.blocks = [Block("%entry", [])]
        self.block, self.code = self.blocks[0]
        self._prologue: list[Instruction] = []
        self._edges: dict[Value, tuple[list[Value], list[str]]] = {}

    def define(self, symbol: str, result: str, parameters: Sequence[Value], **details: Any) -> Function:
        """Put what has been written in the module. `details` are fields of Function."""
        self.blocks[0].code[:0] = self.take_prologue()
        function = self.llvm.functions[symbol] = Function(symbol, result, parameters, self.blocks, **details)
        return function

    def fresh(self) -> str:
        """A name for a register or a block."""
        self._count += 1
        return f"{self._prefix}{self._count}"

    def register(self, type_: str) -> Value:
        return Value(type_, self.fresh())

    def add(self, op: str, type_: str, *operands: Value, **details: Any) -> Value:
        """Any instruction. `details` are its other fields."""
        name = "" if type_ == "void" else self.fresh()
        self.code.append(Instruction(op, type_, operands, name, **details))
        return Value(type_, name)

    @contextmanager
    def in_prologue(self) -> Iterator[None]:
        """Write at the start of the function."""
        code, self.code = self.code, self._prologue
        yield
        self.code = code

    def take_prologue(self) -> list[Instruction]:
        taken, self._prologue = self._prologue, []
        return taken

    # Control flow

    def start(self, label: str) -> None:
        self.blocks.append(Block(label, []))
        self.block, self.code = self.blocks[-1]

    def jump(self, label: str) -> None:
        self.add("br", "void", labels=(label,))

    def next_block(self) -> str:
        """Go on in a new block."""
        self.jump(label := self.fresh())
        self.start(label)
        return label

    def branch(self, condition: Value, yes: str, no: str, weights: Sequence[int] = ()) -> None:
        self.add("br", "void", condition, labels=(yes, no), indices=weights)

    def switch(self, selector: Value, default: str, cases: Mapping[Value, str]) -> None:
        self.add("switch", "void", selector, *cases, labels=(default, *cases.values()))

    def ret(self, value: Value = NOTHING) -> None:
        self.add("ret", "void", *[value] * (value.type != "void"))

    def phi(self, type_: str, edges: Iterable[tuple[Value, str]] = ()) -> Value:
        result = self.register(type_)
        operands, labels = self._edges[result] = [], []
        self.code.append(Instruction("phi", type_, operands, result.name, labels=labels))
        for value, label in edges:
            self.feed(result, value, label)
        return result

    def feed(self, phi: Value, value: Value, label: str = "") -> None:
        """Give a phi its value from a predecessor, by default the current block."""
        operands, labels = self._edges[phi]
        operands.append(value)
        labels.append(label or self.block)

    @contextmanager
    def when(self, condition: Value, weights: Sequence[int] = ()) -> Iterator[None]:
        """What is written inside runs only if the condition holds. It may end in a jump or return of its own."""
        inside, after = self.fresh(), self.fresh()
        self.branch(condition, inside, after, weights)
        self.start(inside)
        yield
        if not self.code or self.code[-1].op not in ("br", "ret"):
            self.jump(after)
        self.start(after)

    # Arithmetic

    def binary(self, op: str, left: Value, right: Operand, flags: Sequence[str] = ()) -> Value:
        return self.add(op, left.type, left, _beside(left.type, right), flags=flags)

    def fold(self, op: str, values: Iterable[Value]) -> Value:
        result, *rest = values
        for value in rest:
            result = self.binary(op, result, value)
        return result

    def all_of(self, conditions: Iterable[Value]) -> Value:
        return self.fold("and", [one for one in dict.fromkeys(conditions) if one != TRUE] or [TRUE])

    def compare(self, predicate: str, left: Value, right: Operand) -> Value:
        op = "fcmp" if is_float(left.type) else "icmp"
        return self.add(op, like(left.type, "i1"), left, _beside(left.type, right), detail=predicate)

    def select(self, condition: Value, chosen: Value, other: Operand) -> Value:
        if condition == TRUE:
            return chosen
        return self.add("select", chosen.type, condition, chosen, _beside(chosen.type, other))

    def freeze(self, value: Value) -> Value:
        return self.add("freeze", value.type, value)

    def cast(self, op: str, value: Value, type_: str) -> Value:
        return value if value.type == type_ else self.add(op, type_, value)

    def resize(self, value: Value, type_: str, signed: bool = False) -> Value:
        """Convert between two integer types, or two float types."""
        shrinks = width(type_) < width(value.type)
        if is_float(type_):
            return self.cast("fptrunc" if shrinks else "fpext", value, type_)
        return self.cast("trunc" if shrinks else "sext" if signed else "zext", value, type_)

    def reinterpret(self, value: Value, type_: str) -> Value:
        """The same bits as another type, pointers included."""
        if is_pointer(value.type) and is_pointer(type_):
            return self.cast("addrspacecast", value, type_)
        if is_pointer(value.type):
            value = self.cast("ptrtoint", value, as_integers(value.type))
        if is_pointer(type_):
            return self.cast("inttoptr", self.cast("bitcast", value, as_integers(type_)), type_)
        return self.cast("bitcast", value, type_)

    # Vectors

    def extract(self, value: Value, lane: Value | int) -> Value:
        return self.add("extractelement", scalar(value.type), value, _beside("i32", lane))

    def insert(self, whole: Value, value: Value, lane: Value | int) -> Value:
        return self.add("insertelement", whole.type, whole, value, _beside("i32", lane))

    def split(self, value: Value) -> list[Value]:
        """A vector's lanes, or a scalar alone."""
        return [self.extract(value, lane) for lane in range(lanes(value.type))] or [value]

    def join(self, parts: Sequence[Value]) -> Value:
        """The inverse of `split`."""
        if len(parts) == 1:
            return parts[0]
        result = poison(vector(len(parts), parts[0].type))
        for lane, part in enumerate(parts):
            result = self.insert(result, part, lane)
        return result

    def each_lane(self, value: Value, function: Callable[[Value], Value]) -> Value:
        return self.join([function(part) for part in self.split(value)])

    def shuffle(self, first: Value, second: Value | None, picks: Sequence[int]) -> Value:
        result = vector(len(picks), scalar(first.type))
        return self.add("shufflevector", result, first, second or poison(first.type), integers("i32", picks))

    def splat(self, value: Value, count: int) -> Value:
        """Constants take the short spelling that LLVM has read since version 18."""
        whole = vector(count, value.type)
        if value.is_constant:
            return expression("splat", whole, value)
        empty = poison(whole)
        return self.add("shufflevector", whole, self.insert(empty, value, 0), empty, zero(vector(count, "i32")))

    # Structs and arrays

    def with_member(self, whole: Value, member: Value, *indices: int) -> Value:
        return self.add("insertvalue", whole.type, whole, member, indices=indices)

    def record(self, *members: Value) -> Value:
        """An unnamed struct."""
        result = poison(struct([member.type for member in members]))
        for at, member in enumerate(members):
            result = self.with_member(result, member, at)
        return result

    # Memory

    def alloca(self, type_: str, alignment: int = 0, name: str = "") -> Value:
        result = Value("ptr", name or self.fresh())
        self._prologue.append(Instruction("alloca", "ptr", (), result.name, inner=type_, access=Access(alignment)))
        return result

    def element(self, type_: str, base: Value, index: Value | int, flags: Sequence[str] = ()) -> Value:
        """The address in an array of that type. Either operand may be a vector."""
        index = _beside("i64", index)
        result = like(index.type, base.type) if not lanes(base.type) else base.type
        return self.add("getelementptr", result, base, index, inner=type_, flags=flags)

    def offset(self, base: Value, nbytes: Value | int, flags: Sequence[str] = ()) -> Value:
        return base if nbytes == 0 else self.element("i8", base, nbytes, flags)

    def load(self, type_: str, address: Value, alignment: int = 0, volatile: bool = False, ordering: str = "") -> Value:
        return self.add("load", type_, address, flags=("volatile",) * volatile, access=Access(alignment, ordering))

    def store(
        self, value: Value, address: Value, alignment: int = 0, volatile: bool = False, ordering: str = ""
    ) -> None:
        self.add("store", "void", value, address, flags=("volatile",) * volatile, access=Access(alignment, ordering))

    def update(self, operation: str, address: Value, value: Value, ordering: str) -> Value:
        """An atomicrmw, which gives the old value."""
        access = Access(width(value.type) // 8, ordering)
        return self.add("atomicrmw", value.type, address, value, detail=operation, access=access)

    def compare_exchange(self, address: Value, expected: Value, new: Value, ordering: str, failure: str) -> Value:
        """Gives the old value."""
        access = Access(width(new.type) // 8, ordering, failure=failure)
        pair = self.add("cmpxchg", struct([new.type, "i1"]), address, expected, new, access=access)
        return self.add("extractvalue", new.type, pair, indices=(0,))

    def fence(self, ordering: str, scope: str = "") -> None:
        self.add("fence", "void", access=Access(0, ordering, scope))

    def copy(self, target: Value, source: Value, nbytes: Value | int, alignment: int, volatile: bool = False) -> None:
        self._bulk("memcpy", target, source, nbytes, alignment, volatile)

    def fill(self, target: Value, byte: Value, nbytes: Value | int, alignment: int, volatile: bool = False) -> None:
        self._bulk("memset", target, byte, nbytes, alignment, volatile)

    def _bulk(self, name: str, target: Value, source: Value, nbytes: Value | int, align: int, volatile: bool) -> None:
        operands = [target, source, self.resize(_beside("i64", nbytes), "i64"), constant("i1", volatile)]
        symbol = f"@llvm.{name}.{'.'.join(suffix(value.type) for value in operands if is_pointer(value.type))}.i64"
        self.declare("void", symbol, operands)
        aligned = [[f"align {align}"] * is_pointer(value.type) for value in operands]
        self.call("void", symbol, operands, operand_attributes=aligned)

    # Calls

    def declare(self, result: str, symbol: str, arguments: Sequence[Value], **details: Any) -> None:
        if symbol not in self.llvm.functions:
            parameters = [Value(argument.type, "") for argument in arguments]
            self.llvm.functions[symbol] = Function(symbol, result, parameters, **details)

    def call(self, result: str, callee: str, arguments: Sequence[Value] = (), **details: Any) -> Value:
        """Of a function that the module has, or of an intrinsic, which LLVM 19 and later declare by themselves."""
        return self.add("call", result, *arguments, detail=callee, **details)

    def external(self, result: str, symbol: str, arguments: Sequence[Value] = (), attributes: str = "") -> Value:
        """Call a function, and declare it."""
        self.declare(result, symbol, arguments, attributes=attributes)
        return self.call(result, symbol, arguments)

    def intrinsic(self, name: str, first: Value, *rest: Value) -> Value:
        """One that is overloaded on, and returns, the type of its first argument."""
        return self.external(first.type, f"@llvm.{name}.{suffix(first.type)}", [first, *rest])
