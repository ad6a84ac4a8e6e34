"""Blocks, phis and terminators."""

from collections.abc import Iterable, Sequence

from anyspv.codegen.ir import Block, Function, Node, cfg, expand, ssa, verify
from anyspv.codegen.ir.reader.instructions import read_instruction
from anyspv.codegen.ir.reader.layout import scalars
from anyspv.codegen.ir.reader.values import Values
from anyspv.graph import reverse_postorder
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.metadata import Metadata
from anyspv.llvm.ir.types import lanes

_RARE_ODDS = 100


class _FunctionReader:
    def __init__(self, values: Values, labels: Iterable[str], metadata: Metadata) -> None:
        self.values, self.metadata = values, metadata
        self.rare_edges: set[tuple[Block, Block]] = set()
        self.blocks = {label: Block() for label in labels}
        self.ends: dict[str, list[Block]] = {}  # one LLVM block may become several, each with an edge out
        self.phis: list[tuple[Block, ll.Instruction]] = []

    def read_block(self, label: str, code: Sequence[ll.Instruction]) -> None:
        values = self.values
        values.block = self.blocks[label]
        for inst in code[:-1]:
            block, start = values.block, len(values.block.body)
            values.named[inst.name] = self.start_phi(inst) if inst.op == "phi" else read_instruction(values, inst)
            count = lanes(inst.operands[0].type if inst.op == "store" else inst.type) or 1
            position = self.metadata.position(inst.attached("!dbg")) if inst.metadata else None
            for node in block.body[start:] if count > 1 or position else ():
                node.lanes, node.place = count, position.line if position else 0
        self.ends[label] = [values.block]
        self.read_terminator(code[-1], self.ends[label])

    def start_phi(self, inst: ll.Instruction) -> list[Node]:
        self.phis.append((self.values.block, inst))
        return [self.values.block.add_phi(scalar, {}) for scalar in scalars(inst.type)]

    def finish_phi(self, block: Block, inst: ll.Instruction) -> None:
        nodes = self.values[inst.result]
        for label, operand in dict(zip(inst.labels, inst.operands, strict=True)).items():
            for source in self.ends.get(label, ()):
                if block in source.successors:
                    self.values.block = source
                    for node, value in zip(nodes, self.values[operand], strict=True):
                        node.attr.append(source)
                        node.args.append(value)

    def read_terminator(self, inst: ll.Instruction, ends: list[Block]) -> None:
        """`ret` and `unreachable` both end the work-item."""
        block, targets = ends[0], [self.blocks[label] for label in inst.labels]
        if inst.op == "br" and inst.operands:
            block.branch(self.values.scalar(inst.operands[0]), *targets)
            pairs = zip(targets, inst.indices if block.condition else (), strict=False)
            self.rare_edges.update((block, to) for to, weight in pairs if weight * _RARE_ODDS <= sum(inst.indices))
        elif inst.op == "br":
            block.jump(*targets)
        elif inst.op == "switch":
            selector, *cases = map(self.values.scalar, inst.operands)
            tests: dict[Block, Node] = {}
            for case, target in zip(cases, targets[1:], strict=True):
                test = expand.compare(block, "eq", selector, case)
                tests[target] = block.add("or", "i1", tests[target], test) if target in tests else test
            for target, test in tests.items():
                ends.append(Block())
                ends[-2].branch(test, target, ends[-1])
            ends[-1].jump(targets[0])


def read_function(
    module: ll.Module, symbol: str, parameters: Sequence[Node], names: dict[Node | Block, str] | None = None
) -> Function:
    """Its entry block has a name, and its parameters are scalars. `names` is filled with LLVM's, for a listing."""
    source, values = module.functions[symbol], Values(module, read_instruction)
    values.named = {given.name: [node] for given, node in zip(source.parameters, parameters, strict=True)}
    bodies, entry = dict(source.blocks), source.blocks[0].label
    reader = _FunctionReader(values, bodies, Metadata(module))
    for label in reverse_postorder([entry], lambda label: bodies[label][-1].labels):
        reader.read_block(label, bodies[label])
    for phi in reader.phis:
        reader.finish_phi(*phi)
    if names is not None:
        names |= {block: label[1:] for label, block in reader.blocks.items()}
        names |= {nodes[0]: name for name, nodes in reversed(values.named.items()) if name and len(nodes) == 1}
    function = Function(cfg.reachable(reader.blocks[entry]))
    usual = reverse_postorder(
        [function.blocks[0]], lambda block: [to for to in block.successors if (block, to) not in reader.rare_edges]
    )
    for block in set(function.blocks).difference(usual):
        block.rare = True
    ssa.remove_trivial_phis(function)
    function.remove_dead()
    verify.after("reading", function)
    return function
