"""Turn calls to imported built-in functions into the instructions that they stand for.

LLVM IR has OpenCL C's built-ins, and `__spirv_*`, as calls to functions with mangled names. LLVM's own SPIR-V
back end leaves those that it does not know as imports, which only a driver with the OpenCL C library can resolve.
"""

import re

from anyspv.errors import InvalidModuleError
from anyspv.spirv.grammar import Decoration, LinkageType, Op
from anyspv.spirv.module import Module
from anyspv.transforms.builtin_calls import cooperation, values  # noqa: F401, as they fill REWRITES
from anyspv.transforms.builtin_calls.call import REWRITES, Call, Rewrite
from anyspv.transforms.builtin_calls.names import Name, demangled
from anyspv.transforms.declarations import restate_interfaces, trim_capabilities
from anyspv.transforms.editor import Editor

DISGUISE = "anyspv."  # a symbol may start with this, which keeps LLVM's back end from recognising it


def _find(symbol: str) -> tuple[Name, Rewrite, tuple[str | None, ...]] | None:
    if name := demangled(symbol.removeprefix(DISGUISE)):
        for pattern, rewrite in REWRITES:
            if match := re.fullmatch(pattern, name.text):
                return name, rewrite, match.groups()
    return None


def is_builtin(symbol: str) -> bool:
    """Whether `lower_builtin_calls` replaces calls to an import of this name."""
    return _find(symbol) is not None


def lower_builtin_calls(module: Module) -> Module:
    """Returns `module` itself if it imports no built-in. Non-uniform group functions raise the version to 1.3."""
    imports = {}
    for function in module.functions:
        symbol, linkage = module.decorations_of(function).get(Decoration.LinkageAttributes, ("", None))
        if linkage == LinkageType.Import and (found := _find(symbol)):
            imports[function] = found
    if not imports:
        return module
    edit = Editor(module)
    marked = ((inst, module.decorations_of(inst.id)) for inst in module.instructions if inst.op == Op.Variable)
    variables = {marks[Decoration.BuiltIn][0]: inst.id for inst, marks in marked if Decoration.BuiltIn in marks}
    in_import = False
    for inst in module.instructions:
        in_import = inst.id in imports if inst.op == Op.Function else in_import
        if in_import:
            edit.erase(inst)
        elif inst.op == Op.FunctionCall and inst.operands[0] in imports:
            name, rewrite, groups = imports[inst.operands[0]]
            try:
                result = rewrite(Call(edit, name, inst.type, list(inst.operands[1:]), variables), *groups)
            except (LookupError, ValueError, TypeError) as error:
                cause = f"the arguments or the result do not fit the built-in function {name.text}"
                raise module.error(InvalidModuleError, inst, cause, "check its declaration") from error
            if result:
                edit.replace(inst, result)
            else:
                edit.erase(inst)
    lowered = edit.finish()
    if module.version < (1, 3) and any(inst.op.category == "Non-Uniform" for inst in lowered.instructions):
        lowered = lowered.rewritten(lowered.instructions, (1, 3))
    return trim_capabilities(restate_interfaces(lowered))
