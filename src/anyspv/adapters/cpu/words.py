"""The records of native/launch/launch.h, which are runs of 64-bit words."""

import struct
from collections.abc import Iterable, Sequence

from anyspv.adapters.base import Grid
from anyspv.codegen.abi.fields import argument_fields
from anyspv.codegen.abi.form import Facts
from anyspv.codegen.abi.layout import record_start
from anyspv.codegen.cpu.plan import RANGE_WORDS, SCRATCH_ALIGNMENT, Plan
from anyspv.llvm.data import MAX_ALIGNMENT
from anyspv.spirv.constants import to_signed
from anyspv.spirv.signature import Signature
from anyspv.spirv.types import align_up

FLAGS = ("small", "uniform", "few", "disjoint")
RANGE_FACTS = (*RANGE_WORDS, *FLAGS[:-1])
NEVER_SECONDS = 1e9  # as the time after which a form is worth compiling again

_SPARE_STACK_BYTES = 128 << 10  # for the C library and signal handlers
_FRAME_BYTES_A_CODE_BYTE = 32  # a slot in the frame takes an instruction to fill and one to read, and holds 64 bytes


def packed(words: Iterable[int]) -> bytes:
    unsigned = [word % (1 << 64) for word in words]
    return struct.pack(f"{len(unsigned)}Q", *unsigned)


def range_of(grid: Grid) -> tuple[int, ...]:
    return grid.dimensions, *grid.global_size, *(grid.local_size or (0, 0, 0)), *grid.offset


def named_facts(keys: Sequence[str | int], words: Sequence[int]) -> Facts:
    """`words` has a value for each key, and then perhaps whether each is known."""
    known = words[len(keys) :] or [True] * len(keys)
    pairs = ((key, to_signed(word, 64)) for key, word, holds in zip(keys, words, known, strict=False) if holds)
    return frozenset((key, value) for key, value in pairs if value or key not in FLAGS)


class KernelWords:
    """`arguments` describes a kernel to a Launcher, and `keys` names the facts of its launches."""

    def __init__(self, signature: Signature, flushes: bool = False) -> None:
        numbers = (field for field in sorted(argument_fields(signature)) if field.kind == "number")
        integers = [field for field in numbers if field.type in ("i8", "i16", "i32", "i64")]
        local = [parameter.offset for parameter in signature.parameters if parameter.kind == "local"]
        places = [*local, *(word for field in integers for word in (field.offset, field.size))]
        self.block_bytes = record_start(signature)
        self.arguments = packed([flushes, self.block_bytes, SCRATCH_ALIGNMENT, len(local), len(integers), *places])
        self.keys: list[str | int] = [*RANGE_WORDS, *FLAGS, *(field.offset for field in integers)]

    def plan(
        self, number: int, code: bytes, plan: Plan, assumed: Facts, payback_seconds: float, is_rival: bool = False
    ) -> bytes:
        """A kernel runs on a stack of ours, since a thread's own may be small, and a draft's frame takes megabytes."""
        stack_bytes = align_up(_SPARE_STACK_BYTES + _FRAME_BYTES_A_CODE_BYTE * len(code), MAX_ALIGNMENT)
        (axes, width, rows), indices = plan.geometry, {key: n for n, key in enumerate(self.keys)}
        return packed(
            [
                *(number, stack_bytes, int(payback_seconds * 1e9), plan.grouped, plan.flat, *axes, width, rows),
                *(plan.tall, plan.regions, plan.local_bytes, plan.item_bytes, plan.alignment, plan.draft),
                *(plan.shape, is_rival, len(assumed)),
                *(word for pair in sorted((indices[key], value) for key, value in assumed) for word in pair),
            ]
        )

    def general_plan(self, code: bytes, plan: Plan) -> bytes:
        """For a kernel's only form."""
        return self.plan(0, code, plan, frozenset(), NEVER_SECONDS)
