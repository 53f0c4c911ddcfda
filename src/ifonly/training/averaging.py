"""Average the weights that a model had at several points of one training."""

from collections.abc import Sequence

import torch
from torch import nn

from ifonly.models.checkpoints import Tensors


def snapshot(model: nn.Module) -> Tensors:
    """Copy the weights that learn. The frozen ones are the same at every point."""
    learning = {name: weights for name, weights in model.named_parameters() if weights.requires_grad}
    return {name: weights.detach().to("cpu", copy=True) for name, weights in learning.items()}


def load_mean(model: nn.Module, snapshots: Sequence[Tensors]) -> None:
    means = {name: torch.stack([taken[name] for taken in snapshots]).mean(dim=0) for name in snapshots[0]}
    model.load_state_dict(means, strict=False)
