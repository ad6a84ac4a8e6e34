"""Condense Khronos's machine-readable SPIR-V grammar into src/anyspv/spirv/grammar.json.

    python scripts/generate_grammar.py SPIRV-Headers/include/spirv

An entry is one line: [name, value, operands, extras]. Operands are kinds separated by spaces, with
`?` or `*` after an optional or repeated one. Extras hold only what differs from the default.
"""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

OUTPUT = Path(__file__).parents[1] / "src/anyspv/spirv/grammar.json"
INSTRUCTION_SETS = {
    "OpenCL.std": "opencl.std.100",
    "GLSL.std.450": "glsl.std.450",
    "DebugInfo": "debuginfo",
    "OpenCL.DebugInfo.100": "opencl.debuginfo.100",
    "NonSemantic.Shader.DebugInfo.100": "nonsemantic.shader.debuginfo.100",
    "NonSemantic.DebugPrintf": "nonsemantic.debugprintf",
}
EXTRAS = ("aliases", "capabilities", "extensions", "version", "lastVersion", "class")


def entry(name, value, operands, source):
    extras = {key: source[key] for key in EXTRAS if source.get(key) not in (None, "1.0", [])}
    kinds = " ".join(operand["kind"] + operand.get("quantifier", "") for operand in operands)
    return [name, int(str(value), 0), kinds, extras]


def condense(grammar):
    instructions = [entry(i["opname"], i["opcode"], i.get("operands", []), i) for i in grammar["instructions"]]
    tables = {"instructions": instructions, "ValueEnum": {}, "BitEnum": {}}
    for kind in grammar.get("operand_kinds", []):
        if "enumerants" in kind:
            rows = [entry(e["enumerant"], e["value"], e.get("parameters", []), e) for e in kind["enumerants"]]
            tables[kind["category"]][kind["kind"]] = rows
    return tables


def generators(registry):
    ids = ElementTree.parse(registry).findall("ids[@type='vendor']/id")
    return {tool.get("value"): " ".join(filter(None, (tool.get("vendor"), tool.get("tool")))) for tool in ids}


def main(headers):
    def read(name):
        return json.loads((headers / "unified1" / f"{name}.grammar.json").read_text())

    core = read("spirv.core")
    table = {
        "source": "Derived from SPIRV-Headers, copyright The Khronos Group Inc., MIT licence",
        "version": [core["major_version"], core["minor_version"], core["revision"]],
        "core": condense(core),
        "sets": {name: condense(read(f"extinst.{file}")) for name, file in INSTRUCTION_SETS.items()},
        "generators": generators(headers / "spir-v.xml"),
    }
    OUTPUT.write_text(json.dumps(table, separators=(",", ":")).replace('}],["', '}],\n["') + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
