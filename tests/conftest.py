import os

from hypothesis import settings

from anyspv.libraries import OPENCL_LIBRARY
from anyspv.server.installing import vendors_folder

pytest_plugins = ["support.apart"]

# Tests neither read nor fill the user's cache, nor follow their choice of device.
os.environ["ANYSPV_CACHE"] = "0"
os.environ.pop("ANYSPV_DEVICE", None)
os.environ["ANYSPV_VERIFY"] = "1"
# Vulkan's loader adds Khronos's validation layer if it is installed. The layer reports on standard output.
os.environ["VK_LOADER_LAYERS_ENABLE"] = "VK_LAYER_KHRONOS_validation"
os.environ["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
if OPENCL_LIBRARY.exists():  # our platform joins the others
    ours = str(vendors_folder() / OPENCL_LIBRARY.name)
    os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(
        {*os.environ.get("OCL_ICD_FILENAMES", ours).split(os.pathsep), ours}
    )

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
