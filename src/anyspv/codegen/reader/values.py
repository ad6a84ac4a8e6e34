"""Operands in LLVM's text. A vector or aggregate becomes a list of scalar nodes."""

import re

from anyspv.codegen import ir
from anyspv.codegen.ir import Block, Node, Variable, const
from anyspv.codegen.reader import expand, syntax
from anyspv.codegen.reader.syntax import Aggregate, Tokens, Type, scalars, unreadable

_GLOBAL = re.compile(r"^(@[-\w.$]+) = (.*)$", re.MULTILINE)
_KEYWORDS = {"true": 1, "false": 0, "null": 0, "zeroinitializer": 0, "undef": 0, "poison": 0}
_EXPRESSIONS = ir.CASTS | ir.BINARY | {"getelementptr"}


class Values:
    """The names read so far, and the block that new nodes go in."""

    def __init__(self, text: str) -> None:
        self.named: dict[str, list[Node]] = {}
        self.block = Block()
        self._globals: dict[str, str] = dict(_GLOBAL.findall(text))

    def starts_value(self, token: str) -> bool:
        return token[0] in "%@<[{-0123456789" or token in _KEYWORDS or token in _EXPRESSIONS or token == "splat"

    def typed(self, tokens: Tokens) -> list[Node]:
        """Read "TYPE VALUE", and a comma after it."""
        return self.value(tokens, tokens.type())

    def scalar(self, tokens: Tokens) -> Node:
        (node,) = self.typed(tokens)
        return node

    def value(self, tokens: Tokens, type_: Type) -> list[Node]:
        nodes = self._value(tokens, type_)
        tokens.accept(",")
        return nodes

    def _value(self, tokens: Tokens, type_: Type) -> list[Node]:
        token = tokens.next()
        if token in self.named:
            return self.named[token]
        if token in self._globals:
            self.named[token] = [self._variable(token, Tokens(self._globals[token]), str(type_))]
            return self.named[token]
        if token in _KEYWORDS:
            return [const(scalar, _KEYWORDS[token]) for scalar in scalars(type_)]
        if token in _EXPRESSIONS or token == "splat":
            return self._expression(tokens, token, type_)
        if isinstance(type_, Aggregate):
            return self._aggregate(tokens, token, type_)
        if token[0] in "%@":
            raise unreadable(f"a reference to {token}")
        return [const(type_, syntax.float_bits(token, type_) if type_ in ir.FLOAT_BITS else int(token))]

    def _aggregate(self, tokens: Tokens, opener: str, type_: Aggregate) -> list[Node]:
        if opener.startswith('c"'):
            return [const("i8", byte) for byte in syntax.string_bytes(opener)]
        brackets = 1 + (type_.kind == "packed")
        tokens.at += brackets - 1
        nodes = [node for _ in range(type_.length * len(type_.members)) for node in self.typed(tokens)]
        tokens.at += brackets
        return nodes

    def _expression(self, tokens: Tokens, op: str, type_: Type) -> list[Node]:
        while tokens.next() != "(":
            pass
        if op == "splat":
            nodes = self.typed(tokens) * len(scalars(type_))
        elif op == "getelementptr":
            nodes = self.element_address(tokens)
        elif op in ir.CASTS:
            nodes = self.cast(tokens, op)
        else:
            pairs = zip(self.typed(tokens), self.typed(tokens), strict=True)
            nodes = [self.block.add(op, left.type, left, right) for left, right in pairs]
        tokens.expect(")")
        return nodes

    def _variable(self, name: str, tokens: Tokens, pointer: str) -> Node:
        is_constant = "constant" in tokens.words_before_type()
        type_ = tokens.type()
        size, data = syntax.size_of(type_), None
        if is_constant and tokens.peek().startswith('c"'):
            data = syntax.string_bytes(tokens.next())
        elif is_constant and tokens.peek() in _KEYWORDS and not isinstance(type_, str):
            data = bytes(size)
        elif is_constant:
            image = bytearray(size)
            for at, node in zip(syntax.scalar_offsets(type_), self.value(tokens, type_), strict=True):
                if node.op != "const":
                    raise unreadable("a constant that holds an address")
                image[at : at + ir.size_of(node.type)] = node.attr.to_bytes(ir.size_of(node.type), "little")
            data = bytes(image)
        alignment = tokens.number_after("align", syntax.alignment_of(type_))
        return Node("variable", pointer, attr=Variable(size, alignment, data, name))

    def cast(self, tokens: Tokens, op: str, flags: frozenset[str] = ir.NO_FLAGS) -> list[Node]:
        parts = self.typed(tokens)
        tokens.expect("to")
        types = scalars(tokens.type())
        if op == "bitcast":
            return expand.regroup(self.block, parts, types)
        return [self.block.add(op, types[0], part, flags=flags) for part in parts]

    def element_address(self, tokens: Tokens) -> list[Node]:
        """A getelementptr, as additions of bytes."""
        type_: Type = Aggregate("array", (tokens.type(),))
        tokens.expect(",")
        address, fixed = self.scalar(tokens), 0
        while tokens.peek()[:1] == "i":
            index = expand.convert(self.block, self.scalar(tokens), "i64", "sext")
            assert isinstance(type_, Aggregate)
            if type_.kind in ("struct", "packed"):
                fixed, type_ = fixed + syntax.member_offsets(type_)[index.attr], type_.members[index.attr]
                continue
            type_ = type_.members[0]
            size = syntax.size_of(type_)
            if index.value is not None:
                fixed += index.value * size
            else:
                amount = index if size == 1 else self.block.add("mul", "i64", index, const("i64", size))
                address = expand.offset(self.block, address, amount)
        return [expand.offset(self.block, address, fixed)]
