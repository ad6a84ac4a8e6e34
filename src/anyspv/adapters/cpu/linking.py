"""Load machine code into this process."""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from anyspv.errors import UnsupportedError

_library_numbers = itertools.count()


@cache
def _linker() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)


def link(code: bytes, symbols: Sequence[str]) -> Any:
    """A mapping from each symbol to its address. The code stays loaded as long as the mapping lives."""
    library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for symbol in symbols:
        library.export_symbol(symbol)
    try:
        return library.link(_linker(), f"library{next(_library_numbers)}")
    except RuntimeError as error:
        cause = f"the generated code needs something that this process lacks: {error}"
        raise UnsupportedError(cause, place="cpu", remedy="use another device, and report this") from None
