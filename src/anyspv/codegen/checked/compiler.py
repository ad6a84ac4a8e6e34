"""From a module to checked code for a CPU."""

from anyspv.codegen.abi.form import Form
from anyspv.codegen.abi.layout import lay_out
from anyspv.codegen.checked.instrument import instrument
from anyspv.codegen.checked.probes import add_probes
from anyspv.codegen.checked.protocol import launch_words
from anyspv.codegen.cpu.compiler import Generated, machine_code
from anyspv.codegen.cpu.driver import write_driver
from anyspv.codegen.cpu.plan import SCRATCH_ALIGNMENT, SUBGROUP_SIZE
from anyspv.codegen.cpu.space import choose_space
from anyspv.codegen.cpu.target import Target
from anyspv.codegen.cpu.vectorise import vectorise
from anyspv.codegen.frontend import to_kernel_ir
from anyspv.llvm.kernel import translate_kernel
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature


def compile_checked(module: Module, signature: Signature, target: Target, width: int | None) -> Form:
    """Code for any launch, which is called as codegen/cpu/plan.py says.

    Work-items run one at a time, or a sub-group at a time if the kernel has any use for those.
    `width` only sets the size of sub-groups, as it does without checks.
    """
    code = translate_kernel(module, signature.name, positions=True)
    add_probes(module, code)
    # Faults are ranked by work-group, so work-groups are always the units, as they are with local memory.
    space = choose_space({}, code.uses.primitives, True, signature.required_subgroup_size or width or SUBGROUP_SIZE)
    function = to_kernel_ir(code.module, signature, space.primitives())
    checks = instrument(function, module, signature, space.subgroup_size)
    kernel = vectorise(function, space, target, 1)
    generated = Generated(write_driver(kernel, signature, target), kernel.plan, frozenset(), code.uses.assembly)
    layout = lay_out(signature, launch_words(signature), kernel.plan.local_bytes, SCRATCH_ALIGNMENT, code.formats)
    image = machine_code(generated, target, f"{module.source}, {signature.name}")
    return Form(image, layout, frozenset(), {"plan": kernel.plan, "checks": checks})
