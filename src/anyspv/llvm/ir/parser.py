"""Read what LLVM has printed, which has one item a line in a fixed spelling. LLVM itself reads what users write.

Debug records and the `tail` of calls are dropped, since neither changes what the code does.
"""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from anyspv.llvm.ir import types
from anyspv.llvm.ir.constants import composite, compound
from anyspv.llvm.ir.model import (
    BINARY,
    CASTS,
    ORDERINGS,
    Access,
    Block,
    Function,
    Instruction,
    Module,
    Value,
    Variable,
    argument_of,
)

_TOKEN = re.compile(
    r'[%@!#][-\w.$]+|ptr addrspace\(\d+\)|align \d+|[%@!$c]?"[^"]*"(?:="[^"]*")?'
    r'|[-+\w.$]+(?:\((?:"[^"]*"|[^()"]|\([^()]*\))*\))?|\S'  # a word takes in any brackets that touch it
)
_TYPE_START = re.compile(r"[<\[{%]|(i\d+|half|b?float|double|\w*fp\d+|void|ptr|label|metadata|token)$|ptr |target\(")
_ITEM = re.compile(r"^define .*\n(?:.*\n)*?}$|^[^;\n].*", re.MULTILINE)
_DEBUG_RECORD = re.compile(r"\n +#dbg_.*")
_CONTINUATION = re.compile(r"\n(?:    |  (?=\]))")
_LABEL = re.compile(r'("[^"]*"|[^:]+):')
_WEIGHTS = re.compile(r'^(!\d+) = !\{!"branch_weights", (?:!"expected", )?i32 (\d+), i32 (\d+)\}$', re.MULTILINE)
_KEYWORDS = frozenset({"true", "false", "null", "none", "zeroinitializer", "undef", "poison"})
_EXPRESSIONS = CASTS | BINARY | {"getelementptr", "splat", "ptrtoaddr", "extractelement", "insertelement"}
_EXPRESSIONS |= {"shufflevector"}
_PLAIN = Access()


class _UnknownError(Exception):
    """Syntax that the model has no form for."""


@lru_cache(maxsize=4096)
def _starts_type(token: str) -> bool:
    return bool(_TYPE_START.match(token))


def _starts_value(token: str) -> bool:
    return token[0] in "%@<[{-0123456789" or token in _KEYWORDS or token in _EXPRESSIONS or token[:2] == 'c"'


