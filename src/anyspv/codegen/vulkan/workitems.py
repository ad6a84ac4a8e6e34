"""Ids, sizes and sub-group operations."""

from functools import cache

from anyspv.codegen import ir
from anyspv.codegen.vulkan import atomics, floats, integers
from anyspv.codegen.vulkan.builder import Builder, Value
from anyspv.codegen.vulkan.layout import Constant
from anyspv.environments.vulkan import LAVAPIPE, SUBGROUPS
from anyspv.spirv.grammar import BuiltIn, Capability, Decoration, Enumerant, GroupOperation, Op, Scope, StorageClass

_GROUP_OPERATIONS = {
    "add": Op.GroupNonUniformIAdd,
    "mul": Op.GroupNonUniformIMul,
    "smin": Op.GroupNonUniformSMin,
    "smax": Op.GroupNonUniformSMax,
    "umin": Op.GroupNonUniformUMin,
    "umax": Op.GroupNonUniformUMax,
    "and": Op.GroupNonUniformBitwiseAnd,
    "or": Op.GroupNonUniformBitwiseOr,
    "xor": Op.GroupNonUniformBitwiseXor,
    "fadd": Op.GroupNonUniformFAdd,
    "fmul": Op.GroupNonUniformFMul,
    "fmin": Op.GroupNonUniformFMin,
    "fmax": Op.GroupNonUniformFMax,
}


class WorkItems:
    """With `subgroups`, the work-group is one row of Vulkan's sub-groups. Without, a sub-group is one work-item."""

    def __init__(self, builder: Builder, subgroups: bool) -> None:
        self._builder, self._subgroups = builder, subgroups
        self._variable = cache(self._declare_built_in)
        self.local_size = [self.constant(Constant(d), 1) for d in range(3)]
        shape = [size.id for size in self.local_size]
        if subgroups:
            builder.require(SUBGROUPS, Capability.GroupNonUniform)
            plane = builder.declare(Op.SpecConstantOp, "i32", Op.IMul, shape[0], shape[1])
            one = builder.constant("i32", 1).id
            shape = [builder.declare(Op.SpecConstantOp, "i32", Op.IMul, plane, shape[2]), one, one]
        dispatched = builder.declare(Op.SpecConstantComposite, builder.vector_type(3), *shape)
        builder.decorate(dispatched, Decoration.BuiltIn, BuiltIn.WorkgroupSize)
        self.subgroup_size = self.constant(Constant.subgroup_size, 32) if subgroups else builder.constant("i32", 1)

    def constant(self, which: Constant, default: int) -> Value:
        constant = self._builder.declare(Op.SpecConstant, "i32", default)
        self._builder.decorate(constant, Decoration.SpecId, int(which))
        return Value(self._builder, "i32", constant)

    def _declare_built_in(self, built_in: Enumerant, type_: str) -> int:
        variable = self._builder.global_variable(StorageClass.Input, type_)
        self._builder.decorate(variable, Decoration.BuiltIn, built_in)
        return variable

    def _scalar(self, built_in: Enumerant) -> Value:
        return self._builder.emit(Op.Load, "i32", self._variable(built_in, "i32"))

    def _component(self, built_in: Enumerant, dimension: int) -> Value:
        vector = self._builder.vector_type(3)
        whole = self._builder.emit(Op.Load, vector, self._variable(built_in, vector))
        return self._builder.emit(Op.CompositeExtract, "i32", whole, dimension)

    def local_id(self, dimension: int) -> Value:
        if not self._subgroups:
            return self._component(BuiltIn.LocalInvocationId, dimension)
        # Vulkan does not say how its own local ids relate to sub-groups.
        index = self._scalar(BuiltIn.SubgroupId) * self.subgroup_size + self._scalar(BuiltIn.SubgroupLocalInvocationId)
        for size in self.local_size[:dimension]:
            index = index / size
        return index % self.local_size[dimension]

    def own_address(self, address: Value) -> Value:
        """The same address, which lavapipe cannot tell is uniform. It loads from those even if every lane is idle."""
        if not self._builder.has(LAVAPIPE):
            return address
        self._builder.require(LAVAPIPE, Capability.GroupNonUniform)
        return address + (address >> 63 & self._scalar(BuiltIn.SubgroupLocalInvocationId).to("i64"))

    def group_id(self, dimension: int) -> Value:
        """Within this dispatch."""
        return self._component(BuiltIn.WorkgroupId, dimension)

    def item_id(self, dimension: int) -> Value:
        """Within this dispatch."""
        return self.group_id(dimension) * self.local_size[dimension] + self.local_id(dimension)

    def subgroup_operation(self, name: str, type_: str, operands: list[Value]) -> Value | None:
        """`name` is the primitive's, after "subgroup."."""
        builder, (kind, *details) = self._builder, name.split(".")
        if not self._subgroups:
            return operands[0].to(integers.holder(type_)) if operands else None
        if kind == "barrier" and builder.has(LAVAPIPE):
            # It makes any barrier a work-group's, and abandons waiting sub-groups when the last one ends.
            builder.require(LAVAPIPE)  # whose lanes run in step
            atomics.fence(builder, "acq_rel")
            return None
        if kind == "barrier":
            atomics.barrier(builder, Scope.Subgroup)
            return None
        scope, x = builder.constant("i32", Scope.Subgroup), operands[0]
        if kind == "ballot":
            builder.require(SUBGROUPS, Capability.GroupNonUniformBallot)
            words = builder.emit(Op.GroupNonUniformBallot, builder.vector_type(4), scope, x)
            low, high = (builder.emit(Op.CompositeExtract, "i32", words, n).to("i64") for n in range(2))
            return low | high << 32
        if kind == "shuffle":
            builder.require(SUBGROUPS, Capability.GroupNonUniformShuffle)
            return builder.emit(Op.GroupNonUniformShuffle, x.type, scope, x, operands[1] & (self.subgroup_size - 1))
        builder.require(SUBGROUPS, Capability.GroupNonUniformArithmetic)
        manner = GroupOperation.Reduce if kind == "reduce" else GroupOperation.InclusiveScan
        x = integers.sign_extended(x, ir.bits(type_)) if details[0] in ("smin", "smax") else floats.widened(type_, x)
        result = builder.emit(_GROUP_OPERATIONS[details[0]], x.type, scope, manner, x)
        return floats.narrowed(type_, result) if x.is_float else integers.wrapped(result, ir.bits(type_))
