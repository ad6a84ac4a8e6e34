"""From a translated kernel to machine code for a CPU."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.abi.fields import argument_fields
from anyspv.codegen.abi.form import Facts
from anyspv.codegen.cpu.driver import Vectorised, write_driver
from anyspv.codegen.cpu.finishing import Output, finish, finish_apart
from anyspv.codegen.cpu.plan import SUBGROUP_SIZE, Plan
from anyspv.codegen.cpu.retries import fold_retries
from anyspv.codegen.cpu.space import Space, choose_space
from anyspv.codegen.cpu.target import Target
from anyspv.codegen.cpu.vectorise import vectorise
from anyspv.codegen.frontend import to_kernel_ir
from anyspv.codegen.ir import cfg
from anyspv.codegen.ir.origins import ELSEWHERE, find_origins
from anyspv.errors import UnsupportedError
from anyspv.spirv.signature import Signature

if TYPE_CHECKING:
    from anyspv.llvm.kernel import KernelCode, Uses

MAX_OPERATIONS = 250_000
LINES_WORTH_A_PROCESS = 600

_ABOUT_GROUPS = ("local", "group", "first", "enqueued", "uniform")


class Generated(NamedTuple):
    text: str  # vector LLVM IR
    plan: Plan
    assumed: Facts
    has_assembly: bool
    has_loops: bool  # of the kernel's own


def _simplify(code: "KernelCode", signature: Signature, space: Space) -> ir.Function:
    def with_unaliased(offsets: list[int]) -> ir.Function:
        integers = {offset: value for offset, value in space.facts.items() if isinstance(offset, int)}
        fold_retries(function := to_kernel_ir(code.module, signature, space.primitives(), integers, offsets))
        return function

    # `noalias` would also hide what other work-items write, which one that has synchronised may rightly see.
    if "disjoint" in space.facts and not code.uses.synchronises:
        function = with_unaliased([field.offset for field in argument_fields(signature) if field.kind == "buffer"])
        origins = find_origins(function)
        # A pointer found in memory may lead into any buffer.
        if not any(ELSEWHERE in origins.get(node.args[0], ()) for node in function.nodes() if node.op in ir.MEMORY):
            return function
    return with_unaliased([])


def _may_wait(function: ir.Function) -> bool:
    """Whether a loop watches memory that other work-items change, as one that takes a lock does."""
    used = {value for value, _ in function.uses()}
    looping = (node for cycle in cfg.cycles(function.blocks) for block in cycle for node in block.body)
    return any(node.op == "fence" or (node.op in ir.MEMORY and node.has_effect and node in used) for node in looping)


def _space(uses: "Uses", facts: Mapping[str | int, int], subgroup_size: int) -> Space:
    primitives = uses.primitives
    space = choose_space(facts, primitives, uses.local_memory, subgroup_size)
    if space.grouped or any(name.startswith(_ABOUT_GROUPS) for name in primitives):
        return space
    # The kernel cannot tell one work-group size from another, so the same code serves them all.
    kept = {key: value for key, value in facts.items() if not str(key).startswith(_ABOUT_GROUPS)}
    return choose_space(kept, primitives, False, subgroup_size)


def vectorised(
    code: "KernelCode", signature: Signature, facts: Facts, target: Target, width: int | None, shape: int = 0
) -> Vectorised:
    space = _space(code.uses, dict(facts), signature.required_subgroup_size or width or SUBGROUP_SIZE)
    function = _simplify(code, signature, space)
    if not space.grouped and _may_wait(function):
        # A pack goes on only when all its lanes can, so one that waits must not share it with another work-group.
        space = Space(dict(facts), grouped=True, flat=False, subgroup_size=0)
        function = _simplify(code, signature, space)
    if function.size > MAX_OPERATIONS:
        cause = f"with its calls inlined and its vectors split it has over {MAX_OPERATIONS:,} operations"
        raise UnsupportedError(cause, place=signature.name, remedy="turn repeated code into a loop")
    if space.grouped or width or not cfg.cycles(function.blocks):  # the same code then serves more work-items
        space = replace(space, facts={key: value for key, value in space.facts.items() if key != "few"})
    return vectorise(function, space, target, width, shape)


def generate(
    code: "KernelCode", signature: Signature, facts: Facts, target: Target, width: int | None = None, shape: int = 0
) -> Generated:
    """Vectorise a translated kernel for launches of which `facts` hold."""
    kernel = vectorised(code, signature, facts, target, width, shape)
    facts = frozenset(kernel.space.facts.items())
    return Generated(write_driver(kernel, signature, target), kernel.plan, facts, code.uses.assembly, kernel.has_loops)


def machine_code(code: Generated, target: Target, place: str, output: Output = "object", level: int = 2) -> bytes:
    """LLVM ends the process when it cannot assemble, so inline assembly goes to another."""
    vectorisers = ["slp"] if code.plan.scalar_regions else []  # to rejoin the kernel's short vectors
    if code.has_loops and code.plan.geometry.width == 1:
        vectorisers.append("loops")  # those of kernels written for CPUs are long
    arguments = code.text, target, output, level, vectorisers
    if code.has_assembly or (level == 2 and code.text.count("\n") > LINES_WORTH_A_PROCESS):
        return finish_apart(*arguments, place)
    return finish(*arguments)
