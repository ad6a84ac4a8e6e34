"""Rewrite LLVM IR, in place, until each of its types and instructions has a counterpart in SPIR-V.

A step may write anything that a later step removes. The last few run only for a module that has an unusual type.
"""

from anyspv.llvm.ir.model import Module
from anyspv.llvm.to_spirv.legalise.blocks import place_allocas
from anyspv.llvm.to_spirv.legalise.booleans import expand_booleans
from anyspv.llvm.to_spirv.legalise.expansions import expand
from anyspv.llvm.to_spirv.legalise.expressions import unfold_expressions
from anyspv.llvm.to_spirv.legalise.pointers import Pointees, find_pointees, type_handles
from anyspv.llvm.to_spirv.legalise.promises import drop_unkept_promises
from anyspv.llvm.to_spirv.legalise.shapes import Shapes, refuse_foreign
from anyspv.llvm.to_spirv.legalise.storage import restate_storage
from anyspv.llvm.to_spirv.legalise.symbols import settle_symbols


def _remove_unusual_values(module: Module, shapes: Shapes) -> None:
    from anyspv.llvm.to_spirv.legalise import aggregates, odd_integers, signatures, vectors, wide_integers

    signatures.pass_in_memory(module, shapes)
    for splitter in (aggregates.Members, vectors.Lanes, wide_integers.Limbs):
        splitter.run(module, shapes)
    odd_integers.widen_integers(module)


def legalise(module: Module) -> Pointees:
    """Returns what the parameters point to, which the steps would obscure."""
    settle_symbols(module)
    refuse_foreign(module)
    for function in module.definitions():
        unfold_expressions(module, function)
        place_allocas(function)
    type_handles(module)
    pointees, shapes = find_pointees(module), Shapes(module)
    drop_unkept_promises(module)
    expand(module)
    restate_storage(module, shapes)
    if shapes.has_unusual_values():
        _remove_unusual_values(module, shapes)
    expand_booleans(module)
    return {key: shapes.stored(held) for key, held in pointees.items()}
