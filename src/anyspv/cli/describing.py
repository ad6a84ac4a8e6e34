"""The reports of `anyspv info`: plain data for --json, and the same data as text."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from anyspv.cli import shared
from anyspv.spirv.constants import SpecConstant
from anyspv.spirv.grammar import Op
from anyspv.spirv.module import Module
from anyspv.spirv.names import display_name, find_kernel, kernels_matching
from anyspv.spirv.signature import Signature

Report = dict[str, Any]

_LISTED_MODULES = 20
_TALLIED = {
    "version": "Versions",
    "generator": "Generators",
    "extensions": "Extensions",
    "capabilities": "Capabilities",
    "instruction_sets": "Instruction sets",
}


def _declarations(module: Module) -> Report:
    return {
        "file": module.source,
        "size": len(bytes(module)),
        "version": "{}.{}".format(*module.version),
        "generator": module.generator,
        "extensions": sorted(module.extensions),
        "capabilities": sorted(module.capabilities),
        "instruction_sets": sorted({inst.operands[0] for inst in module.instructions if inst.op == Op.ExtInstImport}),
    }


def _names(name: str) -> Report:
    return {"name": name, "display_name": display_name(name)}


def _kernel(signature: Signature) -> Report:
    parameters = [
        {"name": p.name, "kind": p.kind, "type": str(p.type), "size": p.size, "alignment": p.type.alignment}
        for p in signature.parameters
    ]
    return _names(signature.name) | {
        "parameters": parameters,
        "required_local_size": signature.required_local_size,
        "required_subgroup_size": signature.required_subgroup_size,
    }


def _spec_constant(constant: SpecConstant) -> Report:
    default = constant.default if math.isfinite(constant.default) else str(constant.default)  # JSON has no NaN
    return {"id": constant.spec_id, "name": constant.name, "type": str(constant.type), "default": default}


def describe(path: str, kernel: str | None) -> Report:
    """Everything about one module."""
    from anyspv.transforms.variants.catalogue import list_variants

    module = shared.read_module(path)
    kernels = module.kernels.values() if kernel is None else [find_kernel(module, kernel)]
    return _declarations(module) | {
        "spec_constants": [_spec_constant(constant) for constant in module.spec_constants],
        "imports": sorted(module.imports),
        "exports": sorted(module.exports - module.kernels.keys()),
        "variants": [variant._asdict() for variant in list_variants(module)],
        "kernels": [_kernel(signature) for signature in kernels],
    }


def outline(path: str, part: str | None) -> Report | None:
    """What a summary needs of one module; None if no kernel's name contains `part`."""
    module = shared.read_module(path)
    names = list(module.kernels) if part is None else kernels_matching(module, part)
    return _declarations(module) | {"kernels": [*map(_names, names)]} if names or part is None else None


def summarise(outlines: list[Report], failed: int) -> Report:
    summary: Report = {
        "modules": len(outlines),
        "failed": failed,
        "kernels": sum(len(module["kernels"]) for module in outlines),
        "size": sum(module["size"] for module in outlines),
    }
    for key in _TALLIED:
        values = (module[key] if isinstance(module[key], list) else [module[key]] for module in outlines)
        summary[key] = dict(Counter(value for several in values for value in several).most_common())
    return summary


def _print_table(title: str, headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    table = shared.table(*headings)
    for row in rows:
        table.add_row(*map(str, row))
    if table.row_count:
        console = shared.console()
        if title:
            console.print("\n" + title, style="bold", soft_wrap=True)
        console.print(table)


def _print_kernel(kernel: Report) -> None:
    console = shared.console()
    console.print(f"\nKernel {kernel['display_name']}", style="bold", soft_wrap=True)
    if kernel["name"] != kernel["display_name"]:
        console.print(f"Mangled name: {kernel['name']}", soft_wrap=True)
    if kernel["required_local_size"]:
        console.print("Required work-group size: {} x {} x {}".format(*kernel["required_local_size"]))
    if kernel["required_subgroup_size"]:
        console.print(f"Required sub-group size: {kernel['required_subgroup_size']}")
    rows = [(n, p["name"], p["type"], p["kind"], p["size"]) for n, p in enumerate(kernel["parameters"])]
    _print_table("", ("#", "Parameter", "Type", "Kind", "Bytes"), rows)


def print_module(report: Report) -> None:
    facts = {
        "Module": f"{report['file']} ({report['size']:,} bytes)",
        "Version": f"SPIR-V {report['version']}",
        "Generator": report["generator"],
        "Extensions": ", ".join(report["extensions"]) or "none",
        "Capabilities": ", ".join(report["capabilities"]),
        "Instruction sets": ", ".join(report["instruction_sets"]),
        "Imports": ", ".join(map(display_name, report["imports"])),
        "Exports": ", ".join(map(display_name, report["exports"])),
        "Kernels": "" if report["kernels"] else "none",
    }
    _print_table("", ("", ""), (fact for fact in facts.items() if fact[1]))
    constants = (constant.values() for constant in report["spec_constants"])
    _print_table("Specialisation constants", ("Id", "Name", "Type", "Default"), constants)
    variants = ((v["name"], v["condition"], ", ".join(map(display_name, v["defines"]))) for v in report["variants"])
    _print_table("Function variants", ("Variant", "Condition", "Defines"), variants)
    for kernel in report["kernels"]:
        _print_kernel(kernel)


def print_summary(summary: Report, outlines: list[Report], list_kernels: bool) -> None:
    failed = f"; {summary['failed']:,} could not be read" if summary["failed"] else ""
    counts = f"{shared.counted(summary['modules'], 'module')}, {shared.counted(summary['kernels'], 'kernel')}"
    shared.console().print(f"{counts}, {summary['size']:,} bytes{failed}")
    for key, title in _TALLIED.items():
        _print_table(title, ("", ""), ((f"{count:7,}", value) for value, count in summary[key].items()))
    if list_kernels or len(outlines) <= _LISTED_MODULES:
        rows = ((module["file"], kernel["display_name"]) for module in outlines for kernel in module["kernels"])
        _print_table("Kernels", ("", ""), rows)
