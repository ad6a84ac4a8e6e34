"""The targets registry of SPV_INTEL_function_variants: the numbers of targets, features and architectures.

The figures are those of version 0, `sycl/doc/design/spirv-extensions/targets/core.json` in intel/llvm at 989deebf.
"""

import difflib
import re
from collections.abc import Mapping

from anyspv.errors import ArgumentError

VERSION = 0
MAX_VALUE = 0xFFFFFFFF


def _loose(name: str) -> str:
    """A name without what people vary: x86-64, X86_64, sse4_1 and sm_80 all find their entry."""
    return re.sub(r"[-_.\s]", "", name.lower())


class Table:
    """One set or list. In `entries` a word's position is its value, and "=" joins the names that share one."""

    def __init__(self, what: str, entries: str = "") -> None:
        self.what = what
        self.values = {name: value for value, word in enumerate(entries.split()) for name in word.split("=")}
        self._names = [word.partition("=")[0] for word in entries.split()]
        self._loose = {_loose(name): value for name, value in self.values.items()}

    def __contains__(self, value: int) -> bool:
        return 0 <= value < len(self._names)

    def name(self, value: int) -> str:
        """The value's first name, or its number if it has none."""
        return self._names[value] if value in self else str(value)

    def find(self, text: str | int) -> int | None:
        """The value of a name or number. Any 32-bit number counts, since a later registry may list it."""
        word = str(text).strip()
        # pandas writes 11.0 in a column that has empty cells.
        if number := re.fullmatch(r"([0-9]{1,10})(\.0+)?", word):
            return int(number[1]) if int(number[1]) <= MAX_VALUE else None
        return self._loose.get(_loose(word))

    def value(self, text: str | int) -> int:
        """As `find`, but an unknown name is an ArgumentError."""
        if (value := self.find(text)) is not None:
            return value
        close = difflib.get_close_matches(str(text).lower(), self.values, 3)
        choices = f"{', '.join(close or self.values)} or a number" if self.values else "a number"
        raise ArgumentError(f"{str(text)[:80]!r} is no {self.what} in the targets registry", remedy=f"use {choices}")


TARGETS = Table("target", "unknown arm32=arm arm64=aarch64 x86 x86_64 riscv32 riscv64 nvptx nvptx64 amdgcn")
CATEGORIES = Table("category", "unknown cpu gpu npu")

_X86_FEATURES = "none fma fma4 mmx sse sse2 sse3 sse4.1 sse4.2 sse4a avx avx2 avx512f"
_FEATURES = {
    "arm32": "none neon",
    "arm64": "none fp8 fp8dot2 fp8dot4 neon sve",
    "x86": _X86_FEATURES,
    "x86_64": _X86_FEATURES,
}
_FAMILIES = {
    "unknown": "generic",
    "cpu": "generic intel intel_atom amd arm_a arm_m arm_r",
    "gpu": "generic intel amd nvidia",
    "npu": "generic intel amd_xdna",
}
# Oldest first, after "any", which is 0 in every family.
_ARCHITECTURES = {
    "cpu/intel": "nhm wsm sdb ivb hsw bdw skl pmc snc wlc cpc gdc rpc rdc lnc",
    "cpu/intel_atom": "bnl slw svm aim gdm gdm_p trm gcm csm skm",
    "cpu/arm_a": """a8 a9 a5 a15 a7 a53 a57 a12 a17 a32 a34 a73 a55 a75 a65 a76 a77 a78 a78ae a510 a710 a510r
        a715 a520 a720 a520ae a720ae a725 a320 a530 a730""",
    "cpu/arm_m": "m3 m1 m0 m4 m0p m7 m23 m33 m35p m55 m85 m52",
    "cpu/arm_r": "r4 r5 r7 r8 r52 r82 r52p",
    "gpu/intel": """bdw=v8_0_0 skl=v9_0_9 kbl=v9_1_9 cfl=v9_2_9 apl=bxt=v9_3_0 glk=v9_4_0 whl=v9_5_0 aml=v9_6_0
        cml=v9_7_0 icllp=icl=v11_0_0 ehl=jsl=v11_2_0 tgllp=tgl=v12_0_0 rkl=v12_1_0 adl_s=rpl_s=v12_2_0
        adl_p=v12_3_0 adl_n=v12_4_0 dg1=v12_10_0 acm_g10=dg2_g10=v12_55_8 acm_g11=dg2_g11=v12_56_5
        acm_g12=dg2_g12=v12_57_0 pvc=v12_60_7 pvc_vg=v12_61_7 mtl_u=mtl_s=arl_u=arl_s=v12_70_4 mtl_h=v12_71_4
        arl_h=v12_74_4 bmg_g21=v20_1_4 lnl_m=v20_4_4 ptl_h=v30_0_4 ptl_u=v30_1_1""",
    "gpu/amd": """gfx700=gfx701=gfx702=gfx703=gfx704=gfx705 gfx801=gfx802 gfx803 gfx805=gfx810 gfx900=gfx902=gfx904
        gfx906 gfx908 gfx909 gfx90a gfx90c gfx940=gfx941=gfx942 gfx1010=gfx1011=gfx1012=gfx1013
        gfx1030=gfx1031=gfx1032=gfx1033=gfx1034=gfx1035=gfx1036 gfx1100=gfx1101=gfx1102=gfx1103 gfx1150=gfx1151
        gfx1200=gfx1201""",
    # The registry does give sm62 and sm70 one value.
    "gpu/nvidia": "sm50 sm52 sm53 sm60 sm61 sm70=sm62 sm72 sm75 sm80 sm86 sm87 sm89 sm90=sm90a",
    "npu/intel": "mtl lnl",
}


def features(target: int) -> Table:
    name = TARGETS.name(target)
    return Table(f"feature of {name}", _FEATURES.get(name, "none"))


def families(category: int) -> Table:
    name = CATEGORIES.name(category)
    return Table(f"family of {name}", _FAMILIES.get(name, ""))


def family_name(category: int, family: int) -> str:
    """As in "gpu/nvidia"."""
    return f"{CATEGORIES.name(category)}/{families(category).name(family)}"


def architectures(category: int, family: int) -> Table:
    name = family_name(category, family)
    return Table(f"architecture of {name}", f"any {_ARCHITECTURES.get(name, '')}")


LATER = "later"  # than every architecture that the registry lists for its family
_NUMBERED = re.compile(r"(sm|v)_?([0-9]{1,4}(?:_[0-9]{1,4})*)[a-z]?")


def _model_number(name: str) -> tuple[int, ...]:
    found = _NUMBERED.fullmatch(name.lower())
    return tuple(map(int, found[2].split("_"))) if found else ()


def rank(table: Table, architecture: str | int) -> float | None:
    """Where a device stands in its family, or None if that cannot be told.

    A numbered model that the registry lacks, such as sm100, lies between its listed neighbours and equals neither.
    """
    if (value := table.find(architecture)) is not None:
        return value
    if architecture == LATER:
        return max(table.values.values()) + 0.5
    own = _model_number(str(architecture))
    listed: Mapping[tuple[int, ...], int] = {_model_number(name): value for name, value in table.values.items()}
    peers = {number: value for number, value in listed.items() if own and len(number) == len(own)}
    if not peers:
        return None
    return peers.get(own) or max((value for number, value in peers.items() if number < own), default=0) + 0.5
