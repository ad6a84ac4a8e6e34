"""Read SPIR-V assembly text, in the syntax of Khronos's spirv-as.

Checks only that each instruction has the shape its grammar gives; `validate` checks what they mean.
"""

import difflib
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from anyspv.errors import Error, InvalidModuleError
from anyspv.spirv import binary
from anyspv.spirv.grammar import INSTRUCTION_SETS, VERSIONS, Enumerant, Kind, Op, Version
from anyspv.spirv.instruction import NO_ID, Id, Instruction, Wide
from anyspv.spirv.literals import FLOAT32, WORD, NumberFormat, number_format, unquote
from anyspv.spirv.module import Module
from anyspv.spirv.operands import Expected, OperandKind
from anyspv.spirv.versions import lowest_version

_TOKEN = re.compile(r'\r?\n|\r|;[^\r\n]*|"(?:[^"\\]++|\\.)*+"|["=]|[^\s;"=]+', re.DOTALL)
_OPCODE = re.compile(r"Op[A-Z]|(?:op|OP)(?![Ee][Nn]|[Tt])")  # in the wrong case too, to say so; OpenCL is none
_ID = re.compile(r"%[\w.$-]+")
_NUMBERED_ID = re.compile(r"%[1-9][0-9]{0,6}")
_VERSION_COMMENT = re.compile(r";\s*Version:\s*([0-9]{1,4})\.([0-9]{1,4})", re.IGNORECASE)


class _Token(NamedTuple):
    text: str
    line: int


class _Statement(NamedTuple):
    result: _Token | None
    opcode: _Token
    operands: list[_Token]


def _tokens(text: str) -> Iterator[_Token]:
    line = 1
    for found in _TOKEN.finditer(text):
        token = found[0]
        if token[0] not in "\r\n;":
            yield _Token(token, line)
        line += token.count("\n") or token == "\r"


def _stated_version(text: str) -> Version | None:
    """The version that the comments before the first instruction give."""
    for token in _TOKEN.finditer(text):
        if found := _VERSION_COMMENT.match(token[0]):
            return int(found[1]), int(found[2])
        if token[0][0] not in "\r\n;":
            break
    return None


