"""Checked mode for a whole program. ANYSPV_CHECKED turns it on, and may name a file that lists what was reported."""

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import cached_property

from anyspv.adapters.cpu.checked.faults import Scene, records_in
from anyspv.adapters.cpu.checked.forms import CheckedForm, checked_form
from anyspv.adapters.cpu.words import KernelWords, packed
from anyspv.codegen.cpu.plan import RANGE_WORDS
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

_reported: set[bytes] = set()


def _is_news(identity: str) -> bool:
    """Among all the program's processes."""
    mark = hashlib.sha256(identity.encode(errors="replace")).hexdigest().encode() + b"\n"
    if mark in _reported:
        return False
    _reported.add(mark)
    if not os.path.isabs(path := os.environ["ANYSPV_CHECKED"]):
        return True
    with contextlib.suppress(OSError), open(path, "r+b") as listed:
        fcntl.flock(listed, fcntl.LOCK_EX)
        if mark in listed.readlines():
            return False
        listed.write(mark)
    return True


class Inspector:
    """Of one kernel."""

    def __init__(self, module: Module, signature: Signature) -> None:
        self._module, self._signature = module, signature

    @cached_property
    def _form(self) -> CheckedForm:
        return checked_form(self._module, self._signature, None)

    def form(self) -> tuple[bytes, bytes, bytes]:
        """Its Plan, its object file, and its Inspected."""
        code, _, plan, checks = self._form
        return KernelWords(self._signature).general_plan(code, plan), code, packed(checks.words)

    def news(self, facts: Sequence[int], report: Sequence[int]) -> Iterator[str]:
        """The faults at lines that have had none."""
        scene = Scene(self._module, self._signature, self._form.checks, dict(zip(RANGE_WORDS, facts, strict=False)))
        for site, record in scene.causes(records_in(report)):
            if _is_news(scene.identity(site)):
                yield f"anyspv: {scene.fault(site, record)}\n"
