"""The built-in device: this machine's processor, with no driver."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from anyspv.adapters.base import Buffer, Found, LoadedProgram, Options
from anyspv.adapters.cpu import memory
from anyspv.adapters.cpu.checked.arrays import TrackedBuffer
from anyspv.environments import translated
from anyspv.environments.host import host_identity
from anyspv.environments.model import Environment, Limits
from anyspv.libraries import LAUNCH_LIBRARY
from anyspv.llvm.primitives import MAX_WORK_GROUP_SIZE
from anyspv.spirv.module import Module

LIMITS = Limits(
    max_work_group_size=MAX_WORK_GROUP_SIZE,
    max_local_size=(MAX_WORK_GROUP_SIZE,) * 3,
    local_memory_bytes=1 << 30,
    argument_bytes=1 << 20,
    subgroup_sizes=(1, 2, 4, 8, 16, 32, 64),
    non_uniform_work_groups=True,
)

_ALWAYS_MARKED_BYTES = 1 << 20


@cache
def environment() -> Environment:
    return replace(translated.ENVIRONMENT, limits=LIMITS, identity=host_identity())


@cache
def _start() -> Callable[[Module, Options], LoadedProgram]:
    """Load LLVM and the launch library, as a driver does for a new context. The environment needs neither."""
    from anyspv.adapters.cpu.launcher import thread_count
    from anyspv.adapters.cpu.program import CpuProgram

    thread_count()
    return CpuProgram


class CpuAdapter(memory.HostMemory):
    """Launches finish before they return, and kernels work on the host's memory in place."""

    _has_checked = False

    @property
    def environment(self) -> Environment:
        return environment()

    def allocate(self, nbytes: int) -> Buffer:
        _start()
        return TrackedBuffer(*memory.allocate(nbytes))

    def mark_unwritten(self, buffer: Buffer, nbytes: int) -> None:
        """For checked mode. A large array's pages are otherwise better left to the kernel that first writes them."""
        from anyspv.adapters.cpu.launcher import library

        if nbytes <= _ALWAYS_MARKED_BYTES or self._has_checked:
            library().fill_as_unwritten(buffer.address, nbytes)

    def share(self, address: int, nbytes: int) -> Buffer:
        return memory.HostBuffer(address, nbytes)

    def load(self, module: Module, options: Options) -> LoadedProgram:
        if options.checked:
            from anyspv.adapters.cpu.checked.kernel import CheckedProgram

            self._has_checked = True
            return CheckedProgram(module, options)
        return _start()(module, options)


def discover() -> list[Found]:
    unusable = "its library was not built; pip builds it on Linux, macOS and WSL, for x86-64 and AArch64"
    return [Found("anyspv", "host CPU", CpuAdapter, "" if LAUNCH_LIBRARY.exists() else unusable)]
