"""Turn calls to built-in functions into the instructions that they stand for.

LLVM IR has OpenCL C's built-ins, and `__spirv_*`, as calls to functions with mangled names. Some producers leave them
in SPIR-V as imports, which only a driver with the OpenCL C library can resolve.
"""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from anyspv.errors import Error, InvalidModuleError, UnsupportedError
from anyspv.spirv.grammar import Decoration, LinkageType, Op
from anyspv.spirv.instruction import Id
from anyspv.spirv.module import Module
from anyspv.transforms.builtin_calls import cooperation, handles, values  # noqa: F401, as they fill REWRITES
from anyspv.transforms.builtin_calls.call import REWRITES, Call, Rewrite
from anyspv.transforms.builtin_calls.instructions import instruction_named, spelled_out
from anyspv.transforms.builtin_calls.names import Name, demangled
from anyspv.transforms.declarations import declare_features, restate_interfaces
from anyspv.transforms.editor import Editor


class Builtin(NamedTuple):
    name: Name
    rewrite: Rewrite
    details: tuple[object, ...]  # what the name tells the rewrite

    def write(self, edit: Editor, result_type: Id, arguments: list[Id], declared: dict[Hashable, Id]) -> Id:
        """Returns the result, or NO_ID. `declared` is as in `Call`."""
        scalars = (edit.definitions[edit.scalar(each)] for each in (result_type, *map(edit.type_of, arguments)))
        computes = not self.name.text.startswith("__spirv_") or self.name.text[8:].startswith(("ocl_", "Atomic"))
        if computes and any(each.op is Op.TypeFloat and each.operands[1:] for each in scalars):
            raise UnsupportedError(
                f"{self.name.text} cannot take bfloat, which SPIR-V only stores and converts", remedy="compute in float"
            )
        try:
            return self.rewrite(Call(edit, self.name, result_type, arguments, declared), *self.details)
        except (LookupError, ValueError, TypeError) as error:
            cause = f"the arguments or the result do not fit the built-in function {self.name.text}"
            raise InvalidModuleError(cause, remedy="check its declaration") from error


@lru_cache(maxsize=4096)
def find_builtin(symbol: str) -> Builtin | None:
    if not (name := demangled(symbol)):
        return None
    for pattern, rewrite in REWRITES:
        if match := re.fullmatch(pattern, name.text):
            return Builtin(name, rewrite, match.groups())
    op = instruction_named(name.text)
    return None if op is None else Builtin(name, spelled_out, (op,))


def is_builtin(symbol: str) -> bool:
    return find_builtin(symbol) is not None


def lower_builtin_calls(module: Module) -> Module:
    """Returns `module` itself if it imports no built-in. The instructions may need a later version."""
    imports = {}
    for function in module.functions:
        symbol, linkage = module.decorations_of(function).get(Decoration.LinkageAttributes, ("", None))
        if linkage == LinkageType.Import and (found := find_builtin(symbol)):
            imports[function] = found
    if not imports:
        return module
    edit = Editor(module)
    marked = ((inst, module.decorations_of(inst.id)) for inst in module.instructions if inst.op == Op.Variable)
    declared = {marks[Decoration.BuiltIn][0]: inst.id for inst, marks in marked if Decoration.BuiltIn in marks}
    in_import = False
    for inst in module.instructions:
        in_import = inst.id in imports if inst.op == Op.Function else in_import
        if in_import:
            edit.erase(inst)
        elif inst.op == Op.FunctionCall and inst.operands[0] in imports:
            try:
                result = imports[inst.operands[0]].write(edit, inst.type, list(inst.operands[1:]), declared)
            except Error as error:
                error.place = module.place(inst)
                raise
            if result:
                edit.replace(inst, result)
            else:
                edit.erase(inst)
    return restate_interfaces(declare_features(edit.finish()))
