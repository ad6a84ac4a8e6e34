"""What LLVM's opaque pointers stand for: data of some type, or, before LLVM 17, an image or another handle."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from anyspv.graph import reach
from anyspv.llvm.ir.metadata import Metadata, text_of
from anyspv.llvm.ir.model import MEMORY, Function, Instruction, Module, Value, argument_of
from anyspv.llvm.ir.types import is_pointer, nested, scalar, vector

Node = tuple[str, str]  # a function, and one of its registers; "*%x" is what is stored at %x, and "" the result
Pointees = dict[Node, str]

BYTE = "i8"  # which stands for any data
_COPYING = ("phi", "select", "addrspacecast", "bitcast", "freeze")
_NUMBERS = {"char": "i8", "short": "i16", "int": "i32", "long": "i64", "half": "half", "float": "float"}
_NUMBERS |= {"double": "double"}
_DECLARED = re.compile(rf"(?:u|unsigned |signed )?({'|'.join(_NUMBERS)})(?:\D*(\d+)\)*)? ?\*")
_IMAGE = re.compile(r"image([123])d(_buffer)?(_array)?(_msaa)?(_depth)?_(ro|wo|rw|t)")
_ACCESS = {"ro": 0, "wo": 1, "rw": 2, "read_only": 0, "write_only": 1, "read_write": 2}
_SAMPLER = 'target("spirv.Sampler")'


def _flows(module: Module) -> Iterator[tuple[Node, Node]]:
    """Each place that a pointer is copied from, with the place that it is copied to."""
    for function in module.definitions():
        own = function.symbol
        for inst in function.instructions():
            given = [(at, (own, value.name)) for at, value in enumerate(inst.operands) if value.type[:3] == "ptr"]
            if not given and inst.type[:3] != "ptr":
                continue
            if inst.op in _COPYING or inst.op == "ret" or (inst.op == "getelementptr" and _is_bytes(inst.inner)):
                yield from ((node, (own, inst.name)) for _, node in given if node[1][0] == "%")
            elif inst.op == "load" and is_pointer(inst.type):
                yield (own, f"*{inst.address.name}"), (own, inst.name)
            elif inst.op == "store" and len(given) == 2 and given[0][1][1][0] == "%":
                yield given[0][1], (own, f"*{inst.address.name}")
            elif (callee := module.functions.get(inst.callee)) and callee.blocks and not callee.variadic:
                pairs = zip(inst.operands, callee.parameters, strict=False)
                for value, parameter in (
                    pair for pair in pairs if is_pointer(pair[0].type) and not pair[0].is_constant
                ):
                    yield (own, value.name), (callee.symbol, parameter.name)
                if is_pointer(inst.type):
                    yield (callee.symbol, ""), (own, inst.name)


def _is_bytes(type_: str) -> bool:
    return type_.endswith((BYTE, f"{BYTE}]"))


def _declared_types(metadata: Metadata, kernel: Function, kind: str) -> Sequence[str]:
    texts = [text_of(operand) for operand in metadata.operands(metadata.attached(kernel.attributes, kind))]
    return texts if len(texts) == len(kernel.parameters) else [""] * len(kernel.parameters)


def _seen_through(inst: Instruction) -> tuple[Value, str] | None:
    if inst.op in MEMORY:
        return inst.address, inst.accessed_type
    return (inst.operands[0], inst.inner) if inst.op == "getelementptr" and not _is_bytes(inst.inner) else None


def _by_use(module: Module) -> Pointees:
    """A pointer that is used in ways that disagree points to bytes."""
    found: Pointees = {}
    sources, pending = defaultdict(list), []
    for source, target in _flows(module):
        sources[target].append(source)
    for function in module.definitions():
        uses = filter(None, map(_seen_through, function.instructions()))
        pending += [((function.symbol, address.name), held) for address, held in uses]
    while pending:
        node, held = pending.pop()
        old = found.get(node)
        new = held if old in (None, held) else scalar(held) if scalar(old or "") == scalar(held) else BYTE
        if new != old:
            found[node] = new
            pending += [(source, new) for source in sources[node]]
    return found


def _pointee(declared: str, used: str) -> str:
    if number := _DECLARED.fullmatch(declared):
        return vector(int(number[2] or 0), _NUMBERS[number[1]])
    # A struct's first member tells nothing of the rest.
    return used if not declared or (declared != "void*" and used[0] in "%{") else BYTE


def find_pointees(module: Module) -> Pointees:
    """For each parameter that is a pointer: by its attributes, a kernel's metadata, or else its uses."""
    metadata, used, pointees = Metadata(module), _by_use(module), {}
    for function in module.definitions():
        declared = _declared_types(metadata, function, "!kernel_arg_base_type")
        for at, parameter in enumerate(function.parameters):
            if parameter.type[:3] == "ptr":
                node = function.symbol, parameter.name
                stated = (argument_of(function.attributes_of(at), name) for name in ("byref", "elementtype"))
                held = next(filter(None, stated), "") or _pointee(declared[at], used.get(node, BYTE))
                pointees[node] = BYTE if any(part.startswith("target(") for part in nested(held)) else held
    return pointees


