"""The exceptions that anyspv raises. Each names a place, a cause and a remedy."""

from typing import Any, Self


def printable(text: str) -> str:
    """Escape what a terminal would act on, so that text from a module stays text."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


class Error(Exception):
    """Base of every anyspv exception.

    `place` is a file, an instruction, a parameter or a device; it is empty where the cause says it all.
    """

    def __init__(self, cause: str, *, place: str = "", remedy: str = "") -> None:
        super().__init__(cause)
        self.cause, self.place, self.remedy = cause, place, remedy

    def __str__(self) -> str:
        lines = [self.place, f"  cause: {self.cause}"] if self.place else [self.cause]
        if self.remedy:
            lines.append(f"  remedy: {self.remedy}")
        return printable("\n".join(lines))

    def __reduce__(self) -> tuple[type[Self], tuple[str], dict[str, Any]]:
        return type(self), (self.cause,), self.__dict__


class InvalidModuleError(Error):
    """The input is not a well-formed SPIR-V module."""


class UnsupportedError(Error):
    """The module is valid, but the device or anyspv cannot do what it asks."""


class ArgumentError(Error):
    """An argument, size, name or option does not fit."""


class UnknownKernelError(ArgumentError, KeyError):
    """A KeyError too, so that whatever maps names to kernels behaves as any mapping."""


class DeviceError(Error):
    """A device is missing, out of memory, or its driver failed."""


class KernelFault(Error):
    """A running kernel did something that has no defined result."""
