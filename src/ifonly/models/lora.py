"""Train LoRA adapters with peft: the backbone stays fixed, and linear layers learn low-rank corrections."""

from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from torch import nn

from ifonly.inference.parts import ADAPTER_WEIGHTS


def with_new_adapter(transformer: nn.Module, rank: int) -> Any:
    """Wrap `transformer`, with an adapter on each linear layer that is not frozen."""
    import peft  # seconds to import, and most runs have no adapter

    targets = [
        name
        for name, module in transformer.named_modules()
        if isinstance(module, nn.Linear) and module.weight.requires_grad and not name.startswith("pooler")
    ]
    return peft.get_peft_model(
        transformer, peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets)
    )


def with_saved_adapter(transformer: nn.Module, folder: Path) -> Any:
    import peft

    return peft.PeftModel.from_pretrained(transformer, folder, is_trainable=True)


def save_adapter(wrapped: Any, backbone: str, folder: Path) -> None:
    """Write peft's own format, in float16, which halves the size."""
    import peft

    config = wrapped.active_peft_config
    config.base_model_name_or_path = backbone
    config.target_modules = sorted(config.target_modules)  # a set would be written in any order
    config.save_pretrained(folder)
    weights = peft.get_peft_model_state_dict(wrapped, save_embedding_layers=False)
    save_file({name: tensor.half().cpu() for name, tensor in weights.items()}, folder / ADAPTER_WEIGHTS)
