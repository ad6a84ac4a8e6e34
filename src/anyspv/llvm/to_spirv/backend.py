"""Drive LLVM. Everything here runs in a worker process, because LLVM exits or crashes on input that it dislikes."""

import os
import re
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.edit import repeat, rewrite_module
from anyspv.llvm.ir.model import Instruction
from anyspv.llvm.ir.parser import parse
from anyspv.llvm.ir.printer import module_text
from anyspv.llvm.to_spirv.atomics import expand_atomic_accesses
from anyspv.llvm.to_spirv.booleans import expand_booleans
from anyspv.llvm.to_spirv.intrinsics import expand_intrinsics
from anyspv.llvm.to_spirv.odd_integers import widen_integers
from anyspv.spirv.foreign import BITCODE_MAGIC
from anyspv.transforms.builtin_calls import DISGUISE, is_builtin

TIME_LIMIT = 600  # seconds for one call
CAN_FORK = hasattr(os, "fork")  # and so serve many calls from one worker

# The back end writes with all of these and `retarget` applies the policy, so that both follow one set of rules.
# At 1.3 it has sub-groups, yet spells nothing in a way that a later version only made shorter.
_TRIPLE = "spirv64v1.3-unknown-unknown"
_EXTENSIONS = """
    SPV_ALTERA_blocking_pipes SPV_EXT_arithmetic_fence SPV_EXT_relaxed_printf_string_address_space
    SPV_EXT_shader_atomic_float16_add SPV_EXT_shader_atomic_float_add SPV_EXT_shader_atomic_float_min_max
    SPV_INTEL_2d_block_io SPV_INTEL_bfloat16_conversion SPV_INTEL_bindless_images SPV_INTEL_cache_controls
    SPV_INTEL_function_pointers SPV_INTEL_inline_assembly SPV_INTEL_joint_matrix
    SPV_INTEL_long_composites SPV_INTEL_media_block_io SPV_INTEL_optnone SPV_INTEL_split_barrier SPV_INTEL_subgroups
    SPV_INTEL_subgroup_matrix_multiply_accumulate SPV_INTEL_tensor_float32_conversion
    SPV_INTEL_ternary_bitwise_function SPV_INTEL_usm_storage_classes SPV_INTEL_variable_length_array
    SPV_KHR_bfloat16 SPV_KHR_bit_instructions SPV_KHR_cooperative_matrix SPV_KHR_expect_assume
    SPV_KHR_float_controls SPV_KHR_integer_dot_product SPV_KHR_linkonce_odr SPV_KHR_no_integer_wrap_decoration
    SPV_KHR_shader_clock SPV_KHR_subgroup_rotate SPV_KHR_uniform_group_instructions
"""


@cache
def _llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.set_option("anyspv", f"--spirv-ext={','.join(f'+{name}' for name in _EXTENSIONS.split())}")
    return llvm


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        details = re.sub(r"^LLVM .* parsing error\n(<string>:(?=\d))?", lambda m: "line " if m[1] else "", str(error))
        details = details.replace(f"@{DISGUISE}", "@")
        remedy = f"give valid IR from LLVM {_llvm().llvm_version_info[0]} or older"
        raise InvalidModuleError(f"{what}: {details.strip()[:2000]}", remedy=remedy) from None


def _verified(text: str) -> Any:
    module = _llvm().parse_assembly(text, _llvm().create_context())
    module.verify()
    return module


def _calls_kernel(inst: Instruction) -> bool:
    return inst.op == "call" and "spir_kernel" in inst.flags


def _model_of(module: Any) -> ll.Module:
    """Until version 21 clang called one kernel from another, which LLVM now refuses. `repaired` sees to the rest."""
    try:
        model = parse(str(module))
    except ValueError as error:
        raise UnsupportedError(f"SPIR-V has no types for {str(error)[:200]}", remedy="use OpenCL's types") from None
    if any(map(_calls_kernel, model.instructions())):
        rewrite_module(model, "call", lambda f, x: repeat(f, x, flags=["spir_func"]) if _calls_kernel(x) else None)
        _verified(module_text(model))
    else:
        module.verify()
    return model


def _emit(machine: Any, module: Any) -> bytes:
    """The back end remembers the labels of earlier modules and reuses their ids, so each needs a process."""
    if not CAN_FORK:
        return bytes(machine.emit_object(module))
    with tempfile.TemporaryFile(buffering=0) as result:
        if not (child := os.fork()):
            try:
                signal.alarm(TIME_LIMIT)
                result.write(machine.emit_object(module))
                os._exit(0)
            finally:
                os._exit(1)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            raise UnsupportedError(f"LLVM's back end {'crashed on' if status < 0 else 'refused'} it")
        result.seek(0)
        return result.read()


def to_bitcode(text: str) -> bytes:
    with _refusing("it has no valid form in LLVM IR"):
        return bytes(_verified(text).as_bitcode())


def run_back_end(data: bytes) -> bytes:
    """LLVM IR to SPIR-V, in which the calls that `lower_builtin_calls` knows are still imports."""
    llvm, is_bitcode = _llvm(), data.startswith(BITCODE_MAGIC)
    form = "LLVM bitcode" if is_bitcode else "LLVM IR text"
    with _refusing(f"it is {form}, but not valid"):
        if is_bitcode:
            module = llvm.parse_bitcode(data, llvm.create_context())
        else:
            module = llvm.parse_assembly(data.decode("utf-8-sig", "replace"), llvm.create_context())
        for function in module.functions:
            if function.is_declaration and is_builtin(function.name) and not function.name.startswith("llvm."):
                function.name = DISGUISE + function.name
        model = _model_of(module)
    if not module.triple.startswith(("spir64", "spirv64")):
        cause = f"it is {form} for {repr(module.triple) if module.triple else 'no target'}, not for 64-bit SPIR-V"
        raise UnsupportedError(cause, remedy='compile for spir64 or spirv64, as in: target triple = "spir64"')
    for rewrite in (expand_atomic_accesses, expand_intrinsics, widen_integers, expand_booleans):
        rewrite(model)
    with _refusing("its integers or intrinsics could not be rewritten"):
        module = _verified(module_text(model))
    module.triple = _TRIPLE
    return _emit(llvm.Target.from_triple(_TRIPLE).create_target_machine(opt=0, codemodel="default"), module)
