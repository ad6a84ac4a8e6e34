"""Fold the USM storage classes into CrossWorkgroup, of which they are subsets."""

from anyspv.spirv.grammar import Capability, Op, StorageClass
from anyspv.spirv.module import Module
from anyspv.transforms.merge import merge_equal
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_CASTS = (Op.PtrCastToCrossWorkgroupINTEL, Op.CrossWorkgroupCastToPtrINTEL)


def _is_usm(operand: object) -> bool:
    return operand is StorageClass.DeviceOnlyINTEL or operand is StorageClass.HostOnlyINTEL


@rule("usm-storage", Capability.USMStorageClassesINTEL, whole_module=True, summary="used CrossWorkgroup, without casts")
def usm_storage(edit: Rewriter) -> Module:
    for inst in edit.module.instructions:
        if inst.op in _CASTS or (inst.op is Op.SpecConstantOp and inst.operands[0] in _CASTS):
            edit.replace(inst, inst.operands[-1])
        elif any(map(_is_usm, inst.operands)):
            operands = (StorageClass.CrossWorkgroup if _is_usm(operand) else operand for operand in inst.operands)
            edit.change(inst, inst._replace(operands=tuple(operands)))
    return merge_equal(edit.finish())
