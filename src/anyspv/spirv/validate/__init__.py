"""Structural validation: what later layers may take for granted about a loaded module.

It is a Kernel module in the logical layout. Every id is defined once, and dominates its uses. Operands and
results have the types that their instructions ask for, blocks end in a terminator, and no kernel recurses.
Not checked: that it declares the version, capabilities and extensions that it uses, and the inside of debug
information. `faults.producer_faults` lists what was tolerated.
"""

from anyspv.spirv.module import Module
from anyspv.spirv.validate.annotations import check_annotations
from anyspv.spirv.validate.declarations import check_declarations
from anyspv.spirv.validate.functions import check_functions
from anyspv.spirv.validate.instructions import Checker
from anyspv.spirv.validate.layout import check_dialect, check_layout


def validate(module: Module) -> Module:
    """Return the module, or raise InvalidModuleError or UnsupportedError. A module is only ever examined once."""
    if not module.known_valid:
        check_dialect(module)
        preamble, declarations = check_layout(module)
        checker = Checker(module)
        check_declarations(checker, declarations)
        check_annotations(module, preamble)
        check_functions(checker)
        module.known_valid = True
    return module
