"""Find the instructions that are negations of floats, or that an optimiser may turn into such."""

from collections import defaultdict

from anyspv.spirv.grammar import Decoration, FPFastMathMode, Op, OpenCLStd, Scope, StorageClass
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.branches import PURE_OPS
from anyspv.transforms.flow.calls import CallGraph, instructions_of
from anyspv.transforms.flow.masking import FLOAT_ONES
from anyspv.transforms.flow.meetings import meetings
from anyspv.transforms.flow.uniformity import plain_variables

# The operands that make a negation of another if they are -1, or for a subtraction 0.
_FACTORS = {Op.FMul: (0, 1), Op.VectorTimesScalar: (0, 1), Op.FDiv: (1,), Op.FSub: (0,), Op.FmaKHR: (0, 1)}
_FUSED = (OpenCLStd.fma, OpenCLStd.mad)
_SET_AT_RUN_TIME = (StorageClass.CrossWorkgroup, StorageClass.Workgroup, StorageClass.Input)
_REARRANGING = FPFastMathMode.Fast | FPFastMathMode.AllowReassoc | FPFastMathMode.NSZ


def _foldable(calls: CallGraph) -> set[Id]:
    """The values that may prove constant once calls are inlined, loops unrolled and branches threaded."""
    module, cells = calls.module, plain_variables(calls.module)
    users: dict[Id, list[Id]] = defaultdict(list)
    missing: dict[Id, int] = {}  # how many more of its sources must be foldable

    def follows(value: Id, sources: list[Id], needed: int = 1) -> None:
        missing[value] = needed
        for source in sources:
            users[source].append(value)

    work = [inst.id for inst in module.definitions.values() if inst.op.category == "Constant-Creation"]
    for function in module.functions.values():
        for inst in instructions_of(function):
            values = [each for each in inst.operands if type(each) is Id and module.definitions[each].type]
            if inst.op in (Op.Phi, Op.Select, Op.CompositeConstruct, Op.CompositeInsert, Op.VectorShuffle):
                follows(inst.id, values)
            elif inst.op is Op.FunctionCall:
                follows(inst.id, values[:1])
                for parameter, argument in zip(module.functions[values[0]].parameters, values[1:], strict=True):
                    follows(parameter.id, [argument])
            elif inst.op is Op.ReturnValue:
                follows(function.definition.id, values)
            elif inst.op in (Op.Store, Op.Variable) and (cell := inst.id or values[0]) in cells:
                follows(cell, values[inst.op is Op.Store :])
            elif inst.op is Op.Load and values[0] in cells:
                follows(inst.id, values[:1])
            elif inst.op is Op.Load and module.type_of(values[0]).storage not in _SET_AT_RUN_TIME:
                work.append(inst.id)
            elif inst.op in PURE_OPS or inst.op is Op.ExtInst:
                follows(inst.id, values, len(values))
    found = set(work)
    while work:
        for user in users[work.pop()]:
            missing[user] -= 1
            if missing[user] <= 0 and user not in found:
                found.add(user)
                work.append(user)
    return found


def _is_harmless(module: Module, value: Id, in_subtraction: bool) -> bool:
    """Whether it is a constant, and no lane of it the one that makes a negation."""
    inst = module.definitions[value]
    if inst.op is Op.ConstantComposite:
        return all(_is_harmless(module, lane, in_subtraction) for lane in inst.operands)
    if inst.op is not Op.Constant:
        return inst.op is Op.ConstantNull and not in_subtraction
    sign = 1 << (width := module.types[inst.type].width) - 1
    return bool(inst.operands[0] & sign - 1 if in_subtraction else inst.operands[0] != sign | FLOAT_ONES[width])


def may_be_rearranged(module: Module, value: Id) -> bool:
    return bool(module.decorations_of(value).get(Decoration.FPFastMathMode, (0,))[0] & _REARRANGING)


def negations_near_barriers(module: Module) -> list[tuple[Instruction, list[int]]]:
    """Those in the kernels that have barriers, each with the positions of the operands that may make it one."""
    if not (barriers := meetings(module, Scope.Workgroup)) or Op.TypeFloat not in module.opcodes:
        return []
    calls = CallGraph(module)
    foldable, found = _foldable(calls), []
    for inst in calls.code_reached_from(calls.leading_to(barriers).intersection(calls.kernels)):
        is_fused = inst.op is Op.ExtInst and any(inst.operands[1] is each for each in _FUSED)
        positions = [
            at
            for at in ((2, 3) if is_fused else _FACTORS.get(inst.op, ()))
            if inst.operands[at] in foldable and not _is_harmless(module, inst.operands[at], inst.op is Op.FSub)
        ]
        if positions or inst.op is Op.FNegate or (inst.op is Op.FSub and may_be_rearranged(module, inst.id)):
            found.append((inst, positions))
    return found
