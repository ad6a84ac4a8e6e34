"""An ordinary PyOpenCL program, which knows nothing of anyspv: anyspv exec python pyopencl_sum.py"""

import numpy as np
import pyopencl as cl
import pyopencl.array

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
numbers = cl.array.arange(queue, 1_000_000, dtype=np.int64)
print(f"{queue.device.platform.name}: {cl.array.sum(numbers).get()}")
