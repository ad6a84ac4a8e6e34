"""The primitives of llvm/primitives.py, in terms of NVPTX's intrinsics and the launch record at `%launch`."""

from collections.abc import Iterable
from functools import partial

from anyspv.codegen.ptx.layout import word_offset
from anyspv.codegen.ptx.warps import meet, special_register, warp_primitive, whole_warp
from anyspv.environments.cuda import WARP_SIZE
from anyspv.llvm.defining import Primitives
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import pointer
from anyspv.llvm.primitives import GLOBAL, LOCAL, PER_DIMENSION, PRIVATE

LAUNCH = Value("ptr", "%anyspv.launch")

_REGISTERS = {"local_id": "tid", "local_size": "ntid", "enqueued_local_size": "ntid"}


def _field(f: Builder, name: str, type_: str = "i64") -> Value:
    return f.load(type_, f.offset(LAUNCH, word_offset(name)), 8)


def _per_dimension(name: str, dimension: int, f: Builder) -> Value:
    def register(name: str) -> Value:
        return f.resize(special_register(f, f"{name}.{'xyz'[dimension]}"), "i64")

    def exact(op: str, left: Value, right: Value) -> Value:
        return f.binary(op, left, right, ["nuw", "nsw"])

    if name == "group_id":
        return exact("add", register("ctaid"), _field(f, f"first_group.{dimension}"))
    if name == "global_id":
        block, size, thread = register("ctaid"), register("ntid"), register("tid")
        return exact("add", _field(f, f"first_id.{dimension}"), exact("add", exact("mul", block, size), thread))
    return register(_REGISTERS[name]) if name in _REGISTERS else _field(f, f"{name}.{dimension}")


def _space_of(f: Builder, address: Value) -> Value:
    shared, private = (f.external("i1", f"@llvm.nvvm.isspacep.{space}", [address]) for space in ("shared", "local"))
    return f.select(shared, constant("i32", LOCAL), f.select(private, constant("i32", PRIVATE), GLOBAL))


_PLAIN: Primitives = {
    "barrier": lambda f: f.external("void", "@llvm.nvvm.barrier.cta.sync.aligned.all", [constant("i32", 0)]),
    "unreachable": lambda f: None,  # a trap would ruin the context for every library in the process
    "warp": whole_warp,
    "meet": meet,
    "space_of": _space_of,
    "subgroup_max_size": lambda f: constant("i32", WARP_SIZE),
    "work_dim": partial(_field, name="work_dim", type_="i32"),
    **{name: partial(_field, name=name, type_=pointer(GLOBAL)) for name in ("program_data", "print_buffer")},
    **{f"{name}.{d}": partial(_per_dimension, name, d) for name in PER_DIMENSION for d in range(3)},
}


def nvptx_primitives(used: Iterable[str]) -> Primitives:
    """With `among.NAME` for each `subgroup.NAME`."""
    names = [name.removeprefix("subgroup.") for name in used if name.startswith("subgroup.")]
    return {**_PLAIN, **{f"among.{name}": partial(warp_primitive, name) for name in names}}
