"""What a physical device offers, and the logical device that enables the part of it that shaders use."""

from collections.abc import Collection
from typing import Any

from anyspv.adapters.vulkan import driver
from anyspv.adapters.vulkan.driver import vk
from anyspv.environments.model import Identity, Limits
from anyspv.environments.vulkan import AMD, DOUBLES, LAVAPIPE, MOLTENVK, NOT_ON_MOLTENVK, REQUIRED, SUBGROUPS

MAX_SUBGROUP_SIZE = 64  # a ballot is one 64-bit number
MAX_ARGUMENT_BYTES = 1 << 20

_SIZE_CONTROL = "VK_EXT_subgroup_size_control"
# Each structure, the extension that brings it, and the features in it that are used.
_FEATURES = {
    "VkPhysicalDeviceFeatures2": ("", "shaderInt64 shaderFloat64"),
    "VkPhysicalDeviceVulkan11Features": ("", "storageBuffer16BitAccess"),
    "VkPhysicalDeviceVulkan12Features": (
        "",
        "bufferDeviceAddress vulkanMemoryModel timelineSemaphore shaderSubgroupExtendedTypes storageBuffer8BitAccess "
        "shaderBufferInt64Atomics shaderSharedInt64Atomics vulkanMemoryModelAvailabilityVisibilityChains",
    ),
    "VkPhysicalDeviceSubgroupSizeControlFeatures": (_SIZE_CONTROL, "subgroupSizeControl computeFullSubgroups"),
    "VkPhysicalDeviceShaderAtomicFloatFeaturesEXT": ("VK_EXT_shader_atomic_float", "shaderBufferFloat32AtomicAdd"),
    "VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR": (
        "VK_KHR_workgroup_memory_explicit_layout",
        "workgroupMemoryExplicitLayout workgroupMemoryExplicitLayout8BitAccess "
        "workgroupMemoryExplicitLayout16BitAccess",
    ),
}
_FLOAT_CONTROLS = {
    "SignedZeroInfNanPreserve": "",
    "DenormPreserve": "denormBehaviorIndependence",
    "RoundingModeRTE": "roundingModeIndependence",
}
_VENDORS = {0x10DE: "nvidia", 0x1002: "amd", 0x8086: "intel"}  # by PCI id
_PREFERENCE = [
    getattr(vk, f"VK_PHYSICAL_DEVICE_TYPE_{kind}") for kind in ("DISCRETE_GPU", "INTEGRATED_GPU", "VIRTUAL_GPU")
]


def _members(structure: Any) -> Any:
    return getattr(structure, "features", structure)


