"""Have the first Vulkan device's compiler take every kernel of the modules named. Nothing is launched."""

import sys

import anyspv
from anyspv.adapters.vulkan.queue import Queue

Queue._elapsed = lambda *_: 0.0  # the shim runs nothing, so a timestamp never arrives
device = anyspv.device("vulkan")
print(device.platform)
for path in sys.argv[1:]:
    try:
        program = anyspv.build(path, device)
        for name, signature in program.module.kernels.items():
            kernel = device.adapter.load(program.module, None).kernel(signature)
            local_bytes = kernel._shader.layout.local_start + 1024
            kernel._pipeline(signature.required_local_size or (64, 1, 1), local_bytes)
            print("compiled", path, name, flush=True)
    except anyspv.UnsupportedError as error:
        print("refused", path, error.cause, flush=True)
