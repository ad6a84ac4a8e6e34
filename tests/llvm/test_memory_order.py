"""LLVM's fences and atomics keep their order in SPIR-V, for every address space."""

import numpy as np
import pytest
from support.devices import device_fixture
from support.outside import spirv_val
from support.source import llvm_ir

import anyspv
from anyspv.spirv.grammar import MemorySemantics, Op, Scope

device = device_fixture()

BOTH = MemorySemantics.WorkgroupMemory | MemorySemantics.CrossWorkgroupMemory
P = "ptr addrspace(1) %p"


def module_of(lines):
    return anyspv.to_spirv(llvm_ir(f"define spir_kernel void @k({P}) {{\n{lines}\nret void\n}}"))


@pytest.mark.parametrize(
    ("line", "op", "scope", "order"),
    [
        ("fence seq_cst", Op.MemoryBarrier, Scope.CrossDevice, MemorySemantics.SequentiallyConsistent),
        ('fence syncscope("workgroup") release', Op.MemoryBarrier, Scope.Workgroup, MemorySemantics.Release),
        (f"%x = atomicrmw add {P}, i32 1 acq_rel", Op.AtomicIAdd, Scope.CrossDevice, MemorySemantics.AcquireRelease),
        (
            f"%x = cmpxchg {P}, i32 0, i32 1 acquire acquire",
            Op.AtomicCompareExchange,
            Scope.CrossDevice,
            MemorySemantics.Acquire,
        ),
        (
            f'%x = load atomic i32, {P} syncscope("device") acquire, align 4',
            Op.AtomicLoad,
            Scope.Device,
            MemorySemantics.Acquire,
        ),
        (f"%x = load atomic double, {P} monotonic, align 8", Op.AtomicLoad, Scope.CrossDevice, 0),
        (
            f"store atomic volatile float 1.0, {P} release, align 4",
            Op.AtomicStore,
            Scope.CrossDevice,
            MemorySemantics.Release,
        ),
        (f"store atomic i8 1, {P} release, align 1", Op.MemoryBarrier, Scope.CrossDevice, MemorySemantics.Release),
    ],
)
def test_scope_and_order(line, op, scope, order):
    module = module_of(line)
    spirv_val(module)
    (inst,) = module.with_opcode(op)
    at = op is not Op.MemoryBarrier
    assert [module.integer(each) for each in inst.operands[at : at + 2]] == [scope, order | BOTH]


@pytest.mark.parametrize("type_", ["i8", "i16", "i32", "float", "i64", "ptr addrspace(1)"])
def test_an_atomic_load_and_store_move_the_value(device, type_):
    size = {"i8": 1, "i16": 2, "i32": 4, "float": 4}.get(type_, 8)
    lines = f"""%x = load atomic {type_}, {P} acquire, align {size}
    fence seq_cst
    %q = getelementptr i8, {P}, i64 8
    store atomic {type_} %x, ptr addrspace(1) %q seq_cst, align {size}"""
    data = np.arange(1, 17, dtype=np.uint8)
    anyspv.build(module_of(lines), device)["k"](data, global_size=1)
    assert data[8:].tolist() == [*range(1, 1 + size), *range(9 + size, 17)]
