"""Settle which functions and variables the module has: no aliases, none of LLVM's own, and no kernel that is called."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from anyspv.errors import UnsupportedError
from anyspv.graph import reach
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import compound, unquoted
from anyspv.llvm.ir.model import Function, Module, Value, Variable
from anyspv.llvm.ir.parser import parse_alias
from anyspv.llvm.ir.printer import identifier
from anyspv.llvm.to_spirv.legalise.blocks import order_blocks

_LOCAL_LINKAGES = frozenset({"private", "internal", "available_externally"})
_KERNEL_BODY = "__clang_ocl_kern_imp_"  # clang writes each kernel a second time, for other kernels to call
_STRUCTORS = {"@llvm.global_ctors": "constructor", "@llvm.global_dtors": "destructor"}


def name_of(symbol: str) -> str:
    """A leading \\01 only tells LLVM not to mangle it."""
    return unquoted(symbol[1:]).removeprefix("\1")


def linked_name(symbol: str) -> str:
    """Another module's kernel is imported by its own name."""
    return name_of(symbol).removeprefix(_KERNEL_BODY)


def is_exported(defined: Function | Variable) -> bool:
    hidden = defined.symbol[1:].isdigit() or name_of(defined.symbol).startswith(_KERNEL_BODY)
    return not hidden and _LOCAL_LINKAGES.isdisjoint(defined.flags)


def symbols_in(values: Iterable[Value]) -> Iterator[str]:
    pending = list(values)
    while pending:
        if (value := pending.pop()).made:
            pending += value.made.operands
        elif value.name[0] == "@":
            yield value.name


def _mentions(function: Function) -> set[str]:
    found = set(symbols_in(value for inst in function.instructions() for value in inst.operands))
    return found | {inst.detail for inst in function.instructions() if inst.op == "call"}


def _redirect(module: Module, targets: Mapping[str, Value]) -> None:
    def followed(value: Value) -> Value:
        if value.made:
            return compound(value.made._replace(type=value.type, operands=tuple(map(followed, value.made.operands))))
        return followed(targets[value.name]._replace(type=value.type)) if value.name in targets else value

    for variable in list(module.variables.values()):
        module.add(variable._replace(initializer=variable.initializer and followed(variable.initializer)))
    for function in module.definitions():
        for block in function.blocks:
            for at, inst in enumerate(block.code):
                detail = followed(Value("ptr", inst.callee)).name if inst.callee in targets else inst.detail
                block.code[at] = inst._replace(operands=tuple(map(followed, inst.operands)), detail=detail)


def _forwarder(module: Module, callee: Function, symbol: str, flags: Iterable[str], attributes: str = "") -> None:
    f = Builder(module, "anyspv.forward.")
    parameters = [given if given.name else f.register(given.type) for given in callee.parameters]
    f.ret(f.call(callee.type, callee.symbol, parameters, operand_attributes=callee.parameter_attributes))
    details = {"flags": list(flags), "attributes": attributes, "parameter_attributes": callee.parameter_attributes}
    f.define(symbol, callee.type, parameters, **details)


def _resolve_aliases(module: Module) -> None:
    """An exported alias of a function becomes a function. That of a variable is known only within the module."""
    aliases = list(filter(None, map(parse_alias, module.others)))
    if not aliases:
        return
    targets = {symbol: target for symbol, _, target in aliases}
    _redirect(module, targets)
    for symbol, flags, target in aliases:
        while target.name in targets:
            target = targets[target.name]
        if target.name in module.functions and _LOCAL_LINKAGES.isdisjoint(flags):
            _forwarder(module, module.functions[target.name], symbol, flags)


def _separate_called_kernels(module: Module, mentioned: set[str]) -> None:
    """OpenCL C lets one kernel call another, and SPIR-V does not. So such a kernel gets a new entry point."""
    bodies = {}
    for kernel in [function for function in module.definitions() if function.is_kernel]:
        if kernel.symbol in mentioned:
            symbol = f"@{identifier(f'{name_of(kernel.symbol)}.anyspv.body')}"
            body = module.functions[symbol] = replace(kernel, symbol=symbol, flags=["internal"], attributes="")
            bodies[kernel.symbol] = body, kernel
    if bodies:
        _redirect(module, {old: Value("ptr", body.symbol) for old, (body, _) in bodies.items()})
    for body, kernel in bodies.values():
        _forwarder(module, body, kernel.symbol, kernel.flags, kernel.attributes)


def _drop_special_variables(module: Module) -> None:
    for symbol in [symbol for symbol in module.variables if symbol.startswith("@llvm.")]:
        listed = module.variables.pop(symbol).initializer
        if symbol in _STRUCTORS and listed and any(symbols_in([listed])):
            cause = f"{symbol} lists a global {_STRUCTORS[symbol]}, which no device runs"
            raise UnsupportedError(cause, remedy="give each variable a constant initialiser")


def _refuse_unmodelled(module: Module, live: set[str]) -> None:
    if any(line.startswith("module asm") for line in module.header):
        raise UnsupportedError("SPIR-V has no module-level assembly", remedy="remove it")
    for symbol in sorted(live - module.functions.keys() - module.variables.keys()):
        if item := next((item for item in module.others if f"{symbol} = " in item or f"{symbol}(" in item), None):
            raise UnsupportedError(f"SPIR-V has no form for {item[:200]}", remedy="use OpenCL's types and linkage")
    for variable in module.variables.values():
        if any(flag.startswith("thread_local") for flag in variable.flags):
            raise UnsupportedError(f"{variable.symbol} is thread_local", remedy="keep it in a private variable")


def settle_symbols(module: Module) -> None:
    """Also drops all that no kernel and no export reaches."""
    _drop_special_variables(module)
    _resolve_aliases(module)
    for function in module.definitions():
        order_blocks(function)
    uses = {symbol: _mentions(function) for symbol, function in module.functions.items()}
    uses |= {symbol: set(symbols_in(filter(None, [each.initializer]))) for symbol, each in module.variables.items()}
    roots = [each.symbol for each in module.definitions() if each.is_kernel or is_exported(each)]
    live = reach(uses, roots + [v.symbol for v in module.variables.values() if v.initializer and is_exported(v)])
    module.functions = {symbol: function for symbol, function in module.functions.items() if symbol in live}
    module.variables = {symbol: variable for symbol, variable in module.variables.items() if symbol in live}
    _refuse_unmodelled(module, {symbol for symbol in live if symbol[0] == "@"})
    _separate_called_kernels(module, {used for symbol in live for used in uses.get(symbol, ())})
