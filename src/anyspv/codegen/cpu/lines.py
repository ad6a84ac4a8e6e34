"""Name the source lines of what makes a kernel slow. It is compiled again, with a number on each instruction."""

import os
from collections.abc import Iterable, Sequence

from anyspv.codegen.abi.form import Facts
from anyspv.codegen.cpu.compiler import vectorised
from anyspv.codegen.cpu.plan import Plan
from anyspv.codegen.cpu.target import Target
from anyspv.llvm.ir import model as ll
from anyspv.llvm.kernel import translate_kernel
from anyspv.spirv.module import Module
from anyspv.spirv.positions import Position
from anyspv.spirv.signature import Signature

_DEBUG_HEADING = (
    "!llvm.module.flags = !{!900}",
    "!llvm.dbg.cu = !{!901}",
    '!900 = !{i32 2, !"Debug Info Version", i32 3}',
    "!901 = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !902, emissionKind: LineTablesOnly)",
    '!902 = !DIFile(filename: "positions", directory: "")',
    "!903 = !DISubroutineType(types: !{})",
)
_FIRST_NODE = 904


def _number_lines(module: ll.Module) -> None:
    """Replace the markers of positions by LLVM's own line numbers, which it keeps up and which change no code."""
    nodes: list[str] = []

    def node(text: str) -> str:
        nodes.append(f"!{_FIRST_NODE + len(nodes)} = {text}")
        return f"!{_FIRST_NODE + len(nodes) - 1}"

    for function in (each for each in module.definitions() if each.symbol.startswith("@function.")):
        scope = node(
            'distinct !DISubprogram(name: "f", file: !902, type: !903, spFlags: DISPFlagDefinition, unit: !901)'
        )
        function.attributes += f" !dbg {scope}"
        location = node(f"!DILocation(line: 0, scope: {scope})")
        for block in function.blocks:
            code, block.code[:] = list(block.code), []
            for inst in code:
                if inst.callee == "@anyspv.position":
                    location = node(f"!DILocation(line: {1 + (inst.operands[0].integer or 0)}, scope: {scope})")
                else:
                    block.code.append(inst._replace(metadata=[*inst.metadata, ("!dbg", location)]))
    module.trailer += [*_DEBUG_HEADING, *nodes]


def _named(module: Module, positions: Sequence[Position], places: Iterable[int]) -> list[str]:
    found = sorted((positions[place - 1] for place in set(places) if place), key=lambda each: each[1:])
    found = [each for each in found if each.line] or found  # clang gives none to what it has moved or merged
    names = (f"{os.path.normpath(file)}:{line}" if line else module.place(inst) for inst, file, line, _ in found)
    return list(dict.fromkeys(names))


def report_with_lines(
    plan: Plan, module: Module, signature: Signature, facts: Facts, target: Target, width: int | None
) -> dict[str, object]:
    """`plan` came from the other arguments."""
    report = plan.report()
    if not plan.has_slow_parts:
        return report
    code = translate_kernel(module, signature.name, positions=True, trusting=True)
    _number_lines(code.module)
    places = vectorised(code, signature, facts, target, width, plan.shape).places
    for key, found in places.items():
        if names := _named(module, code.positions, found):
            report[f"{key}_at"] = names
    return report
