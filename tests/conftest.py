import os

from hypothesis import settings

# Tests neither read nor fill the user's cache, nor follow their choice of device.
os.environ["ANYSPV_CACHE"] = "0"
os.environ.pop("ANYSPV_DEVICE", None)
# Vulkan's loader adds Khronos's validation layer if it is installed. The layer reports on standard output.
os.environ["VK_LOADER_LAYERS_ENABLE"] = "VK_LAYER_KHRONOS_validation"
os.environ["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"

# Some builds of PoCL and lavapipe cannot share a process, and tests load PoCL directly as an oracle. So here Vulkan's
# driver is kept apart, and the tests that look inside its adapter get a run of their own; see test_separate.py.
VULKAN_RUN = os.environ.get("ANYSPV_TEST_VULKAN") == "1"
os.environ["ANYSPV_SEPARATE"] = "" if VULKAN_RUN else "vulkan"
collect_ignore = [] if VULKAN_RUN else ["adapters/vulkan"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
