"""Compare what a saved model says with the predictions of the run that it came from."""

import numpy as np

from ifonly.columns import OFFSETS
from ifonly.inference.candidates import from_columns


def _rounding(run):
    """A graph computes in float32. A run in bfloat16 rounds far more, which widens what counts as a tie."""
    return 1e-3 if "float32" in run.record.hardware else 0.05


def assert_same_verdicts(found, run):
    expected = run.predictions("test")
    assert np.allclose(found["probability"], expected["probability"], atol=_rounding(run))
    is_at_threshold = (expected["probability"] - run.record.choices["threshold"]).abs() <= _rounding(run)
    is_same = found["is_counterfactual"].to_numpy() == expected["pred_label"]
    assert (is_same | is_at_threshold).all() and not is_at_threshold.all()


def assert_same_spans(found, run):
    def is_tie(row):
        ranked = [[*sorted(boundary.values(), reverse=True), 0, 0] for boundary in row.boundaries]
        # A probability's rounding error grows with it, but a run stores only four digits.
        return abs(row.no_consequent - 0.5) <= _rounding(run) or any(
            best - second <= max(1e-3, 2 * _rounding(run) * best) for best, second, *_ in ranked
        )

    expected = run.predictions("test")
    ties = np.array([is_tie(row) for row in from_columns(expected)])
    is_same = (found[OFFSETS].to_numpy() == expected[OFFSETS].to_numpy()).all(axis=1)
    assert (is_same | ties).all() and not ties.all()
