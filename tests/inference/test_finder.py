"""The Finder in Python: pandas, explanations, pickling, other languages, normal forms and spaCy."""

import json
import pickle
import shutil
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
from helpers import paths
from hypothesis import given
from hypothesis import strategies as st

import ifonly
from ifonly.errors import IfonlyError
from ifonly.inference import average_predictions, engines
from ifonly.inference.detections import Detection, detect_in_windows, probabilities_of
from ifonly.inference.results import Result
from ifonly.text.forms import has_strong_cue
from ifonly.text.normalising import normalise

# Its weights are random. They happen to flag the first of these sentences, and not the second.
MODEL = paths.RELEASED / "model"
YES, NO = "If we had left earlier, we would have caught the train.", "We will take the bus if it rains."
GERMAN = "Wenn wir früher losgefahren wären, hätten wir den Zug erreicht."


@pytest.fixture
def finder():
    return ifonly.load(MODEL)


@pytest.mark.parametrize("dtype", [object, "string"])
def test_a_column_comes_back_with_its_index_and_its_missing_rows(finder, dtype):
    column = pd.Series([f"{NO} {YES}", None, " ", NO], pd.Index(["a", "b", "c", "a"], name="id"), dtype)
    found = finder(column).to_frame()
    assert (found.index.name, list(found.index)) == ("id", ["a", "a", "b", "c", "a"])
    assert found["is_counterfactual"].tolist() == [False, True, False, False, False]
    assert found["start"].tolist()[:2] == [0, len(NO) + 1]
    assert list(finder([NO, YES]).to_frame().index) == [0, 1]
    assert list(finder(column[:0]).to_frame()) == list(found)


@pytest.mark.parametrize("table", [pd.DataFrame({"text": [YES]}), {"text": [YES]}])
def test_a_whole_table_is_refused_with_what_to_pass(finder, table):
    with pytest.raises(TypeError, match="Pass the column"):
        finder(table)


def test_another_threshold_changes_the_verdicts_and_survives_pickling(finder):
    lenient = ifonly.load(MODEL, threshold=0.01)
    assert [found.is_counterfactual for found in (*finder(NO), *lenient(NO))] == [False, True]
    copy = pickle.loads(pickle.dumps(lenient))
    assert copy(NO) == lenient(NO) and copy.identity == lenient.identity != finder.identity
    with pytest.raises(IfonlyError, match="between 0 and 1"):
        ifonly.load(MODEL, threshold=float("nan"))


def test_an_explanation_finds_the_word_that_the_verdict_rests_on(finder, monkeypatch):
    def detect(sentences):
        return [Detection(0.9 if "wish" in sentence else 0.1) for sentence in sentences]

    monkeypatch.setattr(finder._detector, "detect", detect)
    explanation = finder.explain("I wish <b> hadn’t.")
    effects = {word.text: word.effect for word in explanation.words}
    assert effects == {"I": 0, "wish": pytest.approx(2 * np.log(9)), "b": 0, "hadn’t": 0}
    assert "<b>" not in explanation._repr_html_() and ">wish</span>" in explanation._repr_html_()


def test_another_language_gets_no_verdict_by_any_way_in(finder):
    from ifonly.inference.saved_model import load_model

    texts = [YES, GERMAN, "如果我们早点出发就能赶上火车了", NO]
    results = finder(texts)
    assert results[1] == Result(GERMAN, None, None, text_index=1, is_english=False)
    assert results._repr_html_().count("not English") == 2
    for found in (results.to_frame(), load_model(MODEL).predict(texts)):
        assert found["is_english"].tolist() == found["probability"].notna().tolist() == [1, 0, 0, 1]
        assert found["is_counterfactual"].mean() == 0.5
        assert found["sentence"][~found["is_counterfactual"]].tolist() == [NO]
    with pytest.raises(IfonlyError, match="not English"):
        finder.explain(GERMAN)


def test_english_gets_a_verdict(finder, sample):
    texts = [*sample.labelled[1]["sentence"], "A bell \x07 and half an emoji \ud83d"]
    assert all(result.is_english for result in finder(texts, spans=False))


