"""Write a region's blocks for one pack, in the order that linearise.py allows.

Phis and the masks of blocks are variables here, which LLVM turns back into registers.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.cpu import collective, guards, memory
from anyspv.codegen.cpu.interleave import find_records
from anyspv.codegen.cpu.operations import host_type, operate
from anyspv.codegen.cpu.pack import EVERY_LANE, Mask, Pack, Parts, index_type, part
from anyspv.codegen.ir import Block, Function, Node, incoming
from anyspv.llvm.ir.constants import FALSE, TRUE, zero
from anyspv.llvm.ir.model import Value

Writer = Callable[[Pack, Node], None]

_LONGEST_BLOCK = 200  # nodes; LLVM's instruction selection takes time quadratic in a block's length


class _PhiPiece(NamedTuple):
    """Where one representation of a phi is kept: its vectors, or its scalars, guards or offsets."""

    table: dict[Node, Parts]
    type: str
    variables: Parts
    compute: Callable[[Node, int], Value]


def _needing_vectors(function: Function, pack: Pack) -> set[Node]:
    """Guarded values that are data, and not only addresses or conditions: their vectors are made once."""
    data = (node for node in function.nodes() if pack.shapes[node].varying or node.op == "save")
    return {arg for node in data for arg in node.args[node.op in ir.MEMORY :] if pack.shapes[arg].guarded}


class RegionWriter:
    def __init__(self, pack: Pack, function: Function, writers: Mapping[str, Writer]) -> None:
        """`writers` handles the operations that depend on the loops around the pack."""
        self.pack, self.out, self.function, self.writers = pack, pack.out, function, writers
        self.waiting = pack.shapes.waiting
        self.order = {block: n for n, block in enumerate(function.blocks)}
        self.labels = {block: self.out.fresh() for block in function.blocks}
        self.used = {value for value, _ in function.uses()}
        self.needing_vectors = _needing_vectors(function, pack)
        self.mask_rows = len(pack.rows_of(*(block.condition for block in function.blocks if block.condition)))
        self.mask_types = [pack.all_set.type] * self.mask_rows + ["i1", "i1"]
        self.masks = {
            block: [self.out.alloca(type_) for type_ in self.mask_types] for block in self.order if self.waiting[block]
        }
        self.phis = {phi: list(self.pieces(phi)) for block in function.blocks for phi in block.phis}

    def write(self) -> None:
        self.out.jump(self.labels[self.function.blocks[0]])
        for block in self.function.blocks:
            self.enter(block)
            self.write_body(block)
            self.leave(block)

    def write_body(self, block: Block) -> None:
        """A record's loads all happen at the first of them, and its stores at the last."""
        records = {node: record for record in find_records(self.pack.shapes, block) for node in record.fields}
        for count, node in enumerate(block.body, 1):
            if count % _LONGEST_BLOCK == 0:
                self.out.next_block()
            if (record := records.get(node)) is None:
                self.write_node(node)
            elif node is list(record.fields)[0 if node.op == "load" else -1]:
                for address in (field.args[0] for field in record.fields):
                    if address not in self.pack.scalars and not self.pack.shapes[address].varying:
                        self.write_node(address)
                memory.write_record(self.pack, record)

    def write_node(self, node: Node) -> None:
        pack = self.pack
        if node.op == "primitive" and node.attr.startswith("subgroup."):
            collective.write_subgroup(pack, node)
        elif node.op in self.writers:
            self.writers[node.op](pack, node)
            if node in pack.shapes.observed:
                guards.observe(pack, node)
        elif node.op in ("load", "store"):
            memory.write_access(pack, node)
        elif node.op == "fence":
            self.out.fence(node.attr.ordering)
        elif node.op not in ir.PURE:
            collective.write_serial(pack, node, node in self.used)
        elif pack.shapes[node].varying:
            pack.vectors[node] = [self.vector_operation(node, row) for row in pack.rows_of(node)]
        else:
            guards.write_strided(pack, node)
            if node in self.needing_vectors:
                pack.vectors[node] = [pack.vector(node, row) for row in pack.rows_of(node)]

    def vector_operation(self, node: Node, row: int) -> Value:
        pack, first = self.pack, node.args[0]
        if node.op in ("ptradd", "select") and not pack.shapes[first].by_lane:
            # With this operand left scalar, LLVM can use it as a gather's base, or choose without a blend.
            args = [pack.scalar(first, row), *(pack.vector(arg, row) for arg in node.args[1:])]
            return self.out.select(*args) if node.op == "select" else self.out.offset(args[0], args[1])
        return operate(self.out, node, [pack.vector(arg, row) for arg in node.args], pack.width)

    def pieces(self, phi: Node) -> Iterator[_PhiPiece]:
        pack, shape = self.pack, self.pack.shapes[phi]
        kinds = [(pack.vectors, pack.vector_type(phi), pack.vector)]
        if not shape.varying and phi not in pack.shapes.observed:
            kinds = [(pack.scalars, host_type(phi.type), pack.scalar)]  # type: ignore[list-item]
        if shape.guarded and phi not in pack.shapes.observed:
            kinds.append((pack.guards, "i1", pack.guard))  # type: ignore[arg-type]
            kinds.append((pack.offsets, host_type(index_type(phi.type), pack.width), self.lane_offsets))  # type: ignore[arg-type]
        for table, type_, compute in kinds:
            yield _PhiPiece(table, type_, [self.out.alloca(type_) for _ in pack.rows_of(phi)], compute)

    def lane_offsets(self, node: Node, row: int) -> Value:
        """Each lane's true distance from the scalar. A loop that adds a uniform step leaves these unchanged."""
        pack = self.pack
        while node.op in ("add", "ptradd") and len(stepped := [a for a in node.args if pack.shapes[a].by_lane]) == 1:
            (node,) = stepped
        if node in pack.offsets:
            return part(pack.offsets[node], row)
        if not pack.shapes[node].guarded:
            return pack.steps(node)
        return pack.distances(node, row)

    def load_mask(self, block: Block) -> Mask:
        *rows, any_lane, all_lanes = map(self.out.load, self.mask_types, self.masks[block])
        return Mask(rows, any_lane, all_lanes)

    def store_mask(self, block: Block, mask: Mask) -> None:
        rows = [part(mask.rows or [self.pack.all_set], row) for row in range(self.mask_rows)]
        for value, variable in zip([*rows, mask.any, mask.all], self.masks[block], strict=True):
            self.out.store(value, variable)

    def enter(self, block: Block) -> None:
        pack, out = self.pack, self.out
        out.start(self.labels[block])
        pack.mask = EVERY_LANE
        if self.waiting[block]:
            mask, body, skip = self.load_mask(block), out.fresh(), out.fresh()
            out.branch(mask.any, body, skip, (1, 1000) if block.rare else ())
            out.start(skip)
            self.go_on(self.waiting[block])
            out.start(body)
            pack.mask = mask._replace(any=TRUE)
        for phi in block.phis:
            for piece in self.phis[phi]:
                piece.table[phi] = [out.load(piece.type, variable) for variable in piece.variables]
            if phi in pack.shapes.observed:
                guards.observe(pack, phi)

    def leave(self, block: Block) -> None:
        pack, out, condition = self.pack, self.out, block.condition
        if condition is None:
            if block.successors:
                self.send(block, [(block.successors[0], pack.mask)])
            return
        if not pack.shapes[condition].varying:
            # Scalar tests usually show that all lanes go one way.
            rows = pack.rows_of(condition)
            holds = out.all_of(pack.guard(condition, row) for row in rows)
            firsts = [pack.scalar(condition, row) for row in rows]
            tests = [out.all_of(firsts), out.binary("xor", out.fold("or", firsts), TRUE)]
            for successor, test in zip(block.successors, tests, strict=True):
                if successor is block.successors[0] or pack.shapes.diverges(block):
                    test = out.all_of([holds, test])
                    with out.when(out.freeze(test) if pack.shapes.diverges(block) else test):
                        self.send(block, [(successor, pack.mask)])
        if not pack.shapes.diverges(block):
            self.send(block, [(block.successors[1], pack.mask)])
            return
        yes_rows, no_rows = [], []
        for row in range(self.mask_rows):
            active = part(pack.mask.rows or [pack.all_set], row)
            yes_rows.append(out.select(out.freeze(pack.vector(condition, row)), active, zero(active.type)))
            no_rows.append(out.binary("xor", active, yes_rows[-1]))
        self.send(block, list(zip(block.successors, map(pack.mask_of, (yes_rows, no_rows)), strict=True)))

    def send(self, block: Block, edges: Sequence[tuple[Block, Mask]]) -> None:
        """Move the lanes of each mask along its edge, then go to wherever is next."""
        others = self.waiting[block]
        for successor, mask in edges:
            for phi in successor.phis:
                self.set_phi(phi, incoming(phi, block), mask if successor in others else EVERY_LANE)
            if successor in self.masks:
                self.store_mask(
                    successor, self.joined(self.load_mask(successor), mask) if successor in others else mask
                )
        self.go_on(others.union(successor for successor, _ in edges))

    def joined(self, earlier: Mask, later: Mask) -> Mask:
        pack = self.pack
        pairs = zip(earlier.rows, later.rows, strict=True)
        union = pack.mask_of([self.out.fold("or", pair) for pair in pairs])
        either = TRUE if later.any == TRUE else union.any
        return Mask(union.rows, either, union.all)

    def set_phi(self, phi: Node, value: Node, mask: Mask) -> None:
        pack, out = self.pack, self.out
        for piece in self.phis[phi]:
            count = len(piece.variables)
            for row, variable in enumerate(piece.variables):
                new = piece.compute(value, row)
                if mask.rows:
                    active = (pack.active if piece.table is pack.vectors else pack.row_is_active)(mask, row, count)
                    new = out.select(active, new, out.load(piece.type, variable))
                out.store(new, variable)

    def go_on(self, places: frozenset[Block]) -> None:
        """Jump to the earliest of the places where lanes stand, first clearing the others that it will consult."""
        following = min(places, key=self.order.__getitem__)
        for block in sorted(self.waiting[following] - places, key=self.order.__getitem__):
            if block in self.masks:
                self.store_mask(block, Mask([zero(self.pack.all_set.type)], FALSE, FALSE))
            for piece in (piece for phi in block.phis for piece in self.phis[phi]):
                for variable in piece.variables:
                    self.out.store(zero(piece.type), variable)
        self.out.jump(self.labels[following])
