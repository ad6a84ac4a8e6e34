"""Kernel names as people read and type them. C++ producers mangle them, often to hundreds of characters."""

import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from anyspv.errors import ArgumentError, UnknownKernelError
from anyspv.spirv.signature import Signature

if TYPE_CHECKING:
    from anyspv.spirv.module import Module

_LISTED = 8


def display_name(name: str) -> str:
    """The name demangled, or as it is if it is not mangled."""
    if not name.startswith("_Z"):
        return name
    # Unlike the C++ runtime's, this demangler bounds its depth and output, which a name can make exponential.
    from demangle import demangle

    # SYCL names a kernel after the type information of its functor.
    return demangle(name, language="itanium").removeprefix("typeinfo name for ")


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    shown = [f"\n    {display_name(name)}" for name in names[:_LISTED]]
    return "".join(shown) + (f"\n    and {len(names) - _LISTED} more" if len(names) > _LISTED else "")


def _compact(text: str) -> str:
    return "".join(text.split())


def _words(shown: str) -> list[str]:
    return re.findall(r"\w+", shown)


def kernels_matching(module: "Module", text: str) -> list[str]:
    """The kernels' names that fit best: wholly, else by a whole identifier, else by any part, else ignoring case."""
    shown = {name: display_name(name) for name in module.kernels}
    wanted = _compact(text)
    spellings = {name: _compact(readable) for name, readable in shown.items()}
    return (
        [name for name, spelling in spellings.items() if wanted == spelling]
        or [name for name, readable in shown.items() if wanted in _words(readable)]
        or [name for name, spelling in spellings.items() if wanted in spelling or wanted in name]
        or [name for name, spelling in spellings.items() if wanted.lower() in spelling.lower()]
    )


def find_kernel(module: "Module", text: str | None = None) -> Signature:
    """The kernel whose name, mangled or not, is `text` or alone contains it. With None, the only kernel."""
    kernels = module.kernels
    if text is not None and not isinstance(text, str):
        raise ArgumentError(f"a kernel is named by a str, not by {type(text).__name__}", place=module.source)
    if text is not None and text in kernels:
        return kernels[text]
    if not kernels:
        raise ArgumentError("it has no kernels", place=module.source, remedy="link it with a module that has one")
    found = kernels_matching(module, text) if text else list(kernels)
    if len(found) == 1:
        return kernels[found[0]]
    if found or not text:
        cause = f"{text!r} is part of {len(found)} kernels' names" if text else f"it has {len(found)} kernels"
        raise ArgumentError(cause, place=module.source, remedy=f"name one of:{_listed(found)}")
    raise no_such_kernel(kernels, text, module.source)


def no_such_kernel(names: Collection[str], text: str, source: str) -> UnknownKernelError:
    import difflib

    by_word = {word: name for name in names for word in _words(display_name(name))}
    close = dict.fromkeys(by_word[word] for word in difflib.get_close_matches(text[:200], by_word))
    remedy = f"did you mean:{_listed(close)}" if close else f"name one of:{_listed(names)}" * bool(names)
    return UnknownKernelError(f"it has no kernel named {text!r}", place=source, remedy=remedy)
