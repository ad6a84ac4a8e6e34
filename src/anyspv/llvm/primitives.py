"""The device-neutral LLVM IR that `translate_kernel` writes, and that each code generator completes.

The module has one external definition, `void @anyspv.kernel`, which runs one work-item. Every other
function is internal and `alwaysinline`. No name from the SPIR-V module appears in it.

Parameters follow the signature: scalars, vectors and pointers as themselves, and an aggregate passed by
value as a `ptr addrspace(2)` to its bytes, which the kernel never writes.

Memory is untyped bytes, and addresses are `getelementptr i8`. Pointers are 64 bits, in SPIR's address spaces.
A Workgroup variable is an `external addrspace(3) global [N x i8]`. A constant without pointers is a
`private addrspace(2) constant` array of integers. Every other program-scope variable lives in the
program's data block (see `program_data`). An `alloca` has a constant size and stands in the entry block.

A module calls only LLVM's target-independent intrinsics and the primitives below, where T is one of
i8, i16, i32, i64, half, float and double.

    i64 @anyspv.NAME.D()        NAME in PER_DIMENSION and D in 0, 1, 2
    i32 @anyspv.NAME()          NAME is work_dim or subgroup_max_size
    ptr addrspace(1) @anyspv.program_data()     the data block
    ptr addrspace(1) @anyspv.print_buffer()     the launch's printf records; only kernels that print ask
    i32 @anyspv.space_of(ptr addrspace(4))      PRIVATE, GLOBAL or LOCAL
    void @anyspv.barrier()                      for the work-group; orders local and global memory
    void @anyspv.unreachable()                  OpUnreachable; the work-item returns after it
    void @anyspv.position(i32)                  only if asked for: what follows stems from `positions[n]`
    ptr addrspace(1) @anyspv.variable(ptr addrspace(1), i64)    likewise: a variable, and its offset in the data block

Sub-groups are runs of consecutive linear local ids. These act on the work-items that reach them together:

    void @anyspv.subgroup.barrier()
    i64 @anyspv.subgroup.ballot(i1)             bit n for lane n; a sub-group has at most 64 lanes
    T @anyspv.subgroup.shuffle.T(T, i32 lane)   any value if that lane is idle or out of range
    T @anyspv.subgroup.reduce.OP.T(T)           OP in add mul smin smax umin umax and or xor fadd fmul fmin fmax
    T @anyspv.subgroup.scan.OP.T(T)             inclusive

A call carries the attribute "whole" where the whole sub-group must reach it.

Work-group collectives, the other sub-group operations, async copies and printf are built from these.
Atomics are LLVM's own instructions. Integer division is unguarded.
Variables are named after their ids: `@local.12`, `@constant.12` and the `alloca` `%v12`.
"""

from typing import Final

KERNEL_SYMBOL: Final = "@anyspv.kernel"
DATA_LAYOUT: Final = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"

MAX_WORK_GROUP_SIZE: Final = 8192

PRIVATE, GLOBAL, CONSTANT, LOCAL, GENERIC = range(5)

PER_DIMENSION: Final = (
    "global_id",
    "local_id",
    "group_id",
    "global_size",
    "local_size",
    "enqueued_local_size",  # as launched; `local_size` is less in the last group of a non-uniform range
    "group_count",
    "global_offset",
)

# Attributes of: ids and addresses; sub-group operations; barriers; `position` and `unreachable`.
# An imaginary side effect keeps a call where it is, and `nomerge` keeps the calls of two branches apart.
PURE: Final = "memory(none) speculatable nounwind willreturn"
COLLECTIVE: Final = "convergent nomerge nounwind willreturn memory(inaccessiblemem: readwrite)"
BARRIER: Final = "convergent nomerge nounwind"
MARKER: Final = "nomerge nounwind willreturn memory(inaccessiblemem: readwrite)"
WHOLE: Final = '"whole"'


def variable_id(name: str) -> int:
    """The id that a variable is named after, or 0. LLVM adds suffixes when it inlines or splits one."""
    number = name.removeprefix("%v").removeprefix("@local.").removeprefix("@constant.").partition(".")[0]
    return int(number) if number.isdecimal() else 0
