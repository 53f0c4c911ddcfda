import numpy as np
import pandas as pd
import pytest
from helpers.notebook_cells import definitions

from ifonly.columns import OFFSETS
from ifonly.errors import IfonlyError
from ifonly.inference.candidates import (
    Candidates,
    decode,
)

ensemble = definitions("11_spans_ensemble")


def test_a_stack_of_spans_follows_the_member_that_is_right_against_two_that_agree():
    gold = pd.DataFrame([(0, 9, 12, 20), (0, 9, -1, -1)] * 10, columns=OFFSETS)
    rows = list(gold.itertuples(index=False, name=None))
    wrong = Candidates.certain((0, 5, 14, 20))
    candidates = [(Candidates.certain(row), wrong, wrong) for row in rows]
    probabilities = ensemble.gold_probabilities(candidates, gold)
    assert ensemble.fit_weights(probabilities) == pytest.approx([1, 0, 0], abs=0.01)
    stack = ensemble.nested_mix(candidates, probabilities, np.arange(20) % 5)
    assert [decode("x" * 30, mixed) for mixed in stack] == rows
    assert {decode("x" * 30, mixed) for mixed in ensemble.mix(candidates)} == {(0, 5, 14, 20)}


def test_a_fold_of_spans_is_mixed_with_weights_from_the_other_folds():
    """Each member is right on one fold alone, so honest weights must favour the one that is wrong."""
    gold = pd.DataFrame([(0, 9, -1, -1)] * 4, columns=OFFSETS)
    right, wrong = Candidates.certain((0, 9, -1, -1)), Candidates.certain((0, 5, -1, -1))
    candidates = [(right, wrong)] * 2 + [(wrong, right)] * 2
    stack = ensemble.nested_mix(
        candidates, ensemble.gold_probabilities(candidates, gold), np.array([1, 1, 2, 2])
    )
    assert {decode("x" * 30, mixed) for mixed in stack} == {(0, 5, -1, -1)}


def test_each_kind_of_member_gets_the_same_total_weight():
    assert ensemble.balanced_weights(["joint"] * 4 + ["questions"]) == [0.125] * 4 + [0.5]


def test_a_stack_never_drops_a_good_member_that_was_named(capsys):
    assert ensemble.choose_stack(["a", "b"], ["a"], are_named=True) == ["a", "b"]
    assert capsys.readouterr().out == ""
    assert ensemble.choose_stack(["a", "b"], ["a", "c"], are_named=False) == ["a", "b"]
    assert "not cross-validated: c" in capsys.readouterr().out
    with pytest.raises(IfonlyError, match="not cross-validated: c"):
        ensemble.choose_stack(["a", "b"], ["a", "c"], are_named=True)
