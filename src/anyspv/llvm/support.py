"""The SPIR-V that `translate_kernel` takes, as listed where the profiles can reach it too."""

from anyspv.environments.translated import CAPABILITIES, EXTENSIONS, INSTRUCTION_SETS

__all__ = ["CAPABILITIES", "EXTENSIONS", "INSTRUCTION_SETS"]
