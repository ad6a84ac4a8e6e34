"""Every format, addressing mode and filter, on every type of image, against the model in support/images.py.

Intel's runtime is held to the model too, which shows that the model is right.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from support import cpu, images
from support.devices import open_device
from support.images import FORMATS, REAL_TYPES, SAMPLERS, component_dtype, suffix
from support.outside import compile_opencl, spirv_val

import anyspv

POINTS = 48
EMULATING = ["cpu", "vulkan", "cuda"]


class Kind(NamedTuple):
    name: str
    shape: tuple[int, ...]
    at: str

    @property
    def arrayed(self):
        return "array" in self.name

    @property
    def formats(self):
        return [(order, type_) for order, type_ in FORMATS if (order == "Depth") == ("depth" in self.name)]

    @property
    def sizes(self):
        """Along each of four coordinates."""
        return np.array([*self.shape[::-1], 1, 1, 1][:4])


FLAT, DEPTH, *OTHERS = KINDS = [
    Kind("2d", (5, 7), "xy"),
    Kind("2d_depth", (4, 3), "xy"),
    Kind("1d", (9,), "x"),
    Kind("1d_buffer", (11,), "x"),
    Kind("1d_array", (3, 6), "xy"),
    Kind("2d_array", (3, 2, 5), "xyzw"),
    Kind("2d_array_depth", (2, 5, 1), "xyzw"),
    Kind("3d", (4, 3, 5), "xyzw"),
]


@cache
def module_of(kind):
    macros = [f"IMAGE=image{kind.name}_t", f"AT={kind.at}", f"DIMENSIONS={kind.name[0]}"]
    macros += [word.upper() for word in ("depth", "buffer") if word in kind.name] + ["ARRAYED"] * kind.arrayed
    return anyspv.load(compile_opencl(Path(__file__).with_name("accesses.cl").read_text(), *(f"-D{m}" for m in macros)))


def build(kind, device):
    program = anyspv.build(module_of(kind), open_device(device))
    spirv_val(program.module)
    return program


class Case:
    """One picture of one format."""

    def __init__(self, program, kind, format_, rng):
        self.program, self.kind, self.format, self.rng = program, kind, format_, rng
        self.picture = images.random_picture(rng, kind.shape, *format_)
        self.emulated = not next(iter(program.module.kernels.values())).images

    def launch(self, name, *arguments, count=POINTS):
        self.program[f"{name}_{suffix(self.format[1])}"](*arguments, global_size=count)

    def assert_reads(self, name, sampler, at):
        out = np.zeros((len(at), 4), component_dtype(self.format[1]))
        given = [] if name == "read" else [sampler]
        self.launch(name, out, anyspv.Image(self.picture, *self.format), *given, at, count=len(at))
        expected = images.sample(self.picture, *self.format, sampler, at, self.kind.arrayed)
        expected = expected[:, [0] * 4] if self.format[0] == "Depth" else expected
        # A normalised value may be 1.5 ULP out. A filter's precision is not defined, and rests on the coordinate's.
        rtol, atol = 1.5 * 2**-23 * (out.dtype.kind == "f"), 1e-5 * (sampler.filter == "linear")
        atol = max(atol, 1e-4 * (self.format[0].startswith("s") and not self.emulated))
        np.testing.assert_allclose(out, expected, rtol, atol, err_msg=f"{name}, {self.format}, {sampler}")
        ends = np.isin(expected, (-1, 0, 1)) & (sampler.filter == "nearest")
        np.testing.assert_array_equal(out[ends], expected[ends])

    def coordinates(self, sampler):
        """Some are on texels' edges and centres, except for a driver, which may round those either way."""
        sizes = self.kind.sizes
        inside = sampler.addressing == "none" and not self.emulated
        at = (
            self.rng.uniform(0.5, sizes - 0.5, (POINTS, 4))
            if inside
            else self.rng.uniform(-1.3, 2.3, (POINTS, 4)) * sizes
        )
        if self.emulated:
            at[::3] = np.round(2 * at[::3]) / 2
            at[0] = -1e-9
        scaled = np.arange(4) < len(self.kind.shape) - self.kind.arrayed
        return np.where(scaled & sampler.normalized, at / sizes, at).astype(np.float32)

    def check_sampler(self, sampler):
        if sampler.filter == "nearest" or self.format[1] in REAL_TYPES:
            self.assert_reads("sample", sampler, self.coordinates(sampler))
        if sampler.filter == "nearest" and not sampler.normalized:
            self.assert_reads("index", sampler, np.floor(self.coordinates(sampler)).astype(np.int32))

    def every_texel(self):
        at = np.zeros((np.prod(self.kind.shape), 4), np.int32)
        at[:, : len(self.kind.shape)] = [index[::-1] for index in np.ndindex(self.kind.shape)]
        return at

    def check_writes(self):
        at, dtype = self.every_texel()[1:], component_dtype(self.format[1])
        if dtype is np.float32:
            values = self.rng.uniform(-1.2, 1.2, at.shape)
            special = [
                0.5 / 255,
                1.5 / 255,
                0.5,
                -0.5,
                1,
                -1,
                7e4,
                -7e4,
                *[np.nan, np.inf, -np.inf, 1e-7] * self.emulated,
            ]
            values.flat[: 3 * len(special) : 3] = special[: len(values.flat[::3])]
        else:
            values = self.rng.integers(-(1 << 31), 1 << 31, at.shape) >> self.rng.integers(0, 32, at.shape)
        values, expected = values.astype(dtype), self.picture.copy()
        expected.reshape(len(at) + 1, -1)[1:] = images.encode(values, *self.format)
        self.launch("write", anyspv.Image(self.picture, *self.format), at, values, count=len(at))
        # A driver may round less exactly.
        rtol, atol = (0, 0) if self.emulated else (2**-10 * (self.format[1] == "half_float"), "norm" in self.format[1])
        np.testing.assert_allclose(
            self.picture.astype(float), expected.astype(float), rtol, atol, err_msg=str(self.format)
        )

    def check(self, samplers):
        for sampler in samplers if "buffer" not in self.kind.name else ():
            self.check_sampler(sampler)
        self.assert_reads("read", anyspv.Sampler(), self.every_texel())
        if not self.format[0].startswith("s"):
            self.check_writes()


