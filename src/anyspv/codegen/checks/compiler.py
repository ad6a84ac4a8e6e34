"""From a module to checked code for a CPU."""

from typing import NamedTuple

from anyspv.codegen.checks.guards import add_guards
from anyspv.codegen.checks.instrument import Checks, instrument
from anyspv.codegen.checks.protocol import WORD, extra_offsets
from anyspv.codegen.cpu.driver import write_driver
from anyspv.codegen.cpu.plan import SUBGROUP_SIZE, Plan
from anyspv.codegen.cpu.space import choose_space
from anyspv.codegen.cpu.target import Target
from anyspv.codegen.cpu.vectorise import vectorise
from anyspv.codegen.entry import Field, argument_fields
from anyspv.codegen.frontend import to_kernel_ir
from anyspv.llvm.kernel import translate_kernel
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature


class CheckedCode(NamedTuple):
    """What a launch needs to know."""

    plan: Plan
    checks: Checks
    formats: tuple[str, ...]


def generate_checked(
    module: Module, signature: Signature, target: Target, width: int | None
) -> tuple[str, CheckedCode]:
    """LLVM IR for any launch, which is called as codegen/cpu/plan.py says.

    Work-items run one at a time, or a sub-group at a time if the kernel has any use for those.
    `width` only sets the size of sub-groups, as it does without checks.
    """
    code = translate_kernel(module, signature.name, positions=True)
    add_guards(module, code)
    # Faults are ranked by work-group, so work-groups are always the units, as they are with local memory.
    space = choose_space({}, code.uses.primitives, True, signature.required_subgroup_size or width or SUBGROUP_SIZE)
    function = to_kernel_ir(code.module, signature, space.primitives())
    checks = instrument(function, module, signature, space.subgroup_size)
    kernel = vectorise(function, space, target, 1)
    extras = [Field(offset, "i64", WORD, "number") for offset in extra_offsets(signature).values()]
    driver = write_driver(kernel, [*argument_fields(signature), *extras], target)
    return driver, CheckedCode(kernel.plan, checks, code.formats)
