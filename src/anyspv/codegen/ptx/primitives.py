"""The primitives of llvm/primitives.py, in terms of NVPTX's intrinsics and the launch record at `%launch`."""

from collections.abc import Iterator

from anyspv.codegen.ptx.layout import LAUNCH_OFFSETS
from anyspv.codegen.ptx.warps import special_register, warp_primitive
from anyspv.environments.cuda import WARP_SIZE
from anyspv.llvm.primitives import GLOBAL, LOCAL, PRIVATE

LAUNCH = "%anyspv.launch"

_REGISTERS = {"local_id": "tid", "local_size": "ntid", "enqueued_local_size": "ntid"}


def _field(result: str, name: str, index: int = 0, type_: str = "i64") -> Iterator[str]:
    yield f"{result}.at = getelementptr i8, ptr {LAUNCH}, i64 {LAUNCH_OFFSETS[name] + 8 * index}"
    yield f"{result} = load {type_}, ptr {result}.at, align 8"


def _register(result: str, name: str, dimension: int) -> Iterator[str]:
    axis = "xyz"[dimension]
    yield f"{result}.narrow = {special_register(f'{name}.{axis}')}"
    yield f"{result} = zext i32 {result}.narrow to i64"


def _per_dimension(name: str, dimension: int) -> Iterator[str]:
    if name in _REGISTERS:
        yield from _register("%result", _REGISTERS[name], dimension)
    elif name == "group_id":
        yield from _register("%block", "ctaid", dimension)
        yield from _field("%first", "first_group", dimension)
        yield "%result = add nuw nsw i64 %first, %block"
    elif name == "global_id":
        for result, register in (("%block", "ctaid"), ("%size", "ntid"), ("%thread", "tid")):
            yield from _register(result, register, dimension)
        yield from _field("%first", "first_id", dimension)
        yield "%before = mul nuw nsw i64 %block, %size"
        yield "%within = add nuw nsw i64 %before, %thread"
        yield "%result = add nuw nsw i64 %first, %within"
    else:
        yield from _field("%result", name, dimension)


def _space_of() -> Iterator[str]:
    yield "%shared = call i1 @llvm.nvvm.isspacep.shared(ptr %pointer)"
    yield "%private = call i1 @llvm.nvvm.isspacep.local(ptr %pointer)"
    yield f"%other = select i1 %private, i32 {PRIVATE}, i32 {GLOBAL}"
    yield f"%result = select i1 %shared, i32 {LOCAL}, i32 %other"


def _parts(name: str) -> tuple[str, str, list[str]]:
    stem, _, rest = name.partition(".")
    match stem:
        case "subgroup" | "whole":
            return warp_primitive(rest, whole=stem == "whole" or rest == "barrier")
        case "barrier":
            return "void", "", ["call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"]
        case "unreachable":
            return "void", "", []  # a trap would ruin the context for every library in the process
        case "space_of":
            return "i32", "ptr %pointer", list(_space_of())
        case "subgroup_max_size":
            return "i32", "", [f"%result = add i32 {WARP_SIZE}, 0"]
        case "work_dim":
            return "i32", "", list(_field("%result", name, type_="i32"))
        case "program_data" | "print_buffer":
            return "ptr addrspace(1)", "", list(_field("%result", name, type_="ptr addrspace(1)"))
    return "i64", "", list(_per_dimension(stem, int(rest)))


def definition(name: str) -> str:
    """Of `@anyspv.NAME`, where "whole." stands for "subgroup." when every lane takes part."""
    result, parameters, body = _parts(name)
    header = f"define internal {result} @anyspv.{name}({parameters}) alwaysinline convergent nounwind {{"
    return "\n".join([header, *body, "ret void" if result == "void" else f"ret {result} %result", "}"])
