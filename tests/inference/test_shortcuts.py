import json
import shutil
from types import SimpleNamespace

from helpers import paths
from helpers.implied import AS_FINDING, offsets_found
from helpers.saved_models import OF_ALL_LENGTHS

import ifonly
from ifonly.inference.detections import Detection, probabilities_of
from ifonly.inference.exported import GraphDetector
from ifonly.inference.shortcuts import Shortcuts, has_any_cue, open_shortcuts

RELEASED = paths.RELEASED


def answering(answers):
    """Make a stand-in for a model. It fails on a sentence that it should not have been asked about."""
    return SimpleNamespace(detect=lambda texts: [Detection(answers[text]) for text in texts])


def test_only_sentences_with_a_cue_are_read_and_only_close_calls_twice():
    in_int8 = answering({"if far": 0.01, "if just below": 0.45, "if just above": 0.55, "if sure": 0.99})
    exact = answering({"if just below": 0.51, "if just above": 0.49})
    sentences = ["plain", "if far", "if just below", "if just above", "if sure"]
    found = probabilities_of(Shortcuts(0.5, True, in_int8).detect(sentences, exact.detect))
    assert found.tolist() == [0, 0.01, 0.51, 0.49, 0.99]


def test_a_lower_threshold_turns_the_cues_and_the_exit_off(with_exit):
    detector, allowed = GraphDetector(with_exit[1]), {"int8": True, "cues": True, "exit_below": 1}
    whole = GraphDetector(with_exit[1], int8=True).probabilities(OF_ALL_LENGTHS).tolist()
    own, lower = (
        probabilities_of(open_shortcuts(detector, threshold, allowed).detect(OF_ALL_LENGTHS, detector.detect))
        for threshold in (detector.threshold, 0.01)
    )
    assert own[0] == 0 and lower.tolist() == whole


def test_counterfactuals_without_an_if_or_a_modal_have_a_cue():
    cued = [
        "The sale was off, had anyone asked.",
        "Were it not for Ana, no show.",
        "Without the map, we were lost.",
        "You needn’t have come.",
        "Absent the storm, the match goes ahead.",
        "Imagine a town with no bridge.",
        "I'da stayed.",
        "In better circumstances, we win.",
    ]
    assert all(map(has_any_cue, cued))
    assert not any(map(has_any_cue, ["We have two cats.", "The idea came to Ida.", "It opens in May."]))


def test_a_model_that_an_earlier_release_accelerated_loses_nothing(tmp_path):
    model = shutil.copytree(RELEASED / "model", tmp_path / "model")
    shutil.copytree(model / "detector", model / "shortcuts" / "student")
    shutil.copy(RELEASED / "shortcuts.json", model / "shortcuts")  # its SVM stops all these sentences
    (model / "speed.json").write_text(json.dumps({"format_version": 2, "shortcuts": {"int8": True}}))
    fast, sentences = ifonly.load(model), ["The shop opens at nine.", "It left at six."]
    exact = ifonly.load(model, exact=True)(sentences)
    assert fast.uses_shortcuts and [row.offsets for row in fast(sentences)] == [row.offsets for row in exact]
    assert all(result.is_counterfactual for result in fast(sentences))


def test_the_short_cut_in_int8_keeps_a_lone_consequent(implied_model, tmp_path):
    model = shutil.copytree(implied_model, tmp_path / "model")
    speed = json.loads((model / "speed.json").read_text())
    (model / "speed.json").write_text(json.dumps(speed | {"shortcuts": {"int8": True}}))
    assert ifonly.load(model).uses_shortcuts and offsets_found(model) == AS_FINDING
