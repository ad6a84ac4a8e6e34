"""What a user does with a CUDA device. libcuda.c checks the calls, and a launch stores its number in its buffer."""

import gc
import threading

import numpy as np

import anyspv

device = anyspv.device("cuda")
text = "kernel void k(global int *p, int n, local int *t) { t[n] = *p; barrier(1); p[get_global_id(1)] = *t; }"
launch, data = anyspv.build(text=text, device=device)["k"], np.full(8, 3, np.int32)
launch(data, 7, anyspv.Local("i4", 20_000), global_size=(512, 2), local_size=(128, 2))
print(data[:2], flush=True)

held = device.asarray(data)
options = {"global_size": (1, 70_000), "local_size": (1, 1)}
thread = threading.Thread(target=launch, args=(held, 9, anyspv.Local("i4", 4)), kwargs=options)
thread.start()
thread.join()
print(held.to_numpy()[:2], flush=True)
del held
gc.collect()

for attempt in lambda: device.empty(1 << 31, "u1"), lambda: launch(data, -1, anyspv.Local("i4", 4), global_size=1):
    try:
        attempt()
    except anyspv.Error as error:
        print(type(error).__name__, error.cause, flush=True)
