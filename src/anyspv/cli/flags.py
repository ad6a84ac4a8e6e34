"""Options as plain data, read as LLVM's tools read them. Importing Typer takes longer than most translations."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from anyspv.errors import ArgumentError
from anyspv.files import read_file

_MAX_RESPONSE_BYTES = 1 << 20
_MAX_RESPONSE_FILES = 64
_TRUTHS = {"true": "true", "1": "true", "false": "false", "0": "false"}


class Flag(NamedTuple):
    names: str  # with spaces between
    help: str = ""
    metavar: str = ""  # a switch has none, and its value is "true" or "false"
    panel: str = ""
    bare: str | None = None  # if it may go without its value, what that means


class Given(NamedTuple):
    values: dict[Flag, list[str]]
    operands: list[str]

    def all(self, flag: Flag) -> list[str]:
        return self.values.get(flag, [])

    def last(self, flag: Flag) -> str | None:
        return self.values[flag][-1] if flag in self.values else None

    def choice(self, flag: Flag) -> str | None:
        """The last value, which must be one of those that the metavar lists."""
        if (value := self.last(flag)) is None or value in flag.metavar.split("|"):
            return value
        remedy = f"give one of {flag.metavar.replace('|', ', ')}"
        raise ArgumentError(f"{value[:80]!r} is not one of its values", place=flag.names, remedy=remedy)

    def is_on(self, flag: Flag) -> bool:
        return self.last(flag) == "true"


def expand_response_files(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words, with each @FILE replaced by those in it; and the files."""
    done: list[str] = []
    files: list[str] = []
    pending = list(reversed(words))
    while pending:
        word = pending.pop()
        if not (word.startswith("@") and os.path.exists(word[1:])):
            done.append(word)
            continue
        import shlex

        files.append(word[1:])
        if len(files) > _MAX_RESPONSE_FILES:
            raise ArgumentError("response files name each other without end", place=word, remedy="break the circle")
        try:
            text = read_file(word[1:], _MAX_RESPONSE_BYTES).decode("utf-8-sig", "surrogateescape")
            pending += reversed(shlex.split(text))
        except ValueError as error:
            raise ArgumentError(str(error).lower(), place=word, remedy="correct its quotes") from None
    return done, files


def _unknown(name: str, flags: Iterable[Flag]) -> ArgumentError:
    import difflib

    close = difflib.get_close_matches(name, [each for flag in flags for each in flag.names.split()], 1)
    remedy = f"did you mean {close[0]}?" if close else "--help lists the options"
    return ArgumentError("there is no such option", place=name[:80], remedy=remedy)


def _value(flag: Flag, name: str, joined: str | None, rest: Iterator[str]) -> str:
    if not flag.metavar:
        if (truth := _TRUTHS.get("true" if joined is None else joined.lower())) is None:
            raise ArgumentError(f"{joined!r} is neither true nor false", place=name, remedy="leave the value out")
        return truth
    value = joined if joined is not None else flag.bare if flag.bare is not None else next(rest, None)
    if value is None:
        raise ArgumentError("it has no value", place=name, remedy=f"write {name}={flag.metavar}")
    return value


def parse(words: Sequence[str], flags: Sequence[Flag]) -> Given:
    """A name has one dash or two, and a value follows = or is the next word."""
    by_name = {name.lstrip("-"): flag for flag in flags for name in flag.names.split()}
    values, operands, rest = defaultdict(list), [], iter(words)
    for word in rest:
        if word == "--":
            operands += list(rest)
        elif word == "-" or not word.startswith("-"):
            operands.append(word)
        else:
            name, equals, joined = word.partition("=")
            if (flag := by_name.get(name[1:].removeprefix("-"))) is None:
                raise _unknown(name, flags)
            values[flag].append(_value(flag, name, joined if equals else None, rest))
    return Given(dict(values), operands)
