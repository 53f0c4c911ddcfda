"""A finding whose antecedent is only implied has a lone consequent. The task's rows never do."""

import numpy as np
import pandas as pd
import pytest
import torch

from ifonly import models, task, training
from ifonly.inference import Candidates, average, finding_offsets, span_predictions, windows
from ifonly.inference.alignment import IGNORED, merged_candidates
from ifonly.models.batching import collate

STATED, LONE = "If we had left, we would have won.", "By then a taxi would have been cheaper."
IN_TASK = {STATED: (0, 13, 16, 32), LONE: (8, 13, 15, 37)}
AS_FINDING = {STATED: IN_TASK[STATED], LONE: (-1, -1, 8, 37)}
ROWS = pd.DataFrame(
    [[STATED, *IN_TASK[STATED], -1, -1], [LONE, *IN_TASK[LONE], 8, 37]],
    columns=["sentence", *task.OFFSETS, *task.LONE_OFFSETS],
)


@pytest.fixture(scope="module")
def joint(tiny_backbone):
    """A joint model that knows the two sentences by heart."""
    training.seed_everything(0)
    model = models.Joint(models.Encoder(tiny_backbone()), {"head": "mean"}, {"marks_implied": True})
    examples = model.pointers.examples(ROWS) + model.detector.examples(ROWS["sentence"], [1, 1])
    training.train(model, [examples * 40], recipe=training.Recipe(5e-3, 2e-2, 2))
    return model


def beliefs(is_stated):
    return Candidates(Candidates.certain(IN_TASK[LONE]).boundaries, 0.0, ({8: 1.0}, {37: 1.0}, is_stated))


def test_findings_leave_out_an_implied_antecedent_and_the_tasks_rows_keep_one(joint):
    candidates = joint.pointers.candidates(IN_TASK)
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
def test_only_known_offsets_are_learnt(joint, offsets, known, dtype):
    row = pd.DataFrame([offsets], columns=ROWS.columns[1 : len(offsets) + 1], dtype=dtype)
    batch = collate(joint.pointers.examples(row.assign(sentence=LONE)), torch.device("cpu"))
    assert (batch["targets"][0] != IGNORED).tolist() == known
    assert joint.loss(joint(batch), batch).isfinite()


def test_models_that_do_not_mark_implied_antecedents_have_no_say_on_them():
    silent = Candidates.certain(IN_TASK[LONE])
    assert finding_offsets(LONE, average([silent, silent])) == IN_TASK[LONE]
    assert finding_offsets(LONE, average([silent, silent, beliefs(0.2)])) == AS_FINDING[LONE]
    assert finding_offsets(LONE, average([silent, beliefs(0.9), beliefs(0.2)])) == IN_TASK[LONE]
    assert finding_offsets(LONE, average([beliefs(0.9), beliefs(0.2)], [1, 3])) == AS_FINDING[LONE]


@pytest.mark.parametrize("is_stated", [True, False])
def test_the_window_that_holds_the_antecedent_says_whether_it_is_stated(joint, is_stated):
    sentence = "If we had left, as all of them had told us to do on that day, we would have won."
    first, *_, last = parts = windows(joint.encoder, [sentence], 12)[0]
    logits = [np.zeros((6, len(window.example["input_ids"]))) for window in parts]
    logits[-1][4, 1] = logits[-1][5, max(last.characters)] = 20  # the last window sees a lone consequent
    for others in logits[:-1]:
        others[4:, 0] = 20
    logits[0 if is_stated else -1][0, min(first.characters)] = 20
    assert (finding_offsets(sentence, merged_candidates(parts, logits))[0] >= 0) == is_stated
