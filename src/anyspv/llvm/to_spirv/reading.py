"""Have LLVM parse and verify IR, and print it in the one spelling that our parser reads."""

import codecs
import re

from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.llvm import programs
from anyspv.llvm.ir.bitcode import triple_of
from anyspv.llvm.ir.edit import repeat, rewrite_module
from anyspv.llvm.ir.model import Instruction, Module
from anyspv.llvm.ir.parser import parse, stated_triple
from anyspv.llvm.ir.printer import module_text
from anyspv.spirv.foreign import BITCODE_MAGIC

_CALLS_KERNEL = "calling convention does not permit calls"
_NOISE = re.compile(r"\n\d+ (?:error|warning).* generated\.|(?:^|\n)(?:PLEASE submit|Stack dump)(?s:.*)|^error: ")


def _through_llvm(data: bytes, source: str, action: str) -> programs.Outcome:
    command = ["-cc1", "-triple", "spir64-unknown-unknown", "-x", "ir", "-disable-llvm-passes", "-w", action]
    return programs.run([*programs.own_clang(), *command, "-o", "-", "-"], data, source)


def _accepted(outcome: programs.Outcome, what: str, source: str) -> bytes:
    if outcome.output is None:
        details = _NOISE.sub("", outcome.diagnostics).replace("<stdin>:", "line ").strip()[:2000]
        remedy = f"give valid IR from LLVM {programs.LLVM_RELEASE} or older"
        raise InvalidModuleError(f"{what}: {details}", place=source, remedy=remedy)
    return outcome.output


def checked_bitcode(text: str, source: str) -> bytes:
    """Text as bitcode, once LLVM's verifier has passed it."""
    return _accepted(_through_llvm(text.encode(), source, "-emit-llvm-bc"), "it has no valid form in LLVM IR", source)


def model_of(printed: bytes, source: str) -> Module:
    try:
        return parse(printed.decode(errors="replace"))
    except ValueError as error:
        cause = f"SPIR-V has no types for {str(error)[:200]}"
        raise UnsupportedError(cause, place=source, remedy="use OpenCL's types") from None


def _with_plain_calls(data: bytes, source: str) -> bytes:
    """Until version 21 clang called one kernel from another. llvmlite, unlike clang, reads IR without verifying it."""
    import llvmlite.binding as llvm

    def calls_kernel(inst: Instruction) -> bool:
        return inst.op == "call" and "spir_kernel" in inst.flags

    llvm.set_option("anyspv", "-disable-auto-upgrade-debug-info")  # that step would verify
    is_bitcode = data.startswith(BITCODE_MAGIC)
    parsed = llvm.parse_bitcode(data) if is_bitcode else llvm.parse_assembly(data.decode(errors="replace"))
    module = model_of(str(parsed).encode(), source)
    rewrite_module(module, "call", lambda f, inst: repeat(f, inst, flags=["spir_func"]) if calls_kernel(inst) else None)
    return module_text(module).encode()


def read(data: bytes, source: str) -> Module:
    """From text or bitcode."""
    is_bitcode, data = data.startswith(BITCODE_MAGIC), data.removeprefix(codecs.BOM_UTF8)
    form = "LLVM bitcode" if is_bitcode else "LLVM IR text"
    if not is_bitcode:  # LLVM 21 renamed it, and upgrades only bitcode
        data = data.replace(b"cc: DW_CC_LLVM_OpenCLKernel", b"cc: DW_CC_LLVM_DeviceKernel")
    outcome = _through_llvm(data, source, "-emit-llvm")
    if _CALLS_KERNEL in outcome.diagnostics:
        from anyspv import process

        mended = process.call(
            _with_plain_calls,
            data,
            source,
            what="LLVM",
            time_limit=programs.TIME_LIMIT,
            error=InvalidModuleError,
            place=source,
        )
        outcome = _through_llvm(mended, source, "-emit-llvm")
    printed = _accepted(outcome, f"it is {form}, but not valid", source)
    triple = triple_of(data) if is_bitcode else stated_triple(data)  # clang has put its own in the place of this
    if not re.match(r"spirv?64", triple):
        cause = f"it is {form} for {repr(triple) if triple else 'no target'}, not for 64-bit SPIR-V"
        remedy = 'compile for spir64 or spirv64, as in: target triple = "spir64"'
        raise UnsupportedError(cause, place=source, remedy=remedy)
    return model_of(printed, source)
