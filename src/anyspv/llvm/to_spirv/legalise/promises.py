"""SPIR-V has no freeze and no arithmetic fence, so drop the flags that those would hold in check."""

from anyspv.graph import reach
from anyspv.llvm.ir.model import Function, Module

_MAKE_POISON = frozenset({"nsw", "nuw", "inbounds", "nnan", "ninf", "fast"})


def _drop(function: Function, flags: frozenset[str], names: set[str] | None) -> None:
    for _, code in function.blocks:
        for at, inst in enumerate(code):
            if (names is None or inst.name in names) and not flags.isdisjoint(inst.flags):
                code[at] = inst._replace(flags=[flag for flag in inst.flags if flag not in flags])


def drop_unkept_promises(module: Module) -> None:
    is_fenced = any(symbol.startswith("@llvm.arithmetic.fence") for symbol in module.functions)
    for function in module.definitions():
        if frozen := [inst.name for inst in function.instructions() if inst.op == "freeze"]:
            computing = (inst for inst in function.instructions() if inst.op != "load")
            sources = {inst.name: [value.name for value in inst.operands] for inst in computing}
            _drop(function, _MAKE_POISON, reach(sources, frozen))
        if is_fenced:
            _drop(function, frozenset({"fast", "contract"}), None)
