"""Golden tests of each analysis and step. A file in steps/ holds a function, the steps, and FileCheck's expectations.

`python tests/codegen/ir/test_steps.py FILE` prints what the steps make of one. A line such as
`; STEPS: normalise uniformity width=8 rows=2` names them; the last one's result is what is printed.
"""

import re
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from anyspv.codegen.cpu import choosing
from anyspv.codegen.cpu.bounds import BoundsTable
from anyspv.codegen.cpu.driver import write_driver
from anyspv.codegen.cpu.plan import Geometry
from anyspv.codegen.cpu.regions import split_at_barriers
from anyspv.codegen.cpu.sinking import sink_common_operations
from anyspv.codegen.cpu.space import Space
from anyspv.codegen.cpu.storage import place_variables
from anyspv.codegen.cpu.target import NAMED_TARGETS
from anyspv.codegen.cpu.uniformity import analyse
from anyspv.codegen.cpu.vectorise import vectorise
from anyspv.codegen.ir import Block, Node, is_integer
from anyspv.codegen.ir.listing import listing
from anyspv.codegen.ir.normalise import normalise
from anyspv.codegen.ir.origins import ELSEWHERE, find_origins
from anyspv.codegen.ir.reader.function import read_function
from anyspv.codegen.vulkan.structure import structure
from anyspv.llvm.ir.parser import parse
from anyspv.spirv.signature import Signature

FILES = sorted(Path(__file__).parent.glob("steps/*.ll"))


class Steps:
    """Each method is a step. It returns what to print, or None for the function as it then stands."""

    def __init__(self, text, width="8", rows="1", size="1024", target="avx512"):
        primitives = dict.fromkeys(re.findall(r"call (\w+) (@anyspv[\w.]+)\(\)", text))
        declarations = "".join(f"declare {result} {symbol}()\n" for result, symbol in primitives)
        with llvm.create_context() as context, llvm.parse_assembly(text + declarations, context) as checked:
            checked.verify()
            module = parse(str(checked))
        given = module.functions["@f"].parameters
        self.names, self.target = {}, NAMED_TARGETS[target]
        parameters = [Node("param", value.type, attr=8 * n) for n, value in enumerate(given)]
        self.function = read_function(module, "@f", parameters, self.names)
        self.signature = Signature("f", (), 0, None, None)
        self.geometry = Geometry((0, 1, 2), int(width), int(rows))
        sizes = {"global_size.0": int(size), "global_size.1": int(rows), "global_size.2": 1}
        self.space = Space(sizes, grouped=False, flat=False, subgroup_size=0)

    def noted(self, of_node=lambda node: "", of_block=lambda block: ""):
        return listing(self.function, self.names, lambda item: (of_block if type(item) is Block else of_node)(item))

    def shapes(self):
        return analyse(self.function, self.geometry, self.space.limits)

    def read(self):
        pass

    def normalise(self):
        normalise(self.function)

    def sink(self):
        sink_common_operations(self.function)

    def origins(self):
        table, names = find_origins(self.function), self.names | {ELSEWHERE: "elsewhere"}
        return self.noted(lambda node: " ".join(sorted(names[origin] for origin in table.get(node, ()))))

    def bounds(self):
        table = BoundsTable(self.function, self.space.limits)
        return self.noted(lambda node: "{} to {}".format(*table[node]) if is_integer(node.type) else "")

    def storage(self):
        storage = place_variables(self.function)
        return f"{storage}\n{self.noted()}"

    def uniformity(self):
        shapes = self.shapes()

        def describe(node):
            shape, check = shapes[node], shapes.checks.get(node)
            words = ["varying" if shape.varying else f"stride {shape.stride}" if shape.by_lane else "uniform"]
            words += (
                ["guarded"] * shape.guarded
                + ["by row"] * shape.by_row
                + [f"checks {check and check.name}"] * bool(check)
            )
            return ", ".join(words) if node.type != "void" else ""

        return self.noted(describe, lambda block: "diverges" * shapes.diverges(block))

    def linearise(self):
        waiting = self.shapes().waiting

        def describe(block):
            places = [self.names.get(other, "?") for other in self.function.blocks if other in waiting[block]]
            return f"masked; others wait at {', '.join(places)}" if places else "all lanes"

        return self.noted(of_block=describe)

    def regions(self):
        regions = split_at_barriers(self.function, self.shapes())
        return "\n".join(f"region {n}\n{listing(region, self.names)}" for n, region in enumerate(regions))

    def cost(self):
        (geometry, *_), reason = choosing.choose_geometries(self.function, self.space, self.target, None)
        return f"{geometry} {reason * (geometry.width == 1)}"

    def emit(self):
        kernel = vectorise(self.function, self.space, self.target, self.geometry.width)
        return write_driver(kernel, self.signature, self.target)

    def structure(self):
        def lines(statements, indent):
            for each in statements:
                block = each if type(each) is Block else getattr(each, "block", None)
                yield indent + " ".join(filter(None, [type(each).__name__, self.names.get(block)]))
                for part in ("body", "yes", "no"):
                    if inner := getattr(each, part, None) if type(each) is not Block else None:
                        yield from [f"{indent}Else"] * (part == "no")
                        yield from lines(inner, indent + "  ")

        return "\n".join(lines(structure(self.function).statements, ""))


def result_of(path):
    text = path.read_text()
    words = re.search(r"^; STEPS: (.*)", text, re.MULTILINE)[1].split()
    steps = Steps(text, **dict(word.split("=") for word in words if "=" in word))
    results = [getattr(steps, word)() for word in words if "=" not in word]
    return results[-1] or steps.noted()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_step(path):
    result = result_of(path)
    done = subprocess.run([sys.executable, "-m", "filecheck", path], input=result, capture_output=True, text=True)
    assert done.returncode == 0, f"{done.stdout}{done.stderr}\n{result}"


if __name__ == "__main__":
    print(result_of(Path(sys.argv[1])))
