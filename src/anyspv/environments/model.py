"""The SPIR-V that a device accepts."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from anyspv.environments.names import version_range
from anyspv.spirv.grammar import Capability, Version

Dialect = Literal["opencl", "level-zero", "vulkan", "cuda"]
KNOWN_QUIRKS = (
    "shared-byval",
    "converged-subgroups",
    "missing-broadcast",
    "missing-sizeof",
    "bytewise-copy-logical",
    "guarded-barriers",
    "nested-barriers",
    "shared-negation",
    "private-pointer-phi",
    "struct-arguments",
    "source-language",
    "missing-depth-images",
    "missing-3d-writes",
    "tangled-loops",
    "missing-ballot-bits",
    "relaxed-atomics",
    "missing-seq-cst",
)


@dataclass(frozen=True)
class Limits:
    """None means that no limit is known."""

    max_work_group_size: int | None = None
    max_local_size: tuple[int, ...] | None = None  # in each dimension
    local_memory_bytes: int | None = None
    argument_bytes: int | None = None
    subgroup_sizes: tuple[int, ...] | None = None
    non_uniform_work_groups: bool = False  # whether a local size need not divide the global size


@dataclass(frozen=True)
class Identity:
    """A device in the terms of SPV_INTEL_function_variants, by registry names. Empty means unknown."""

    target: str = ""
    features: frozenset[str] = frozenset()
    category: str = ""
    family: str = ""
    architecture: str = ""


@dataclass(frozen=True)
class Environment:
    """The Kernel modules that a consumer takes. Extensions, capabilities and scopes are grammar names."""

    name: str
    versions: frozenset[Version]
    capabilities: frozenset[str]
    extensions: frozenset[str] = frozenset()
    instruction_sets: frozenset[str] = frozenset({"OpenCL.std"})
    dialect: Dialect = "opencl"
    addressing: frozenset[str] = frozenset({"Physical64"})
    argument_kinds: frozenset[str] = frozenset({"scalar", "vector", "buffer", "local", "struct"})
    memory_scopes: frozenset[str] = frozenset({"CrossDevice", "Device", "Workgroup", "Subgroup", "Invocation"})
    limits: Limits = field(default_factory=Limits)
    identity: Identity = field(default_factory=Identity)
    quirks: frozenset[str] = frozenset()  # known miscompilations, each of which has a retargeting rule
    group_scopes: frozenset[str] = frozenset({"Workgroup", "Subgroup"})  # where collectives work
    imports: frozenset[str] = frozenset({"llvm.*", "__spirv_BuiltIn*"})  # patterns of the symbols that it supplies
    opencl_version: tuple[int, int] = (3, 0)  # what OpenCL C source is told

    def __post_init__(self) -> None:
        # Many capabilities have had several names; everything else may assume the grammar's first.
        names = frozenset(Capability.by_name[name].name for name in self.capabilities)
        object.__setattr__(self, "capabilities", names)
        if "opaque" in self.argument_kinds:  # environment files have always meant images and samplers by it too
            object.__setattr__(self, "argument_kinds", self.argument_kinds | {"image", "sampler"})

    def __repr__(self) -> str:
        counts = f"{len(self.capabilities)} capabilities, {len(self.extensions)} extension(s)"
        return f"<Environment {self.name!r}: SPIR-V {version_range(self.versions)}, {counts}>"

    def supplies(self, symbol: str) -> bool:
        return any(fnmatchcase(symbol, pattern) for pattern in self.imports)
