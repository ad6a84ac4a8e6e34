"""What the commands share: reading modules, writing results, and showing text safely.

A command reports failure by raising an anyspv.Error, or by exiting with 1 after printing its findings.
"""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from anyspv.errors import ArgumentError, Error, printable
from anyspv.files import FileError, read_file, write_file
from anyspv.version import __version__

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from anyspv.environments.model import Environment
    from anyspv.spirv.module import Module
    from anyspv.toolchain.sources import Source

PIPE = "-"
INTERRUPTED = 130
BINARY_SUFFIXES, TEXT_SUFFIXES = (".spv", ".spirv"), (".spvasm", ".spvasm64")
_REPORTED_FAILURES = 20


def source_name(path: str) -> str:
    return "<stdin>" if path == PIPE else path


def read_input(path: str) -> bytes:
    """The bytes of a file, or of standard input."""
    from anyspv.toolchain.sources import MAX_MODULE_BYTES

    if path != PIPE:
        return read_file(path, MAX_MODULE_BYTES)
    data = sys.stdin.buffer.read(MAX_MODULE_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_MODULE_BYTES:
        cause = f"it is larger than the limit of {MAX_MODULE_BYTES >> 20} MiB"
        raise FileError(cause, place=source_name(path), remedy="check that it is the right input")
    return data


def source_of(data: bytes, path: str, options: Sequence[str] | None, clang: str | None) -> "Source":
    from anyspv.toolchain.sources import Source

    return Source(data, source_name(path), options or (), clang, warn=lambda text: print(text, file=sys.stderr))


def read_source(path: str, options: Sequence[str] | None = None, clang: str | None = None) -> "Source":
    return source_of(read_input(path), path, options, clang)


def read_module(path: str, env: "Environment | None" = None) -> "Module":
    """A valid module from a file, or from standard input. OpenCL C is compiled for `env`."""
    return read_source(path).module(env)


def keep_apart(output: str, *others: str | None) -> None:
    """Refuse an output that would replace one of the command's other files. Pipes and devices may be shared."""
    if output == PIPE or (os.path.exists(output) and not os.path.isfile(output)):
        return
    for other in others:
        if other and other != PIPE and _is_same_file(output, other):
            raise ArgumentError("the output would replace it", place=other, remedy="give the output another name")


def _is_same_file(first: str, second: str) -> bool:
    try:
        return os.path.samefile(first, second)
    except OSError:  # one of them is yet to be written
        return os.path.realpath(first) == os.path.realpath(second)


def _is_binary(path: str) -> bool:
    from anyspv.spirv.binary import BYTE_ORDERS

    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(4) in BYTE_ORDERS


def write_module(path: str, module: "Module", *inputs: str | None) -> None:
    """Write a binary, or assembly text if the name says so. Of the `inputs`, only a binary may be replaced."""
    from anyspv.spirv.disassembler import disassemble

    name = path.lower()
    if name.endswith((".ll", ".bc", ".cl")):
        remedy = "end its name with .spv or .spvasm; `anyspv translate` writes LLVM IR"
        raise ArgumentError("the output is SPIR-V", place=path, remedy=remedy)
    keep_apart(path, *(each for each in inputs if each and not (name.endswith(BINARY_SUFFIXES) and _is_binary(each))))
    write_output(path, disassemble(module) if name.endswith(TEXT_SUFFIXES) else bytes(module))


def write_output(path: str, data: bytes | str) -> None:
    """Replace a file in one step, or write to standard output. A terminal gets no binary and no control codes."""
    if not os.path.basename(path):
        raise ArgumentError(f"the output {path!r} is not a file's name", remedy="give one, or - for standard output")
    if path == PIPE and sys.__stdout__ is None:
        raise FileError("it is closed", place="standard output", remedy="give -o FILE")
    if path == PIPE and sys.stdout.isatty():
        if isinstance(data, bytes):
            raise ArgumentError("the output is binary, and this is a terminal", remedy="give -o FILE, or a pipe")
        data = printable(data)
    if isinstance(data, str):
        data = data.encode("utf-8", "surrogateescape")
    if path == PIPE:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        write_file(path, data)


def print_version() -> None:
    print(f"anyspv {__version__}")


def print_json(report: Any) -> None:
    import json

    print(json.dumps(report, indent=2))


def error_json(error: Error) -> dict[str, str]:
    return {"place": error.place, "cause": error.cause, "remedy": error.remedy}


def finish(failures: Sequence[Error]) -> None:
    """End a command that went on past its failures: report them, and exit 1 if there were any."""
    for failure in failures[:_REPORTED_FAILURES]:
        print(f"anyspv: {failure}", file=sys.stderr)
    if len(failures) > _REPORTED_FAILURES:
        print(f"anyspv: and {len(failures) - _REPORTED_FAILURES:,} more; --json lists them all", file=sys.stderr)
    if failures:
        sys.exit(1)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:.2f} ms" if seconds < 1 else f"{seconds:.2f} s"


def console(*, stderr: bool = False) -> "Console":
    """A Rich console on which a str is never markup or a control code. For styles, pass `rich.text.Text`.

    Into a pipe or file it wraps nothing, so that every name stays whole for grep.
    """
    from rich.console import Console

    class PlainConsole(Console):
        def render_str(self, text: str, **options: Any) -> Any:
            return super().render_str(printable(text), **options)

        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 1 << 20
    return PlainConsole(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def table(*headings: str) -> "Table":
    """A table in the style that all commands use. Long cells fold rather than lose their end."""
    from rich.table import Column, Table

    columns = (Column(heading, overflow="fold") for heading in headings)
    return Table(*columns, box=None, pad_edge=False, show_header=any(headings), header_style="bold")
