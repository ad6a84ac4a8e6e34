"""LLVM's target-independent intrinsics: each is expanded, or refused by name. A vendor's stays an import."""

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.ir.types import scalar
from anyspv.llvm.to_spirv.legalise.intrinsics import floats, hints, integers, memory, vectors  # noqa: F401
from anyspv.llvm.to_spirv.legalise.intrinsics.table import EXPANSIONS

_REFUSED = {
    "variadic functions": "va_start va_end va_copy",
    "garbage collection": "gcroot gcread gcwrite",
    "a call stack to look into": "returnaddress addressofreturnaddress sponentry frameaddress localescape localrecover "
    "localaddress stackaddress stackprotector stackguard thread threadlocal call swift",
    "exceptions or coroutines": "eh seh coro",
    "a floating-point environment": "get set reset flt",
    "registers or code in memory": "read_register read_volatile_register write_register clear_cache init adjust load "
    "icall type public ptrauth reloc",
    "scalable or predicated vectors": "vscale vp loop",
    "this operation": "experimental matrix masked vector memset memcpy memmove objc preserve",
}
_LACKING = {family: what for what, families in _REFUSED.items() for family in families.split()}
_WRITTEN_AS_THEY_ARE = frozenset({"memcpy", "stacksave", "stackrestore", "assume"})


def expand_intrinsic(f: Builder, inst: Instruction) -> Value | None:
    if not (name := inst.intrinsic):
        return None
    expansion = EXPANSIONS.get(name) or next((EXPANSIONS[each] for each in _families(name) if each in EXPANSIONS), None)
    if expansion is None:
        if name not in _WRITTEN_AS_THEY_ARE and (what := _LACKING.get(name.partition(".")[0])):
            raise UnsupportedError(f"@llvm.{name} needs {what}, which SPIR-V lacks", remedy="compile without it")
        return None
    if name in floats.ARITHMETIC and scalar(inst.operands[0].type) == "bfloat":
        return floats.in_float(f, inst)
    return expansion(f, inst, *inst.operands)


def _families(name: str) -> list[str]:
    """An entry such as "lifetime.*" stands for all that start so."""
    return [f"{name[:at]}.*" for at, character in enumerate(name) if character == "."]
