"""Give a shipped model that was trained without an early exit one, and change none of its other weights.

    python scripts/add_exit.py large --layer 10

The exit is the one of 17_shipped_models: a linear layer that scores each token, of which the highest counts.
Here it learns alone, from stored token vectors. That takes about 12 minutes of one core with bfloat16.
It needs the task's data and the prose, with pool.csv.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file, save_file
from ship import set_shortcuts
from torch import nn
from torch.nn.utils.rnn import pad_sequence

import ifonly
from ifonly import models, places, task
from ifonly.inference import has_any_cue
from ifonly.inference.parts import HEAD_WEIGHTS
from ifonly.inference.record import part_folder
from ifonly.task.dataset import load_dataset

_ROWS_OF_EACH_CLASS, _EPOCHS, _BATCH_SIZE, _POSITIVE_WEIGHT = 3000, 12, 64, 3.0


def token_vectors(part: Path, layer: int, sentences: pd.Series) -> list[torch.Tensor]:
    """Return each sentence's vectors after `layer`, as (tokens, width)."""
    detector = models.Detector.load(part)
    del detector.encoder.transformer.encoder.layer[layer:]
    examples = detector.inputs(sentences)
    padded = models.predict_logits(detector.encoder, examples)
    pairs = zip(padded, examples, strict=True)
    return [torch.from_numpy(vectors[: len(example["input_ids"])]) for vectors, example in pairs]


def exit_logits(head: nn.Linear, vectors: list[torch.Tensor]) -> torch.Tensor:
    by_token = head(torch.cat(vectors)).squeeze(1).split([len(tokens) for tokens in vectors])
    return pad_sequence(by_token, batch_first=True, padding_value=-torch.inf).amax(dim=1)


def train_exit(vectors: list[torch.Tensor], labels: torch.Tensor) -> nn.Linear:
    torch.manual_seed(0)
    head = nn.Linear(vectors[0].shape[1], 1)
    optimizer = torch.optim.AdamW(head.parameters(), lr=2e-3)
    loss = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(_POSITIVE_WEIGHT))
    for _ in range(_EPOCHS):
        for rows in torch.randperm(len(labels)).split(_BATCH_SIZE):
            optimizer.zero_grad()
            loss(exit_logits(head, [vectors[row] for row in rows]), labels[rows]).backward()
            optimizer.step()
    return head.requires_grad_(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", help="the shipped model")
    parser.add_argument("--layer", type=int, required=True, help="clear negatives stop after this layer")
    options = parser.parse_args()
    folder, split = places.SHIPPED / options.name, load_dataset().split(1)
    part = part_folder(folder, "detector")

    rows = pd.concat([split.train, task.ordinary_text(["prose", "pool", "pairs"])])
    rows = rows[~task.has_copy(rows["sentence"], pd.concat([split.dev, split.test])["sentence"])]
    rows = rows.groupby("gold_label").sample(_ROWS_OF_EACH_CLASS, random_state=0)
    labels = torch.tensor(rows["gold_label"].to_numpy(dtype=np.float32))
    head = train_exit(token_vectors(part, options.layer, rows["sentence"]), labels)

    texts = [split.dev, task.labelled_prose("tune"), task.modern_prose("tune"), task.pool_prose("tune")]
    tuning = pd.concat(texts)["sentence"].loc[lambda sentences: sentences.map(has_any_cue)]
    results = ifonly.load(options.name)(tuning, split=False, spans=False)
    is_flagged = np.array([bool(result.is_counterfactual) for result in results])
    at_exit = exit_logits(head, token_vectors(part, options.layer, tuning)).sigmoid().numpy()
    lowest_finding = float(at_exit[is_flagged].min())
    print(f"The exit's lowest probability for a finding in the tuning texts is {lowest_finding:.4f}.")

    weights = {f"exit_{options.layer}.{name}": tensor.half() for name, tensor in head.state_dict().items()}
    save_file(load_file(part / HEAD_WEIGHTS) | weights, part / HEAD_WEIGHTS)
    set_shortcuts(folder, split.dev, lowest_finding)


if __name__ == "__main__":
    main()
