import pandas as pd
import pytest
import torch
from helpers.implied import AS_FINDING, IN_TASK, LONE, ROWS

from ifonly import task, training
from ifonly.columns import OFFSETS
from ifonly.inference import finding_offsets, span_predictions
from ifonly.inference.alignment import IGNORED
from ifonly.inference.candidates import (
    decode,
)
from ifonly.models.batching import collate
from ifonly.models.encoder import Encoder
from ifonly.models.pointers import Pointers


def test_pointers_find_a_span_beyond_token_512(tiny_backbone):
    statement, offsets = "if it had snowed, we would ski", (0, 15, 18, 29)

    def padded(count):
        return "so " * count + statement, *(offset + 3 * count for offset in offsets)

    rows = pd.DataFrame([padded(count) for count in range(0, 120, 3)], columns=["sentence", *OFFSETS])
    training.seed_everything(0)
    model = Pointers(Encoder(tiny_backbone(), dropout=0.0), max_length=48)
    training.train(model, [model.examples(rows)] * 12, recipe=training.Recipe(5e-3))
    sentence, *expected = padded(600)
    assert list(decode(sentence, model.candidates([sentence])[0])) == expected


def test_findings_leave_out_an_implied_antecedent_and_the_tasks_rows_keep_one(implied_joint):
    candidates = implied_joint.pointers.candidates(IN_TASK)
    assert list(map(finding_offsets, IN_TASK, candidates)) == list(AS_FINDING.values())
    rows = span_predictions(IN_TASK, candidates)[task.OFFSETS]
    assert list(rows.itertuples(index=False)) == list(IN_TASK.values())


@pytest.mark.parametrize(
    ("offsets", "known"),
    [
        ([8, 13, 15, 37, -1, -1], [1, 1, 1, 1, 1, 1]),
        ([8, 13, 15, 37, None, None], [1, 1, 1, 1, 0, 0]),
        ([8, 13, 15, 37], [1, 1, 1, 1, 0, 0]),
        ([None, None, None, None, 8, 37], [0, 0, 0, 0, 1, 1]),
        ([-1, -1, 8, 37], [0, 0, 0, 0, 1, 1]),
        ([None] * 6, [0] * 6),
    ],
)
@pytest.mark.parametrize("dtype", [float, "Int64"])
def test_only_known_offsets_are_learnt(implied_joint, offsets, known, dtype):
    row = pd.DataFrame([offsets], columns=ROWS.columns[1 : len(offsets) + 1], dtype=dtype)
    batch = collate(implied_joint.pointers.examples(row.assign(sentence=LONE)), torch.device("cpu"))
    assert (batch["targets"][0] != IGNORED).tolist() == known
    assert implied_joint.loss(implied_joint(batch), batch).isfinite()
