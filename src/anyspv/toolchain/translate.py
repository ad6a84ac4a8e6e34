"""Translate between LLVM IR and SPIR-V. LLVM is imported only for work that needs it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from anyspv.errors import UnsupportedError
from anyspv.spirv.grammar import ExecutionMode, Op
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.validate import validate
from anyspv.toolchain.sources import ModuleSource, load

if TYPE_CHECKING:
    from anyspv.environments.model import Environment
    from anyspv.environments.sources import EnvironmentSource
    from anyspv.llvm.opencl_c.options import GivenOptions
    from anyspv.transforms.variants.spec_values import SpecValues


def _extension_lists(extensions: str | Iterable[str]) -> list[str]:
    return [extensions] if isinstance(extensions, str) else list(extensions)


def fit_output(module: Module, env: "Environment", keep_hints: bool) -> Module:
    """The whole module, in the lowest version that suffices. It may keep imports, as an object file does.

    A hint that needs a later version raises the version only with `keep_hints`.
    """
    from anyspv.transforms.retarget.gaps import Survey
    from anyspv.transforms.retarget.rewriting import Fitting

    # Fitting keeps the hints that the module's stated version has.
    module = module.rewritten(module.instructions, max(env.versions) if keep_hints else min(env.versions))
    return Fitting(module, Survey(module, replace(env, imports=frozenset({"*"})))).run().require(everything=True)


def with_contraction(module: Module, allowed: bool) -> Module:
    """Allow every kernel to fuse a multiplication and an addition, or forbid that."""
    from anyspv.transforms import layout

    off = [
        Instruction(Op.ExecutionMode, operands=(entry.function, ExecutionMode.ContractionOff))
        for entry in module.entry_points
    ]
    parts = layout.split(module.instructions)
    others = [inst for inst in parts.preamble if not (inst.op is Op.ExecutionMode and inst in off)]
    return validate(module.rewritten(layout.join(parts._replace(preamble=others + off * (not allowed)), in_order=True)))


def to_spirv(
    source: ModuleSource | None = None,
    *,
    text: str | None = None,
    env: "EnvironmentSource | None" = None,
    max_version: str | None = None,
    min_version: str | None = None,
    version: str | None = None,
    extensions: str | Iterable[str] = (),
    clang: str | None = None,
    options: "GivenOptions" = (),
) -> Module:
    """Translate LLVM IR or OpenCL C, from a path, bytes or `text`, to the lowest version of SPIR-V that suffices.

    Without `env` it uses no extension. `extensions`, such as "+A,-B" or "+all", and the versions, such as "1.2",
    edit that as llvm-spirv's flags do. `options`, such as "-DN=4", are for OpenCL C.
    """
    from anyspv.environments.policy import apply_policy
    from anyspv.environments.sources import environment

    lists = ["-all"] * (env is None) + _extension_lists(extensions)
    target = environment("all" if env is None else env)
    target = apply_policy(target, max_version=max_version, min_version=min_version, version=version, extensions=lists)
    module = load(source, target, text=text, options=options, clang=clang)
    return fit_output(module, target, keep_hints=env is not None or max_version is not None)


def _require_allowed(module: Module, env: "EnvironmentSource", lists: list[str]) -> None:
    from anyspv.environments.names import KNOWN_EXTENSIONS, version_range, version_text
    from anyspv.environments.policy import apply_policy
    from anyspv.environments.sources import environment

    allowed = apply_policy(environment(env), extensions=lists)
    if module.version not in allowed.versions:
        cause = f"it is SPIR-V {version_text(module.version)}, and only {version_range(allowed.versions)} is allowed"
        raise UnsupportedError(cause, place=module.source, remedy="change the version options, or retarget it first")
    for inst in module.with_opcode(Op.Extension):
        (name,) = inst.operands
        if name not in KNOWN_EXTENSIONS:
            raise module.error(
                UnsupportedError, inst, f"the extension {name} is unknown", "rebuild the module without it"
            )
        if name not in allowed.extensions:
            cause = f"it uses {name}, which is not allowed"
            raise module.error(UnsupportedError, inst, cause, f"add --spirv-ext=+{name}, or retarget the module first")


def to_llvm(
    source: ModuleSource,
    *,
    target_env: str = "CL1.2",
    env: "EnvironmentSource" = "all",
    extensions: str | Iterable[str] = (),
    spec: "SpecValues | None" = None,
    bitcode: bool = False,
) -> bytes:
    """Translate SPIR-V to portable spir64 LLVM IR: text, or with `bitcode` that of llvmlite's LLVM.

    `target_env` spells the built-ins: "CL1.2" and "CL2.0" as OpenCL C does, and "SPV-IR" as `__spirv_*`. `spec` sets
    specialisation constants. A module is refused if its version or one of its extensions is not in `env`, as edited
    by `extensions` ("-A", "-all,+B").
    """
    from anyspv.environments.names import choose
    from anyspv.llvm.to_llvm import TARGET_ENVS, portable_ir
    from anyspv.llvm.to_spirv.reading import checked_bitcode
    from anyspv.toolchain.operations import specialize

    target_env, module = choose(target_env, TARGET_ENVS, "target environment"), load(source)
    if module.is_32_bit:
        raise UnsupportedError(
            "it is a 32-bit module", place=module.source, remedy="widen it first, by `anyspv retarget`"
        )
    _require_allowed(module, env, _extension_lists(extensions))
    text = portable_ir(specialize(module, spec=spec, defaults=True), target_env)
    encoded = checked_bitcode(text, module.source)
    return encoded if bitcode else text.encode()
