"""Blocks, phis and terminators of one function in LLVM's text."""

import re
from collections.abc import Mapping, Sequence

from anyspv.codegen import cfg, ssa
from anyspv.codegen.ir import Block, Function, Node
from anyspv.codegen.reader import expand
from anyspv.codegen.reader.instructions import read_instruction
from anyspv.codegen.reader.syntax import Tokens, Type, scalars
from anyspv.codegen.reader.values import Values
from anyspv.graph import reverse_postorder

_LABEL = re.compile(r"^([-\w.$]+):.*$", re.MULTILINE)
_TARGET = re.compile(r"label (%[-\w.$]+)")
_WEIGHTS = re.compile(r'^(!\d+) = !\{!"branch_weights", (?:!"expected", )?i32 (\d+), i32 (\d+)\}$', re.MULTILINE)
_RARE_ODDS = 100
_NAME = re.compile(r"%[-\w.$]+(?=,|\))")


class _FunctionReader:
    def __init__(self, values: Values, labels: Sequence[str], weights: Mapping[str, Sequence[int]]) -> None:
        self.values, self.weights = values, weights
        self.rare_edges: set[tuple[Block, Block]] = set()
        self.blocks = {label: Block() for label in labels}
        self.ends: dict[str, list[Block]] = {}  # one LLVM block may become several, each with an edge out
        self.phis: list[tuple[Block, Type, Tokens, list[Node]]] = []

    def read_block(self, label: str, text: str) -> None:
        values = self.values
        values.block = self.blocks[label]
        lines = text.replace("\n    ", " ").replace("\n  ]", " ]").split("\n")  # a switch spans lines
        *body, terminator = (Tokens(line) for line in lines if line)
        for tokens in body:
            name = tokens.next() if tokens.items[1] == "=" else ""
            tokens.accept("=")
            op = tokens.next()
            values.named[name] = self.start_phi(tokens) if op == "phi" else read_instruction(values, tokens, op)
        self.ends[label] = [values.block]
        self.read_terminator(terminator, self.ends[label])

    def start_phi(self, tokens: Tokens) -> list[Node]:
        tokens.words_before_type()
        type_, block = tokens.type(), self.values.block
        nodes = [block.add_phi(scalar, {}) for scalar in scalars(type_)]
        self.phis.append((block, type_, tokens, nodes))
        return nodes

    def finish_phi(self, block: Block, type_: Type, tokens: Tokens, nodes: list[Node]) -> None:
        while tokens.accept("["):
            start = tokens.at
            depth = 1
            while depth:
                depth += {"[": 1, "]": -1}.get(tokens.next(), 0)
            end = tokens.at
            for source in self.ends.get(tokens.items[end - 2], ()):
                if block in source.successors and nodes and source not in nodes[0].attr:
                    tokens.at, self.values.block = start, source
                    for node, value in zip(nodes, self.values.value(tokens, type_), strict=True):
                        node.attr.append(source)
                        node.args.append(value)
            tokens.at = end
            tokens.accept(",")

    def target(self, tokens: Tokens) -> Block:
        tokens.expect("label")
        block = self.blocks[tokens.next()]
        tokens.accept(",")
        return block

    def read_terminator(self, tokens: Tokens, ends: list[Block]) -> None:
        """`ret` and `unreachable` both end the work-item."""
        op, block = tokens.next(), ends[0]
        if op == "br" and tokens.peek() == "label":
            block.jump(self.target(tokens))
        elif op == "br":
            block.branch(self.values.scalar(tokens), self.target(tokens), self.target(tokens))
            if "!prof" in tokens.items and block.condition:
                weights = self.weights.get(tokens.items[tokens.items.index("!prof") + 1], (1, 1))
                pairs = zip(block.successors, weights, strict=True)
                self.rare_edges.update((block, to) for to, weight in pairs if weight * _RARE_ODDS <= sum(weights))
        elif op == "switch":
            selector, default = self.values.scalar(tokens), self.target(tokens)
            tokens.expect("[")
            tests: dict[Block, Node] = {}
            while not tokens.accept("]"):
                test, target = expand.compare(block, "eq", selector, self.values.scalar(tokens)), self.target(tokens)
                tests[target] = block.add("or", "i1", tests[target], test) if target in tests else test
            for target, test in tests.items():
                ends.append(Block())
                ends[-2].branch(test, target, ends[-1])
            ends[-1].jump(default)


def read_function(text: str, symbol: str, parameters: Sequence[Node]) -> Function:
    """Read `@symbol` from a printed module. Its entry block has a name, and its parameters are scalars."""
    header = re.search(rf"^define .*@{re.escape(symbol)}(\(.*)\n", text, re.MULTILINE)
    assert header
    pieces = _LABEL.split(text[header.end() : text.index("\n}\n", header.end())])
    bodies = {f"%{label}": body for label, body in zip(pieces[1::2], pieces[2::2], strict=True)}
    values = Values(text[: header.start()])
    values.named = {name: [node] for name, node in zip(_NAME.findall(header[1]), parameters, strict=True)}
    weights = {name: (int(yes), int(no)) for name, yes, no in _WEIGHTS.findall(text, header.end())}
    reader, entry = _FunctionReader(values, list(bodies), weights), next(iter(bodies))
    for label in reverse_postorder([entry], lambda label: _TARGET.findall(bodies[label])):
        reader.read_block(label, bodies[label])
    for phi in reader.phis:
        reader.finish_phi(*phi)
    function = Function(cfg.reachable(reader.blocks[entry]))
    usual = reverse_postorder(
        [function.blocks[0]], lambda block: [to for to in block.successors if (block, to) not in reader.rare_edges]
    )
    for block in set(function.blocks).difference(usual):
        block.rare = True
    ssa.remove_trivial_phis(function)
    function.remove_dead()
    return function
