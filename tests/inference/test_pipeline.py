import json
import shutil
import unicodedata

from helpers.saved_models import MODEL, NO, YES

import ifonly
from ifonly.inference.detections import Detection
from ifonly.text.normalising import normalise


def test_the_end_of_a_very_long_sentence_is_read_and_marked(finder, monkeypatch):
    def detect(pieces):
        return [Detection(float("would have" in piece)) for piece in pieces]

    monkeypatch.setattr(finder._detector, "detect", detect)
    filler = f"{NO} " * 100
    plain, ending = finder([filler, filler + YES], split=False)
    assert not plain.is_counterfactual and ending.antecedent.start > len(filler) // 2


def test_spans_do_not_depend_on_how_the_text_was_typed():
    clean = "I wish the café had been open, and we would have stayed."
    typed = "  " + unicodedata.normalize("NFD", clean).replace(" ", " \n")
    expected, found = ifonly.load(MODEL, threshold=0.01)([clean, typed], split=False)
    assert normalise(found.antecedent.text).text == expected.antecedent.text
    assert typed[found.antecedent.start : found.antecedent.end + 1] == found.antecedent.text


def test_the_clean_up_that_a_model_was_saved_with_reaches_its_spans(finder, tmp_path):
    head = shutil.copytree(MODEL, tmp_path / "model") / "spans" / "head.json"
    record = json.loads(head.read_text())
    record["settings"]["clean_up"] = "punctuation"
    head.write_text(json.dumps(record))
    assert finder(YES)[0].antecedent.text == ", we would have caught"
    assert ifonly.load(tmp_path / "model")(YES)[0].antecedent.text == "we would have caught"
