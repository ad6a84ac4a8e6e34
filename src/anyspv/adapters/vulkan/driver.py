"""Calls to Vulkan's loader, with failures as anyspv errors. Importing this module loads the loader."""

from functools import cache
from itertools import pairwise
from typing import Any

from anyspv.errors import DeviceError

try:
    import vulkan
except ImportError:
    raise DeviceError("the package vulkan is missing", place="vulkan", remedy="pip install 'anyspv[vulkan]'") from None
except OSError:
    raise DeviceError("Vulkan's loader is missing", place="vulkan", remedy="install your GPU's Vulkan driver") from None

vk: Any = vulkan
ffi: Any = vulkan.ffi

_REMEDIES = {
    "VK_ERROR_OUT_OF_DEVICE_MEMORY": "use smaller arrays, or drop those that are no longer needed",
    "VK_ERROR_OUT_OF_HOST_MEMORY": "use smaller arrays, or drop those that are no longer needed",
    "VK_ERROR_TOO_MANY_OBJECTS": "use fewer, larger arrays",
    "VK_ERROR_DEVICE_LOST": "a kernel faulted or ran too long; find out why with checked=True on cpu, and start again",
    "VK_ERROR_INCOMPATIBLE_DRIVER": "install your GPU's Vulkan driver",
}


def version(major: int, minor: int) -> int:
    return int(vk.VK_MAKE_VERSION(major, minor, 0))


def call(name: str, *arguments: Any) -> Any:
    """Call a Vulkan command with C's arguments. None is a null pointer, and a structure is passed by address.

    The package's own wrappers are slow, and some of them mistake a returned address for an error.
    """
    return check(name, getattr(vk.lib, name)(*map(_as_argument, arguments)))


def check(name: str, result: Any) -> Any:
    if result is not None and result < 0:
        code = ffi.string(ffi.cast("VkResult", result))
        remedy = _REMEDIES.get(code, "update the driver, or choose another device")
        raise DeviceError(f"{name} failed with {code}", place="vulkan", remedy=remedy)
    return result


def _as_argument(value: Any) -> Any:
    if value is None:
        return ffi.NULL
    return ffi.addressof(value) if isinstance(value, ffi.CData) and ffi.typeof(value).kind == "struct" else value


def fetch(name: str, c_type: str, *arguments: Any) -> Any:
    """Call a command whose last parameter receives one result."""
    result = ffi.new(f"{c_type} *")
    call(name, *arguments, result)
    return result[0]


def fetch_list(name: str, c_type: str, *arguments: Any, count_type: str = "uint32_t") -> Any:
    """Call a command whose last parameters receive a count and an array."""
    count = ffi.new(f"{count_type} *")
    call(name, *arguments, count, None)
    items = ffi.new(f"{c_type}[]", count[0])
    call(name, *arguments, count, items)
    return items


def text(characters: Any) -> str:
    return str(ffi.string(characters).decode(errors="replace"))


def extension_names(command: str, *arguments: Any) -> set[str]:
    listed = fetch_list(command, "VkExtensionProperties", *arguments, None)
    return {text(extension.extensionName) for extension in listed}


def chained(*structures: Any) -> Any:
    """Link the structures through pNext, and return the first. The caller keeps them all alive."""
    for structure, following in pairwise(structures):
        structure.pNext = ffi.addressof(following)
    return structures[0]


@cache
def instance() -> Any:
    # MoltenVK's devices are listed only on request.
    portability = list({"VK_KHR_portability_enumeration"} & extension_names("vkEnumerateInstanceExtensionProperties"))
    info = vk.VkInstanceCreateInfo(
        flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if portability else 0,
        pApplicationInfo=vk.VkApplicationInfo(pEngineName="anyspv", apiVersion=version(1, 3)),
        ppEnabledExtensionNames=portability,
    )
    return fetch("vkCreateInstance", "VkInstance", info, None)
