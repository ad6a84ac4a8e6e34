"""The options of llvm-spirv that choose among things which anyspv does in one way only, or does not do."""

from typing import NamedTuple

from anyspv.cli.flags import Flag, Given
from anyspv.errors import ArgumentError

_SWITCHES = """
    --spirv-allow-extra-diexpressions --spirv-preserve-auxdata --spirv-gen-kernel-arg-name-md --spirv-mem2reg
    --spirv-emit-function-ptr-addr-space --spirv-lower-const-expr --spirv-replace-fmuladd-with-ocl-mad
    --spirv-erase-cl-md --spirv-expand-step --spirv-verify-regularize-passes --spirv-debug
    --preserve-ocl-kernel-arg-type-metadata-through-string
    --experimental-debuginfo-iterators
"""
_OPAQUE_POINTERS = Flag("--opaque-pointers --emit-opaque-pointers")
_BUILT_INS = Flag("--spirv-builtin-format", metavar="function|global")
_CHOICES = (
    Flag("--spirv-debug-info-version", metavar="legacy|ocl-100|nonsemantic-shader-100|nonsemantic-shader-200"),
    Flag("--spirv-ext-inst", metavar="none|OpenCL.std"),
    _BUILT_INS,
)
IDLE = (
    *map(Flag, _SWITCHES.split()),
    Flag("--spirv-allow-unknown-intrinsics", metavar="PREFIXES", bare=""),
    _OPAQUE_POINTERS,
    *_CHOICES,
)


class Refusal(NamedTuple):
    flag: Flag
    value: str
    cause: str
    remedy: str
    only_in_reverse: bool = False


_REFUSALS = (
    Refusal(
        Flag("--spirv-text --to-text --to-binary"),
        "true",
        "anyspv does not have llvm-spirv's internal text format",
        "use SPIR-V assembly: --spirv-tools-dis, `anyspv dis` or `anyspv as`",
    ),
    Refusal(Flag("-s"), "true", "anyspv does not write regularised LLVM IR", "translate to SPIR-V, and back with -r"),
    Refusal(Flag("--spirv-print-report"), "true", "anyspv has its own report", "use `anyspv info`"),
    Refusal(Flag("--fnvar-spec-enable"), "true", "variants are a step of their own", "use `anyspv specialize` first"),
    Refusal(_BUILT_INS, "global", "anyspv reads built-in variables by calls", "leave it out", only_in_reverse=True),
    Refusal(_OPAQUE_POINTERS, "false", "LLVM no longer has typed pointers", "leave it out", only_in_reverse=True),
)
FLAGS = (*IDLE, *(refusal.flag for refusal in _REFUSALS))


def check(given: Given, reverse: bool) -> None:
    for flag in _CHOICES:
        given.choice(flag)
    for refusal in _REFUSALS:
        if given.last(refusal.flag) == refusal.value and (reverse or not refusal.only_in_reverse):
            raise ArgumentError(refusal.cause, place=", ".join(refusal.flag.names.split()), remedy=refusal.remedy)