class _Line:
    """A cursor. The last token is empty."""

    __slots__ = ("at", "structs", "tokens", "weights")

    def __init__(self, text: str, structs: Mapping[str, str], weights: Mapping[str, Sequence[int]]) -> None:
        self.tokens: list[str] = [*_TOKEN.findall(text), ""]
        self.at, self.structs, self.weights = 0, structs, weights

    def peek(self) -> str:
        return self.tokens[self.at]

    def next(self) -> str:
        if not (token := self.tokens[self.at]):
            raise _UnknownError
        self.at += 1
        return token

    def accept(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def expect(self, token: str) -> None:
        if self.next() != token:
            raise _UnknownError

    def until(self, stops: Callable[[str], bool]) -> list[str]:
        words = []
        while not stops(self.tokens[self.at] or ")"):
            words.append(self.next())
        return words

    def type(self) -> str:
        opener = self.next()
        if opener not in "<[{":
            if not _starts_type(opener):
                raise _UnknownError
            return opener
        packed = opener == "<" and self.accept("{")
        if opener == "{" or packed:
            members = []
            while not self.accept("}"):
                members.append(self.type())
                self.accept(",")
            self.at += packed
            return types.struct(members, packed)
        length = self.next()
        self.expect("x")
        if not length.isdigit():  # a scalable vector
            raise _UnknownError
        return f"{opener}{length} x {self.type()}{self.next()}"

    def value(self, type_: str) -> Value:
        token = self.next()
        if token[0] == "%":
            return Value(type_, token)
        if type_ == "metadata" and token[0] == "!" and self.peek() in ",)":
            return Value(type_, token)
        if token in _EXPRESSIONS:
            return self.expression(token, type_)
        if token not in "<[{":
            if not _starts_value(token):
                raise _UnknownError
            return Value(type_, token)
        packed = token == "<" and self.accept("{")
        members = self.operands()
        self.at += 1 + packed
        return composite("packed" if packed else {"<": "vector", "[": "array", "{": "struct"}[token], type_, members)

    def expression(self, op: str, type_: str) -> Value:
        flags = tuple(self.until("(".__eq__))
        self.expect("(")
        inner = self.type() if op == "getelementptr" else ""
        operands = tuple(self.operands())
        if self.accept("to"):
            self.type()
        self.expect(")")
        return compound(Instruction(op, type_, operands, "", flags, "", inner))

    def operands(self) -> list[Value]:
        """Typed values, for as long as they come."""
        found: list[Value] = []
        tokens = self.tokens
        while _starts_type(tokens[(at := self.at + (tokens[self.at] == ","))]):
            if found and at == self.at:  # no comma, so the cases of a switch follow
                break
            self.at = at
            found.append(self.value(self.type()))
        return found

    def attributed(self, named: bool = False) -> tuple[list[Value], list[list[str]]]:
        """The arguments of a call, or the parameters of a function, up to any `...`."""
        self.expect("(")
        values, attributes = [], []
        while self.peek() not in (")", "..."):
            type_ = self.type()
            attributes.append(self.until(lambda token: token in ",)" or token[0] == "!" or _starts_value(token)))
            values.append(Value(type_, "") if named and self.peek() in ",)" else self.value(type_))
            self.accept(",")
        return values, attributes if any(attributes) else []

    def finish(self, inst: Instruction) -> Instruction:
        """Add what follows the operands."""
        alignment, orderings, scope, indices, metadata, type_ = 0, [], "", [], [], inst.type
        while self.peek():
            if (token := self.next()) in ORDERINGS:
                orderings.append(token)
            elif token.startswith("align "):
                alignment = int(token[6:])
            elif token.startswith("syncscope("):
                scope = token[11:-2]
            elif token.startswith("addrspace("):  # of an alloca
                type_ = types.pointer(int(token[10:-1]))
            elif token.isdigit():
                indices.append(int(token))
            elif token == "!prof" and self.peek() in self.weights and inst.op == "br":
                indices += self.weights[self.next()]
            elif token[0] == "!":
                metadata.append((token, self.next()))
            elif token != ",":
                raise _UnknownError
        ordering, failure = [*orderings, "", ""][:2]
        access = Access(alignment, ordering, scope, failure) if alignment or ordering else _PLAIN
        for index in indices if inst.op == "extractvalue" else ():
            whole = types.aggregate(self.structs.get(type_, type_))
            assert whole
            type_ = whole.members[index if whole.kind != "array" else 0]
        return inst._replace(type=type_, indices=indices, access=access, metadata=metadata)


def _pair(line: _Line, op: str, name: str) -> Instruction:
    flags, left = line.until(_starts_type), line.value(line.type())
    line.expect(",")
    operands = left, line.value(left.type)
    if op in BINARY:
        return Instruction(op, left.type, operands, name, flags)
    return Instruction(op, types.like(left.type, "i1"), operands, name, flags[:-1], flags[-1])


def _cast(line: _Line, op: str, name: str) -> Instruction:
    flags, source = line.until(_starts_type), line.value(line.type())
    line.expect("to")
    return Instruction(op, line.type(), (source,), name, flags)


def _with_type(line: _Line, op: str, name: str) -> Instruction:
    flags, inner, operands = line.until(_starts_type), line.type(), line.operands()
    if op == "load":
        return Instruction(op, inner, operands, name, [flag for flag in flags if flag != "atomic"])
    count = max((types.lanes(operand.type) for operand in operands), default=0)
    result = "ptr" if op == "alloca" else types.vector(count, types.scalar(operands[0].type))
    return Instruction(op, result, operands, name, flags, "", inner)


def _phi(line: _Line, op: str, name: str) -> Instruction:
    flags, type_, operands, labels = line.until(_starts_type), line.type(), [], []
    while line.accept("["):
        operands.append(line.value(type_))
        line.expect(",")
        labels.append(line.next())
        line.expect("]")
        line.accept(",")
    return Instruction(op, type_, operands, name, flags, labels=labels)


def _terminator(line: _Line, op: str, name: str) -> Instruction:
    found = [] if line.accept("void") else line.operands()
    if line.accept("["):
        while not line.accept("]"):
            found += line.operands() or [Value(line.type(), "")]
    labels = [value.name for value in found if value.type == "label"]
    return Instruction(op, "void", [value for value in found if value.type != "label"], labels=labels)


def _call(line: _Line, op: str, name: str) -> Instruction:
    flags, type_, inner = line.until(_starts_type), line.type(), ""
    if line.peek() == "(":
        parameters, _ = line.attributed(named=True)
        inner = f"({', '.join([parameter.type for parameter in parameters] + ['...'] * line.accept('...'))})"
        line.expect(")")
    callee = " ".join(line.until("(".__eq__)).replace('" , "', '", "') if line.peek() == "asm" else line.next()
    operands, attributed = line.attributed()
    line.expect(")")
    start = line.at
    while line.peek() and (line.peek(), line.tokens[line.at + 1][:1]) != (",", "!"):
        line.next()
    attributes = " ".join(line.tokens[start : line.at])
    return Instruction("call", type_, operands, name, flags, callee, inner, (), (), _PLAIN, attributed, attributes)


def _listing(result: Callable[[Sequence[Value]], str]) -> Callable[[_Line, str, str], Instruction]:
    def read(line: _Line, op: str, name: str) -> Instruction:
        flags, operands = [word for word in line.until(_starts_type) if word != "atomic"], line.operands()
        return Instruction(op, result(operands), operands, name, flags, flags.pop() if op == "atomicrmw" else "")

    return read


_READERS: dict[str, Callable[[_Line, str, str], Instruction]] = {
    **dict.fromkeys((*BINARY, "icmp", "fcmp"), _pair),
    **dict.fromkeys((*CASTS, "ptrtoaddr"), _cast),
    **dict.fromkeys(("alloca", "load", "getelementptr"), _with_type),
    **dict.fromkeys(("br", "switch", "ret", "unreachable", "fence"), _terminator),
    **dict.fromkeys(("fneg", "freeze", "insertelement", "insertvalue", "extractvalue"), _listing(lambda v: v[0].type)),
    **dict.fromkeys(("select", "atomicrmw"), _listing(lambda v: v[1].type)),
    "store": _listing(lambda v: "void"),
    "cmpxchg": _listing(lambda v: types.struct([v[1].type, "i1"])),
    "extractelement": _listing(lambda v: types.scalar(v[0].type)),
    "shufflevector": _listing(lambda v: types.like(v[2].type, types.scalar(v[0].type))),
    "phi": _phi,
    "call": _call,
}


def _instruction(text: str, line: _Line) -> Instruction:
    name = line.tokens[0] if line.tokens[1] == "=" else ""
    line.at = 2 if name else 0
    line.at += line.peek() in ("tail", "notail", "musttail")
    try:
        if (op := line.next()) not in _READERS:
            raise _UnknownError
        inst = _READERS[op](line, op, name)
        return line.finish(inst) if line.tokens[line.at] else inst
    except _UnknownError:
        return Instruction("verbatim", "void", detail=text.strip())


def _function(text: str, structs: Mapping[str, str], weights: Mapping[str, Sequence[int]]) -> Function:
    head, *body = _CONTINUATION.sub(" ", _DEBUG_RECORD.sub("", text)).split("\n")
    line = _Line(head, structs, weights)
    flags, result, symbol = line.until(_starts_type)[1:], line.type(), line.next()
    parameters, attributed = line.attributed(named=True)
    variadic = line.accept("...")
    line.expect(")")
    blocks = [Block("", [])] if body and body[0][0] == " " else []
    for each in filter(None, body[:-1]):
        if each[0] == " ":
            blocks[-1].code.append(_instruction(each, _Line(each, structs, weights)))
        elif label := _LABEL.match(each):
            blocks.append(Block(f"%{label[1]}", []))
    attributes = " ".join(line.tokens[line.at : -1 - bool(body)])
    return Function(symbol, result, parameters, blocks, flags, attributes, attributed, variadic)


def _variable(line: _Line) -> Variable:
    symbol, _, *flags = line.until(lambda token: token in ("global", "constant"))
    space = int(argument_of(flags, "addrspace") or 0)
    flags = [flag for flag in flags if not flag.startswith("addrspace(")]
    is_constant, type_ = line.next() == "constant", line.type()
    initializer = line.value(type_) if line.peek() not in ("", ",") and line.peek()[0] != "#" else None
    rest = line.tokens[line.at : -1]
    at = next((n for n, token in enumerate(rest) if token.startswith("align ")), 0)
    alignment = int(rest[at][6:]) if at else 0
    rest[at - bool(at) : at + bool(at)] = []
    return Variable(symbol, type_, space, initializer, flags, is_constant, alignment, " ".join(rest))


def stated_triple(text: bytes) -> str:
    """Of text as a user wrote it, and LLVM accepts it. Empty if it states none."""
    triples = re.findall(rb'^[^;"\n]*?\btarget\s+triple\s*=\s*"([^"]*)"', text, re.MULTILINE)
    return triples[-1].decode(errors="replace") if triples else ""


def parse_alias(item: str) -> tuple[str, Sequence[str], Value] | None:
    """The symbol, the flags and the target of one of a module's `others`, if that is an alias."""
    line = _Line(item, {}, {})
    try:
        symbol, _, *flags = line.until("alias".__eq__)
        depth = 0
        while (token := line.next()) != "," or depth:  # its own type may be a function's
            depth += (token in "([{<") - (token in ")]}>")
        return symbol, flags, line.value(line.type() if _starts_type(line.peek()) else "ptr")
    except (_UnknownError, ValueError):
        return None


def parse_node(text: str) -> list[Value]:
    """The operands of metadata such as !{i32 1, !"a", !2}. All but the typed constants have the type "metadata"."""
    line, operands = _Line(text[text.index("{") + 1 : -1], {}, {}), []
    with contextlib.suppress(_UnknownError):
        while line.peek():
            operands.append(line.value(line.type()) if _starts_type(line.peek()) else Value("metadata", line.next()))
            line.accept(",")
    return operands


def parse(text: str) -> Module:
    """Raises ValueError for a definition whose signature the model has no form for."""
    module = Module()
    weights = {node: (int(yes), int(no)) for node, yes, no in _WEIGHTS.findall(text)}
    for item in _ITEM.findall(text):
        try:
            if item.startswith(("define ", "declare ")):
                function = _function(item, module.structs, weights)
                module.functions[function.symbol] = function
            elif item[0] == "@":
                variable = _variable(_Line(item, {}, {}))
                module.variables[variable.symbol] = variable
            elif item[0] == "%":
                line = _Line(item, {}, {})
                line.at = 3
                module.structs[line.tokens[0]] = "opaque" if line.peek() == "opaque" else line.type()
            else:
                (module.trailer if item.startswith(("!", "attributes ")) else module.header).append(item)
        except _UnknownError:
            if not item.startswith(("@", "declare ")):
                raise ValueError(item.partition("\n")[0]) from None
            module.others.append(item)
    return module
