"""From the translator's LLVM IR to the kernel IR. LLVM inlines, promotes memory to registers and simplifies."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from types import MappingProxyType
from typing import Any

import llvmlite.binding as llvm

from anyspv.codegen.abi.fields import argument_fields
from anyspv.codegen.entry import ENTRY_SYMBOL, define_entry
from anyspv.codegen.ir import Function, Node
from anyspv.codegen.ir.reader.function import read_function
from anyspv.codegen.volatiles import release_indices
from anyspv.llvm.defining import Primitives, define_primitives
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.parser import parse
from anyspv.llvm.ir.printer import module_text
from anyspv.llvm.primitives import KERNEL_SYMBOL
from anyspv.spirv.signature import Signature
from anyspv.stack import on_deep_stack

_NOTHING: Mapping[Any, Any] = MappingProxyType({})
_TIDYING = ("always_inliner", "sroa", "instruction_combine", "simplify_cfg")


@cache
def _neutral_machine() -> Any:
    """A target with no opinions: a CPU's would unroll loops and build tables for one work-item at a time."""
    llvm.initialize_all_targets()
    return llvm.Target.from_triple("spirv64-unknown-unknown").create_target_machine()


def optimise(module: Any, machine: Any, level: int = 2, unroll: bool = True, vectorisers: Collection[str] = ()) -> None:
    """Run LLVM's pipeline. Level 1 only tidies up, in an eighth of the time. `vectorisers` are "slp" and "loops"."""
    tuning = llvm.create_pipeline_tuning_options(speed_level=level)
    tuning.loop_vectorization = tuning.loop_interleaving = "loops" in vectorisers
    tuning.loop_unrolling, tuning.slp_vectorization = unroll, "slp" in vectorisers
    builder = llvm.create_pass_builder(machine, tuning)
    passes = llvm.create_new_module_pass_manager() if level == 1 else builder.getModulePassManager()
    for name in _TIDYING if level == 1 else ():
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, builder)
    # llvmlite's ModulePassManager inherits a `_dispose` that frees nothing.
    llvm.NewPassManager._dispose(passes)
    passes.detach()


def _simplified(whole: ll.Module) -> ll.Module:
    with llvm.create_context() as context, llvm.parse_assembly(module_text(whole), context) as module:
        module.verify()
        optimise(module, _neutral_machine())
        return parse(str(module))


@on_deep_stack
def to_kernel_ir(
    translated: ll.Module,
    signature: Signature,
    primitives: Primitives = _NOTHING,
    integers: Mapping[int, int] = _NOTHING,
    unaliased: Collection[int] = (),
) -> Function:
    """Simplify translated code, which stays as it is, and read the result.

    The primitives that are not given stay as operations. `integers` and `unaliased` are as in `define_entry`.
    """
    whole = replace(translated, functions=dict(translated.functions))
    define_primitives(whole, primitives)
    define_entry(whole, signature, integers, unaliased)
    for function in whole.definitions():
        # No device has a C library. Otherwise LLVM turns loops into calls of strlen, or into a memset of single bytes.
        whole.functions[function.symbol] = replace(function, attributes=f'"no-builtins" {function.attributes}')
    kernel = whole.functions[KERNEL_SYMBOL]
    kernel.flags, kernel.attributes = ["internal"], f"alwaysinline {kernel.attributes}"
    # LLVM inlines in this order. With callees first, it would copy the end of a chain of calls once for each link.
    whole.functions = dict(reversed(whole.functions.items()))
    simplified = _simplified(whole)
    if release_indices(simplified.functions[ENTRY_SYMBOL]):
        simplified = _simplified(simplified)
    parameters = [Node("param", field.type, attr=field.offset) for field in argument_fields(signature)]
    return read_function(simplified, ENTRY_SYMBOL, parameters)
