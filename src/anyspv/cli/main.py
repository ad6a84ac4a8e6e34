"""Choose the command, and turn errors into messages and exit statuses."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Callable, Sequence

from anyspv.cli import shared
from anyspv.errors import ArgumentError, Error
from anyspv.files import FileError

FAILURE, WRONG_USAGE = 1, 2

_AS_LLVM_SPIRV = r"(?i)llvm-spirv(?:-[\d.]+)?(?:\.exe)?"


def _status(command: Callable[[], int]) -> int:
    try:
        try:
            return command()
        finally:
            sys.stdout.flush()
    except SystemExit as leaving:
        return int(leaving.code or 0)
    except Error as error:
        _complain(str(error))
        return WRONG_USAGE if isinstance(error, ArgumentError) and not isinstance(error, FileError) else FAILURE
    except KeyboardInterrupt:
        return shared.INTERRUPTED
    except BrokenPipeError:
        return FAILURE
    except (OSError, MemoryError) as error:  # such as a full disk behind standard output
        _complain(str(error) or "out of memory")
        return FAILURE


def _complain(text: str) -> None:
    with contextlib.suppress(OSError):
        print(f"anyspv: {text}", file=sys.stderr)


def _with_typer(arguments: Sequence[str]) -> int:
    from anyspv.cli.application import application

    return application(arguments[0] if arguments else None)(list(arguments), prog_name="anyspv") or 0


def _dispatch(arguments: Sequence[str]) -> int:
    """What a build starts once for every file does not wait for Typer to load."""
    match arguments:
        case ["--version"]:
            shared.print_version()
            return 0
        case ["translate", *rest]:
            from anyspv.cli.translating import translate

            return translate(rest, show_help=lambda: _with_typer(["translate", "--help"]))
        case ["exec", program, *rest] if not program.startswith("-"):
            from anyspv.cli.executing import execute

            return execute([program, *rest])
    return _with_typer(arguments)


def run(arguments: Sequence[str]) -> int:
    """Run one command line in this process, and return its exit status."""
    return _status(lambda: _dispatch(arguments))


def _run_supervised(arguments: Sequence[str]) -> int:
    from anyspv.cli.supervisor import supervised

    return _status(lambda: supervised(lambda: run(arguments)))


def _prepare_streams() -> None:
    """A closed stream becomes the null device, so that no file that we open takes its number."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            os.set_inheritable(number, True)
            setattr(sys, name, open(number, "w" if number else "r", closefd=False))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a module's names need not fit the terminal's encoding


def main() -> None:
    _prepare_streams()
    arguments = sys.argv[1:]
    if re.fullmatch(_AS_LLVM_SPIRV, os.path.basename(sys.argv[0])):
        arguments.insert(0, "translate")
    status = (_run_supervised if arguments[:1] == ["run"] else run)(arguments)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # already reported; the interpreter would try again on its way out, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
