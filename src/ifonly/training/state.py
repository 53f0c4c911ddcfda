"""Save and restore everything that a training has changed so far, so that it can go on exactly."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from ifonly.models.checkpoints import Checkpoint, Tensors
from ifonly.training.averaging import snapshot


@dataclass
class TrainingState:
    model: nn.Module
    optimizer: Any
    schedule: Any
    scaler: Any  # it scales float16's gradients, and is None in other precisions
    history: list[dict[str, Any]] = field(default_factory=list)
    kept: Tensors = field(default_factory=dict)  # the best weights so far
    best_score: float = -math.inf
    checks_since_best: int = 0
    is_done: bool = False

    @property
    def trainable(self) -> Tensors:
        return {name: weights for name, weights in self.model.named_parameters() if weights.requires_grad}

    def keep_weights(self) -> None:
        self.kept.clear()  # two copies would otherwise be in memory at once
        self.kept = snapshot(self.model)

    def save(self, checkpoint: Checkpoint) -> None:
        groups = {"weights": self.trainable, "random": self._random_states()}
        notes = {
            name: getattr(self, name) for name in ("history", "best_score", "checks_since_best", "is_done")
        }
        if not self.is_done:
            optimizer = self.optimizer.state_dict()
            groups |= {"kept": self.kept} | {
                str(index): tensors for index, tensors in optimizer["state"].items()
            }
            notes["optimizer"], notes["schedule"] = optimizer["param_groups"], self.schedule.state_dict()
            notes["scaler"] = self.scaler.state_dict() if self.scaler else None
        checkpoint.save(groups, notes)

    def restore(self, checkpoint: Checkpoint) -> bool:
        if (found := checkpoint.load()) is None:
            return False
        groups, notes = found
        self.model.load_state_dict(groups["weights"], strict=False)
        self.history, self.best_score = notes["history"], notes["best_score"]
        self.checks_since_best, self.is_done = notes["checks_since_best"], notes["is_done"]
        self.kept = groups.get("kept", {})
        torch.set_rng_state(groups["random"]["cpu"])
        for device, state in groups["random"].items():
            if device != "cpu":
                getattr(torch, device).set_rng_state(state)
        if not self.is_done:
            moments = {int(index): tensors for index, tensors in groups.items() if index.isdigit()}
            self.optimizer.load_state_dict({"state": moments, "param_groups": notes["optimizer"]})
            self.schedule.load_state_dict(notes["schedule"])
            if self.scaler:
                self.scaler.load_state_dict(notes["scaler"])
        return True

    def _random_states(self) -> Tensors:
        device = next(self.model.parameters()).device.type
        own = {} if device == "cpu" else {device: getattr(torch, device).get_rng_state()}
        return {"cpu": torch.get_rng_state(), **own}
