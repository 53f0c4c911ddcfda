"""Test `ifonly.load` and the spaCy component, with a tiny trained model."""

import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers.commands import in_process

import ifonly
from ifonly.errors import IfonlyError
from ifonly.inference.saved_model import load_model

YES, NO = "If we had left earlier, we would have caught the train.", "The shop opens at nine."


@pytest.fixture(scope="module")
def finder(own_model):
    return ifonly.load(own_model)


def test_results_know_their_text_and_display_in_jupyter(finder):
    results = finder(iter([NO, f"{NO} {YES}"]))
    assert [(result.text_index, result.start, result.is_counterfactual) for result in results] == [
        (0, 0, False),
        (1, 0, False),
        (1, len(NO) + 1, True),
    ]
    assert 'title="antecedent"' in results._repr_html_()
    assert finder(YES, spans=False)[0].antecedent is None
    with pytest.raises(TypeError, match="Text 1 is None"):
        finder([NO, None])


def test_the_form_of_accents_and_spaces_does_not_change_the_probability(finder):
    first, second = finder(["The café is shut.", "The  cafe\u0301\xa0is shut."])
    assert first.probability == second.probability


def test_it_streams_an_endless_input(finder):
    assert len(list(itertools.islice(finder.stream(itertools.repeat(YES)), 3))) == 3


@pytest.mark.usefixtures("predictions_in_float32")
def test_the_graphs_and_a_model_without_them_agree_with_torch(finder, own_model, sample, tmp_path):
    sentences = sample.splits[1].test["sentence"]
    bare = shutil.copytree(
        own_model, tmp_path / "bare", ignore=shutil.ignore_patterns("*.onnx", "speed.json")
    )
    expected = load_model(own_model).predict(sentences)
    for candidate in (finder, ifonly.load(bare)):
        found = pd.DataFrame(result.as_dict() for result in candidate(sentences, split=False))
        assert np.allclose(found["probability"], expected["probability"], atol=1e-3)
        assert found["antecedent"].tolist() == expected["antecedent"].tolist()
    assert "ifonly accelerate" in in_process("predict", "--model", bare, input=b"Text.").stderr
    assert in_process("accelerate", bare).returncode == 0
    assert (bare / "spans" / "graph.onnx").is_file()


@pytest.mark.parametrize("name", ["graph.onnx", "encoder/model.safetensors", "encoder/tokenizer.json"])
def test_a_model_that_was_cut_short_is_called_damaged(own_model, tmp_path, name):
    path = shutil.copytree(own_model, tmp_path / "model") / "detector" / name
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(IfonlyError, match="incomplete or damaged"):
        ifonly.load(tmp_path / "model")(YES)


@pytest.mark.parametrize("has_sentences", [False, True])
def test_the_spacy_component_fills_doc_spans(own_model, finder, has_sentences):
    import spacy

    nlp = spacy.blank("en")
    if has_sentences:
        nlp.add_pipe("sentencizer")
    nlp.add_pipe("ifonly", config={"model": str(own_model)})
    doc, empty = nlp(f"{NO}  {YES}"), nlp("")
    found = {span.label_: span.text for span in doc.spans["ifonly"]}
    assert {label: text.strip() for label, text in found.items()} == {
        label: span.text for label, span in finder(YES)[0].marks().items()
    }
    assert len(found) == 3 and not empty.spans["ifonly"]
