import numpy as np
import pandas as pd
import pytest
from helpers.notebook_cells import definitions


def test_the_threshold_rises_where_counterfactuals_are_rare():
    notebook = definitions("14_joint")
    text = pd.DataFrame({"gold_label": [1, 1, 0, 0], "probability": [0.9, 0.6, 0.7, 0.1]})
    texts = [
        text.assign(weight=notebook.weights_at_rate(text["gold_label"], [1, 1, 1, 9], rate))
        for rate in (0.5, 0.01)
    ]
    assert [notebook.shared_threshold([text]) for text in texts] == pytest.approx([0.35, 0.8])


def test_each_text_has_equal_weight_in_the_threshold_whatever_its_size():
    shared_threshold = definitions("14_joint").shared_threshold
    overconfident = pd.DataFrame(
        {"gold_label": [1, 1, 0, 0], "probability": [0.99, 0.9, 0.8, 0.7], "weight": 1.0}
    )
    underconfident = overconfident.assign(probability=[0.4, 0.3, 0.2, 0.1])
    assert shared_threshold([overconfident, underconfident]) == pytest.approx(0.55)
    assert shared_threshold([overconfident.assign(weight=100.0), underconfident]) == pytest.approx(0.55)


def test_teachers_share_a_labelled_target_and_decide_an_unlabelled_one():
    targets = definitions("14_joint").mix_targets(np.array([1, 0, np.nan]), np.log([1, 3, 3]), 0.4)
    assert targets == pytest.approx([0.8, 0.3, 0.75])
