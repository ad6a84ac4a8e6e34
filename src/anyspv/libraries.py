"""Where the libraries are that pip builds from native/. They are absent where the built-in device does not run."""

from pathlib import Path

LAUNCH_LIBRARY = Path(__file__).with_name("lib") / "libanyspv_launch.so"
OPENCL_LIBRARY = LAUNCH_LIBRARY.with_name("libanyspv_opencl.so")
LAYER_LIBRARY = LAUNCH_LIBRARY.with_name("libanyspv_layer.so")
