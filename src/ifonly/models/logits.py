"""Run a torch model on many examples, without training it."""

import random
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import nn

from ifonly import resuming
from ifonly.inference.examples import Example, sorted_batches
from ifonly.models.batching import MemoryLimit, collate
from ifonly.models.checkpoints import Checkpoint
from ifonly.models.device import gpu_pass_tokens, new_accelerator
from ifonly.models.encoder import speeding_up
from ifonly.progress import track

# A GPU needs large batches, or Python's overhead dominates.
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 2048, 16384


def predict_logits(
    model: nn.Module, examples: Sequence[Example], step: str | None = None
) -> list[np.ndarray]:
    """Return the logits of each example, in the order given. Logits per token may end in padding.

    A call that names its `step` is assumed to be long: it shows its progress, and keeps checkpoints.
    """
    accelerator = new_accelerator()
    model.to(accelerator.device).eval()
    checkpoint = Checkpoint(model, examples, step) if step else None
    logits = checkpoint.load() if checkpoint else {}

    def predict(rows: list[int], parts: list[list[int]]) -> None:
        for part in parts:
            batch = collate([examples[rows[at]] for at in part], accelerator.device)
            found = model(batch).float().cpu()
            logits.update({rows[at]: row.clone() for at, row in zip(part, found, strict=True)})

    gpu_tokens = min(_GPU_BATCH_TOKENS, gpu_pass_tokens(model, accelerator.device, is_training=False))
    limit = MemoryLimit(_CPU_BATCH_TOKENS if accelerator.device.type == "cpu" else gpu_tokens)
    batches = [rows for rows in sorted_batches(examples, limit.tokens) if rows[0] not in logits]
    if resuming.shared_folder and accelerator.device.type == "cpu":
        random.Random().shuffle(batches)  # Two runs at once then compute different batches for each other.
    with torch.no_grad(), accelerator.autocast(), speeding_up(model):
        for rows in track(batches, step, len(batches)):
            limit.run_in_parts([examples[row] for row in rows], partial(predict, rows))
            if checkpoint and checkpoint.is_due(early=rows is batches[-1]):
                checkpoint.save(logits)
    return [logits[row].numpy() for row in range(len(examples))]
