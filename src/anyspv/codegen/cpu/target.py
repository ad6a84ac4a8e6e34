"""The processor that code is generated for."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from anyspv.errors import ArgumentError

# LLVM pads a shorter vector to a whole register, and its mask with zeros. On AVX-512 it does the latter with a narrow
# move such as `kmovb k1, k2`, which LLVM 22's register allocator takes for a plain copy: where it spills the result,
# it stores the source instead, stray upper bits and all. Those bits then turn on lanes that do not exist.
SMALLEST_MASKED_BYTES = 16
LINE_BYTES = 64
LLVM_OPTIONS = (
    # This second scheduling takes time quadratic in a block's length, and a core that runs out of order gains nothing.
    "--disable-post-ra",
    "--enable-if-conversion=false",  # or the loop vectoriser would make masked accesses, however small
)


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: tuple[str, ...]  # as LLVM spells them, such as "+avx2"
    vector_bits: int

    @property
    def lanes(self) -> int:
        """32-bit values in a vector register."""
        return self.vector_bits // 32

    @property
    def has_mask_registers(self) -> bool:
        """Only AVX-512 has vectors this wide."""
        return self.vector_bits == 512

    @property
    def registers(self) -> int:
        return 16 if self.triple.startswith("x86") and not self.has_mask_registers else 32

    def has_masked_access(self, size: int, width: int) -> bool:
        """Whether one instruction loads or stores only the chosen of `width` lanes, of `size` bytes each."""
        if size * width < SMALLEST_MASKED_BYTES:
            return False
        return self.has_mask_registers or (size >= 4 and "+avx" in self.features)

    def has_masked_gather(self, size: int, width: int) -> bool:
        """The same for lanes with unrelated addresses, in both directions."""
        return self.has_mask_registers and size >= 4 and self.has_masked_access(size, width)


def _lesser_target(name: str, features: Sequence[str]) -> Target:
    machine = llvm.get_process_triple().partition("-")[0]
    usable = {
        key: target
        for key, target in NAMED_TARGETS.items()
        if target.triple.startswith(machine) and set(target.features) <= set(features)
    }
    if name not in usable:
        remedy = f"unset it, or give one of: {', '.join(usable)}"
        raise ArgumentError(f"this machine cannot run code for {name[:80]!r}", place="ANYSPV_PROCESSOR", remedy=remedy)
    return replace(usable[name], triple=llvm.get_process_triple())


@cache
def host_target() -> Target:
    llvm.initialize_native_target()
    try:
        features = tuple(filter(None, llvm.get_host_cpu_features().flatten().split(",")))
    except RuntimeError:  # LLVM cannot list them on some systems; the processor's name then implies them
        features = ()
    if name := os.environ.get("ANYSPV_PROCESSOR", "").strip().lower():
        return _lesser_target(name, features)
    bits = 512 if "+avx512bw" in features else 256 if "+avx2" in features else 128
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features, bits)


_X86 = "x86_64-unknown-linux-gnu"
NAMED_TARGETS = {
    "sse2": Target(_X86, "x86-64", (), 128),
    "avx2": Target(_X86, "x86-64-v3", ("+avx", "+avx2"), 256),
    "avx512": Target(_X86, "x86-64-v4", ("+avx", "+avx2", "+avx512bw"), 512),
    "aarch64": Target("aarch64-unknown-linux-gnu", "generic", ("+neon",), 128),
}


@cache
def machine_for(target: Target, level: int = 2) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    for option in LLVM_OPTIONS:
        llvm.set_option("anyspv", option)
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=",".join(target.features), opt=level, reloc="pic", codemodel="small", jit=True
    )
