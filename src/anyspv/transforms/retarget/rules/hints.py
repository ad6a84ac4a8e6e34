"""Drop what only guides an optimiser, a debugger or an FPGA compiler. Defined results stay the same."""

import math
import struct
from typing import Any

from anyspv.environments.translated import is_debug_set
from anyspv.spirv.grammar import (
    KINDS,
    Capability,
    Decoration,
    ExecutionMode,
    FPFastMathMode,
    Kind,
    LoopControl,
    Op,
)
from anyspv.spirv.instruction import NO_ID, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.operands import kinds_of
from anyspv.spirv.sections import EXTENDED_OPS
from anyspv.transforms.editor import Declined
from anyspv.transforms.needs import NON_SEMANTIC, UNWRITTEN_VARIABLE
from anyspv.transforms.retarget.gaps import DEBUG_SET
from anyspv.transforms.retarget.rules.base import Removable, Rewriter, Rule, rule

_PASS_THROUGH = frozenset({Op.ExpectKHR, Op.FPGARegINTEL})


def _without_flags(inst: Instruction, edit: Rewriter) -> tuple[Any, ...]:
    """The operands, less the mask flags that the target lacks and their parameters."""
    operands: list[Any] = []
    keeping: list[bool] = []  # for each parameter still to come
    for kind, operand in kinds_of(inst):
        if isinstance(kind, Kind) and kind.is_mask:
            flags = kind.bits(operand)
            keeping = [not edit.lacks(flag) for flag in flags for _ in flag.slots]
            operands.append(operand - sum(filter(edit.lacks, flags)))
        elif not keeping or keeping.pop(0):
            operands.append(operand)
    return tuple(operands)


def _drop(inst: Instruction, edit: Rewriter) -> None:
    if inst.op in _PASS_THROUGH:
        edit.replace(inst, inst.operands[0])
    elif not edit.lacks(inst.op) and (operands := _without_flags(inst, edit)) != inst.operands:
        edit.change(inst, inst._replace(operands=operands))
    else:
        edit.erase(inst)


def _hint(name: str, what: str, *removes: Removable) -> Rule:
    return rule(name, *removes, effect="dropped", summary=f"dropped {what}")(_drop)


def _always_contracts(module: Module, kernel: int) -> bool:
    """Once a kernel has a default, a type without one has no leave at all."""
    modes = (inst.operands for inst in module.with_opcode(Op.ExecutionModeId))
    defaults = {mode[2]: mode[3] for mode in modes if mode[:2] == (kernel, ExecutionMode.FPFastMathDefault)}
    flags = [module.integer(defaults[i.id]) or 0 if i.id in defaults else 0 for i in module.with_opcode(Op.TypeFloat)]
    marks = (inst.operands for inst in module.with_opcode(Op.Decorate))
    flags += [mark[2] for mark in marks if mark[1] is Decoration.FPFastMathMode]
    return all(each & FPFastMathMode.AllowContract for each in flags)


@rule(
    "fast-math-defaults",
    ExecutionMode.FPFastMathDefault,
    effect="dropped",
    whole_module=True,
    summary="dropped the leave that it gives, and forbade contraction unless it allows that everywhere",
)
def fast_math_defaults(edit: Rewriter) -> Module:
    modes = edit.module.with_opcode(Op.ExecutionModeId)
    defaults = [inst for inst in modes if inst.operands[1] is ExecutionMode.FPFastMathDefault]
    for inst in defaults:
        edit.erase(inst)
    for kernel in dict.fromkeys(inst.operands[0] for inst in defaults):
        if not _always_contracts(edit.module, kernel):
            edit.declare(Op.ExecutionMode, NO_ID, kernel, ExecutionMode.ContractionOff)
    return edit.finish()


aliasing = _hint("aliasing", "the alias scopes", Capability.MemoryAccessAliasingINTEL)
expect_assume = _hint("expect-assume", "the expectation or assumption", Capability.ExpectAssumeKHR)
fast_math = _hint(
    "fast-math",
    "the leave to contract, reassociate or approximate",
    *(flag for flag in KINDS["FPFastMathMode"] if flag.capabilities and "Kernel" not in flag.capabilities),
)
optnone = _hint("optnone", "the request not to optimise", Capability.OptNoneEXT)
wrap_flags = _hint("wrap-flags", "the promise not to overflow", Decoration.NoSignedWrap, Decoration.NoUnsignedWrap)
cache = _hint(
    "cache-hints",
    "the cache hint",
    Capability.CacheControlsINTEL,
    Capability.SubgroupBufferPrefetchINTEL,
    KINDS["ImageOperands"].Nontemporal,
)
image_signs = _hint(
    "image-signs",
    "the sign of the texel, which the image's format decides",
    KINDS["ImageOperands"].SignExtend,
    KINDS["ImageOperands"].ZeroExtend,
)
loops = _hint(
    "loop-hints",
    "the loop hint",
    Capability.UnstructuredLoopControlsINTEL,
    *(flag for flag in LoopControl if flag.version and flag.version > (1, 0)),
)
fpga = _hint(
    "fpga-hints",
    "the hint for FPGAs",
    *(capability for capability in Capability if capability.name.startswith("FPGA")),
    Capability.LoopFuseINTEL,
    Capability.RuntimeAlignedAttributeINTEL,
    Capability.GlobalVariableFPGADecorationsINTEL,
)
annotations = _hint(
    "annotations",
    "the annotation",
    Op.ModuleProcessed,
    UNWRITTEN_VARIABLE,
    Decoration.MaxByteOffset,
    Decoration.Uniform,
    Decoration.UniformId,
    Decoration.UserSemantic,
    Decoration.UserTypeGOOGLE,
    Decoration.CounterBuffer,
    ExecutionMode.MaxWorkgroupSizeINTEL,
    ExecutionMode.MaxWorkDimINTEL,
    ExecutionMode.NoGlobalOffsetINTEL,
    Capability.RegisterLimitsINTEL,
    Capability.GlobalVariableHostAccessINTEL,
)


# The errors in ULP that OpenCL allows in any case.
_PROMISED = {"OpFAdd": 0.5, "OpFSub": 0.5, "OpFMul": 0.5, "fma": 0.5, "OpFDiv": 2.5, "sqrt": 3.0}


@rule(
    "max-error", Capability.FPMaxErrorINTEL, effect="dropped", summary="dropped a bound that OpenCL keeps in any case"
)
def max_error(inst: Instruction, edit: Rewriter) -> None:
    target = edit.definitions[inst.operands[0]]
    name = str(target.operands[1] if target.op is Op.ExtInst else target.op)
    (bound,) = struct.unpack("<f", struct.pack("<I", inst.operands[2]))
    if not bound >= _PROMISED.get(name, math.inf):
        raise Declined(f"nothing else promises {name} within {bound:g} ULP")
    edit.erase(inst)


@rule(
    "debug-info",
    DEBUG_SET,
    NON_SEMANTIC,
    Op.ExtInstWithForwardRefsKHR,
    effect="dropped",
    whole_module=True,
    summary="dropped the debug and non-semantic instructions; names and OpLine stay",
)
def debug_info(edit: Rewriter) -> Module:
    """Drops every such set, because one may refer to another."""
    sets = {
        inst.id for inst in edit.module.instructions if inst.op is Op.ExtInstImport and is_debug_set(inst.operands[0])
    }
    for inst in edit.module.instructions:
        if inst.id in sets or (inst.op in EXTENDED_OPS and inst.operands[0] in sets):
            edit.erase(inst)
    return edit.finish()
