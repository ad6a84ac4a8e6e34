"""Kernels for GPUs keep an index in a volatile variable to save registers, which would hide its stride and range.

Nothing else can see a private variable. The uses of `volatile` that matter are kept: a float, or its bits, that must be
rounded; a counter that makes a delay; and a sink that keeps a result from being dropped.
"""

from anyspv.llvm.ir.model import Function, Instruction


def _indices(function: Function) -> set[str]:
    """The volatile integers that are set once and read, and whose address has no other use."""
    made = {inst.name: inst for inst in function.instructions()}
    uses: dict[str, list[Instruction]] = {
        name: [] for name, inst in made.items() if inst.op == "alloca" and inst.inner in ("i32", "i64")
    }
    for inst in function.instructions():
        for operand in inst.operands if not inst.intrinsic.startswith("lifetime") else ():
            uses.get(operand.name, []).append(inst)

    def is_index(name: str) -> bool:
        stores, loads = ([inst for inst in uses[name] if inst.op == op] for op in ("store", "load"))
        if len(stores) != 1 or not loads or len(uses[name]) > 1 + len(loads):
            return False
        source = made.get(stores[0].operands[0].name)
        is_whole = all(inst.accessed_type == made[name].inner for inst in uses[name])
        return is_whole and "volatile" in stores[0].flags and not (source and source.op == "bitcast")

    return set(filter(is_index, uses))


def release_indices(function: Function) -> bool:
    """Returns whether there were any."""
    indices = _indices(function)
    for block in function.blocks if indices else ():
        block.code[:] = [
            inst._replace(flags=()) if inst.op in ("load", "store") and inst.address.name in indices else inst
            for inst in block.code
        ]
    return bool(indices)
