"""Pack the commonest arguments in straight-line code, which takes a third of the time of the general loop.

It only ever accepts. Whatever it is unsure of goes the general way, which also words the errors.
"""

from collections.abc import Callable, Mapping
from typing import Any

from anyspv.adapters.base import Arguments
from anyspv.runtime import values
from anyspv.spirv.signature import Parameter, Signature

FastPath = Callable[[tuple[Any, ...]], Arguments | None]

MAX_PARAMETERS = 64

# Only numbers of ours go into the text, never a name from the module.
_SOURCE = """
def fast_path(given):
    if len(given) == {count}:
        [{names}] = given
        if {tests}:
            return new(Arguments, (pack({fields}), {{{spans}}}))
"""
_SCOPE = {
    "new": tuple.__new__,
    "Arguments": Arguments,
    "integers": values.COMMON_INTEGERS,
    "floats": values.COMMON_FLOATS,
}


def _test_and_field(parameter: Parameter, name: str) -> tuple[str, str]:
    if parameter.kind == "buffer":
        test = (
            f"type({name}) is DeviceArray and {name}.device is device and {name}.dtype in accepted[{parameter.index}]"
        )
        return test, f"{name}.address"
    if parameter.kind == "local":
        return f"type({name}) is Local", f"{name}.nbytes"
    if parameter.type.kind == "float":
        limit = min(values.OVERFLOW[parameter.type.width], 1e308)
        return f"type({name}) in floats and {-limit} < ({name} := float({name})) < {limit}", name
    low, high = values.integer_range(parameter.type)
    return f"type({name}) in integers and {low} <= ({name} := int({name})) <= {high}", f"{name} & {high}"


def fast_path_for(signature: Signature, local_limit: int, scope: Mapping[str, object]) -> FastPath:
    """`scope` has `pack`, `device`, `DeviceArray`, `Local`, and each parameter's dtypes `accepted` so far."""
    parameters = {f"a{parameter.index}": parameter for parameter in signature.parameters}
    if len(parameters) > MAX_PARAMETERS or any(
        each.kind not in ("buffer", "local", "scalar") or each.type.is_bfloat for each in parameters.values()
    ):
        return lambda given: None
    parts = [_test_and_field(parameter, name) for name, parameter in parameters.items()]
    local_bytes = " + ".join(f"{name}.nbytes" for name, each in parameters.items() if each.kind == "local") or 0
    source = _SOURCE.format(
        count=len(parameters),
        names=", ".join(parameters),
        tests=" and ".join([*(test for test, _ in parts), f"{local_bytes} <= {local_limit}"]),
        fields=", ".join(field for _, field in parts),
        spans=", ".join(f"{each.offset}: {name}.span" for name, each in parameters.items() if each.kind == "buffer"),
    )
    names: dict[str, Any] = {**_SCOPE, **scope}
    exec(source, names)
    return names.pop("fast_path")  # type: ignore[no-any-return]
