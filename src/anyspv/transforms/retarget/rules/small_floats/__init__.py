"""Half and bfloat16 through float."""

from anyspv.transforms.retarget.rules.small_floats.bfloat import bfloat_conversions, bfloat_values
from anyspv.transforms.retarget.rules.small_floats.half import half

__all__ = ["bfloat_conversions", "bfloat_values", "half"]
