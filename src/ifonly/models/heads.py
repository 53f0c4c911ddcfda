"""The two papers' heads. Each turns a sentence's token vectors into one logit, and ignores padding."""

from collections.abc import Callable, Sequence

import torch
from torch import nn

from ifonly.errors import IfonlyError
from ifonly.models.batching import Batch

POOLINGS = ("cls", "mean", "max")
MIXED = ("mix_cls", "mix_cnn")  # these read every layer
HEADS = (*POOLINGS, "cnn", "ngrams", *MIXED)


def build_head(name: str, width: int, depth: int, trigram_count: int = 0) -> nn.Module:
    if name in POOLINGS:
        return PooledHead(width, name)
    if name == "cnn":
        return CnnHead(width)
    if name == "ngrams":
        if not trigram_count:
            raise IfonlyError("The ngrams head needs trigrams: pass it those of commonest_trigrams.")
        return NgramHead(width, trigram_count)
    if name in MIXED:
        return MixedHead(width, depth, use_cnn=name == "mix_cnn")
    raise IfonlyError(f"head is {name!r}, but must be one of: {', '.join(HEADS)}.")


def classification_token(tokens: torch.Tensor, batch: Batch) -> torch.Tensor:
    """Pick the vector that summarises each sentence. In a decoder, that is the last token's."""
    # This avoids len(), which an exported graph would keep as a constant.
    return tokens[torch.arange(tokens.shape[0], device=tokens.device), batch["cls_index"]]


class PooledHead(nn.Module):
    """Pools the tokens into one vector. A dense layer with tanh leads from it to one logit."""

    def __init__(self, width: int, pooling: str) -> None:
        super().__init__()
        self.pooling = pooling
        self.layers = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))

    def forward(self, tokens: torch.Tensor, batch: Batch) -> torch.Tensor:
        is_real = batch["attention_mask"].bool()[..., None]  # (sentences, tokens, 1)
        if self.pooling == "cls":
            pooled = classification_token(tokens, batch)
        elif self.pooling == "mean":
            pooled = (tokens * is_real).sum(dim=1) / is_real.sum(dim=1)
        else:
            pooled = tokens.masked_fill(~is_real, -torch.inf).amax(dim=1)
        return self.layers(pooled).squeeze(-1)  # (sentences, width) -> (sentences,)


class CnnHead(nn.Module):
    """Kim's CNN has filters of several widths, and keeps each one's strongest match in the sentence."""

    def __init__(
        self,
        width: int,
        filter_widths: Sequence[int] = (3, 4, 5),
        filters: int = 100,
        dropout: float = 0.5,
        activation: Callable[[torch.Tensor], torch.Tensor] = torch.relu,
    ) -> None:
        super().__init__()
        # With full padding, even a sentence that is shorter than a filter has a match.
        self.convolutions = nn.ModuleList(
            nn.Conv1d(width, filters, size, padding=size - 1) for size in filter_widths
        )
        self.activation = activation
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(filters * len(filter_widths), 1))

    def forward(self, tokens: torch.Tensor, batch: Batch) -> torch.Tensor:
        mask = batch["attention_mask"]
        channels, padding = (tokens * mask[..., None]).transpose(1, 2), mask.shape[1] - mask.sum(dim=1)
        strongest = []
        for convolution in self.convolutions:
            matches = convolution(channels)  # (sentences, filters, places)
            count = matches.shape[2]
            sees_only_padding = torch.arange(count, device=mask.device) >= count - padding[:, None]
            strongest.append(matches.masked_fill(sees_only_padding[:, None], -torch.inf).amax(dim=2))
        return self.output(self.activation(torch.cat(strongest, dim=1))).squeeze(-1)


class NgramHead(nn.Module):
    """IITK-RSA's head reads the sentence's vector, and which of the common trigrams the sentence holds."""

    def __init__(self, width: int, trigram_count: int) -> None:
        super().__init__()
        self.pooler = nn.Sequential(nn.Linear(width, width), nn.Tanh())
        self.output = nn.Linear(width + trigram_count, 1)

    def forward(self, tokens: torch.Tensor, batch: Batch) -> torch.Tensor:
        sentence = self.pooler(classification_token(tokens, batch))
        return self.output(torch.cat([sentence, batch["trigrams"].float()], dim=1)).squeeze(-1)


class MixedHead(nn.Module):
    """ISCAS's head learns a mix of all layers, then takes its classification token or a CNN over words."""

    def __init__(self, width: int, depth: int, use_cnn: bool) -> None:
        super().__init__()
        self.layer_logits, self.scale = nn.Parameter(torch.zeros(depth)), nn.Parameter(torch.ones(()))
        self.use_cnn = use_cnn
        self.output = CnnHead(width, [3], 300, 0.0, torch.tanh) if use_cnn else nn.Linear(width, 1)

    def forward(self, layers: torch.Tensor, batch: Batch) -> torch.Tensor:
        # (layers, sentences, tokens, width) -> (sentences, tokens, width)
        tokens = self.scale * torch.tensordot(self.layer_logits.softmax(dim=0), layers, dims=1)
        if not self.use_cnn:
            return self.output(classification_token(tokens, batch)).squeeze(-1)
        # A word's first sub-token represents it. A stable sort moves those to the front, in their order.
        is_word, order = batch["starts_word"].sort(dim=1, descending=True, stable=True)
        words = tokens.gather(1, order[..., None].expand_as(tokens))
        return self.output(words, {"attention_mask": is_word})
