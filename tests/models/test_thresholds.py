import numpy as np
import pytest

from ifonly.models.thresholds import choose_threshold, label_predictions


@pytest.mark.parametrize(("rule", "flagged"), [("half", 5), ("prevalence", 3), ("best_f1", 4)])
def test_threshold_rules(rule, flagged):
    labels, probabilities = [1, 1, 0, 1, 0, 0], np.array([0.99, 0.9, 0.8, 0.7, 0.6, 0.1])
    threshold = choose_threshold(labels, probabilities, rule)
    assert label_predictions(probabilities, threshold)["pred_label"].sum() == flagged