def _image_type(name: re.Match[str], access: str = "") -> str:
    dimensions = 5 if name[2] else int(name[1]) - 1
    numbers = dimensions, *(int(bool(name[at])) for at in (5, 3, 4)), 0, 0, _ACCESS.get(access or name[6], 0)
    return f'target("spirv.Image", void, {", ".join(map(str, numbers))})'


def _called_handles(inst: Instruction) -> Iterator[tuple[Value, str]]:
    if inst.callee == "@__translate_sampler_initializer":
        yield inst.result, _SAMPLER
    elif inst.operands and (image := _IMAGE.search(inst.callee.partition("ocl_")[2])):
        yield inst.operands[0], _image_type(image)
        if "ocl_sampler" in inst.callee:
            yield inst.operands[1], _SAMPLER
    elif pipe := re.fullmatch(r"@__(?:\w+_)?(read|write)_pipe(?:_[24])?", inst.callee):
        yield inst.operands[0], f'target("spirv.Pipe", {int(pipe[1] == "write")})'


def _known_handles(module: Module) -> Iterator[tuple[Node, str]]:
    metadata = Metadata(module)
    for function in module.definitions():
        lists = (_declared_types(metadata, function, f"!kernel_arg_{key}") for key in ("base_type", "access_qual"))
        found = []
        for parameter, declared, access in zip(function.parameters, *lists, strict=True):
            if (image := _IMAGE.fullmatch(declared)) or declared == "sampler_t":
                found.append((parameter, _image_type(image, access) if image else _SAMPLER))
        for inst in function.instructions():
            if inst.op == "call" and not ((callee := module.functions.get(inst.callee)) and callee.blocks):
                found += _called_handles(inst)
        yield from (((function.symbol, value.name), type_) for value, type_ in found if value.type[:3] == "ptr")


def _give_types(function: Function, types: dict[Node, str]) -> None:
    def typed(value: Value, name: str) -> Value:
        return value._replace(type=types.get((function.symbol, name), value.type))

    function.type = types.get((function.symbol, ""), function.type)
    function.parameters = [typed(parameter, parameter.name) for parameter in function.parameters]
    for _, code in function.blocks:
        for at, inst in enumerate(code):
            result, operands = typed(inst.result, inst.name or "-"), [typed(each, each.name) for each in inst.operands]
            inner = types.get((function.symbol, f"*{inst.name}"), inst.inner) if inst.op == "alloca" else inst.inner
            code[at] = inst._replace(type=result.type, operands=operands, inner=inner)


def type_handles(module: Module) -> None:
    """Give a handle's type to each pointer that is one, and to all that it is copied from or to."""
    known = dict(_known_handles(module))
    if not known:
        return
    neighbours, types = defaultdict(list), dict[Node, str]()
    for source, target in _flows(module):
        neighbours[source].append(target)
        neighbours[target].append(source)
    for node, type_ in known.items():
        if node not in types:
            types |= dict.fromkeys(reach(neighbours, [node]), type_)
    for function in module.definitions():
        _give_types(function, types)