class _Assembler:
    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self.tokens = list(_tokens(text))
        # %7 keeps its number, so that disassembling and assembling again renumbers nothing.
        numbered = {token.text for token in self.tokens if _NUMBERED_ID.fullmatch(token.text)}
        self.ids = {name: Id(name[1:]) for name in numbered if int(name[1:]) < binary.MAX_BOUND}
        taken = set(self.ids.values())
        self.unused_ids = (Id(number) for number in itertools.count(1) if number not in taken)
        self.defined_on: dict[int, int] = {}
        self.type_of: dict[int, int] = {}
        self.formats: dict[int, NumberFormat] = {}
        self.set_names: dict[int, str] = {}
        self.words = [0] * binary.HEADER_WORDS
        self.lines: dict[int, int] = {}  # by an instruction's offset in words

    def error(self, token: _Token, cause: str, remedy: str = "correct the assembly text") -> Error:
        return InvalidModuleError(cause, place=f"{self.source}, line {token.line}", remedy=remedy)

    def unexpected(self, token: _Token, wanted: str) -> Error:
        return self.error(token, f"expected {wanted}, but found {token.text[:60]}")

    def statements(self) -> Iterator[_Statement]:
        """Line ends mean nothing: an instruction runs up to the next opcode or `%id =`."""
        tokens = self.tokens
        assigns = [after.text == "=" for after in tokens[1:]] + [False]
        starts = [n for n, token in enumerate(tokens) if assigns[n] or _OPCODE.match(token.text)]
        starts = [n for n in starts if n < 2 or not assigns[n - 2]]
        for start, end in itertools.pairwise([*sorted({0, *starts}), len(tokens)] if tokens else []):
            if not assigns[start]:
                yield _Statement(None, tokens[start], tokens[start + 1 : end])
            elif end - start < 3:
                raise self.error(tokens[start], f"no instruction follows {tokens[start].text[:60]} =")
            else:
                yield _Statement(tokens[start], tokens[start + 2], tokens[start + 3 : end])

    def add(self, statement: _Statement) -> None:
        result, opcode, tokens = statement
        self.lines[len(self.words)] = opcode.line
        if opcode.text[0] == "!" and not result:
            self.words += self.raw_words([opcode, *tokens])
            return
        op = self.member(Op, opcode)
        if op.has_result != bool(result):
            raise self.error(
                opcode, f"{op} needs a result, as in %name = {op}" if not result else f"{op} has no result"
            )
        if op.has_type and not tokens:
            raise self.error(opcode, f"{op} needs a result type")
        result_type = self.id(tokens[0]) if op.has_type else NO_ID
        inst = Instruction(op, result_type, self.define(result) if result else NO_ID)
        operands, rest = self.operands(inst, opcode, tokens[op.has_type :])
        self.remember(inst := inst._replace(operands=(*operands,)))
        try:
            self.words += binary.encode_instruction(inst)
        except Error as error:
            raise self.error(opcode, error.cause, error.remedy) from None
        self.words += self.raw_words(rest)

    def remember(self, inst: Instruction) -> None:
        self.type_of[inst.id] = inst.type
        if inst.op in (Op.TypeInt, Op.TypeFloat) and len(inst.operands) >= 1 + (inst.op == Op.TypeInt):
            self.formats[inst.id] = number_format(inst)
        elif inst.op == Op.ExtInstImport:
            self.set_names[inst.id] = inst.operands[0]

    def operands(self, inst: Instruction, opcode: _Token, tokens: list[_Token]) -> tuple[list[Any], list[_Token]]:
        """The instruction's operands, and the tokens of any raw instructions after it."""
        expected = Expected(inst.op)
        operands: list[Any] = []
        for index, token in enumerate(tokens):
            kind = expected.take()
            if token.text[0] == "!":  # the grammar cannot say what follows a raw word
                return (operands + self.raw_words(tokens[index:]), []) if kind else (operands, tokens[index:])
            if token.line > tokens[max(index - 1, 0)].line and not kind and token.text[0].isalpha():
                self.member(Op, token)  # most likely a misspelt opcode
            if kind is None:
                raise self.unexpected(token, f"no more operands for {inst.op}")
            values = self.operand(kind, token, inst, operands)
            operands += values
            expected.saw(kind, values[0])
        if expected.missing:
            raise self.error(opcode, f"{inst.op} lacks an operand of kind {expected.missing}")
        return operands, []

    def operand(self, kind: OperandKind, token: _Token, inst: Instruction, before: list[Any]) -> list[Any]:
        if isinstance(kind, Kind):
            return [self.enumerant(kind, token)]
        if kind in binary.ID_KINDS:
            return [self.id(token)]
        match kind:
            case "LiteralString":
                return [self.string(token)]
            case "LiteralContextDependentNumber":
                return self.typed_number(token, self.type_of.get(before[0], 0) if inst.op == Op.Switch else inst.type)
            case "LiteralExtInstInteger":
                return [self.extended(token, before[0])]
            case "LiteralSpecConstantOpInteger":
                return [self.member(Op, token._replace(text="Op" + token.text))]
        return [self.number(token, FLOAT32 if kind == "LiteralFloat" else WORD)]

    def id(self, token: _Token) -> Id:
        if token.text not in self.ids:
            if not _ID.fullmatch(token.text):
                raise self.unexpected(token, "an id such as %name")
            self.ids[token.text] = next(self.unused_ids)
        return self.ids[token.text]

    def define(self, token: _Token) -> Id:
        result = self.id(token)
        if result in self.defined_on:
            raise self.error(token, f"{token.text[:60]} is already defined on line {self.defined_on[result]}")
        self.defined_on[result] = token.line
        return result

    def member(self, kind: Kind, token: _Token) -> Enumerant:
        if token.text in kind.by_name:
            return kind.by_name[token.text]
        name = token.text[:60]
        spellings = {spelling.lower(): spelling for spelling in kind.by_name}
        close = difflib.get_close_matches(name.lower(), spellings, n=1)
        what = "an instruction" if kind is Op else f"a known {kind.path.rpartition('/')[2]} name"
        if close:
            raise self.error(token, f"{name} is not {what}", f"did you mean {spellings[close[0]]}?")
        raise self.error(token, f"{name} is not {what}")

    def enumerant(self, kind: Kind, token: _Token) -> int:
        if token.text.isdecimal():
            number = self.number(token, WORD)
            return number if kind.is_mask else kind.by_value.get(number, number)
        if not kind.is_mask:
            return self.member(kind, token)
        return sum({self.member(kind, token._replace(text=name)) for name in token.text.split("|") if name != "None"})

    def extended(self, token: _Token, imported: Id) -> int:
        if imported not in self.set_names:
            raise self.error(token, "the instruction set must be the result of an earlier OpExtInstImport")
        known = INSTRUCTION_SETS.get(self.set_names[imported])
        if known:
            return self.enumerant(known.instructions, token)
        if not token.text.isdecimal():
            raise self.unexpected(token, f"a number, as the set {self.set_names[imported]!r} is unknown")
        return self.number(token, WORD)

    def string(self, token: _Token) -> str:
        if token.text == '"':
            raise self.error(token, "a string starts here and never ends")
        if token.text[0] != '"':
            raise self.unexpected(token, "a string in double quotes")
        if "\0" in token.text:
            raise self.error(token, "a string cannot hold a NUL character")
        try:
            token.text.encode("utf-8", "surrogateescape")
        except UnicodeError:
            raise self.error(token, "a string holds a character that UTF-8 cannot encode") from None
        return unquote(token.text)

    def number(self, token: _Token, form: NumberFormat) -> int:
        try:
            return form.parse(token.text)
        except ValueError as error:
            raise self.error(token, f"{token.text[:60]} {error}") from None

    def typed_number(self, token: _Token, of_type: int) -> list[int]:
        form = self.formats.get(of_type)
        if form is None or form.width > binary.MAX_LITERAL_BITS:
            raise self.error(token, f"{token.text[:60]} has no integer or float type declared before it")
        bits, count = self.number(token, form), (form.width + 31) // 32
        return [Wide(bits)] if count == 2 else [bits >> 32 * n & 0xFFFFFFFF for n in range(count)]

    def raw_words(self, tokens: list[_Token]) -> list[int]:
        """From `!N` on, each token stands for itself: a word, an id or a string."""
        operands: list[Any] = []
        for token in tokens:
            if token.text[0] in '%"':
                operands.append(self.id(token) if token.text[0] == "%" else self.string(token))
            else:
                operands.append(self.number(token._replace(text=token.text.removeprefix("!")), WORD))
        return binary.encode_operands(operands)


def assemble(text: str, source: str = "<text>", version: Version | None = None) -> Module:
    """Assemble without validating. `source` names the text in errors.

    The version is `version`, else that of a leading "; Version: 1.x" comment, else the lowest that suffices.
    """
    version = version or _stated_version(text)
    if version and version not in VERSIONS:
        cause = f"version {version[0]}.{version[1]} is none of SPIR-V 1.0 to 1.{VERSIONS[-1][1]}"
        raise InvalidModuleError(cause, place=source, remedy="state a version in that range, or none")
    assembler = _Assembler(text, source)
    for statement in assembler.statements():
        assembler.add(statement)
    instructions = binary.decode_instructions(assembler.words, source, assembler.lines)
    header = binary.Header(version or lowest_version(instructions), 0, 1 + max(assembler.ids.values(), default=0))
    return Module(header, instructions, source, assembler.lines)
