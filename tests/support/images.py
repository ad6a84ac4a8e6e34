"""Run a kernel that reads an image. anyspv passes no images to kernels, so this uses PyOpenCL directly."""

import numpy as np


def read_texel(binary, texel):
    """The int4 that Intel's runtime stores for `main(out, image)`, where the image is one texel of four bytes."""
    import pyopencl as cl

    from anyspv.adapters.opencl.driver import listed

    context = cl.Context([next(device for _, device in listed() if "Intel" in device.platform.name)])
    queue = cl.CommandQueue(context)
    channel = cl.channel_type.SIGNED_INT8 if texel.dtype.kind == "i" else cl.channel_type.UNSIGNED_INT8
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    image = cl.create_image(context, flags, cl.ImageFormat(cl.channel_order.RGBA, channel), (1, 1), hostbuf=texel)
    got = np.zeros(4, "i4")
    out = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, got.nbytes)
    (main,) = cl.Program(context, binary).build().all_kernels()
    main(queue, (1,), None, out, image)
    cl.enqueue_copy(queue, got, out)
    return got
