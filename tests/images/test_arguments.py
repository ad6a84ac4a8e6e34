"""Arrays as images, in Python and on the command line."""

import pickle

import numpy as np
import pytest
from support.cli import run_cli
from support.devices import device_fixture
from support.examples import EXAMPLES

import anyspv

device = device_fixture()

COPY = """kernel void floats(write_only image2d_t out, read_only image2d_t in, sampler_t s) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, read_imagef(in, s, at + (int2)(1, 0)));
}
kernel void integers(global uint *out, read_only image2d_t in) { *out = read_imageui(in, (int2)0).x; }"""
EDGE = anyspv.Sampler()
BYTES = np.arange(24, dtype=np.uint8).reshape(2, 3, 4) * 10


@pytest.mark.parametrize("on_device", [False, True], ids=["host", "device"])
def test_the_format_follows_the_dtype_and_the_kernel(device, on_device):
    program, place = anyspv.build(text=COPY, device=device), device.asarray if on_device else np.asarray
    out, first = place(np.zeros((2, 3, 4), np.float32)), np.zeros(1, np.uint32)
    program["floats"](out, anyspv.Image(place(BYTES), order="bgra"), EDGE, global_size=(3, 2))
    np.testing.assert_allclose(out, BYTES[:, [1, 2, 2]][..., [2, 1, 0, 3]] / 255, rtol=2e-7)
    program["integers"](first, place(BYTES[1:]), global_size=1)
    assert first[0] == 120


def test_checked_mode_and_a_pickled_kernel():
    copy, out = pickle.loads(pickle.dumps(anyspv.build(text=COPY, checked=True)["floats"])), np.ones((2, 3), np.float16)
    copy(out, np.float32([[1, 2, 3], [4, 5, 6]]), anyspv.Sampler(addressing="clamp"), global_size=(3, 2))
    assert out.tolist() == [[2, 3, 0], [5, 6, 0]]


@pytest.mark.parametrize(
    ("given", "sampler", "words"),
    [
        (BYTES[..., :3].copy(), EDGE, "add a channel for alpha"),
        (BYTES.ravel(), EDGE, "height x width"),
        (BYTES[:0], EDGE, "1 to .* texels"),
        (BYTES.astype(float), EDGE, "(?s)holds float64.*float32"),
        (BYTES.astype(np.int32), EDGE, "takes its texels as floats"),
        (BYTES[:, ::2], EDGE, "contiguous"),
        (anyspv.Image(BYTES, type="unorm_int16"), EDGE, "held as uint16"),
        (anyspv.Image(BYTES, order="RG"), EDGE, "give the order RGBA"),
        (None, EDGE, "height x width"),
        (BYTES, 0x10, "anyspv.Sampler"),
    ],
)
def test_a_mismatch_says_what_would_fit(given, sampler, words):
    with pytest.raises(anyspv.ArgumentError, match=words):
        anyspv.build(text=COPY)["floats"](BYTES.copy(), given, sampler, global_size=1)


def test_run_takes_and_saves_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", BYTES)
    words = "--global 3x2 --save saved zeros:unorm_int8 in.npy:BGRA Repeat,nearest,normalized 0"
    assert run_cli("run", EXAMPLES / "swirl.cl", *words.split()).status == 0
    np.testing.assert_array_equal(np.load("saved/out.npy"), BYTES[..., [2, 1, 0, 3]])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("zeros ones smooth", "takes a sampler"),
        ("zeros ones linear,nearest", "takes a sampler"),
        ("zeros ones repeat", "repeat,normalized"),
        ("zeros:RGBA:BGRA ones clamp", "more than one channel order"),
        ("zeros ones:2x2x3 clamp", "alpha"),
        ("null ones clamp", "height x width"),
    ],
)
def test_run_explains_a_wrong_image_or_sampler(words, message):
    done = run_cli("run", EXAMPLES / "swirl.cl", "--global", "2x2", *words.split(), "0")
    assert done.status == 2
    assert message in done.err
