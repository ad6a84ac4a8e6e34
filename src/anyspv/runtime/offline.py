"""Generate a kernel's code for a device that need not be here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from anyspv.adapters.base import Grid
from anyspv.environments.host import cpu_identity
from anyspv.environments.model import Environment
from anyspv.errors import ArgumentError
from anyspv.runtime.grid import checked_grid
from anyspv.spirv.module import Module
from anyspv.spirv.names import find_kernel
from anyspv.toolchain.operations import retarget, specialize
from anyspv.toolchain.sources import Detail, Source

DEFAULT_CUDA_ARCHITECTURE = "sm_75"


class Compiled(NamedTuple):
    code: bytes | str
    details: dict[str, Any]  # ready for JSON: a report for a CPU, the argument layout for a GPU


@dataclass(frozen=True)
class Request:
    source: Source
    kernel: str | None
    # The rest are for a CPU only.
    llvm: bool = False  # LLVM IR rather than assembly
    global_size: Sequence[int] | None = None
    local_size: Sequence[int] | None = None

    def fitted(self, env: Environment, detail: Detail = "plain") -> tuple[Module, str]:
        module = specialize(self.source.module(env, detail), env, defaults=True)
        name = find_kernel(module, self.kernel).name
        return retarget(module, env, kernels=[name]), name


def _for_cpu(request: Request, processor: str) -> Compiled:
    from anyspv.adapters.cpu import environment
    from anyspv.adapters.cpu.guessing import facts_before_launch
    from anyspv.codegen.cpu.compiler import generate, machine_code
    from anyspv.codegen.cpu.lines import report_with_lines
    from anyspv.codegen.cpu.target import NAMED_TARGETS, host_target
    from anyspv.llvm.kernel import translate_kernel

    if processor and processor not in NAMED_TARGETS:
        cause, remedy = f"{processor[:80]!r} is not a known processor", f"give one of {', '.join(NAMED_TARGETS)}"
        raise ArgumentError(cause, place="--for", remedy=remedy)
    target = NAMED_TARGETS[processor] if processor else host_target()
    env = environment()
    if processor:
        features = [name.removeprefix("+") for name in target.features]
        env = replace(env, identity=cpu_identity(target.triple.partition("-")[0], {}, features))
    module, name = request.fitted(env, "lines")
    signature = module.kernels[name]
    facts = facts_before_launch(signature.required_local_size)
    if size := request.global_size or request.local_size:
        from anyspv.adapters.cpu.launcher import range_facts

        grid: Grid = checked_grid(signature, env.limits, size, request.local_size, None)
        facts = range_facts(grid) if request.global_size else facts_before_launch(grid.local_size)
    generated = generate(translate_kernel(module, name), signature, facts, target)
    code = machine_code(generated, target, f"{module.source}, {name}", "llvm" if request.llvm else "assembly")
    report = report_with_lines(generated.plan, module, signature, facts, target, None)
    return Compiled(code.decode(), {"kernel": name, "processor": target.cpu, **report})


def _for_vulkan(request: Request, profile: str) -> Compiled:
    from anyspv.codegen.vulkan.shader import compile_shader
    from anyspv.environments import profiles, vulkan

    env = profiles.profile(f"vulkan{profile}") if profile else vulkan.ANY_VULKAN
    shader = compile_shader(*request.fitted(env), env)
    return Compiled(shader.code, shader.details)


def _for_cuda(request: Request, architecture: str) -> Compiled:
    from anyspv.codegen.ptx.kernel import compile_kernel
    from anyspv.environments.cuda import compute_capability, cuda_environment

    architecture = architecture or DEFAULT_CUDA_ARCHITECTURE
    kernel = compile_kernel(*request.fitted(cuda_environment(*compute_capability(architecture))), architecture)
    return Compiled(kernel.code.decode(), kernel.details)


_COMPILERS = {"cpu": _for_cpu, "vulkan": _for_vulkan, "cuda": _for_cuda}


def compile_for(target: str, request: Request) -> Compiled:
    """`target` is a kind of device, then any detail, as in cpu, cpu:aarch64, vulkan1.2 or cuda:sm_90."""
    text = target.strip().lower()
    kind = next((kind for kind in _COMPILERS if text.startswith(kind)), None)
    if kind is None:
        remedy = "give cpu, vulkan or cuda:sm_90; an OpenCL driver takes what `anyspv retarget` writes"
        raise ArgumentError(f"anyspv generates no code for {target[:80]!r}", place="--for", remedy=remedy)
    if kind != "cpu" and (request.llvm or request.global_size or request.local_size):
        raise ArgumentError("LLVM IR, --global and --local are for cpu only", place="--for", remedy="leave them out")
    return _COMPILERS[kind](request, text.removeprefix(kind).removeprefix(":"))
