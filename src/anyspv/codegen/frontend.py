"""From the translator's LLVM IR to the kernel IR. LLVM inlines, promotes memory to registers and simplifies."""

import re
from collections.abc import Collection, Mapping
from functools import cache
from types import MappingProxyType
from typing import Any

import llvmlite.binding as llvm

from anyspv.codegen.entry import ENTRY_SYMBOL, argument_fields, entry_text
from anyspv.codegen.ir import Function, Node
from anyspv.codegen.reader.function import read_function
from anyspv.llvm.primitives import KERNEL_SYMBOL
from anyspv.spirv.signature import Signature
from anyspv.stack import on_deep_stack

_PRIMITIVE = re.compile(r"^declare ([^@\n]*)@anyspv\.([\w.]+)\(([^\n]*?)\)(?: [^\n]*)?$", re.MULTILINE)
_DEFINITION = re.compile(r"^(define .*)\{$", re.MULTILINE)
_NOTHING: Mapping[Any, Any] = MappingProxyType({})


def primitives_in(text: str) -> frozenset[str]:
    """The primitives that translated code declares, without "anyspv."."""
    return frozenset(found[2] for found in _PRIMITIVE.finditer(text))


@cache
def _neutral_machine() -> Any:
    """A target with no opinions: a CPU's would unroll loops and build tables for one work-item at a time."""
    llvm.initialize_all_targets()
    return llvm.Target.from_triple("spirv64-unknown-unknown").create_target_machine()


def optimise(module: Any, machine: Any, level: int = 2, unroll: bool = True) -> None:
    """Run LLVM's pipeline, without its own vectorisers."""
    tuning = llvm.create_pipeline_tuning_options(speed_level=level)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
    tuning.loop_unrolling = unroll
    builder = llvm.create_pass_builder(machine, tuning)
    passes = builder.getModulePassManager()
    passes.run(module, builder)
    # llvmlite's ModulePassManager inherits a `_dispose` that frees nothing.
    llvm.NewPassManager._dispose(passes)
    passes.detach()


def _define(text: str, bodies: Mapping[str, str]) -> str:
    def definition(found: re.Match[str]) -> str:
        result, name, parameter = found.groups()
        if name not in bodies:
            return found[0]
        header = f"define internal {result}@anyspv.{name}({parameter and parameter + ' %argument'}) alwaysinline"
        return f"{header} {{\n{bodies[name]}\n}}"

    return _PRIMITIVE.sub(definition, text)


@on_deep_stack
def to_kernel_ir(
    text: str,
    signature: Signature,
    *,
    bodies: Mapping[str, str] = _NOTHING,
    declarations: str = "",
    integers: Mapping[int, int] = _NOTHING,
    unaliased: Collection[int] = (),
) -> Function:
    """Simplify translated code and read the result.

    `bodies` defines primitives, by name, in LLVM IR that may use `%argument` and whatever `declarations` adds.
    `integers` and `unaliased` are as in `entry_text`.
    """
    whole = "\n".join([_define(text, bodies), declarations, entry_text(signature, integers, unaliased)])
    # No device has a C library. Otherwise LLVM turns loops into calls of strlen, or into a memset of single bytes.
    whole = _DEFINITION.sub(r'\1 "no-builtins" {', whole)
    with llvm.create_context() as context, llvm.parse_assembly(whole, context) as module:
        kernel = module.get_function(KERNEL_SYMBOL)
        kernel.linkage = "internal"
        kernel.add_function_attribute("alwaysinline")
        module.verify()
        optimise(module, _neutral_machine())
        simplified = str(module)
    parameters = [Node("param", field.type, attr=field.offset) for field in argument_fields(signature)]
    return read_function(simplified, ENTRY_SYMBOL, parameters)
