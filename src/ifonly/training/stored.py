"""A trained model as a folder: the encoder in Hugging Face's format, the head in safetensors."""

from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from ifonly.errors import IfonlyError
from ifonly.files import read_record, write_record
from ifonly.training.encoder import Encoder

FORMAT_VERSION = 1


class EncoderModel(nn.Module):
    """An encoder under a head. A subclass's constructor takes the encoder and its `settings()`."""

    kind: str
    encoder: Encoder
    head: nn.Module

    def settings(self) -> dict[str, Any]:
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        self.encoder.save(folder / "encoder")
        save_file(self.head.state_dict(), folder / "head.safetensors")
        write_record(folder / "head.json", FORMAT_VERSION, {"kind": self.kind, "settings": self.settings()})

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = read_record(folder / "head.json", FORMAT_VERSION)
        if record["kind"] != cls.kind:
            raise IfonlyError(f"{folder} holds a {record['kind']} model, not a {cls.kind} model.")
        try:
            model = cls(Encoder(folder / "encoder"), **record["settings"])
            model.head.load_state_dict(load_file(folder / "head.safetensors"))
        except (OSError, SafetensorError) as error:
            raise IfonlyError(f"The weights in {folder} are missing or damaged: {error}") from None
        return model.eval()
