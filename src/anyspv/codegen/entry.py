"""The function that LLVM simplifies: it takes the argument block one scalar at a time, and calls the kernel."""

from collections.abc import Collection, Mapping

from anyspv.codegen.abi.fields import MAX_SPLIT_BYTES, argument_fields, parameter_fields
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import array, like, pointer
from anyspv.llvm.primitives import CONSTANT, KERNEL_SYMBOL
from anyspv.spirv.signature import Parameter, Signature

ENTRY_SYMBOL = "@anyspv.entry"


def _argument(f: Builder, parameter: Parameter, values: Mapping[int, Value]) -> Value:
    """Rebuild one argument from its fields."""
    fields = parameter_fields(parameter)
    if parameter.kind == "struct" and parameter.size <= MAX_SPLIT_BYTES:
        copy = f.alloca(array(parameter.size), max(16, parameter.type.alignment))
        for field in fields:
            f.store(values[field.offset], f.offset(copy, field.offset - parameter.offset), 1)
        return f.reinterpret(copy, pointer(CONSTANT))
    value = f.join([values[field.offset] for field in fields])
    return f.resize(value, like(value.type, "i1")) if parameter.type.scalar.kind == "bool" else value


def define_entry(
    module: ll.Module, signature: Signature, integers: Mapping[int, int], unaliased: Collection[int]
) -> None:
    """`integers` gives the known values, and `unaliased` the pointers to mark `noalias`, by offset."""
    f, fields = Builder(module), argument_fields(signature)
    parameters = {field.offset: Value(field.type, f"%a{field.offset}") for field in fields}
    values = parameters | {at: constant(parameters[at].type, integers[at]) for at in integers.keys() & parameters}
    attributes = [
        ["noalias", "readonly", f"dereferenceable({field.size})"]
        if field.kind == "bytes"
        else ["noalias"] * (field.offset in unaliased)
        for field in fields
    ]
    f.call("void", KERNEL_SYMBOL, [_argument(f, parameter, values) for parameter in signature.parameters])
    f.ret()
    f.define(
        ENTRY_SYMBOL, "void", [*parameters.values()], parameter_attributes=attributes, attributes="convergent nounwind"
    )
