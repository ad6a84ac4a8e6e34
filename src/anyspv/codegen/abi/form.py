"""A compiled form of a kernel, as plain data, and its encoding in the cache."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from anyspv import cache
from anyspv.codegen.abi.layout import Layout
from anyspv.llvm import printing
from anyspv.llvm.data import program_data
from anyspv.spirv.module import Module

Facts = frozenset[tuple[str | int, int]]
"""What holds for a launch, as (key, value) pairs; code that assumes some facts serves any launch with them all.

A key is a word of the launch record; the offset of an integer in the argument block; "small", when no global id
exceeds 2**29; "uniform", when the work-groups divide the range; "disjoint", when no two buffers overlap; or
"pointer_alignment", of which the address of every buffer is a multiple.
"""


class Form(NamedTuple):
    code: bytes  # an object file, PTX, or a shader
    layout: Layout
    assumed: Facts
    details: dict[str, Any]  # the back end's own, as JSON; for a GPU, the argument layout that users are given


def fetch(key: Sequence[str | bytes]) -> Form | None:
    if (entry := cache.fetch(key)) is None:
        return None
    heading, _, code = entry.partition(b"\n")
    layout, assumed, details = json.loads(heading)
    return Form(code, Layout(*layout), frozenset(map(tuple, assumed)), details)


def store(key: Sequence[str | bytes], form: Form) -> Form:
    """An entry is a line of JSON, then the code."""
    cache.store(key, json.dumps([form.layout, list(form.assumed), form.details]).encode() + b"\n" + form.code)
    return form


def cached(key: Sequence[str | bytes], make: Callable[[], Form]) -> Form:
    return fetch(key) or store(key, make())


def describe_memory(module: Module, layout: Layout) -> dict[str, Any]:
    """The part of an argument layout that is the same for every GPU."""
    data = program_data(module)
    return {
        "program_data": {"image": data.image.hex(), "alignment": data.alignment, "relocations": [*data.relocations]},
        "printf": {"buffer_bytes": printing.BUFFER_BYTES * bool(layout.formats), "formats": list(layout.formats)},
    }
