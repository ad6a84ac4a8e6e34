"""Read the build options of OpenCL C: those of clBuildProgram, and those of clang's that only affect the code."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anyspv.errors import ArgumentError
from anyspv.files import StrPath

GivenOptions = str | Sequence[StrPath]

VERSIONS = {
    **{f"CL{version / 100}": version for version in (100, 110, 120, 200, 300)},
    "CL": 100,
    "CLC++": 200,
    "CLC++1.0": 200,
    "CLC++2021": 300,
}
"""Each value of -cl-std, with the version of OpenCL C that it is, or is built on."""

_FOLDER_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter")
_FILE_OPTIONS = ("-include", "-imacros")
_JOINED = ("-D", "-U", *_FOLDER_OPTIONS, *_FILE_OPTIONS)  # clang takes the value in the same word
_SEPARATE = ("-Xclang", "-mllvm")
_STANDARD = """
    -cl-single-precision-constant -cl-fp32-correctly-rounded-divide-sqrt -cl-opt-disable
    -cl-uniform-work-group-size -cl-mad-enable -cl-no-signed-zeros -cl-unsafe-math-optimizations -cl-finite-math-only
    -cl-fast-relaxed-math -cl-kernel-arg-info -w -Werror -g
"""
# clang needs none of these, and would complain of each. The first three only allow something.
_IDLE = ("-cl-strict-aliasing", "-cl-no-subgroup-ifp", "-cl-denorms-are-zero", "-Xclang -finclude-default-header")
_CLANGS = r"""(?x)
    -O[0-3gsz]? | -g(?:[0-3]|line-tables-only|(?:no-)?column-info|dwarf(?:-\d)?) | -pedantic(?:-errors)? | -v
    | -[WR][\w#+-]*(?:=[\w#+.*-]+)? | -[fm][\w+-]+(?:=[\w,+-]+)? | -cl-ext=[\w,+-]+
    | -Xclang\ -(?:cl-|f|disable-)[\w+-]+(?:=[\w,+-]+)? | -mllvm\ --?[\w-]+(?:=(?:-?\d+|true|false))?
"""
# Among those, the ones that read or write other files, or make something other than one module.
_NOT_ABOUT_CODE = r"""(?x)
    -(?:[fm]|Xclang).*? (?: trace | record | report | profile | coverage | stack-usage | module | plugin | crash | lto
    | syntax-only | driver | embed | offload | pch | list | save | dump | print | stats | dot- | view | file | fixit
    | output | diagnostics-format | map ) | -m32
"""
_REMEDY = "give the options of clBuildProgram, or those of clang's that only affect the code or the warnings"


class BuildOptions(NamedTuple):
    words: tuple[str, ...] = ()  # for clang
    standard: str = ""  # a key of VERSIONS
    macros: frozenset[str] = frozenset()  # that they define or undefine
    folders: tuple[str, ...] = ()  # where to look for headers
    keeps_text: bool = False  # in the module

    def with_lines(self) -> "BuildOptions":
        return self._replace(words=("-gline-tables-only", *self.words))

    def for_checking(self) -> "BuildOptions":
        """An optimiser may remove a fault. A level that the user gives still counts."""
        return self.with_lines()._replace(words=("-O0", *self.with_lines().words), keeps_text=True)


def _wrong(cause: str, remedy: str = _REMEDY) -> ArgumentError:
    return ArgumentError(cause, place="options", remedy=remedy)


def _split(text: str) -> list[str]:
    """As drivers do. Only double quotes group, so that 'x' stays a character, and a Windows path keeps its slashes."""
    reader = shlex.shlex(re.sub(r'\\(?!")', r"\\\\", text), posix=True)
    reader.whitespace_split, reader.commenters, reader.quotes = True, "", '"'
    try:
        return list(reader)
    except ValueError:
        raise _wrong("a double quote is not closed", 'close it, or write \\" for the character itself') from None


def words_of(options: GivenOptions) -> list[str]:
    if isinstance(options, str):
        return _split(options)
    if not isinstance(options, Sequence) or not all(isinstance(word, str | os.PathLike) for word in options):
        raise _wrong("they are not text", 'give a string or a list of strings, such as "-DN=4 -cl-mad-enable"')
    return [os.fspath(word) for word in options if word]


def _pairs(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each option, and its value if it takes one."""
    rest = iter(words)
    for word in rest:
        name = next((name for name in _JOINED if word.startswith(name)), word)
        if name not in _JOINED and name not in _SEPARATE:
            yield word, ""
        elif value := word.removeprefix(name).lstrip() or next(rest, ""):
            yield name, value
        else:
            raise _wrong(f"{name} has no value", "give one after it")


def _check(option: str) -> None:
    if option in _STANDARD.split():
        return
    if not re.fullmatch(_CLANGS, option) or re.match(_NOT_ABOUT_CODE, option):
        raise _wrong(f"{option[:80]!r} is not a build option that anyspv takes")


def parse_options(options: GivenOptions) -> BuildOptions:
    if not options:
        return BuildOptions()
    pairs, words, standard = list(_pairs(words_of(options))), [], ""
    for name, value in pairs:
        if "\0" in value:
            raise _wrong(f"the value of {name} has a NUL character", "leave it out")
        if name in _JOINED:
            words.append(name + value)
        elif name.startswith(("-cl-std=", "-std=")):
            if (standard := name.partition("=")[2].upper()) not in VERSIONS:
                raise _wrong(f"{name[:80]!r} names no known version", "give CL1.0 to CL3.0, CLC++ or CLC++2021")
        elif (option := f"{name} {value}".strip()) not in _IDLE:
            _check(option)
            words += [name, value] if value else [name]
    if "-cl-opt-disable" in words:
        words.append("-O0")  # or clang would still define __OPTIMIZE__
    macros = frozenset(re.split(r"\W", value)[0] for name, value in pairs if name in ("-D", "-U"))
    folders = tuple(value for name, value in pairs if name in _FOLDER_OPTIONS)
    return BuildOptions(tuple(words), standard, macros, folders)
