"""Give local and private variables their places in a thread's scratch memory, so that none is on its stack.

Private storage is indexed by the primitive `item`, out of `items`.
"""

from dataclasses import dataclass

from anyspv.codegen import ir
from anyspv.codegen.cpu.interleave import accessed_type, base_and_distance
from anyspv.codegen.cpu.plan import SCRATCH_ALIGNMENT
from anyspv.codegen.ir import Access, Block, Function, Node, const, expand, verify
from anyspv.codegen.ir.origins import Origins, find_origins
from anyspv.llvm.primitives import LOCAL, PRIVATE
from anyspv.spirv.types import align_up

_PASSING_ADDRESSES = ("ptradd", "phi", "select", "addrspacecast")
_NOTIONAL_ADDRESS = 4096  # of an interleaved variable: any that is aligned and not null


@dataclass
class Storage:
    local_bytes: int = SCRATCH_ALIGNMENT  # idle lanes use the start
    item_bytes: int = 0
    alignment: int = SCRATCH_ALIGNMENT

    def per_item(self, size: int, alignment: int) -> int:
        """Reserve `size` bytes for each work-item. The array of them starts at `items` times the result."""
        start = align_up(self.item_bytes, alignment)
        self.item_bytes = start + size
        return start


def _own_address(block: Block, size: int) -> Node:
    """This work-item's element, in an array at the very start of the storage."""
    storage = block.add(
        "ptradd",
        "ptr",
        block.add("primitive", "ptr", attr="scratch"),
        block.add("primitive", "i64", attr="launch.items_start"),
    )
    item = block.add("primitive", "i64", attr="item")
    return block.add("ptradd", "ptr", storage, block.add("mul", "i64", item, const("i64", size)))


def item_address(block: Block, start: Node, size: int, own: Node | None = None) -> Node:
    """This work-item's element, in an array placed by `Storage.per_item`. `own` is from `_own_address`."""
    own = own or _own_address(block, size)
    return block.add("ptradd", "ptr", own, block.add("mul", "i64", start, block.add("primitive", "i64", attr="items")))


def _is_private(node: Node) -> bool:
    return node.op == "variable" and node.attr.data is None and ir.space_of(node.type) == PRIVATE


def _relax_local_accesses(function: Function, origins: Origins) -> None:
    """One thread runs a whole work-group, so its local memory needs no locks."""
    for node in function.nodes():
        if node.op in ir.MEMORY:
            sources = origins.get(node.args[0]) or [node.args[0]]
            if ir.space_of(node.args[0].type) == LOCAL or all(ir.space_of(source.type) == LOCAL for source in sources):
                node.attr = node.attr._replace(ordering="", volatile=False, contended=node.has_effect)


def _interleaving_grains(function: Function, origins: Origins) -> dict[Node, int]:
    """The private variables whose work-items' copies can be interleaved, with the size of the pieces.

    Then one index across the lanes is one vector load. It takes a variable whose address is only ever
    offset and accessed, in aligned pieces of about one size.
    """
    grains: dict[Node, int] = {}
    widest: dict[Node, int] = {}
    unfit: set[Node] = set()
    for node in function.nodes():
        for position, arg in enumerate(node.args):
            sources = origins.get(arg, frozenset()) if ir.is_pointer(arg.type) else frozenset()
            is_address = node.op in ("load", "store") and position == 0 and not node.attr.ordering
            compared = node.op == "icmp" and all(origins.get(other, sources) == sources for other in node.args)
            if len(sources) > 1 or not (is_address or compared or node.op in _PASSING_ADDRESSES):
                unfit |= sources
            elif is_address:
                size = ir.bits(accessed_type(node)) // 8
                for source in filter(_is_private, sources):
                    grains[source] = min(grains.get(source, 8), size & -size, node.attr.alignment)
                    widest[source] = max(widest.get(source, 0), size if ir.bits(accessed_type(node)) % 8 == 0 else 99)
    return {node: grain for node, grain in grains.items() if node not in unfit and widest[node] <= 2 * grain}


def _interleave(block: Block, node: Node, start: int, grain: int, own: Node) -> Node | None:
    """Write the load or store `node` again, piece by piece. Returns what a load gives."""
    type_, (base, distance) = accessed_type(node), base_and_distance(node.args[0])
    pieces = [type_] if ir.size_of(type_) == grain else [f"i{8 * grain}"] * (ir.size_of(type_) // grain)
    places = range(start + distance, start + distance + ir.size_of(type_), grain)
    if base.op == "variable":
        starts = [const("i64", at) for at in places]
    else:
        notional = block.add("ptrtoint", "i64", base)
        starts = [block.add("add", "i64", notional, const("i64", at - _NOTIONAL_ADDRESS)) for at in places]
    addresses = [item_address(block, each, grain, own) for each in starts]
    if node.op == "load":
        parts = [block.add("load", pieces[0], address, attr=Access(grain)) for address in addresses]
        return expand.regroup(block, parts, [type_])[0]
    for address, part in zip(addresses, expand.regroup(block, node.args[1:], pieces), strict=True):
        block.add("store", "void", address, part, attr=Access(grain))
    return None


def place_variables(function: Function) -> Storage:
    """Replace each variable but the constants by an address."""
    origins, storage = find_origins(function), Storage()
    _relax_local_accesses(function, origins)
    grains = _interleaving_grains(function, origins)
    prologue, starts = Block(), {}
    replacements: dict[Node, Node] = {}
    scratch = prologue.add("primitive", "ptr", attr="scratch")
    owns = {grain: _own_address(prologue, grain) for grain in sorted(set(grains.values()))}
    for leaf in function.leaves():
        if leaf.op == "variable":
            storage.alignment = max(storage.alignment, leaf.attr.alignment)
        if leaf in grains:
            starts[leaf] = storage.per_item(align_up(leaf.attr.size, grains[leaf]), grains[leaf])
            replacements[leaf] = const("ptr", _NOTIONAL_ADDRESS)
        elif _is_private(leaf):
            size = align_up(leaf.attr.size, leaf.attr.alignment)
            # Copies a multiple of the cache's way size apart would evict one another.
            size += max(64, leaf.attr.alignment) if size % 512 == 0 else 0
            replacements[leaf] = item_address(prologue, const("i64", storage.per_item(size, leaf.attr.alignment)), size)
        elif leaf.op == "variable" and leaf.attr.data is None:
            start = align_up(storage.local_bytes, max(leaf.attr.alignment, 64))
            storage.local_bytes = start + leaf.attr.size
            replacements[leaf] = prologue.add("ptradd", "ptr", scratch, const("i64", start))
    for block in function.blocks:
        body, block.body = block.body, []
        for node in body:
            variable = next(iter(origins.get(node.args[0], ())), None) if node.op in ("load", "store") else None
            if variable is None or variable not in grains:
                block.body.append(node)
            elif loaded := _interleave(block, node, starts[variable], grains[variable], owns[grains[variable]]):
                replacements[node] = loaded
    function.blocks[0].body[:0] = prologue.body
    function.substitute(replacements)
    function.remove_dead()
    verify.after("placing variables", function)
    return storage
