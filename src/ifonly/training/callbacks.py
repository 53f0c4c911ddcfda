"""The base class for changes to the training loop, such as adversarial training or averaged weights."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn


class Callback:
    """Override the methods that you need, and pass an instance to `training.train` in `callbacks`.

    Each training starts with an empty `state`. Keep tensors and numbers there: checkpoints save it.
    """

    state: dict[str, Any]

    def after_backward(self, model: nn.Module, backward: Callable[[], object]) -> None:
        """`backward()` repeats the forward and the backward pass, and adds to the gradients.

        A batch of long sentences goes through the model in parts. This is then called after each part.
        """

    def after_step(self, model: nn.Module) -> None:
        """This is called after the optimiser has changed the weights."""

    @contextmanager
    def around_scoring(self, model: nn.Module) -> Iterator[None]:
        """The weights that the model has in this block are scored, and are the ones that training keeps."""
        yield
