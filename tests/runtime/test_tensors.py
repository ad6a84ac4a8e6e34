"""PyTorch's tensors, and arrays whose axes are in another order."""

import re
import runpy

import numpy as np
import pytest
from support.examples import EXAMPLES
from support.outside import missing

import anyspv

SOURCE = "kernel void k(global float *out, global float *in) { out[get_global_id(0)] = 2 * in[get_global_id(0)]; }"


@pytest.fixture(scope="module")
def torch():
    try:
        import torch
    except ImportError:
        missing("PyTorch")
    return torch


@pytest.fixture(scope="module")
def double():
    return anyspv.build(text=SOURCE)["k"]


def test_a_tensor_that_requires_grad_may_be_read(torch, double):
    out, weights = torch.zeros(4), torch.nn.Parameter(torch.arange(5.0))
    loss = (weights * weights).sum()

    double(out, weights[1:], global_size=4)

    assert out.tolist() == [2, 4, 6, 8]
    loss.backward()


def test_it_may_be_written_only_under_no_grad(torch, double):
    weights = torch.zeros(4, requires_grad=True)
    loss = (weights * weights).sum()

    with pytest.raises(anyspv.ArgumentError, match=r"(?s)argument 0 .*requires grad.*no_grad"):
        double(weights, torch.ones(4), global_size=4)
    with torch.no_grad():
        double(weights, torch.ones(4), global_size=4)

    assert weights.tolist() == [2] * 4
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_what_is_not_plain_memory_is_refused(torch, double):
    for odd in (
        torch.ones(4, device="meta"),
        torch.ones(4).to_sparse(),
        torch.ones(4).double(),
        torch._neg_view(torch.ones(4)),
    ):
        with pytest.raises(anyspv.ArgumentError, match="argument 1"):
            double(torch.zeros(4), odd, global_size=4)


def test_two_maps_of_one_file_alias(torch, tmp_path):
    source = "kernel void k(global int *a, global int *b) { a[0] = 1; b[0] = 2; a[1] = a[0]; }"
    np.zeros(2, "i4").tofile(path := tmp_path / "file")
    a, b = (torch.from_file(str(path), shared=True, size=2, dtype=torch.int32) for _ in "ab")

    anyspv.build(text=source)["k"](a, b, global_size=1)

    assert a.tolist() == [2, 2]


def view_in_remedy(double, name, value):
    with pytest.raises(anyspv.ArgumentError, match="axes in another order") as caught:
        double(value, np.ones(120, "f4"), global_size=120)
    view = re.search(r"pass (\S+(?: \d\S*)*), which", caught.value.remedy)[1]
    double(eval(view, {name: value}), np.ones(120, "f4"), global_size=120)
    assert (value == 2).all()
    return view


def test_the_remedy_has_the_view_of_an_array(double):
    assert view_in_remedy(double, "array", np.zeros((4, 5, 6), "f4", order="F")) == "array.T"
    assert view_in_remedy(double, "array", np.zeros((4, 5, 6), "f4").transpose(1, 2, 0)) == "array.transpose(2, 0, 1)"


def test_the_remedy_has_the_view_of_a_tensor(torch, double):
    channels_last = torch.zeros(2, 3, 4, 5).to(memory_format=torch.channels_last)
    assert view_in_remedy(double, "tensor", channels_last) == "tensor.permute(0, 2, 3, 1)"
    assert view_in_remedy(double, "tensor", torch.zeros(10, 12).T) == "tensor.T"


def test_the_example_operator(torch, capsys):
    runpy.run_path(EXAMPLES / "torch_operator.py")
    assert capsys.readouterr().out == "gradcheck: True\n"
