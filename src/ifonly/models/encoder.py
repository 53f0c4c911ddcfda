"""Wrap a Hugging Face encoder or decoder, and its tokenizer, as a plain torch module."""

import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import save_file
from torch import nn
from torch.func import functional_call

from ifonly.errors import IfonlyError
from ifonly.inference.backbones import Backbone, local_folder
from ifonly.inference.examples import Example, make_example
from ifonly.inference.parts import ADAPTER_WEIGHTS
from ifonly.models.batching import Batch
from ifonly.models.device import device_type, limit_kernel_cache, precision
from ifonly.models.frozen_outputs import FrozenOutputs, cacheable_layers
from ifonly.models.pretrained import load_pretrained, quietly


class Encoder(nn.Module):
    """Turns tokens into one vector each. `backbone` is a Hugging Face hub name, or a folder.

    With a `lora_rank`, the layers above the frozen ones learn through an adapter of that rank.
    """

    def __init__(
        self,
        backbone: str | Path | Backbone,
        frozen_layers: int = 0,
        dropout: float | None = None,
        lora_rank: int = 0,
    ) -> None:
        super().__init__()
        self._backbone = backbone
        if isinstance(backbone, Backbone):  # the exact files that an adapter was trained on
            folder = backbone.fetch()
            # A tokenizer in an older format has files that the adapter's record does not list.
            source = folder if "tokenizer.json" in backbone.sha256 else local_folder(backbone.name)
            name, revision = backbone.name, backbone.revision
        else:
            source, name, revision = local_folder(str(backbone)), str(backbone), None
        self.tokenizer, self.transformer = load_pretrained(str(source or name), dropout, revision)
        self.width: int = self.transformer.config.hidden_size
        self.depth: int = self.transformer.config.num_hidden_layers
        self._takes_types = "token_type_ids" in inspect.signature(self.transformer.forward).parameters
        self.is_causal = self._ignores_later_tokens(name)
        self._converted_weights: dict[str, torch.Tensor] = {}
        self._cache: FrozenOutputs | None = None
        self._uses_cache = False
        if frozen_layers:
            self.freeze(frozen_layers)
        if lora_rank:
            self.add_adapter(lora_rank)

    @torch.no_grad()
    def _ignores_later_tokens(self, name: str) -> bool:
        """Test whether the backbone is causal, as a decoder is. No setting says so for every architecture."""
        limit_kernel_cache()
        start = self.tokenizer("If we had left earlier")["input_ids"]
        ids = torch.tensor([[*start, last] for last in (10, 20)])  # two texts that differ in their last token
        try:
            tokens = self.transformer(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state
        except (ValueError, TypeError, AttributeError) as error:
            raise IfonlyError(f"The backbone {name!r} cannot encode text alone. The cause: {error}") from None
        return torch.allclose(tokens[0, 0], tokens[1, 0], atol=1e-6)

    @classmethod
    def from_adapter(cls, backbone: Backbone, folder: Path) -> Self:
        """Load the adapter in `folder` over its backbone, ready to train further, without dropout."""
        import peft  # it takes seconds to import, and most runs have no adapter

        encoder = cls(backbone, dropout=0.0)
        encoder._use_adapter(peft.PeftModel.from_pretrained(encoder.transformer, folder, is_trainable=True))
        return encoder

    @property
    def has_adapter(self) -> bool:
        return hasattr(self.transformer, "peft_config")

    def add_adapter(self, rank: int) -> None:
        """Add a LoRA adapter to each linear layer that is not frozen. From now on, only those learn."""
        import peft

        if rank < 1:
            raise IfonlyError(f"lora_rank is {rank}, but must be 0 or more.")
        targets = [
            name
            for name, module in self.transformer.named_modules()
            if isinstance(module, nn.Linear) and module.weight.requires_grad and not name.startswith("pooler")
        ]
        self._check_adapter_reaches_layers()
        config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets)
        self._use_adapter(peft.get_peft_model(self.transformer, config))

    def _use_adapter(self, transformer: Any) -> None:
        self.transformer = transformer
        for module in transformer.modules():
            if hasattr(module, "cast_input_dtype_enabled"):
                # peft would convert each input to float32, only for autocast to convert it back.
                module.cast_input_dtype_enabled = False

    def _check_adapter_reaches_layers(self) -> None:
        """Refuse a backbone that has many weights outside linear layers, as XLNet and GPT-2 have."""
        sizes = Counter[str]()  # the trainable weights in each class of module
        for module in self.transformer.modules():
            own = (weights for weights in module.parameters(recurse=False) if weights.requires_grad)
            if not isinstance(module, nn.Embedding):
                kind = "Linear" if isinstance(module, nn.Linear) else type(module).__name__
                sizes[kind] += sum(weights.numel() for weights in own)
        if sizes.pop("Linear", 0) < 5 * sizes.total():
            raise IfonlyError(
                f"An adapter cannot train this backbone: it reaches only linear layers, and would skip each "
                f"{sizes.most_common(1)[0][0]}. Set lora_rank to 0, or choose another backbone."
            )

    def save_adapter(self, folder: Path) -> Backbone:
        """Write the adapter alone, in peft's format and in float16. Return how to find its backbone again."""
        import peft

        backbone, config = self._backbone, self.transformer.active_peft_config
        if not isinstance(backbone, Backbone):
            backbone = Backbone.as_loaded(str(backbone))
        config.base_model_name_or_path, config.revision = backbone.name, backbone.revision
        config.target_modules = sorted(config.target_modules)  # a set would be written in any order
        config.save_pretrained(folder)
        weights = peft.get_peft_model_state_dict(self.transformer, save_embedding_layers=False)
        save_file({name: tensor.half().cpu() for name, tensor in weights.items()}, folder / ADAPTER_WEIGHTS)
        return backbone

    def tokenize(self, texts: Sequence[str], max_length: int, **options: Any) -> Any:
        """Encode `texts`, cut at `max_length` or the backbone's own limit."""
        return self.tokenizer(
            # A decoder adds no special tokens, so an empty text would have no token at all.
            [text or " " for text in texts] if self.is_causal else list(texts),
            max_length=min(max_length, self.tokenizer.model_max_length),
            return_token_type_ids=True,
            **{"truncation": True, **options},
        )

    def example(self, encoding: Any, row: int) -> Example:
        """Turn one row of `tokenize`'s result into a model's input."""
        ids, types = encoding["input_ids"][row], encoding["token_type_ids"][row]
        return make_example(ids, types, self.tokenizer.cls_token_id, self.is_causal)

    def forward(self, batch: Batch, every_layer: bool = False, lowest_layer: int = 1) -> torch.Tensor:
        """Return the last layer's vectors; or those of every layer from `lowest_layer` up, stacked.

        Layers count from 1. The cache of frozen layers holds only the highest one's vectors, so it is not
        used if a lower one is asked for.
        """
        cache = self._cache if self._uses_cache else None
        if cache and not (every_layer and lowest_layer < len(cache.frozen)):
            output = cache.run_upper_layers(partial(self._run, every_layer=True), batch)
        else:
            output = self._run(batch, every_layer)
        return torch.stack(output.hidden_states[lowest_layer:]) if every_layer else output.last_hidden_state

    def _run(self, batch: Batch, every_layer: bool) -> Any:
        # GPT-2 would read a token type as one more word, and add it to every token.
        has_types = self._takes_types and not self.is_causal and "token_type_ids" in batch
        fields = ["input_ids", "attention_mask"] + (["token_type_ids"] if has_types else [])
        inputs = {field: batch[field] for field in fields} | {"output_hidden_states": every_layer}
        if self._converted_weights and torch.is_autocast_enabled("cpu"):
            return functional_call(self.transformer, self._converted_weights, (), inputs, tie_weights=False)
        return self.transformer(**inputs)

    @contextmanager
    def speeding_up(self, epochs: Sequence[Sequence[Example]] = ()) -> Iterator[None]:
        """On a CPU, do the frozen part's work only once. Its weights must not change in this block.

        Its linear layers get copies in bfloat16, which autocast would otherwise make in every pass. The
        frozen layers' output is cached too: a training gives its `epochs` for that.
        """
        before, is_cpu = (self._converted_weights, self._uses_cache), device_type() == "cpu"
        if is_cpu and precision() == "bfloat16" and not self._converted_weights:
            self._converted_weights = {
                f"{name}.weight": module.weight.bfloat16()
                for name, module in self.transformer.named_modules()
                if isinstance(module, nn.Linear) and not module.weight.requires_grad
            }
        self._uses_cache = is_cpu and self._prepare_cache(epochs)
        try:
            yield
        finally:
            self._converted_weights, self._uses_cache = before

    def _prepare_cache(self, epochs: Sequence[Sequence[Example]]) -> bool:
        """Return whether any layer can be cached. An earlier training's cache stays, if it still fits."""
        layers = self.layers()
        if self.is_causal or not (frozen := cacheable_layers(self.transformer, layers)):
            return False
        parts = (self.transformer.embeddings, *frozen)
        sums = [weights.sum().item() for part in parts for weights in part.parameters()]
        identity = f"{self.transformer.config} {sums}"
        if self._cache is None or self._cache.identity != identity:
            self._cache = FrozenOutputs(frozen, layers[len(frozen) :], self.width, identity)
        for examples in epochs:
            self._cache.plan(examples)
        return True

    def save(self, folder: Path) -> None:
        """Write a folder that plain transformers can load."""
        with quietly():
            # The original format would give BERT's weights their old names, which the ONNX graph lacks.
            self.transformer.save_pretrained(folder, save_original_format=False)
            self.tokenizer.save_pretrained(folder)

    def freeze(self, count: int) -> None:
        """Freeze the embeddings and the lowest `count` layers, so that they need no backward pass."""
        if not 0 < count <= self.depth:
            raise IfonlyError(f"frozen_layers is {count}, but this backbone has {self.depth} layers.")
        embeddings = getattr(self.transformer, "embeddings", None) or self.transformer.get_input_embeddings()
        for module in (embeddings, *self.layers()[:count]):
            module.requires_grad_(False)

    def layers(self) -> list[nn.Module]:
        """List the layers from the lowest up. ALBERT repeats one shared layer, so it has none here."""
        lists = (module for module in self.transformer.modules() if isinstance(module, nn.ModuleList))
        return next((list(modules) for modules in lists if len(modules) == self.depth), [])


def speeding_up(model: nn.Module, epochs: Sequence[Sequence[Example]] = ()) -> AbstractContextManager[None]:
    """Apply `Encoder.speeding_up` to the model's encoder, if it has one."""
    encoder = getattr(model, "encoder", None)
    return encoder.speeding_up(epochs) if isinstance(encoder, Encoder) else nullcontext()
