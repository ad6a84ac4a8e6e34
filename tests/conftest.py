import os

from hypothesis import settings

# Tests neither read nor fill the user's cache, nor follow their choice of device.
os.environ["ANYSPV_CACHE"] = "0"
os.environ.pop("ANYSPV_DEVICE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
