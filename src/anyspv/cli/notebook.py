"""The cell magic of IPython and Jupyter, which `%load_ext anyspv` adds."""

import argparse
from typing import Any

import anyspv
from anyspv.llvm.opencl_c.options import words_of


def _settings(line: str) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--device")
    parser.add_argument("--checked", action="store_true")
    return parser.parse_known_args(words_of(line))


def add_magic(shell: Any) -> None:
    from IPython.core.error import UsageError  # it is shown without a traceback

    def opencl(line: str, cell: str) -> None:
        """%%opencl [--device NAME] [--checked] [BUILD OPTION...]

        Build the cell as OpenCL C, and give each kernel's name to that kernel.
        """
        try:
            settings, options = _settings(line)
            # The blank line stands for the magic's, so that messages have the cell's line numbers.
            program = anyspv.build(text=f"\n{cell}", device=settings.device, options=options, checked=settings.checked)
            shell.push(dict(program))
        except (anyspv.Error, argparse.ArgumentError) as error:
            raise UsageError(str(error)) from None

    shell.register_magic_function(opencl, "cell")
