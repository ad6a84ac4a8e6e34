"""A composite too long for one instruction goes on in further ones (SPV_INTEL_long_composites)."""

from collections.abc import Sequence

from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.spirv.grammar import Op
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import CONTINUATIONS

_CONTINUED = {
    Op.ConstantCompositeContinuedINTEL: Op.ConstantComposite,
    Op.SpecConstantCompositeContinuedINTEL: Op.SpecConstantComposite,
    Op.CompositeConstructContinuedINTEL: Op.CompositeConstruct,
}


def with_continuations(module: Module, instructions: Sequence[Instruction]) -> Sequence[Instruction]:
    """The instructions, with each continuation's operands moved into the instruction that it continues."""
    if CONTINUATIONS.isdisjoint(module.opcodes):
        return instructions
    runs: list[list[Instruction]] = []
    for inst in instructions:
        if inst.op not in CONTINUATIONS:
            runs.append([inst])
        elif inst.op not in _CONTINUED:
            raise module.error(UnsupportedError, inst, "the struct has too many members", "use an array in their place")
        elif not runs or runs[-1][0].op != _CONTINUED[inst.op]:
            raise module.error(InvalidModuleError, inst, f"it must follow an {_CONTINUED[inst.op]}")
        else:
            runs[-1].append(inst)
    return [
        run[0]._replace(operands=tuple(operand for part in run for operand in part.operands)) if run[1:] else run[0]
        for run in runs
    ]
