"""What anyspv runs on an NVIDIA GPU. The compute capability decides it, so no GPU is needed to tell."""

import re
from dataclasses import replace

from anyspv.environments import translated
from anyspv.environments.host import nvidia_identity
from anyspv.environments.model import Environment, Limits
from anyspv.errors import ArgumentError

OLDEST = (7, 0)  # the first with a memory model, and with threads that are scheduled independently
WARP_SIZE = 32
MAX_THREADS = 1024
MAX_LOCAL_SIZE = (1024, 1024, 64)
MAX_ARGUMENT_BYTES = 4096 - 256  # the rest of CUDA's 4 KB is kept for the launch record

# The most shared memory that a block can opt in to. Every GPU has at least the default.
_SHARED_KIB = {70: 96, 72: 96, 75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 103: 227, 120: 99, 121: 99}
_DEFAULT_SHARED_KIB = 48

_ARCHITECTURE = re.compile(r"sm[_-]?([1-9][0-9]?)([0-9])[af]?", re.IGNORECASE)


def compute_capability(architecture: str) -> tuple[int, int]:
    """From a name such as "sm_90"."""
    found = _ARCHITECTURE.fullmatch(architecture.strip())
    if not found or (capability := (int(found[1]), int(found[2]))) < OLDEST:
        cause = f"{architecture[:80]!r} is not an NVIDIA architecture that anyspv supports"
        raise ArgumentError(cause, remedy="give sm_70 or a later one, as in cuda:sm_90")
    return capability


def cuda_environment(major: int, minor: int, shared_bytes: int | None = None) -> Environment:
    """`shared_bytes` is the limit that a real device reports."""
    shared_bytes = shared_bytes or _SHARED_KIB.get(10 * major + minor, _DEFAULT_SHARED_KIB) << 10
    return replace(
        translated.ENVIRONMENT,
        name=f"cuda:sm_{major}{minor}",
        dialect="cuda",
        limits=Limits(MAX_THREADS, MAX_LOCAL_SIZE, shared_bytes, MAX_ARGUMENT_BYTES, (WARP_SIZE,)),
        identity=nvidia_identity(major, minor),
    )


def cuda_profile(name: str) -> Environment | None:
    """The profile `cuda:sm_NN`, or None for any other name: `cuda` and `cuda:0` are devices."""
    kind, _, architecture = (part.strip() for part in name.lower().partition(":"))
    if kind != "cuda" or not architecture.startswith("sm"):
        return None
    return cuda_environment(*compute_capability(architecture))
