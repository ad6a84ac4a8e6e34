"""The `opencl` devices, through PyOpenCL."""

from functools import partial

from anyspv.adapters.base import Found
from anyspv.errors import DeviceError


def discover() -> list[Found]:
    try:
        from anyspv.adapters.opencl import driver
    except ImportError as error:
        remedy = "pip install 'anyspv[opencl]', or 'anyspv[intel]' for a CPU driver as well"
        raise DeviceError(f"PyOpenCL cannot be loaded: {error}", place="opencl", remedy=remedy) from None
    from anyspv.adapters.opencl.adapter import OpenCLAdapter
    from anyspv.adapters.opencl_common.facts import why_unusable

    return [
        Found(
            target.platform,
            target.device,
            partial(OpenCLAdapter, device, target),
            why_unusable(driver.info_of(device), target.platform),
        )
        for target, device in driver.listed()
    ]
