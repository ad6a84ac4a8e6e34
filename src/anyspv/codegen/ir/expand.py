"""Spell LLVM's compound operations with the kernel IR's few, so that no code generator meets them."""

from collections.abc import Callable, Sequence

from anyspv.codegen.ir import Access, Block, Node, bits, const, is_integer, is_pointer

MAX_UNROLLED_COPY = 64  # words


def convert(block: Block, value: Node, type_: str, widen: str = "zext") -> Node:
    """Resize an integer."""
    if value.type == type_:
        return value
    if value.op == "const":
        return const(type_, (value.value or 0) if widen == "sext" else value.attr)
    return block.add("trunc" if bits(type_) < bits(value.type) else widen, type_, value)


def reinterpret(block: Block, value: Node, type_: str) -> Node:
    """The same bits as another type of the same size."""
    if value.type == type_:
        return value
    if value.op == "const":
        return const(type_, value.attr)
    return block.add(
        "ptrtoint" if is_pointer(value.type) else "inttoptr" if is_pointer(type_) else "bitcast", type_, value
    )


def regroup(block: Block, parts: Sequence[Node], types: Sequence[str]) -> list[Node]:
    """A bitcast between vectors: deal the bits of `parts` out to `types`, lowest first."""
    have, want = bits(parts[0].type), bits(types[0])
    if have == want:
        return [reinterpret(block, part, types[0]) for part in parts]
    words = [reinterpret(block, part, f"i{have}") for part in parts]
    results = []
    for start in range(0, want * len(types), want):
        whole = None
        for index in range(start // have, (start + want - 1) // have + 1):
            piece, shift = words[index], index * have - start
            if shift < 0:
                piece = block.add("lshr", piece.type, piece, const(piece.type, -shift))
            piece = convert(block, piece, f"i{want}")
            if shift > 0:
                piece = block.add("shl", piece.type, piece, const(piece.type, shift))
            whole = block.add("or", piece.type, whole, piece) if whole else piece
        assert whole
        results.append(reinterpret(block, whole, types[0]))
    return results


def offset(block: Block, address: Node, amount: Node | int) -> Node:
    if isinstance(amount, int):
        amount = const("i64", amount)
    if amount.value == 0:
        return address
    # Constant offsets stay in one piece, so that neighbouring accesses share a base.
    if amount.op == "const" and address.op == "ptradd" and address.args[1].op == "const":
        address, amount = address.args[0], const("i64", amount.attr + address.args[1].attr)
    return block.add("ptradd", address.type, address, amount)


def compare(block: Block, predicate: str, left: Node, right: Node | int) -> Node:
    return block.add("icmp", "i1", left, const(left.type, right) if isinstance(right, int) else right, attr=predicate)


def with_overflow(block: Block, name: str, left: Node, right: Node) -> list[Node]:
    """`name` is like "uadd". Gives the wrapped result, and whether it overflowed."""
    sign, operation, type_ = name[0], name[1:], left.type
    result = block.add(operation, type_, left, right)
    if name == "uadd":
        return [result, compare(block, "ult", result, left)]
    if name == "usub":
        return [result, compare(block, "ult", left, right)]
    if operation != "mul":
        shrank = compare(block, "slt", result, left)
        should_shrink = compare(block, "slt" if operation == "add" else "sgt", right, 0)
        return [result, block.add("xor", "i1", shrank, should_shrink)]
    wide, widen = f"i{2 * bits(type_)}", "sext" if sign == "s" else "zext"
    exact = block.add("mul", wide, convert(block, left, wide, widen), convert(block, right, wide, widen))
    return [result, compare(block, "ne", exact, convert(block, result, wide, widen))]


def three_way(block: Block, sign: str, type_: str, left: Node, right: Node) -> Node:
    above, below = (convert(block, compare(block, sign + test, left, right), type_) for test in ("gt", "lt"))
    return block.add("sub", type_, above, below)


def float_class(block: Block, value: Node, classes: int) -> Node:
    """llvm.is.fpclass, as tests of which range the bits fall in."""
    width = bits(value.type)
    type_, sign = f"i{width}", 1 << (width - 1)
    normal = 1 << {16: 10, 32: 23, 64: 52}[width]
    infinity, quiet = sign - normal, sign - normal // 2
    raw = reinterpret(block, value, type_)
    magnitude = block.add("and", type_, raw, const(type_, sign - 1))
    positive = [(0, 1), (1, normal), (normal, infinity), (infinity, infinity + 1)]
    ranges = [(magnitude, infinity + 1, quiet), (magnitude, quiet, sign)]
    ranges += [(raw, sign + low, sign + high) for low, high in reversed(positive)]
    ranges += [(raw, low, high) for low, high in positive]
    result = const("i1", 0)
    for bit, (tested, low, high) in enumerate(ranges):
        if classes >> bit & 1:
            inside = compare(block, "ult", block.add("sub", type_, tested, const(type_, low)), high - low)
            result = inside if result.op == "const" else block.add("or", "i1", result, inside)
    return result


def _counted_loop(block: Block, count: Node, body: Callable[[Block, Node], None]) -> Block:
    """Run `body` for each index below `count`; returns the block after the loop."""
    loop, after = Block(), Block()
    block.branch(compare(block, "ne", count, 0), loop, after)
    index = loop.add_phi("i64", {block: const("i64", 0)})
    body(loop, index)
    following = loop.add("add", "i64", index, const("i64", 1))
    index.attr.append(loop)
    index.args.append(following)
    loop.branch(compare(loop, "ne", following, count), loop, after)
    return after


def fill_or_copy(block: Block, name: str, args: Sequence[Node], alignment: int) -> Block:
    """memset, memcpy or memmove, in words of at most four bytes. Returns the block to go on in."""
    target, source, length, volatile = args[:4]
    length = convert(block, length, "i64")
    step = min(alignment, 4, length.attr & -length.attr or 1) if length.op == "const" else 1
    word, access = f"i{8 * step}", Access(step, bool(volatile.attr))
    if is_integer(source.type):
        ones = int.from_bytes(b"\1" * step, "little")
        wide = convert(block, source, word)
        source = (
            const(word, wide.attr * ones) if wide.op == "const" else block.add("mul", word, wide, const(word, ones))
        )

    def fetch(place: Block, at: Node | int) -> Node:
        return source if name == "memset" else place.add("load", word, offset(place, source, at), attr=access)

    if length.op == "const" and length.attr <= MAX_UNROLLED_COPY * step:
        for at, value in [(at, fetch(block, at)) for at in range(0, length.attr, step)]:
            block.add("store", "void", offset(block, target, at), value, attr=access)
        return block
    count = const("i64", length.attr // step) if length.op == "const" else length

    def move_word(place: Block, index: Node) -> None:
        if name == "memmove":  # backwards where going forwards would overwrite what is still to be read
            ahead = compare(place, "ugt", reinterpret(place, target, "i64"), reinterpret(place, source, "i64"))
            mirrored = place.add("add", "i64", count, place.add("xor", "i64", index, const("i64", -1)))
            index = place.add("select", "i64", ahead, mirrored, index)
        at = place.add("mul", "i64", index, const("i64", step))
        place.add("store", "void", offset(place, target, at), fetch(place, at), attr=access)

    return _counted_loop(block, count, move_word)
