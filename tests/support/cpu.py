"""Steer the CPU code generator into the corners that its cost model seldom picks."""

import random
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

from anyspv.adapters.cpu import variants
from anyspv.codegen.cpu import cost
from anyspv.codegen.cpu.plan import Geometry
from anyspv.codegen.cpu.target import host_target


def target_of(bits):
    """The host, planned for as if its vectors had `bits`. At 128 an x86 host is held to what every x86-64 has."""
    host = host_target()
    if bits == 128 and host.triple.startswith("x86"):
        return replace(host, cpu="x86-64", features=(), vector_bits=bits)
    return replace(host, vector_bits=bits)


@contextmanager
def shaped(bits=None, geometry=None, assume=None, draft=False):
    """`assume` is "everything" or "nothing" that is known of a launch."""
    with ExitStack() as stack:
        if bits:
            stack.enter_context(patch.object(variants, "host_target", lambda: target_of(bits)))
        if geometry:
            stack.enter_context(patch.object(cost, "choose_geometry", lambda *_: (Geometry(*geometry), "")))
        if assume:
            stack.enter_context(
                patch.object(variants, *{"everything": ("LARGE_LAUNCH", 0), "nothing": ("MAX_GUESSES", 0)}[assume])
            )
        if draft:
            stack.enter_context(patch.object(variants, "LARGE_CODE", 1))
        yield


def random_shape(seed):
    rng = random.Random(f"shape {seed}")
    axes = rng.choice([(0, 1, 2), (0, 1, 2), (0, 1, 2), (1, 0, 2), (0, 2, 1)])
    geometry = (axes, *rng.choice([(4, 1), (4, 2), (8, 1), (8, 2), (4, 4), (16, 1), (16, 2), (32, 1)]))
    return {
        "bits": rng.choice([128, 256, 256, 512]),
        "geometry": rng.choice([None, geometry, geometry, geometry]),
        "assume": rng.choice([None, "everything", "nothing"]),
        "draft": rng.random() < 0.25,
    }
