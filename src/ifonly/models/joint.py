"""The joint model puts the detection head and the four pointers on one encoder."""

from typing import Any

import torch
from torch import nn

from ifonly.inference.parts import JOINT
from ifonly.models.batching import Batch
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.models.pointers import Pointers
from ifonly.models.stored import EncoderModel


class Joint(EncoderModel):
    """A detector and pointers that share an encoder, each built from its settings. A batch trains one."""

    kind = JOINT

    def __init__(self, encoder: Encoder, detector: dict[str, Any], pointers: dict[str, Any]) -> None:
        super().__init__()
        self.encoder = encoder
        self.detector, self.pointers = Detector(encoder, **detector), Pointers(encoder, **pointers)
        self.head = nn.ModuleDict({model.kind: model.head for model in (self.detector, self.pointers)})

    def settings(self) -> dict[str, Any]:
        return {model.kind: model.settings() for model in (self.detector, self.pointers)}

    def forward(self, batch: Batch) -> torch.Tensor:
        return self._model_for(batch)(batch)

    def loss(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        return self._model_for(batch).loss(logits, batch)

    def _model_for(self, batch: Batch) -> Detector | Pointers:
        # Only the pointers' examples say which tokens may be pointed at.
        return self.pointers if "allowed" in batch else self.detector
