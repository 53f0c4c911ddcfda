"""In Ma and Hovy's tagger, a word's characters and its vector go into a BiLSTM, and a CRF picks the tags."""

from collections.abc import Iterable, Sequence

import pandas as pd
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ifonly.columns import ROLES, SENTENCE, role_spans
from ifonly.inference.alignment import Window
from ifonly.inference.candidates import Candidates
from ifonly.models.batching import Batch, Example
from ifonly.models.crf import Crf
from ifonly.models.device import full_precision
from ifonly.models.logits import predict_logits
from ifonly.models.parses import parse
from ifonly.models.tags import BEGIN, INSIDE, OUTSIDE, longest_span, tags_of
from ifonly.models.vectors import Vocabulary

# One sequence of tags holds both roles: O, then B and I of the antecedent, then those of the consequent.
TAGS = ["O", *(f"{tag}-{role}" for role in ROLES for tag in "BI")]
_CONSEQUENT_SHIFT = 2
_SPELLING_LENGTH, _ALPHABET_SIZE = 16, 256


class BiLstmCrf(nn.Module):
    def __init__(
        self,
        vocabulary: Vocabulary,
        fine_tune: bool = True,
        hidden_size: int = 200,
        character_filters: int = 30,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.vocabulary, self.dropout = vocabulary, nn.Dropout(dropout)
        matrix = torch.tensor(vocabulary.matrix)
        self.words = nn.Embedding.from_pretrained(matrix, freeze=not fine_tune, padding_idx=0)
        self.characters = nn.Embedding(_ALPHABET_SIZE, character_filters, padding_idx=0)
        self.spelling = nn.Conv1d(character_filters, character_filters, kernel_size=3, padding=1)
        self.lstm = nn.LSTM(matrix.shape[1] + character_filters, hidden_size, bidirectional=True)
        self.output = nn.Linear(2 * hidden_size, len(TAGS))
        self.crf = Crf(*legal_moves())

    def examples(self, rows: pd.DataFrame) -> list[Example]:
        """Make an example of each row. A word has one tag, so where the spans overlap the antecedent wins."""
        examples = []
        labels = zip(rows[SENTENCE], *(role_spans(rows, role) for role in ROLES), strict=True)
        for window, (sentence, *spans) in zip(self._windows(rows[SENTENCE]), labels, strict=True):
            tags: list[int] = []
            for antecedent, consequent in zip(
                *(tags_of(window, span, sentence) for span in spans), strict=True
            ):
                tag = antecedent or (consequent and consequent + _CONSEQUENT_SHIFT)
                # After an overlap or a blank token, a span has to begin again.
                is_orphan = TAGS[tag].startswith("I") and (not tags or tags[-1] not in (tag - 1, tag))
                tags.append(tag - 1 if is_orphan else tag)
            examples.append(window.example | {"tags": tags})
        return examples

    def forward(self, batch: Batch) -> torch.Tensor:
        """Return the CRF's emissions, of shape (sentences, words, tags)."""
        words = self.words(batch["input_ids"])
        with full_precision(words):
            letters = self.characters(batch["spelling"].flatten(0, 1)).transpose(1, 2)
            spellings = self.spelling(letters).amax(dim=2).unflatten(0, words.shape[:2])
            inputs = self.dropout(torch.cat([words, spellings], dim=2))
            lengths = batch["attention_mask"].sum(dim=1).cpu()
            packed = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
            states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
            return self.output(self.dropout(states))

    def loss(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        return -self.crf.log_likelihood(logits, batch["tags"], batch["attention_mask"]).mean()

    def candidates(self, sentences: Iterable[str], step: str | None = None) -> list[Candidates]:
        """Decode each sentence's tags with Viterbi. Of several spans with one role, keep the longest."""
        found = []
        all_windows = self._windows(sentences)
        emissions = predict_logits(self, [window.example for window in all_windows], step)
        for window, scores in zip(all_windows, emissions, strict=True):
            path = self.crf.viterbi(torch.from_numpy(scores[: len(window.example["input_ids"])]))
            tokens, tags = list(window.characters.values()), [path[at] for at in window.characters]
            antecedent = longest_span(tokens, _of_role(tags, 0))
            consequent = longest_span(tokens, _of_role(tags, _CONSEQUENT_SHIFT))
            found.append(Candidates.certain((*antecedent, *consequent)))
        return found

    def _windows(self, sentences: Iterable[str]) -> list[Window]:
        found = []
        for parsed in parse(sentences):
            example = {
                "input_ids": self.vocabulary.ids(parsed) or [0],
                "spelling": [_spelling(word) for word in parsed.words or [""]],
            }
            characters = {
                at: parsed.characters(at, at) for at, word in enumerate(parsed.words) if word.strip()
            }
            found.append(Window(example, characters))
        return found


def legal_moves() -> tuple[torch.Tensor, torch.Tensor]:
    """Say which tags may follow which, and which may be first. An I follows only a B or I of its role."""
    may_follow = [[not tag.startswith("I") or tag[1:] == before[1:] for tag in TAGS] for before in TAGS]
    return torch.tensor(may_follow), torch.tensor([not tag.startswith("I") for tag in TAGS])


def _of_role(tags: Sequence[int], shift: int) -> list[int]:
    return [tag - shift if tag - shift in (BEGIN, INSIDE) else OUTSIDE for tag in tags]


def _spelling(word: str) -> list[int]:
    """Encode a word's characters. A long word keeps its end, where English inflects.

    Rare characters share codes with common ones.
    """
    codes = [1 + ord(character) % (_ALPHABET_SIZE - 1) for character in word[-_SPELLING_LENGTH:]]
    return codes + [0] * (_SPELLING_LENGTH - len(codes))
