"""Save a trained model as a folder, and load it: a head, with a whole encoder or an adapter."""

import dataclasses
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from ifonly.errors import IfonlyError
from ifonly.files import apply_umask_to_weights, write_record
from ifonly.inference.backbones import Backbone
from ifonly.inference.parts import (
    ADAPTER,
    ENCODER,
    FORMAT_VERSION,
    HEAD_RECORD,
    HEAD_WEIGHTS,
    read_head_record,
    settings_of,
)
from ifonly.models.encoder import Encoder


class EncoderModel(nn.Module):
    """An encoder with a head. A subclass's constructor takes the encoder and `settings()`."""

    kind: str
    encoder: Encoder
    head: nn.Module

    def settings(self) -> dict[str, Any]:
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        record = {"kind": self.kind, "settings": self.settings(), "is_causal": self.encoder.is_causal}
        head = self.head.state_dict()
        if self.encoder.has_adapter:
            record["backbone"] = dataclasses.asdict(self.encoder.save_adapter(folder / ADAPTER))
            head = {name: weights.half() for name, weights in head.items()}
        else:
            self.encoder.save(folder / ENCODER)
        save_file(head, folder / HEAD_WEIGHTS)
        apply_umask_to_weights(folder)
        write_record(folder / HEAD_RECORD, FORMAT_VERSION, record)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Load the model in `folder`. From a joint model, take the part that is of this class."""
        settings, record = settings_of(folder, cls.kind), read_head_record(folder)
        try:
            if "backbone" in record:
                encoder = Encoder.from_adapter(Backbone(**record["backbone"]), folder / ADAPTER)
            else:
                encoder = Encoder(folder / ENCODER)
            # Before format version 4, a decoder was trained as an encoder, and so it must be read as one.
            encoder.is_causal = record.get("is_causal", False)
            model, head = cls(encoder, **settings), load_file(folder / HEAD_WEIGHTS)
            prefix = "" if record["kind"] == cls.kind else f"{cls.kind}."
            model.head.load_state_dict({name: head[prefix + name] for name in model.head.state_dict()})
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise IfonlyError(f"The weights in {folder} are missing or damaged: {error}") from None
        return model.eval()
