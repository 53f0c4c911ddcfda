import numpy as np
import pytest

from ifonly.inference.detections import Detection


def test_an_explanation_finds_the_word_that_the_verdict_rests_on(finder, monkeypatch):
    def detect(sentences):
        return [Detection(0.9 if "wish" in sentence else 0.1) for sentence in sentences]

    monkeypatch.setattr(finder._detector, "detect", detect)
    explanation = finder.explain("I wish <b> hadn’t.")
    effects = {word.text: word.effect for word in explanation.words}
    assert effects == {"I": 0, "wish": pytest.approx(2 * np.log(9)), "b": 0, "hadn’t": 0}
    assert "<b>" not in explanation._repr_html_() and ">wish</span>" in explanation._repr_html_()
