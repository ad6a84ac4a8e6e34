"""Steer the CPU code generator into the corners that its cost model seldom picks."""

import random
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

from anyspv.adapters.cpu import guessing, specialiser
from anyspv.codegen.cpu import choosing
from anyspv.codegen.cpu.plan import Geometry
from anyspv.codegen.cpu.target import NAMED_TARGETS, host_target

WIDTHS = (1, 2, 4, 8, 16, 32, 64)


def _instruction_sets():
    """Those that this machine runs, by the bits in their vectors. The widest is the host's own."""
    host = host_target()
    named = (each for each in NAMED_TARGETS.values() if each.triple.partition("-")[0] == host.triple.partition("-")[0])
    narrower = {each.vector_bits: replace(each, triple=host.triple) for each in named}
    return {bits: each for bits, each in narrower.items() if bits < host.vector_bits} | {host.vector_bits: host}


INSTRUCTION_SETS = _instruction_sets()


def target_of(bits):
    """Where the host has no vectors of so many bits, it runs the IR that is written for them."""
    return INSTRUCTION_SETS.get(bits) or replace(host_target(), vector_bits=bits)


def _choosing(geometry, usual=choosing.choose_geometries):
    """Where a kernel uses sub-groups, a pack has to be one."""
    return lambda function, space, *rest: usual(function, space, *rest) if space.subgroup_size else ([geometry], "")


@contextmanager
def shaped(bits=None, geometry=None, assume=None, draft=False):
    """`assume` is "everything" or "nothing" that is known of a launch."""
    with ExitStack() as stack:
        if bits:
            stack.enter_context(patch.object(specialiser, "host_target", lambda: target_of(bits)))
        if geometry:
            stack.enter_context(patch.object(choosing, "choose_geometries", _choosing(Geometry(*geometry))))
        for limit in {None: [], "everything": ["LARGE_LAUNCH"], "nothing": ["MAX_GUESSES", "MAX_MODES"]}[assume]:
            stack.enter_context(patch.object(guessing, limit, 0))
        if draft:
            stack.enter_context(patch.object(specialiser, "LARGE_CODE", 1))
        yield


def random_shape(seed):
    """A width for `build`, and the keywords of `shaped`."""
    rng = random.Random(f"shape {seed}")
    axes = rng.choice([(0, 1, 2), (0, 1, 2), (0, 1, 2), (1, 0, 2), (0, 2, 1)])
    geometry = (axes, *rng.choice([(4, 1), (4, 2), (8, 1), (8, 2), (4, 4), (16, 1), (16, 2), (32, 1)]))
    width, geometry = rng.choice([(None, None), (None, geometry), (rng.choice(WIDTHS), None)])
    return width, {
        "bits": rng.choice([128, 256, 512, host_target().vector_bits]),
        "geometry": geometry,
        "assume": rng.choice([None, None, "everything", "nothing"]),
        "draft": rng.random() < 0.2,
    }
