"""Hold what `check` says against what `build` does."""

import anyspv


def broken_promises(module, device):
    """The errors of the kernels that `check` says will run, and that cannot be built and compiled."""
    report = anyspv.check(module, device)
    promised = [] if report.module is None else [name for name in report.module.kernels if name not in report.refused]
    errors = []
    for name in promised:
        try:
            anyspv.build(module, device)[name].compile()
        except anyspv.Error as error:
            errors.append(error)
    return errors