@given(st.text(st.sampled_from(list("ab é🙂")), max_size=60), st.integers(0, 60))
def test_windows_fit_the_model_and_one_holds_any_short_phrase_whole(filler, at):
    text, read = normalise(f"{filler[:at]}WISH{filler[at:]}").text, []

    def detect(windows):
        read.extend(windows)
        return [Detection(float("WISH" in window)) for window in windows]

    # Each byte is a token.
    assert detect_in_windows([text], str.encode, 15, detect) == [Detection(1)]
    assert max(len(window.strip().encode()) for window in read) <= 15
    assert (read == [text]) == (len(text.encode()) <= 15)


def test_the_end_of_a_very_long_sentence_is_read_and_marked(finder, monkeypatch):
    def detect(pieces):
        return [Detection(float("would have" in piece)) for piece in pieces]

    monkeypatch.setattr(finder._detector, "detect", detect)
    filler = f"{NO} " * 100
    plain, ending = finder([filler, filler + YES], split=False)
    assert not plain.is_counterfactual and ending.antecedent.start > len(filler) // 2


def test_graphs_torch_and_votes_all_read_the_last_token(finder):
    from ifonly.inference.saved_model import load_model

    module = load_model(MODEL).detector
    dense = ["we, " * 100 + ending for ending in ("if we had", "the train")]
    assert np.ptp(module.probabilities(dense)) == 0  # it reads only the start, as it did in training
    for model in (finder._detector, module, engines.VotingDetector([finder._detector, module], "soft", 0.5)):
        assert np.ptp(probabilities_of(engines.detect(model, dense))) > 0


@pytest.mark.parametrize(("vote", "expected"), [("soft", 0.7), ("log_odds", 0.75)])
def test_member_predictions_are_averaged(vote, expected):
    assert average_predictions([[0.5, 0.9], [0, 1]], vote) == pytest.approx([expected, 0.5])


def test_a_machine_with_a_gpu_and_no_torch_uses_the_cpu(monkeypatch):
    monkeypatch.delenv("IFONLY_DEVICE", raising=False)
    monkeypatch.setattr(shutil, "which", lambda program: program)
    for name in ("torch", "ifonly.models.device"):
        monkeypatch.setitem(sys.modules, name, None)
    assert not engines.has_cuda.__wrapped__()


@given(st.text(st.sampled_from(list("ae. \n\xa0\u0301\u0323é🙂"))))
def test_the_normal_form_is_composed_and_leads_back_to_the_given_text(given_text):
    normalised = normalise(given_text)
    assert normalised.text == unicodedata.normalize("NFC", " ".join(given_text.split()))
    if normalised.text:
        start, end = normalised.as_given((0, len(normalised.text) - 1))
        assert given_text[start : end + 1] == given_text.strip()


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


def test_strong_cues_are_found_in_formal_and_informal_text():
    cued = [
        "I’d have gone.",
        "shoulda known",
        "It would never have worked.",
        "u could of said",
        "WISHING I WAS",
    ]
    assert all(map(has_strong_cue, cued))
    assert not any(map(has_strong_cue, ["It would be a shame.", "He must have left.", "A shoulder of lamb."]))


def test_the_spacy_component_batches_spawns_and_survives_saving(tmp_path, monkeypatch):
    import multiprocessing

    import spacy

    def marks(docs):
        docs = list(docs)  # a group of spans does not keep its document alive
        groups = [doc.spans["ifonly"] for doc in docs]
        return [([(span.label_, span.text, span.id_) for span in group], group.attrs) for group in groups]

    nlp, texts = spacy.blank("en"), [YES, "", f"{NO} {YES}", NO]
    component = nlp.add_pipe("ifonly", config={"model": str(shutil.copytree(MODEL, tmp_path / "model"))})
    expected = marks(map(nlp, texts))
    assert [bool(spans) for spans, _ in expected] == [True, False, True, False]
    doc = nlp(f"{GERMAN} {NO}")
    assert [span.text for span in doc.spans["ifonly_not_english"]] == [GERMAN] and not doc.spans["ifonly"]

    nlp.to_disk(tmp_path / "pipeline")
    shutil.rmtree(tmp_path / "model")
    loaded = spacy.load(tmp_path / "pipeline")
    monkeypatch.setattr(spacy.language, "mp", multiprocessing.get_context("spawn"))
    assert marks(loaded.pipe(texts, n_process=2, batch_size=2)) == expected

    batches, detect = [], component.finder._detector.detect
    monkeypatch.setattr(
        component.finder._detector, "detect", lambda batch: batches.append(batch) or detect(batch)
    )
    assert marks(nlp.pipe(texts)) == expected and len(batches) == 1