class PhysicalDevice:
    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.properties = driver.fetch("vkGetPhysicalDeviceProperties", "VkPhysicalDeviceProperties", handle)
        self.name, self.driver = driver.text(self.properties.deviceName), "Vulkan"
        self.is_discrete = self.properties.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
        self.unusable = "its driver is older than Vulkan 1.2"
        if self.properties.apiVersion >= driver.version(1, 2):
            self._extensions = driver.extension_names("vkEnumerateDeviceExtensionProperties", handle)
            self.features = self._read_features()
            self._read_properties()
            self._choose_queue_family()
            lacking = sorted(REQUIRED - self.features) + ["a compute queue"] * (self.queue_family is None)
            self.unusable = f"it lacks {', '.join(lacking)}" if lacking else ""

    def _feature_structures(self) -> list[tuple[Any, list[str]]]:
        offered = (
            self._extensions | {""} | ({_SIZE_CONTROL} if self.properties.apiVersion >= driver.version(1, 3) else set())
        )
        return [(getattr(vk, name)(), used.split()) for name, (source, used) in _FEATURES.items() if source in offered]

    def _read_features(self) -> set[str]:
        structures = self._feature_structures()
        driver.call("vkGetPhysicalDeviceFeatures2", self.handle, driver.chained(*(each for each, _ in structures)))
        return {name for structure, names in structures for name in names if getattr(_members(structure), name)}

    def _read_properties(self) -> None:
        head, sizes = vk.VkPhysicalDeviceProperties2(), vk.VkPhysicalDeviceSubgroupSizeControlProperties()
        one, two = vk.VkPhysicalDeviceVulkan11Properties(), vk.VkPhysicalDeviceVulkan12Properties()
        three = vk.VkPhysicalDeviceMaintenance4Properties()
        chain = [head, one, two] + [sizes] * ("subgroupSizeControl" in self.features)
        chain += [three] * (self.properties.apiVersion >= driver.version(1, 3))
        driver.call("vkGetPhysicalDeviceProperties2", self.handle, driver.chained(*chain))
        self.driver = driver.text(two.driverName)
        self.cache_key = f"{self.name} {self.properties.driverVersion} {bytes(self.properties.pipelineCacheUUID).hex()}"
        self.max_allocation = min(filter(None, (one.maxMemoryAllocationSize, three.maxBufferSize)))
        self.memory = driver.fetch(
            "vkGetPhysicalDeviceMemoryProperties", "VkPhysicalDeviceMemoryProperties", self.handle
        )
        for mode, independence in _FLOAT_CONTROLS.items():
            offered = [name for width in (32, 64) if getattr(two, name := f"shader{mode}Float{width}")]
            tied = independence and getattr(two, independence) == vk.VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE
            self.features.update(offered if len(offered) == 2 or not tied else ())
        if not self.features >= DOUBLES:
            self.features -= DOUBLES
        self._read_subgroups(one, sizes)
        if two.driverID == vk.lib.VK_DRIVER_ID_MESA_LLVMPIPE:
            self.features.add(LAVAPIPE)
        if _VENDORS.get(self.properties.vendorID) == "amd":
            self.features.add(AMD)
        if two.driverID == vk.lib.VK_DRIVER_ID_MOLTENVK:
            self.features = self.features - NOT_ON_MOLTENVK | {MOLTENVK}

    def _read_subgroups(self, core: Any, control: Any) -> None:
        needed = sum(
            getattr(vk, f"VK_SUBGROUP_FEATURE_{kind}_BIT") for kind in ("BASIC", "ARITHMETIC", "BALLOT", "SHUFFLE")
        )
        self.chooses_subgroup_size = control.minSubgroupSize < control.maxSubgroupSize and bool(
            control.requiredSubgroupSizeStages & vk.VK_SHADER_STAGE_COMPUTE_BIT
        )
        low, high = (
            (control.minSubgroupSize, control.maxSubgroupSize)
            if self.chooses_subgroup_size
            else (core.subgroupSize,) * 2
        )
        sizes = tuple(1 << n for n in range(MAX_SUBGROUP_SIZE.bit_length()) if low <= 1 << n <= high)
        in_compute = core.subgroupSupportedStages & vk.VK_SHADER_STAGE_COMPUTE_BIT
        if sizes and in_compute and core.subgroupSupportedOperations & needed == needed:
            self.features.add(SUBGROUPS)
        self.subgroup_sizes = sizes if SUBGROUPS in self.features else (1,)
        self.subgroup_size = min(core.subgroupSize, self.subgroup_sizes[-1])
        self.max_subgroups = control.maxComputeWorkgroupSubgroups

    def _choose_queue_family(self) -> None:
        families = driver.fetch_list("vkGetPhysicalDeviceQueueFamilyProperties", "VkQueueFamilyProperties", self.handle)
        computing = [n for n, family in enumerate(families) if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT]
        self.queue_family = min(computing, key=lambda n: not families[n].timestampValidBits, default=None)
        self.timestamp_bits = 0 if self.queue_family is None else families[self.queue_family].timestampValidBits

    @property
    def identity(self) -> Identity:
        """It names no target, since a shader cannot hold a target's assembly."""
        if self.properties.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_CPU:
            return Identity(category="cpu")
        return Identity(category="gpu", family=_VENDORS.get(self.properties.vendorID, "generic"))

    def limits(self, features: Collection[str]) -> Limits:
        stated = self.properties.limits
        # A kernel that uses sub-groups has its whole work-group in the first dimension.
        items = min(stated.maxComputeWorkGroupInvocations, stated.maxComputeWorkGroupSize[0])
        sizes = self.subgroup_sizes if SUBGROUPS in features else (1,)
        return Limits(
            items, tuple(stated.maxComputeWorkGroupSize), stated.maxComputeSharedMemorySize, MAX_ARGUMENT_BYTES, sizes
        )

    def create_device(self, features: Collection[str]) -> Any:
        """With one queue, and those of `features` that have to be enabled."""
        structures = self._feature_structures()
        for structure, names in structures:
            for name in names:
                setattr(_members(structure), name, name in features)
        extensions = self._extensions & {"VK_KHR_portability_subset", *(source for source, _ in _FEATURES.values())}
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=self.queue_family, queueCount=1, pQueuePriorities=[1.0])
        info = vk.VkDeviceCreateInfo(
            queueCreateInfoCount=1, pQueueCreateInfos=queue, ppEnabledExtensionNames=sorted(extensions)
        )
        driver.chained(info, *(structure for structure, _ in structures))
        return driver.fetch("vkCreateDevice", "VkDevice", self.handle, info, None)


def physical_devices() -> list[PhysicalDevice]:
    handles = driver.fetch_list("vkEnumeratePhysicalDevices", "VkPhysicalDevice", driver.instance())
    ranks = {kind: rank for rank, kind in enumerate(_PREFERENCE)}
    return sorted(map(PhysicalDevice, handles), key=lambda found: ranks.get(found.properties.deviceType, len(ranks)))
