"""IITK-RSA's two discourse models make a vector for each argument, then run a BiLSTM over those.

An example holds its pieces end to end, and `piece` numbers them from 1, token by token.
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence

from ifonly.models.batching import Batch, Example, collate, sorted_batches
from ifonly.models.device import full_precision
from ifonly.models.discourse_arguments import argument_texts, arguments
from ifonly.models.encoder import Encoder
from ifonly.models.heads import classification_token
from ifonly.models.network import DetectorNetwork
from ifonly.models.parses import parse
from ifonly.models.vectors import Vocabulary
from ifonly.models.word_cnn import embedding_table

# Pieces go through the encoder in groups of similar length, so that short ones are not padded to long ones.
_GROUP_TOKENS = 512


class HierarchicalBiLstm(DetectorNetwork):
    """One BiLSTM reads each argument's word vectors, and a second one reads the arguments."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        fine_tune: bool = False,
        hidden_size: int = 128,
        dropout: float = 0.3,
        max_arguments: int = 8,
        max_words: int = 32,
    ) -> None:
        super().__init__()
        self.vocabulary, self.limits = vocabulary, (max_arguments, max_words)
        self.embeddings, self.dropout = embedding_table(vocabulary, fine_tune), nn.Dropout(dropout)
        self.over_words = nn.LSTM(self.embeddings.embedding_dim, hidden_size, bidirectional=True)
        self.over_arguments = nn.LSTM(2 * hidden_size, hidden_size, bidirectional=True)
        self.output = nn.Linear(2 * hidden_size, 1)

    def inputs(self, sentences: list[str]) -> list[Example]:
        examples = []
        for parsed in parse(sentences):
            ids = self.vocabulary.ids(parsed)
            pieces = [
                {"input_ids": ids[span.start : span.stop] or [0]} for span in arguments(parsed, *self.limits)
            ]
            examples.append(_joined(pieces, ["input_ids"]))
        return examples

    def forward(self, batch: Batch) -> torch.Tensor:
        vectors = self.dropout(self.embeddings(batch["input_ids"]))
        with full_precision(vectors):
            argument_states = _final_states(self.over_words, _pieces(vectors, batch))
            sentences = _final_states(self.over_arguments, _by_sentence(self.dropout(argument_states), batch))
            return self.output(self.dropout(sentences)).squeeze(-1)


class DiscourseTransformer(DetectorNetwork):
    """An encoder embeds the sentence and each argument. The BiLSTM starts from the sentence's vector."""

    _FIELDS = ("input_ids", "token_type_ids")

    def __init__(
        self, encoder: Encoder, max_arguments: int = 8, max_words: int = 32, max_length: int = 128
    ) -> None:
        super().__init__()
        self.encoder, self.limits, self.max_length = encoder, (max_arguments, max_words), max_length
        self.pooler = nn.Sequential(nn.Linear(encoder.width, encoder.width), nn.Tanh())
        self.over_arguments = nn.LSTM(encoder.width, encoder.width, bidirectional=True)
        self.output = nn.Linear(2 * encoder.width, 1)

    def inputs(self, sentences: list[str]) -> list[Example]:
        examples = []
        for sentence, parsed in zip(sentences, parse(sentences), strict=True):
            texts = [sentence, *(argument_texts(sentence, parsed, *self.limits) or [sentence])]
            encoding = self.encoder.tokenize(texts, self.max_length)
            examples.append(
                _joined([self.encoder.example(encoding, row) for row in range(len(texts))], self._FIELDS)
            )
        return examples

    def forward(self, batch: Batch) -> torch.Tensor:
        embedded = self._embed_pieces(batch)
        with full_precision(embedded):
            by_sentence = _by_sentence(self.pooler(embedded.float()), batch)
            start = torch.stack([pieces[0] for pieces in by_sentence]).repeat(2, 1, 1)  # one per direction
            states = _final_states(
                self.over_arguments, [pieces[1:] for pieces in by_sentence], (start, start)
            )
            return self.output(states).squeeze(-1)

    def _embed_pieces(self, batch: Batch) -> torch.Tensor:
        encoding = {
            field: [piece.tolist() for piece in _pieces(batch[field], batch)] for field in self._FIELDS
        }
        examples = [self.encoder.example(encoding, row) for row in range(len(encoding["input_ids"]))]
        vectors: dict[int, torch.Tensor] = {}
        for rows in sorted_batches(examples, _GROUP_TOKENS):
            group = collate([examples[row] for row in rows], batch["input_ids"].device)
            vectors.update(zip(rows, classification_token(self.encoder(group), group), strict=True))
        return torch.stack([vectors[row] for row in range(len(examples))])


def _joined(pieces: Sequence[Example], fields: Sequence[str]) -> Example:
    example = {field: [value for piece in pieces for value in piece[field]] for field in fields}
    return example | {
        "piece": [number for number, piece in enumerate(pieces, start=1) for _ in piece["input_ids"]]
    }


def _pieces(per_token: torch.Tensor, batch: Batch) -> Sequence[torch.Tensor]:
    """Split `per_token` into every piece of every sentence, in order and without padding."""
    sizes = nn.functional.one_hot(batch["piece"]).sum(dim=1)[:, 1:]
    return per_token[batch["piece"] > 0].split(sizes[sizes > 0].tolist())


def _by_sentence(per_piece: torch.Tensor, batch: Batch) -> Sequence[torch.Tensor]:
    return per_piece.split(batch["piece"].amax(dim=1).tolist())


def _final_states(
    lstm: nn.LSTM, sequences: Sequence[torch.Tensor], start: tuple[torch.Tensor, torch.Tensor] | None = None
) -> torch.Tensor:
    """Run the LSTM, and return the last hidden states of its two directions side by side."""
    _, (hidden, _) = lstm(pack_sequence(list(sequences), enforce_sorted=False), start)
    return torch.cat([hidden[0], hidden[1]], dim=1)
