"""A PyTorch operator whose forward and backward passes are kernels: y = x * sigmoid(beta * x), with beta learnt."""

import torch

import anyspv

SOURCE = """
kernel void forward(global T *y, global const T *x, global const T *beta) {
    size_t i = get_global_id(0);
    y[i] = x[i] / (1 + exp(-*beta * x[i]));
}

kernel void backward(global T *dx, global T *dbeta, global const T *dy, global const T *x, global const T *beta) {
    size_t i = get_global_id(0);
    T s = 1 / (1 + exp(-*beta * x[i])), slope = x[i] * s * (1 - s);
    dx[i] = dy[i] * (s + *beta * slope);
    dbeta[i] = dy[i] * x[i] * slope;
}
"""
PROGRAMS = {
    torch.float32: anyspv.build(text=SOURCE, options="-DT=float"),
    torch.float64: anyspv.build(text=SOURCE, options="-DT=double"),
}


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(context, x, beta):
        x = x.contiguous()
        y = torch.empty_like(x)
        PROGRAMS[x.dtype]["forward"](y, x, beta, global_size=x.numel())
        context.save_for_backward(x, beta)
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context, dy):
        x, beta = context.saved_tensors
        dx, dbeta = torch.empty_like(x), torch.empty_like(x)
        PROGRAMS[x.dtype]["backward"](dx, dbeta, dy.contiguous(), x, beta, global_size=x.numel())
        return dx, dbeta.sum()


inputs = torch.randn(5, 7, dtype=torch.float64), torch.tensor(1.5, dtype=torch.float64)
print("gradcheck:", torch.autograd.gradcheck(Swish.apply, [each.requires_grad_() for each in inputs]))
