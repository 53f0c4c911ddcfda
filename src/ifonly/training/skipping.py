"""Speed up the backward pass, which is over half of a training step, by skipping small gradients.

`drop_small_rows` zeroes the gradient of most sentences that the model already gets right, and
`SkippingLinear` leaves tokens without a gradient out of its matrix products.
"""

from typing import Any

import torch
from torch import nn


def drop_small_rows(gradient: torch.Tensor, floor: float) -> torch.Tensor:
    """Randomly set each row with a norm below `floor` to zero or scale it to `floor`, keeping its mean."""
    keep_rates = (gradient.reshape(len(gradient), -1).norm(dim=1) / floor).clamp(max=1)
    weights = torch.where(torch.rand_like(keep_rates) < keep_rates, 1 / keep_rates, 0)
    return gradient * weights.reshape(-1, *[1] * (gradient.ndim - 1))


class SkippingLinear(nn.Linear):
    """Gives `nn.Linear`'s result and gradient. It also skips padding, and tokens that no head reads."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.device.type != "cpu" or not torch.is_grad_enabled():
            return super().forward(inputs)
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else inputs.dtype
        bias = None if self.bias is None else self.bias.to(dtype)
        return _Linear.apply(inputs.to(dtype), self.weight.to(dtype), bias)


def use_skipping_linears(model: nn.Module) -> None:
    """Change the class of each plain linear layer in place; the weights and their names stay."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = SkippingLinear


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> Any:
        ctx.save_for_backward(inputs, weight)
        return nn.functional.linear(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        inputs, weight = ctx.saved_tensors
        by_token, flat_inputs = gradient.reshape(-1, len(weight)), inputs.reshape(-1, inputs.shape[-1])
        # The test is not `> 0`, so that a NaN propagates and is noticed.
        nonzero = (torch.linalg.vector_norm(by_token, dim=1) != 0).nonzero().squeeze(1)
        kept = by_token.index_select(0, nonzero)
        needs_inputs, needs_weight, needs_bias = ctx.needs_input_grad
        for_inputs = None
        if needs_inputs:
            for_inputs = torch.zeros_like(flat_inputs).index_copy_(0, nonzero, kept @ weight)
            for_inputs = for_inputs.reshape(inputs.shape)
        for_weight = kept.T @ flat_inputs.index_select(0, nonzero) if needs_weight else None
        return for_inputs, for_weight, kept.sum(dim=0) if needs_bias else None
