"""Change a module in place."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import compound, constant
from anyspv.llvm.ir.model import Function, Instruction, Module, Value
from anyspv.llvm.ir.types import like, with_elements

Rewrite = Callable[[Builder, Instruction], Value | None]
"""Writes code, and returns the value that takes the instruction's place; or None, to keep it after that code."""


def rewrite_function(f: Builder, function: Function, rewrite: Rewrite) -> None:
    for block in function.blocks:
        f.code = []
        for inst in block.code:
            start = len(f.code)
            if (value := rewrite(f, inst)) is None:
                f.code.append(inst)
            elif inst.name and len(f.code) > start and f.code[-1].name == value.name:
                f.code[-1] = f.code[-1]._replace(name=inst.name)
            elif inst.name:
                always = constant(like(value.type, "i1"), 1)  # SPIR-V before 1.4 wants one for each lane
                f.code.append(Instruction("select", value.type, (always, value, value), inst.name))
        block.code[:] = f.code


def rewrite_module(module: Module, name: str, rewrite: Rewrite) -> None:
    """`name` makes the new registers differ from all others."""
    for function in module.definitions():
        rewrite_function(Builder(module, f"anyspv.{name}."), function, rewrite)


def repeat(f: Builder, inst: Instruction, **changes: object) -> Value:
    """Write an instruction again, with some fields changed."""
    f.code.append(new := inst._replace(name=inst.name and f.fresh(), **changes))  # type: ignore[arg-type]
    return new.result


def substitute(function: Function, replacements: Mapping[str, Value]) -> None:
    """Replace operands, by their names."""
    for block in function.blocks:
        block.code[:] = [
            inst._replace(operands=[replacements.get(value.name, value) for value in inst.operands])
            for inst in block.code
        ]


def prepend_parameter(function: Function, parameter: Value) -> None:
    function.parameters = [parameter, *function.parameters]
    function.parameter_attributes = function.parameter_attributes and [(), *function.parameter_attributes]


def prepend_argument(f: Builder, call: Instruction, argument: Value) -> Value:
    attributes = call.operand_attributes and [(), *call.operand_attributes]
    return repeat(f, call, operands=[argument, *call.operands], operand_attributes=attributes)


def retype(module: Module, change: Callable[[str], str]) -> None:
    """Put every scalar type through `change`, which gives back what it does not know. Promised ranges are dropped."""
    new_type = cache(lambda type_: with_elements(type_, change))

    def words(attributes: Sequence[str]) -> list[str]:
        return [new_type(word) for word in attributes if not word.startswith("range(")]

    def value(old: Value) -> Value:
        return compound(instruction(old.made)) if old.made else Value(new_type(old.type), old.name)

    def instruction(old: Instruction) -> Instruction:
        return old._replace(
            type=new_type(old.type),
            inner=new_type(old.inner),
            operands=tuple(map(value, old.operands)),
            flags=tuple(words(old.flags)),
            operand_attributes=tuple(map(words, old.operand_attributes)),
            metadata=tuple(pair for pair in old.metadata if pair[0] != "!range"),
        )

    module.structs = {name: new_type(body) for name, body in module.structs.items()}
    for old in list(module.variables.values()):
        module.add(old._replace(type=new_type(old.type), initializer=old.initializer and value(old.initializer)))
    for function in module.functions.values():
        function.type, function.parameters = new_type(function.type), list(map(value, function.parameters))
        function.flags = words(function.flags)
        function.parameter_attributes = list(map(words, function.parameter_attributes))
        for block in function.blocks:
            block.code[:] = map(instruction, block.code)
