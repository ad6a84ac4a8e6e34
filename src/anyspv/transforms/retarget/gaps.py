"""Where a module and an environment part ways."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from anyspv.environments.model import Environment
from anyspv.environments.names import KNOWN_EXTENSIONS, POLICY_NAME, version_range, version_text, with_implied
from anyspv.environments.translated import OWN_EXPORTS, TRAPS, is_debug_set
from anyspv.graph import reach
from anyspv.spirv.grammar import Capability, Decoration, Enumerant, LinkageType, Op, Scope, StorageClass, Version
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import VARIABLE_OPS
from anyspv.spirv.signature import Parameter, Signature
from anyspv.spirv.validate.faults import producer_faults
from anyspv.transforms.dead_code import UseGraph
from anyspv.transforms.declarations import Features, declared_by, incomplete_interfaces, provide
from anyspv.transforms.needs import Need, needs_of

# Rules find the gaps that no single token causes by these names.
DEBUG_SET = "a debug instruction set"
MEMORY_SCOPE = "a memory scope"
BUILT_IN_CALL = "a call to a built-in function"
IMAGES = "an image or a sampler"
NARROW_ADDRESSES = "32-bit addresses"

_ANOTHER_DEVICE = "choose a device that has it"
_REMEDIES = {
    "Float64": "use 32-bit floats, or choose a device with Float64",
    "Int64": "compile for 32-bit addresses and avoid 64-bit integers, or choose a device with Int64",
    "GenericPointer": "compile as OpenCL C 1.2, or choose a device with GenericPointer",
}

COLLECTIVE_OPS = frozenset(
    op for op in Op if op.category in ("Group", "Non-Uniform") and op.slots and op.slots[0].kind == "IdScope"
) - {Op.GroupAsyncCopy, Op.GroupWaitEvents}
MEMORY_SCOPE_POSITIONS = {
    **{op: 1 for op in Op if op.category == "Atomic"},
    Op.ControlBarrier: 1,
    Op.MemoryBarrier: 0,
}


class Gap(NamedTuple):
    """Something that these instructions need and the environment does not give."""

    keys: tuple[str, ...]  # the names by which a rule can claim it
    cause: str
    remedy: str
    sites: list[Instruction]


def keys_of(need: Need) -> tuple[str, ...]:
    return (need.name, *need.capabilities) if len(need.capabilities) == 1 else (need.name,)


def offered_by(env: Environment) -> Features:
    return Features(env.capabilities, env.extensions)


def _ways_to_allow(name: str, part: Need | Enumerant, env: Environment) -> tuple[str, str]:
    ways = []  # each as what is needed, what the environment does instead, and the flag that changes that
    if part.version:
        core = version_text(part.version)
        ways.append((f"SPIR-V {core}", f"takes SPIR-V {version_range(env.versions)}", f"--spirv-max-version={core}"))
    if part.extensions:
        names = " or ".join(reversed(part.extensions))
        ways.append((f"the extension {names}", "does not allow that extension", f"--spirv-ext=+{part.extensions[-1]}"))
    needed, instead, flags = zip(*ways, strict=True)
    allow = f"allow it with {' or '.join(flags)}" if env.name.endswith(POLICY_NAME) else _ANOTHER_DEVICE
    cause = f"{name} needs {' or '.join(needed)}, and {env.name} {' and '.join(instead)}"
    return cause, f"rebuild the module without it, or {allow}"


def _explain(need: Need, env: Environment, version: Version) -> tuple[str, str]:
    """The cause and remedy for an unmet need, naming an extension wherever one would meet it."""
    newest = max(env.versions)
    if need.last_version and version > need.last_version:
        return f"{need.name} does not exist after SPIR-V {version_text(need.last_version)}", "target an older version"
    usable = [name for name in need.capabilities if name in env.capabilities]
    kernel_ones = [name for name in need.capabilities if "Shader" not in with_implied(name)]
    capability = next(iter(usable or kernel_ones or need.capabilities), "")
    parts: list[Need | Enumerant] = [
        need,
        *(Capability.by_name[name] for name in sorted(with_implied(capability) if capability else ())),
    ]
    for part in parts:
        if not (part.version and part.version <= newest) and env.extensions.isdisjoint(part.extensions):
            return _ways_to_allow(need.name, part, env)
    if usable or not capability:
        return f"{need.name} is not in SPIR-V {version_text(version)}", "target a newer version"
    remedy = _REMEDIES.get(capability, f"rebuild the module without it, or {_ANOTHER_DEVICE}")
    return f"{env.name} lacks {capability}, which is needed for {need.name}", remedy


def _hides_handle(parameter: Parameter) -> bool:
    """Whether an aggregate holds an image, a pipe or the like."""
    held = {parameter.type}
    while parameter.kind == "struct" and held:
        if any(each.kind == "opaque" and not each.width for each in held):
            return True
        held = {member for each in held for member in each.members}
    return False


class Survey:
    """One module's needs, held against one environment."""

    def __init__(self, module: Module, env: Environment) -> None:
        self.module, self.env = module, env
        self.needs = needs_of(module)
        self.declared = declared_by(module)

    @cached_property
    def faults(self) -> list[Gap]:
        """What the producer got wrong, each with what retargeting does about it as the remedy."""
        alike = defaultdict(list)
        for fault in producer_faults(self.module):
            alike[fault.cause, fault.remedy].append(fault.instruction)
        for inst in incomplete_interfaces(self.module):
            alike["the entry point does not list all the variables that it uses", "listed them"].append(inst)
        implied = frozenset().union(*map(with_implied, self.declared.capabilities))
        # Compilers commonly declare only Float16Buffer for half arithmetic, and spirv-val lets them.
        own = implied | {"Float16"} if "Float16Buffer" in implied else implied
        for need, sites in self.needs.items():
            if provide(need, self.module.version, Features(own, self.declared.extensions)) is None:
                cause = f"it uses {need.name} without the version, capability or extension that allows it"
                alike[cause, "declared what the fitted code needs"] += sites
        return [Gap((), cause, remedy, sites) for (cause, remedy), sites in alike.items()]

    def fits(self) -> bool:
        """Whether the environment takes the module exactly as it is."""
        version, offered = self.module.version, offered_by(self.env)
        own = Features(offered.capabilities, self.declared.extensions)
        return (
            version in self.env.versions
            and self.declared.extensions <= offered.extensions
            and all(provide(Need(name, (name,)), version, own) is not None for name in self.declared.capabilities)
            and next(self.gaps(version), None) is None
            and not self.faults
        )

    def unknown_extensions(self) -> list[Gap]:
        """An extension can change the meaning of any instruction, so one that nobody knows stops everything."""
        unlisted = "" if self.env.name == "all" else f", and {self.env.name} does not list it"
        return [
            Gap((), f"the extension {name} is unknown to anyspv{unlisted}", remedy, [inst])
            for inst in self.module.with_opcode(Op.Extension, Op.ConditionalExtensionINTEL)
            if (name := inst.operands[-1]) not in KNOWN_EXTENSIONS and name not in self.env.extensions
            for remedy in [f"rebuild the module with {name} turned off"]
        ]

    def gaps(self, version: Version) -> Iterator[Gap]:
        """All that stands in the way of writing the module as this version, whatever it declares."""
        offered = offered_by(self.env)
        for need, sites in self.needs.items():
            if provide(need, version, offered) is None:
                yield Gap(keys_of(need), *_explain(need, self.env, version), sites)
        yield from self._addressing()
        yield from self._instruction_sets()
        yield from self._scopes()
        yield from self._imports()
        yield from self._images()
        for signature in self.module.kernels.values():
            for cause in self._exceeded(signature):
                remedy = "change the kernel, or choose another device"
                yield Gap((), cause, remedy, [self.module.definitions[signature.function]])
        yield from self._local_memory()
        for quirk in sorted(self.env.quirks):
            from anyspv.transforms.retarget.quirks import (
                QUIRKS,  # a build for a device with none does not wait for these
            )

            if sites := QUIRKS[quirk].find(self.module):
                yield Gap((quirk,), f"{self.env.name} {QUIRKS[quirk].fault}", "choose another device", sites)

    def _addressing(self) -> Iterator[Gap]:
        for inst in self.module.with_opcode(Op.MemoryModel):
            if self.module.is_32_bit:  # even where the environment takes them, as every rule and layout assumes 64
                yield Gap((NARROW_ADDRESSES,), "it has 32-bit addresses", "compile it for spir64 or spirv64", [inst])
            elif inst.operands[0].name not in self.env.addressing:
                taken = " or ".join(sorted(self.env.addressing))
                cause = f"it uses {inst.operands[0]} addressing, and {self.env.name} takes {taken}"
                yield Gap((), cause, "compile kernels for the device's pointer size (spir64 or spir)", [inst])

    def _instruction_sets(self) -> Iterator[Gap]:
        for inst in self.module.with_opcode(Op.ExtInstImport):
            name = inst.operands[0]
            # Whoever takes non-semantic sets must take them all, and that is a need like any other.
            if name not in self.env.instruction_sets and not name.startswith("NonSemantic."):
                cause = f"{self.env.name} lacks the extended instruction set {name}"
                yield Gap((DEBUG_SET,) * is_debug_set(name), cause, "rebuild the module without it", [inst])

    def _scopes(self) -> Iterator[Gap]:
        memory, group = defaultdict(list), defaultdict(list)
        for inst in self.module.with_opcode(*MEMORY_SCOPE_POSITIONS):
            memory[self._scope(inst.operands[MEMORY_SCOPE_POSITIONS[inst.op]])].append(inst)
        for inst in self.module.with_opcode(*COLLECTIVE_OPS):
            group[self._scope(inst.operands[0])].append(inst)
        for inst in self.module.with_opcode(Op.ControlBarrier):
            if self._scope(inst.operands[0]) == "Subgroup":
                group["Subgroup"].append(inst)
        for scope in sorted(memory.keys() - self.env.memory_scopes - {""}):
            yield Gap(
                (MEMORY_SCOPE,), f"{self.env.name} lacks the memory scope {scope}", _ANOTHER_DEVICE, memory[scope]
            )
        for scope in sorted(group.keys() - self.env.group_scopes - {""}):
            yield Gap((), f"{self.env.name} lacks group operations at {scope} scope", _ANOTHER_DEVICE, group[scope])

    def _scope(self, value: int) -> str:
        """Empty if it is decided later."""
        if self.module.definitions[value].op not in (Op.Constant, Op.ConstantNull):
            return ""
        return str(Scope.by_value.get(self.module.integer(value) or 0, ""))

    def _imports(self) -> Iterator[Gap]:
        linkage = Decoration.LinkageAttributes
        for inst in self.module.with_opcode(Op.Decorate):
            if inst.operands[1] is linkage and inst.operands[3] is LinkageType.Import:
                target, _, name, _ = inst.operands
                is_supplied = self.env.supplies(name) and name not in TRAPS  # a driver's trap ends the process
                if target in self.module.stand_ins:
                    if not self.env.supplies(OWN_EXPORTS):
                        cause = f"the initialiser of {name} leads back to it, which {self.env.name} cannot link"
                        remedy = "set that pointer in a kernel, or choose cpu, vulkan or cuda"
                        yield Gap((), cause, remedy, [self.module.definitions[target]])
                elif Decoration.BuiltIn not in self.module.decorations_of(target) and not is_supplied:
                    from anyspv.transforms.builtin_calls import is_builtin

                    symbol = self.module.definitions[target]
                    keys = (BUILT_IN_CALL if is_builtin(name) else f"the import {name}",) * (symbol.op is Op.Function)
                    remedy = "link it with the module that exports it, by `anyspv link`"
                    yield Gap(keys, f"it imports {name}, which nothing defines", remedy, [symbol])

    def _images(self) -> Iterator[Gap]:
        """A sampler's type needs no capability, and an environment may have the capability but not the arguments."""
        has_images = "ImageBasic" in self.env.capabilities and self.env.argument_kinds >= {"image", "sampler"}
        if not has_images and (sites := self.module.with_opcode(Op.TypeImage, Op.TypeSampler)):
            yield Gap((IMAGES,), f"{self.env.name} has no images of its own", _ANOTHER_DEVICE, sites)

    def _exceeded(self, signature: Signature) -> Iterator[str]:
        name, limits = self.env.name, self.env.limits
        for parameter in signature.parameters:
            if ("opaque" if _hides_handle(parameter) else parameter.kind) not in self.env.argument_kinds:
                yield f"{name} cannot pass the argument `{parameter}`"
        if limits.argument_bytes is not None and signature.block_size > limits.argument_bytes:
            yield f"its arguments take {signature.block_size} bytes, and {name} allows {limits.argument_bytes}"
        if size := signature.required_local_size:
            if limits.max_work_group_size is not None and size[0] * size[1] * size[2] > limits.max_work_group_size:
                yield f"it requires work-groups of {size}, and {name} allows {limits.max_work_group_size} work-items"
            elif any(wanted > most for wanted, most in zip(size, limits.max_local_size or (), strict=False)):
                yield f"it requires work-groups of {size}, and {name} allows {limits.max_local_size}"
        lanes = signature.required_subgroup_size
        if lanes and limits.subgroup_sizes is not None and lanes not in limits.subgroup_sizes:
            yield f"it requires sub-groups of {lanes}, and {name} has {list(limits.subgroup_sizes)}"

    def _local_memory(self) -> Iterator[Gap]:
        limit, types = self.env.limits.local_memory_bytes, self.module.types
        sizes = {
            inst.id: data.size
            for inst in self.module.with_opcode(*VARIABLE_OPS)
            if inst.operands[0] is StorageClass.Workgroup
            and (data := types[inst.type].pointee if inst.op is Op.Variable else types.get(inst.operands[-1]))
        }
        if limit is None or sum(sizes.values()) <= limit:
            return
        uses = UseGraph(self.module).uses
        for signature in self.module.kernels.values():
            if (total := sum(sizes.get(node, 0) for node in reach(uses, [signature.function]))) > limit:
                cause = f"it takes {total} bytes of local memory, and {self.env.name} has {limit}"
                yield Gap((), cause, "use smaller local arrays", [self.module.definitions[signature.function]])
