"""From vector LLVM IR to machine code."""

from collections.abc import Callable, Collection
from typing import Any, Literal

import llvmlite.binding as llvm

from anyspv.codegen.cpu.target import LLVM_OPTIONS, Target, machine_for
from anyspv.codegen.frontend import optimise
from anyspv.errors import UnsupportedError
from anyspv.llvm import programs
from anyspv.stack import on_deep_stack

Output = Literal["object", "assembly", "llvm"]

_WRITERS: dict[Output, Callable[[Any, Any], bytes]] = {
    "object": lambda machine, module: machine.emit_object(module),
    "assembly": lambda machine, module: machine.emit_assembly(module).encode(),
    "llvm": lambda machine, module: str(module).encode(),
}
_ACTIONS: dict[Output, str] = {"object": "-emit-obj", "assembly": "-S", "llvm": "-emit-llvm"}
_AS_IN_PROCESS = ("-mrelocation-model", "pic", "-pic-level", "2", "-fno-unroll-loops", "-w")


def _whole(text: str, target: Target) -> str:
    return f'target triple = "{target.triple}"\ntarget datalayout = "{machine_for(target).target_data}"\n{text}'


@on_deep_stack
def finish(
    text: str, target: Target, output: Output = "object", level: int = 2, vectorisers: Collection[str] = ()
) -> bytes:
    """Optimise LLVM IR and write it out as asked. At `level` 0 the time is linear in the text."""
    machine = machine_for(target, level and 2)
    with llvm.create_context() as context, llvm.parse_assembly(_whole(text, target), context) as module:
        module.verify()
        optimise(module, machine, level, unroll=False, vectorisers=vectorisers)
        return _WRITERS[output](machine, module)


def finish_apart(
    text: str, target: Target, output: Output, level: int, vectorisers: Collection[str], place: str
) -> bytes:
    """As `finish`, by clang. That takes 10 ms to start, and then about 0.6 of the time."""
    command = [*programs.own_clang(), "-cc1", "-x", "ir", "-triple", target.triple, "-target-cpu", target.cpu]
    command += [word for feature in target.features for word in ("-target-feature", feature)]
    command += [word for option in LLVM_OPTIONS for word in ("-mllvm", option)]
    command += [
        *_AS_IN_PROCESS,
        f"-O{level}",
        *(f"-vectorize-{name}" for name in vectorisers),
        _ACTIONS[output],
        "-disable-free",
    ]
    code, complaint = programs.run([*command, "-o", "-", "-"], _whole(text, target).encode(), place)
    if code is None:
        remedy = "correct any inline assembly, or give it a condition that this processor does not meet"
        raise UnsupportedError(f"the assembler failed: {complaint}", place=place, remedy=remedy)
    return code