def some(rng, choices, count):
    return [choices[n] for n in rng.permutation(len(choices))[:count]]


@pytest.mark.parametrize("kind", [FLAT, DEPTH], ids=lambda kind: kind.name)
@pytest.mark.parametrize("device", EMULATING)
def test_every_format_with_every_sampler(device, kind):
    program, rng = build(kind, device), np.random.default_rng(1)
    with cpu.shaped(assume="nothing"):
        for format_ in kind.formats:
            Case(program, kind, format_, rng).check(SAMPLERS)


@pytest.mark.parametrize("kind", OTHERS, ids=lambda kind: kind.name)
@pytest.mark.parametrize("device", EMULATING)
def test_every_type_of_image_with_every_sampler(device, kind):
    program, rng = build(kind, device), np.random.default_rng(2)
    with cpu.shaped(assume="nothing"):
        for format_ in some(rng, [each for each in kind.formats if each[1] in REAL_TYPES], 4):
            Case(program, kind, format_, rng).check(SAMPLERS)


@pytest.mark.parametrize("bits", [128, 256, 512])
def test_code_made_for_one_format_and_sampler(bits):
    rng = np.random.default_rng(bits)
    with cpu.shaped(bits=bits, assume="everything"):
        for kind in some(rng, KINDS, 6):
            (format_,) = some(rng, kind.formats, 1)
            Case(anyspv.build(module_of(kind)), kind, format_, rng).check(some(rng, SAMPLERS, 2))


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_the_model_on_intels_runtime(kind):
    program, rng = build(kind, "opencl:intel"), np.random.default_rng(3)
    formats = [each for each in kind.formats if each[0] != "ABGR"]
    for format_ in formats if kind is FLAT else some(rng, formats, 4):
        Case(program, kind, format_, rng).check(some(rng, SAMPLERS, 4) if kind is FLAT else SAMPLERS)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
@pytest.mark.parametrize("device", ["cpu", "opencl:intel", "ur:intel"])
def test_queries(device, kind):
    # OpenCL's numbers for the order and the type.
    format_, numbers = (
        (("Depth", "float"), (0x10BD, 0x10DE)) if "depth" in kind.name else (("RG", "snorm_int16"), (0x10B2, 0x10D1))
    )
    picture, out = (
        images.random_picture(np.random.default_rng(4), kind.shape, *format_),
        np.zeros(2 + len(kind.shape), np.int32),
    )
    anyspv.build(module_of(kind), open_device(device))["query"](out, anyspv.Image(picture, *format_), global_size=1)
    assert out.tolist() == [*numbers, *kind.shape[::-1]]
