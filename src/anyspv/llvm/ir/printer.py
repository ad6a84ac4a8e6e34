"""The model as text, in syntax that LLVM 17 and later read, unless it holds a `splat` constant."""

import re
from collections.abc import Callable, Iterable, Sequence

from anyspv.llvm.ir.model import BINARY, CASTS, Function, Instruction, Module, Value, Variable


def quoted(text: str) -> str:
    """A string literal."""
    data = text.encode(errors="surrogateescape")
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data) + '"'


def identifier(name: str) -> str:
    """What follows @ or %."""
    return name if re.fullmatch(r"[A-Za-z_][\w.]*", name, re.ASCII) else quoted(name)


def listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))


def _words(*words: str) -> str:
    return " ".join(filter(None, words))


def _attributed(values: Sequence[Value], attributes: Sequence[Sequence[str]]) -> list[str]:
    pairs = zip(values, attributes or [()] * len(values), strict=True)
    return [_words(value.type, *words, value.name) for value, words in pairs]


def _pair(inst: Instruction) -> str:
    left, right = inst.operands
    return f"{inst.detail} {left}, {right.name}" if inst.detail else f"{left}, {right.name}"


def _access(inst: Instruction) -> str:
    alignment, ordering, scope, failure = inst.access
    first = [inst.type] if inst.op == "load" else [inst.inner] if inst.op == "alloca" else []
    manner = _words(scope and f"syncscope({quoted(scope)})", ordering, failure) if ordering else ""
    return _words(inst.detail, listed([*first, *inst.operands]), manner) + (f", align {alignment}" if alignment else "")


def _branch(inst: Instruction) -> str:
    text = listed([*inst.operands, *(f"label {label}" for label in inst.labels)])
    weights = listed(f"i32 {weight}" for weight in inst.indices)
    return f'{text}, !prof !{{!"branch_weights", {weights}}}' if weights else text


def _switch(inst: Instruction) -> str:
    first, *cases = (f"{value}, label {label}" for value, label in zip(inst.operands, inst.labels, strict=True))
    return "\n    ".join([f"{first} [", *cases]) + "\n  ]"


def _phi(inst: Instruction) -> str:
    edges = zip(inst.operands, inst.labels, strict=True)
    return f"{inst.type} {listed(f'[{value.name}, {label}]' for value, label in edges)}"


def _call(inst: Instruction) -> str:
    arguments = _attributed(inst.operands, inst.operand_attributes) if inst.operand_attributes else inst.operands
    return _words(inst.type, inst.inner, f"{inst.detail}({listed(arguments)})", inst.attributes)


def _operands(inst: Instruction) -> str:
    return listed([*inst.operands, *inst.indices])


_FORMS: dict[str, Callable[[Instruction], str]] = {
    **dict.fromkeys((*BINARY, "icmp", "fcmp"), _pair),
    **dict.fromkeys((*CASTS, "ptrtoaddr"), lambda inst: f"{inst.operands[0]} to {inst.type}"),
    **dict.fromkeys(("alloca", "load", "store", "atomicrmw", "cmpxchg", "fence"), _access),
    "getelementptr": lambda inst: f"{inst.inner}, {listed(inst.operands)}",
    "ret": lambda inst: listed(inst.operands) or "void",
    "br": _branch,
    "switch": _switch,
    "phi": _phi,
    "call": _call,
}


def instruction_text(inst: Instruction) -> str:
    op = inst.op
    if op == "verbatim":
        return inst.detail
    if inst.access.ordering and op in ("load", "store"):
        op += " atomic"
    if inst.flags:
        op = " ".join([op, *inst.flags])
    text = f"{op} {_FORMS.get(inst.op, _operands)(inst)}".rstrip()
    for kind, node in inst.metadata:
        text += f", {kind} {node}"
    return f"{inst.name} = {text}" if inst.name else text


def constant_text(made: Instruction) -> str:
    parts = listed(made.operands)
    if made.op == "aggregate":
        return made.detail.replace("_", parts)
    parts = f"{parts} to {made.type}" if made.op in CASTS else f"{made.inner}, {parts}" if made.inner else parts
    return _words(made.op, *made.flags, f"({parts})")


def function_text(function: Function) -> str:
    parameters = _attributed(function.parameters, function.parameter_attributes) + ["..."] * function.variadic
    head = _words(*function.flags, function.type, f"{function.symbol}({listed(parameters)})", function.attributes)
    if not function.blocks:
        return f"declare {head}"
    lines = [f"\ndefine {head} {{"]
    for label, code in function.blocks:
        lines += [f"{label[1:]}:"] * bool(label) + [f"  {instruction_text(inst)}" for inst in code]
    return "\n".join([*lines, "}\n"])


def _variable_text(variable: Variable) -> str:
    flags = [f"addrspace({variable.space})" * bool(variable.space), "constant" if variable.constant else "global"]
    at = len(variable.flags) - ("externally_initialized" in variable.flags)
    flags = [*variable.flags[:at], flags[0], *variable.flags[at:], flags[1]]
    text = _words(variable.symbol, "=", *flags, str(variable.initializer or variable.type))
    return text + f", align {variable.alignment}" * bool(variable.alignment) + variable.rest


def module_text(module: Module) -> str:
    sections = [
        module.header,
        [f"{name} = type {body}" for name, body in module.structs.items()],
        map(_variable_text, module.variables.values()),
        module.others,
        map(function_text, module.functions.values()),
        module.trailer,
    ]
    return "\n\n".join(filter(None, ("\n".join(section).strip() for section in sections))) + "\n"
