"""From a module to checked code for a CPU."""

from anyspv.codegen.abi.form import Form
from anyspv.codegen.abi.layout import lay_out
from anyspv.codegen.checked.instrument import Tests, instrument
from anyspv.codegen.checked.probes import add_probes
from anyspv.codegen.checked.protocol import (
    Checks,
    Home,
    Owner,
    argument_owner,
    launch_words,
    pointer_fields,
    program_variables,
)
from anyspv.codegen.cpu.compiler import Generated, machine_code
from anyspv.codegen.cpu.driver import write_driver
from anyspv.codegen.cpu.plan import SCRATCH_ALIGNMENT, SUBGROUP_SIZE
from anyspv.codegen.cpu.space import choose_space
from anyspv.codegen.cpu.target import Target
from anyspv.codegen.cpu.vectorise import vectorise
from anyspv.codegen.frontend import to_kernel_ir
from anyspv.llvm.kernel import translate_kernel
from anyspv.llvm.primitives import MAX_WORK_GROUP_SIZE
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

_READ, _WRITTEN, _LOCAL = range(3)
_MAX_TIDIED_LINES = 100_000  # optimising instead would take four times as long, and gain a fifth


def _inspected(module: Module, signature: Signature, tests: Tests, local_bytes: int) -> list[int]:
    """The words of native/launch/inspection.h's Inspected."""
    objects = []
    for field in pointer_fields(signature):
        use = _LOCAL if field.kind == "local" else _WRITTEN if tests.writes(field.offset) else _READ
        objects.append((argument_owner(module, signature, field.offset).word, field.offset, 0, use))
    pointers = len(objects)
    for offset, (owner, size) in program_variables(module).items() if tests.searches else ():
        objects.append((owner.word, offset, size, _READ if owner.read_only else _WRITTEN))
    shadow, others = tests.shadow, (tests.searches, tests.written is None, Owner(Home.ARRAY).word)
    heading = len(tests.sites), shadow.grain, shadow.cell_bytes, shadow.group_bytes, local_bytes, *others
    return [*map(int, heading), pointers, len(objects), *(word for each in objects for word in each)]


def compile_checked(module: Module, signature: Signature, target: Target, width: int | None) -> Form:
    """Code for any launch, which is called as codegen/cpu/plan.py says.

    Work-items run one at a time, or a sub-group at a time if the kernel has any use for those.
    `width` only sets the size of sub-groups, as it does without checks.
    """
    subgroup_size = signature.required_subgroup_size or width or SUBGROUP_SIZE
    code = translate_kernel(module, signature.name, positions=True, max_subgroups=MAX_WORK_GROUP_SIZE // subgroup_size)
    paths = add_probes(module, code)
    # Faults are ranked by work-group, so work-groups are always the units, as they are with local memory.
    space = choose_space({}, code.uses.primitives, True, subgroup_size)
    function = to_kernel_ir(code.module, signature, space.primitives())
    tests = instrument(function, module, signature, space.subgroup_size)
    kernel = vectorise(function, space, target, 1)
    places = {site.position: paths.frames(module, site.position) for site in tests.sites}
    checks = Checks(tests.sites, places, tests.searches, _inspected(module, signature, tests, kernel.plan.local_bytes))
    generated = Generated(
        write_driver(kernel, signature, target), kernel.plan, frozenset(), code.uses.assembly, kernel.has_loops
    )
    layout = lay_out(signature, launch_words(signature), kernel.plan.local_bytes, SCRATCH_ALIGNMENT, code.formats)
    level = int(generated.text.count("\n") < _MAX_TIDIED_LINES)
    image = machine_code(generated, target, f"{module.source}, {signature.name}", level=level)
    return Form(image, layout, frozenset(), {"plan": kernel.plan, "checks": checks})
