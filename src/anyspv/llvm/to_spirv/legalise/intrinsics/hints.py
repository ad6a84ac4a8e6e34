"""Intrinsics that compute nothing, and those that clang writes for SPIR-V's built-in variables."""

from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.constants import constant, zero
from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.to_spirv.legalise.expressions import BUILT_IN
from anyspv.llvm.to_spirv.legalise.intrinsics.table import expands

_VARIABLES = {
    "thread.id": "GlobalInvocationId",
    "thread.id.in.group": "LocalInvocationId",
    "flattened.thread.id.in.group": "LocalInvocationIndex",
    "group.id": "WorkgroupId",
    "workgroup.size": "WorkgroupSize",
    "num.workgroups": "NumWorkgroups",
    "global.size": "GlobalSize",
    "global.offset": "GlobalOffset",
    "subgroup.size": "SubgroupSize",
    "subgroup.max.size": "SubgroupMaxSize",
    "num.subgroups": "NumSubgroups",
    "subgroup.id": "SubgroupId",
    "subgroup.local.invocation.id": "SubgroupLocalInvocationId",
}


@expands("""
    lifetime.* invariant.end donothing sideeffect prefetch pcmarker pseudoprobe fake.use fake.use.* dbg.* instrprof.*
    var.annotation codeview.annotation experimental.noalias.* experimental.convergence.* experimental.stackmap
""")
def _nothing(f: Builder, inst: Instruction, *_: Value) -> Value:
    return NOTHING


@expands("""
    expect expect.with.probability annotation ptr.annotation ptr.annotation.* ssa.copy ssa.copy.* arithmetic.fence
    launder.invariant.group strip.invariant.group
""")
def _first_operand(f: Builder, inst: Instruction, value: Value, *_: Value) -> Value:
    return value


@expands("invariant.start readcyclecounter readsteadycounter get.dynamic.area.offset")
def _zero(f: Builder, inst: Instruction, *_: Value) -> Value:
    """LLVM defines the counters as 0 where a target has none."""
    return zero(inst.type)


@expands("allow.ubsan.check allow.runtime.check experimental.widenable.condition get.rounding")
def _one(f: Builder, inst: Instruction, *_: Value) -> Value:
    """For the mode of rounding, that is "to nearest"."""
    return constant(inst.type, 1)


@expands("is.constant is.constant.*")
def _is_constant(f: Builder, inst: Instruction, value: Value) -> Value:
    return constant("i1", value.is_constant and value.name[0] != "@")


@expands("objectsize")
def _unknown_size(f: Builder, inst: Instruction, address: Value, least: Value, *_: Value) -> Value:
    return constant(inst.type, 0 if least.integer else -1)


@expands(" ".join(f"spv.{name}" for name in _VARIABLES))
def _built_in(f: Builder, inst: Instruction, *dimension: Value) -> Value:
    return f.call(inst.type, BUILT_IN + _VARIABLES[inst.intrinsic.removeprefix("spv.")], dimension)
