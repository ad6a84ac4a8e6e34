"""The registry identities of real devices: this machine's CPU, and GPUs from what their drivers report."""

import platform
import re
from collections.abc import Iterable, Mapping
from functools import cache

from anyspv.environments import registry
from anyspv.environments.model import Identity

_MACHINES = {"amd64": "x86_64", "i386": "x86", "i686": "x86", "armv7l": "arm32"}
_LINUX_FEATURES = {"pni": "sse3", "asimd": "neon", "f8cvt": "fp8", "f8dp2": "fp8dot2", "f8dp4": "fp8dot4"}

_LAST_OLD_FAMILY = 15  # the Pentium 4's; Intel's next after family 6 are 18 and 19
# CPUID model numbers within Intel's family 6, and part numbers of Arm's own cores.
_INTEL_MODELS = {
    ("intel", "nhm"): (0x1A, 0x1E, 0x1F, 0x2E),
    ("intel", "wsm"): (0x25, 0x2C, 0x2F),
    ("intel", "sdb"): (0x2A, 0x2D),
    ("intel", "ivb"): (0x3A, 0x3E),
    ("intel", "hsw"): (0x3C, 0x3F, 0x45, 0x46),
    ("intel", "bdw"): (0x3D, 0x47, 0x4F, 0x56),
    ("intel", "skl"): (0x4E, 0x55, 0x5E, 0x8E, 0x9E, 0xA5, 0xA6),
    ("intel", "pmc"): (0x66,),
    ("intel", "snc"): (0x6A, 0x6C, 0x7D, 0x7E),
    ("intel", "wlc"): (0x8C, 0x8D),
    ("intel", "cpc"): (0xA7,),
    ("intel", "gdc"): (0x8F, 0x97, 0x9A),
    ("intel", "rpc"): (0xB7, 0xBA, 0xBF, 0xCF, 0xD7),
    ("intel", "rdc"): (0xAA, 0xAC, 0xAD, 0xAE, 0xB5),
    ("intel", "lnc"): (0xBD, 0xC5, 0xC6),
    ("intel", registry.LATER): (0xCC, 0xD5),
    ("intel_atom", "svm"): (0x37, 0x4A, 0x4D, 0x5A),
    ("intel_atom", "aim"): (0x4C, 0x75),
    ("intel_atom", "gdm"): (0x5C, 0x5F),
    ("intel_atom", "gdm_p"): (0x7A,),
    ("intel_atom", "trm"): (0x86, 0x96, 0x9C),
    ("intel_atom", "gcm"): (0xBE,),
    ("intel_atom", "csm"): (0xAF, 0xB6),
    ("intel_atom", registry.LATER): (0xDD,),
}
_ARM_PARTS = {
    0xD03: "a53",
    0xD05: "a55",
    0xD07: "a57",
    0xD09: "a73",
    0xD0A: "a75",
    0xD0B: "a76",
    0xD0D: "a77",
    0xD41: "a78",
    0xD42: "a78ae",
    0xD46: "a510",
    0xD47: "a710",
    0xD4D: "a715",
    0xD80: "a520",
    0xD81: "a720",
    0xD87: "a725",
}


@cache
def _processor() -> Mapping[str, str]:
    """The first processor's fields, as Linux names them. Other systems tell the vendor and model at most."""
    try:
        with open("/proc/cpuinfo", errors="replace") as file:
            first = file.read().partition("\n\n")[0]
    except OSError:
        pattern = r"Family (?P<family>\d+) Model (?P<model>\d+).*, (?P<vendor>\w+)"
        found = re.search(pattern, platform.processor())
        return {"cpu family": found["family"], "model": found["model"], "vendor_id": found["vendor"]} if found else {}
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in first.splitlines())}


def _architecture(processor: Mapping[str, str]) -> tuple[str, str]:
    """The family, and the architecture within it if we know it."""
    if processor.get("vendor_id") == "AuthenticAMD":
        return "amd", "any"
    if processor.get("vendor_id") == "GenuineIntel":
        if int(processor.get("cpu family", "0")) > _LAST_OLD_FAMILY:
            return "intel", registry.LATER
        model = int(processor["model"]) if processor.get("cpu family") == "6" else None
        return next((names for names, models in _INTEL_MODELS.items() if model in models), ("intel", ""))
    if processor.get("CPU implementer") == "0x41":
        return "arm_a", _ARM_PARTS.get(int(processor.get("CPU part", "0"), 16), "")
    return "generic", "any"


def cpu_identity(machine: str, processor: Mapping[str, str], features: Iterable[str]) -> Identity:
    """A CPU from its machine name, its /proc/cpuinfo fields, and its features as Linux or LLVM spells them."""
    target = registry.TARGETS.find(_MACHINES.get(machine.lower(), machine)) or 0
    table = registry.features(target)
    given = [*features, *["neon"] * (registry.TARGETS.find("arm64") == target)]  # macOS lists none, and all have it
    found = {table.find(_LINUX_FEATURES.get(name, name)) for name in given if not name.isdigit()}
    names = frozenset(table.name(value) for value in found if value)
    return Identity(registry.TARGETS.name(target) if target else "", names, "cpu", *_architecture(processor))


def host_identity(features: Iterable[str] | None = None) -> Identity:
    """This machine's CPU. `features` are LLVM's names of those enabled; by default the system is asked."""
    processor = _processor()
    if features is None:
        features = (processor.get("flags") or processor.get("Features", "")).split()
        if not features:
            from llvmlite import binding

            features = [name for name, enabled in binding.get_host_cpu_features().items() if enabled]
    return cpu_identity(platform.machine(), processor, features)


def nvidia_identity(major: int, minor: int) -> Identity:
    """An NVIDIA GPU of that compute capability."""
    return Identity("nvptx64", frozenset(), "gpu", "nvidia", f"sm{major}{minor}")


def amd_gpu_identity(name: str) -> Identity:
    """An AMD GPU whose driver calls it, say, "gfx90a:sramecc+:xnack-"."""
    found = re.search(r"gfx[0-9a-f]+", name.lower())
    return Identity("amdgcn", frozenset(), "gpu", "amd", found[0] if found else "")


def intel_gpu_identity(ip_version: int | None = None) -> Identity:
    """An Intel GPU from the packed IP version that its drivers report. The registry lists no target for these."""
    if not ip_version:
        return Identity(category="gpu", family="intel")
    gpu = registry.CATEGORIES.value("gpu")
    table = registry.architectures(gpu, registry.families(gpu).value("intel"))
    # The revision tells steppings apart, and the registry lists only one of each model.
    model = f"v{ip_version >> 22}_{ip_version >> 14 & 0xFF}_"
    listed = (table.name(value) for name, value in table.values.items() if name.startswith(model))
    return Identity(category="gpu", family="intel", architecture=next(listed, f"{model}{ip_version & 0x3F}"))
