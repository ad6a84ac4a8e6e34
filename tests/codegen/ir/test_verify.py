"""The verifier refuses each kind of damage."""

import pytest

from anyspv.codegen.ir import Access, Block, Function, Node, const, verify
from anyspv.codegen.ir.normalise import normalise


def counting():
    """entry → loop → latch → loop, and loop → after, in normal form."""
    entry, loop, latch, after = blocks = [Block() for _ in range(4)]
    index = loop.add_phi("i32", {entry: const("i32", 0), latch: const("i32", 0)})
    index.args[1] = following = loop.add("add", "i32", index, const("i32", 1))
    entry.jump(loop)
    loop.branch(loop.add("icmp", "i1", following, const("i32", 9), attr="ult"), latch, after)
    latch.jump(loop)
    after.add("store", "void", Node("param", "ptr", attr=0), after.add_phi("i32", {loop: following}), attr=Access(4))
    return Function(blocks)


def skip_latch(entry, loop, latch, after, function):
    loop.successors[0] = loop.phis[0].attr[1] = loop
    function.blocks.remove(latch)


DAMAGE = {
    "not those that the entry reaches": lambda entry, loop, latch, after, f: f.blocks.remove(latch),
    "successors do not fit": lambda entry, loop, latch, after, f: setattr(loop, "condition", None),
    "condition is no i1": lambda entry, loop, latch, after, f: setattr(loop, "condition", loop.body[0]),
    "one value for each predecessor": lambda entry, loop, latch, after, f: loop.phis[0].args.pop(),
    "no predecessor": lambda entry, loop, latch, after, f: after.phis[0].attr.__setitem__(0, entry),
    "before its dominator": lambda entry, loop, latch, after, f: f.blocks.insert(1, f.blocks.pop()),
    "stands twice": lambda entry, loop, latch, after, f: after.body.append(after.body[0]),
    "types do not fit": lambda entry, loop, latch, after, f: loop.body[0].args.__setitem__(1, const("i64", 1)),
    "operand does not dominate": lambda entry, loop, latch, after, f: loop.body.reverse(),
    "condition does not dominate": lambda entry, loop, latch, after, f: latch.body.append(loop.body.pop()),
    "not the one return": lambda entry, loop, latch, after, f: f.blocks.insert(2, f.blocks.pop()),
    "preheader and one latch": skip_latch,
    "other than through a phi": lambda entry, loop, latch, after, f: after.body[0].args.__setitem__(1, loop.body[0]),
}


def test_a_sound_function_passes():
    verify.verify(counting(), "nothing", normalised=True)


@pytest.mark.parametrize("fault", DAMAGE)
def test_damage_is_named(fault):
    function = counting()
    DAMAGE[fault](*function.blocks, function)
    with pytest.raises(AssertionError, match=rf"(?s)after damage: .*{fault}.*; here"):
        verify.verify(function, "damage", normalised=True)


def test_the_steps_call_it_in_these_tests():
    function = counting()
    function.blocks[1].body[0].args[1] = const("i64", 1)
    with pytest.raises(AssertionError, match="after normalise"):
        normalise(function)
