"""tinygrad, whose kernels are generated for a GPU."""

import os

import numpy as np
from timing import close, job, rng, run_all

os.environ["DEV"] = "CL"
from tinygrad import Context, Tensor, TinyJit, nn


def tensors(*shapes):
    values = [rng.standard_normal(shape, np.float32) for shape in shapes]
    return *values, *(Tensor(each).realize() for each in values)


def compiled(function, *arguments):
    replayed = TinyJit(lambda *given: function(*given).realize())
    return lambda: replayed(*arguments).numpy()


@job
def matmul():
    a, b, *given = tensors((768, 768), (768, 768))
    return compiled(Tensor.matmul, *given), lambda out: close(out, a @ b)


@job
def convolution():
    x, w, *given = tensors((8, 32, 56, 56), (64, 32, 3, 3))
    expected = np.maximum(np.einsum("ncij,ocij->no", x[:, :, :3, :3], w), 0)
    return compiled(lambda x, w: x.conv2d(w).relu(), *given), lambda out: close(out[:, :, 0, 0], expected)


@job
def attention():
    q, k, v, *given = tensors(*[(8, 512, 64)] * 3)
    weights = np.exp(q @ k.transpose(0, 2, 1) / 8)
    expected = weights / weights.sum(2, keepdims=True) @ v
    return compiled(Tensor.scaled_dot_product_attention, *given), lambda out: close(out, expected)


@job
def training():
    x, mixing, given, _ = tensors((512, 256), (256, 10))
    labels, layers = Tensor((x @ mixing).argmax(1).astype("i4")).realize(), [nn.Linear(256, 512), nn.Linear(512, 10)]
    optimiser = nn.optim.Adam(nn.state.get_parameters(layers), 0.01)

    @TinyJit
    def step():
        optimiser.zero_grad()
        loss = layers[1](layers[0](given).relu()).sparse_categorical_crossentropy(labels).backward()
        return loss.realize(*optimiser.schedule_step())

    def work():
        with Context(TRAINING=1):
            return [step().item() for _ in range(10)]

    return work, lambda losses: losses[-1] < losses[0] / 3


run_all()
