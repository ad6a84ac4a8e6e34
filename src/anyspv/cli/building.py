"""The options for OpenCL C, which are written on a command line as they are for a compiler."""

import re
from collections.abc import Container, Sequence
from itertools import islice

from anyspv.cli.flags import Flag

_PANEL = "OpenCL C"
CLANG = Flag("--clang", "The compiler; else ANYSPV_CLANG, else anyspv's own.", "PROGRAM", _PANEL)
OPTION = Flag(
    "--clang-option",
    "A build option. -D NAME[=VALUE], -U NAME, -I DIR, -O N, -cl-..., -W..., -w and -g may also be given as they are.",
    "OPTION",
    _PANEL,
)

_TAKE_THE_NEXT = {"-D": "-D", "-U": "-U", "-I": "-I", "-O": "-O", "-cl-std": "-cl-std="}
_BARE = r"(?s)(?!-I(?i:nf|nfinity)(?:[,)].*)?$)(?:-[DUIOW].*|-cl-.+|-w|-g)"  # -Inf is a number


def spell_out(words: Sequence[str], with_values: Container[str]) -> list[str]:
    """Put --clang-option before each bare build option, so that they stay in order.

    `with_values` names the command's own options that take the next word, without their dashes.
    """
    spelled, rest = [], iter(words)
    for word in rest:
        option = word[1:] if word.startswith("--cl-") else word
        if word == "--":
            spelled += [word, *rest]
        elif word.startswith("-") and word.lstrip("-") in with_values:
            spelled += [word, *islice(rest, 1)]
        elif re.fullmatch(_BARE, option):
            option = _TAKE_THE_NEXT[option] + next(rest, "") if option in _TAKE_THE_NEXT else option
            spelled.append(f"{OPTION.names}={option}")
        else:
            spelled.append(word)
    return spelled
