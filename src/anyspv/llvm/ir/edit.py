"""Change a module in place."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from anyspv.errors import Error
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import compound
from anyspv.llvm.ir.metadata import place_of
from anyspv.llvm.ir.model import Function, Instruction, Module, Value
from anyspv.llvm.ir.types import with_elements

Rewrite = Callable[[Builder, Instruction], Value | None]
"""Writes code, and returns the value that takes the instruction's place; or None, to keep it after that code."""


def rewrite_function(f: Builder, function: Function, rewrite: Rewrite, also: dict[str, Value] | None = None) -> bool:
    """Returns whether it replaced any instruction. `rewrite` may put further substitutions in `also`.

    New code gets the source position of what it replaces.
    """
    replacements, changed = {} if also is None else also, False
    for block in function.blocks:
        code = f.code = []
        for inst in block.code:
            start = len(code)
            try:
                value = rewrite(f, inst)
            except Error as error:
                error.place = error.place or place_of(f.llvm, function, inst)
                raise
            if len(code) > start and (position := inst.attached("!dbg")):
                code[start:] = [new._replace(metadata=new.metadata or [("!dbg", position)]) for new in code[start:]]
            if value is None:
                code.append(inst)
                continue
            changed = True
            if inst.name and value.name:
                replacements[inst.name] = value
        block.code[:] = code
    function.blocks[0].code[:0] = f.take_prologue()
    if replacements:
        substitute(function, _followed(replacements))
    return changed


def _followed(replacements: dict[str, Value]) -> dict[str, Value]:
    """What replaces a value may have been replaced itself."""
    for name, value in replacements.items():
        chain = [name]
        while value.name in replacements:
            chain.append(value.name)
            value = replacements[value.name]
        for link in chain:
            replacements[link] = value
    return replacements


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
    untouched = replacements.keys().isdisjoint
    for block in function.blocks:
        block.code[:] = [
            inst
            if untouched([value.name for value in inst.operands])
            else inst._replace(operands=[replacements.get(value.name, value) for value in inst.operands])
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
