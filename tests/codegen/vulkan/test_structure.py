"""A structured tree must visit the same blocks as its graph, whichever way each branch goes."""

import contextlib
import random

import pytest

import anyspv
from anyspv.codegen.ir import Block, Function, Node
from anyspv.codegen.ir.normalise import normalise
from anyspv.codegen.vulkan import structure


def graph(targets):
    """Block n marks its visit, and goes to one of `targets[n]`."""
    blocks = [Block() for _ in targets]
    for n, (block, following) in enumerate(zip(blocks, targets, strict=True)):
        block.add("primitive", "void", attr=n)
        if len(following) == 2:
            block.branch(block.add("primitive", "i1", attr="coin"), *(blocks[target] for target in following))
        else:
            block.successors = [blocks[target] for target in following]
    return Function(blocks)


class Enough(Exception):
    pass


class Walk:
    """Interprets a tree. The nth coin is decided by the seed and by how many blocks came before."""

    def __init__(self, tree, seed):
        self.tree, self.seed, self.marks, self.values, self.heading = tree, seed, [], {}, None

    def value(self, node: Node):
        return node.attr if node.op == "const" else self.values[node]

    def step(self, node):
        match node.op:
            case "primitive" if node.attr != "coin":
                self.marks.append(node.attr)
                if len(self.marks) == 60:
                    raise Enough
            case "primitive":
                self.values[node] = coin(self.seed, len(self.marks))
            case "set":
                self.values["variable", node.attr] = self.value(node.args[0])
            case "get":
                self.values[node] = self.values.get(("variable", node.attr))
            case "icmp":
                self.values[node] = self.value(node.args[0]) == self.value(node.args[1])

    def leaves_loop(self, statements):
        for statement in statements:
            inner = []
            match statement:
                case Block(body=body):
                    for node in body:
                        self.step(node)
                case structure.Announce(target) if target in self.tree.tested:
                    self.heading = target
                case structure.If(block, yes, no):
                    inner = yes if self.value(block.condition) else no
                case structure.Guard(target, body, or_later):
                    inner = body if self.heading == target or (or_later and self.heading > target) else []
                case structure.Loop(body):
                    while not self.leaves_loop(body):
                        pass
                case structure.Break():
                    return True
            if self.leaves_loop(inner):
                return True
        return False


def coin(seed, step):
    return hash((seed, step)) >> 9 & 1


def path_through(targets, seed):
    path = [0]
    while targets[path[-1]] and len(path) < 60:
        following = targets[path[-1]]
        path.append(following[0 if coin(seed, len(path)) else -1])
    return path


def tree_of(targets):
    normalise(function := graph(targets))
    return structure.structure(function)


@pytest.mark.parametrize("depth", [32, 2, 0])
def test_random_graphs(depth, monkeypatch):
    monkeypatch.setattr(structure, "MAX_IF_DEPTH", depth)
    rng = random.Random(depth)
    for _ in range(100):
        size = rng.randint(3, 14)
        ahead = [range(1, size) if rng.random() < 0.4 else range(n + 1, size) for n in range(size - 1)]
        targets = [[rng.choice(choices) for _ in range(rng.choice([1, 2, 2]))] for choices in ahead] + [[]]
        tree = tree_of(targets)
        for seed in range(5):
            walk = Walk(tree, seed)
            with contextlib.suppress(Enough):
                walk.leaves_loop(tree.statements)
            assert walk.marks == path_through(targets, seed), targets


@pytest.mark.parametrize(
    "targets",
    [
        pytest.param([[1, 2], [3], [3], []], id="if-else"),
        pytest.param([[1, 3], [2, 3], [3], []], id="and"),
        pytest.param([[1], [2, 4], [3, 4], [1], []], id="loop-with-break"),
    ],
)
def test_ordinary_shapes_need_no_guard(targets):
    assert tree_of(targets).tested == set()


def nesting(statements):
    inner = [part for statement in statements for part in getattr(statement, "__dict__", {}).values()]
    return 1 + max((nesting(part) for part in inner if isinstance(part, list)), default=0)


def test_a_long_chain_of_ifs_stays_shallow():
    count = 1200  # SPIR-V allows 1023 levels

    tree = tree_of([[n + 1, count] for n in range(count)] + [[]])

    assert nesting(tree.statements) <= structure.MAX_IF_DEPTH + 3


def test_loops_nested_too_deep_are_refused():
    depth = structure.MAX_LOOP_DEPTH + 1
    going_in, coming_out = ([n + 1] for n in range(depth + 1)), ([depth - n, depth + n + 2] for n in range(depth))

    with pytest.raises(anyspv.UnsupportedError, match="nests loops"):
        tree_of([*going_in, *coming_out, []])
