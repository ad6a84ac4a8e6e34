"""Compile one kernel to PTX. No GPU and none of NVIDIA's software is needed."""

import math
import os
import re
from importlib.metadata import version
from typing import Any, NamedTuple

from anyspv import process
from anyspv.codegen.abi.form import Form, cached, describe_memory
from anyspv.codegen.abi.layout import Layout, lay_out
from anyspv.codegen.ptx import layout
from anyspv.codegen.ptx.backend import emit_ptx
from anyspv.codegen.ptx.entry import define_entry, entry_name
from anyspv.codegen.ptx.layout import Promises
from anyspv.codegen.ptx.libdevice import call_libdevice, find_libdevice
from anyspv.codegen.ptx.lowering import lower_for_nvptx
from anyspv.environments.cuda import MAX_THREADS, WARP_SIZE, compute_capability, cuda_environment
from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.printer import module_text
from anyspv.llvm.kernel import translate_kernel
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature
from anyspv.transforms.builtin_calls import lower_builtin_calls
from anyspv.transforms.flow.meetings import partial_subgroup_meetings

LAYOUT_VERSION = 1
COMPILE_SECONDS = 600
MAX_PRIVATE_BYTES = 512 << 10

_TARGETS = (70, 72, 75, 80, 86, 87, 89, 90)  # a later GPU runs the PTX of an earlier one
_WORK_GROUP_USE = ("local_", "enqueued_", "group_", "subgroup", "barrier")
_NO_PROMISES = Promises()


class Source(NamedTuple):
    """What LLVM is given, and what the result will need from whoever launches it."""

    text: str
    libdevice: str | None
    layout: Layout
    details: dict[str, Any]  # ready for JSON; docs/cuda.md describes it


def _require_fit(module: Module, signature: Signature, capability: tuple[int, int], shared_bytes: int) -> None:
    limits, size = cuda_environment(*capability).limits, signature.required_local_size
    assert limits.argument_bytes and limits.local_memory_bytes and limits.max_local_size
    if signature.required_subgroup_size not in (None, WARP_SIZE):
        cause = f"it requires sub-groups of {signature.required_subgroup_size}, and a warp has {WARP_SIZE} lanes"
        remedy = f"require {WARP_SIZE}, or no size"
    elif size and not (0 < math.prod(size) <= MAX_THREADS and size[2] <= limits.max_local_size[2]):
        cause = f"it requires a local size of {size}, which CUDA does not have"
        remedy = f"stay within {limits.max_local_size}, and {MAX_THREADS} work-items in all"
    elif signature.block_size > limits.argument_bytes:
        cause = f"its arguments take {signature.block_size} bytes, over CUDA's {limits.argument_bytes}"
        remedy = "pass large structs in a buffer"
    elif shared_bytes > limits.local_memory_bytes:
        cause = f"its local variables take {shared_bytes} bytes, over this GPU's {limits.local_memory_bytes}"
        remedy = "use smaller tiles"
    else:
        return
    raise module.error(UnsupportedError, module.definitions[signature.function], cause, remedy)


def kernel_source(module: Module, name: str, architecture: str, promises: Promises, libdevice: str | None) -> Source:
    capability = compute_capability(architecture)
    code = translate_kernel(module, name, max_subgroups=MAX_THREADS // WARP_SIZE)
    signature = module.kernels[name]
    promises = promises._replace(local_size=signature.required_local_size or promises.local_size)
    uses, uses_libdevice = code.uses, bool(libdevice) and call_libdevice(code)
    has_subgroups = any(name.startswith("subgroup.") for name in uses.primitives)
    may_diverge = has_subgroups and bool(partial_subgroup_meetings(lower_builtin_calls(module)))
    static_bytes, reserved_bytes = lower_for_nvptx(code, may_diverge)
    asks_for_group = any(name.startswith(_WORK_GROUP_USE) for name in uses.primitives)
    _require_fit(module, signature, capability, static_bytes + reserved_bytes)
    launch = lay_out(signature, layout.LAUNCH_WORDS, reserved_bytes, layout.LOCAL_ALIGNMENT, code.formats)
    described = {
        "version": LAYOUT_VERSION,
        "kernel": name,
        "entry": entry_name(name),
        "target": f"sm_{max(n for n in _TARGETS if divmod(n, 10) <= capability)}",
        "libdevice": uses_libdevice,
        "local_size": promises.local_size and list(promises.local_size),
        "uses_work_groups": asks_for_group or uses.local_memory or uses.assembly,
        "pointer_alignment": promises.pointer_alignment,
        **layout.describe_arguments(signature),
        "shared_memory": {"static": static_bytes, "reserved": reserved_bytes, "alignment": layout.LOCAL_ALIGNMENT},
        **describe_memory(module, launch),
    }
    define_entry(code.module, signature, promises)
    return Source(module_text(code.module), libdevice if uses_libdevice else None, launch, described)


def _compile(module: Module, name: str, architecture: str, promises: Promises, libdevice: str | None) -> Form:
    source = kernel_source(module, name, architecture, promises, libdevice)
    ptx = process.call(
        emit_ptx,
        *(source.text, source.details["entry"], source.details["target"], source.libdevice),
        what="LLVM's PTX back end",
        time_limit=COMPILE_SECONDS,
        error=UnsupportedError,
        place=f"{module.source}, kernel {name}",
        remedy="avoid the operation that it names, or choose another device",
    )
    if (private := max(map(int, re.findall(r"__local_depot\d+\[(\d+)\]", ptx)), default=0)) > MAX_PRIVATE_BYTES:
        cause = f"its private variables take {private} bytes, over CUDA's {MAX_PRIVATE_BYTES} for a thread"
        raise UnsupportedError(cause, place=f"{module.source}, kernel {name}", remedy="keep large arrays in a buffer")
    return Form(ptx.encode(), source.layout, promises.facts(), source.details)


def compile_kernel(module: Module, name: str, architecture: str, promises: Promises = _NO_PROMISES) -> Form:
    """`module` is valid, specialised, and fits the environment of `architecture`, which is like "sm_90"."""
    libdevice = find_libdevice()
    stamp = libdevice and (libdevice, os.stat(libdevice).st_mtime_ns)
    key = ("ptx", module.digest, name, repr((architecture, promises, stamp, version("llvmlite"))))
    return cached(key, lambda: _compile(module, name, architecture, promises, libdevice))
