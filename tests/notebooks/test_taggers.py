"""Test BIO tags, the CRF and question answering, each against a slow but plain computation."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from gensim.models import KeyedVectors
from helpers.notebook_cells import definitions
from hypothesis import given
from hypothesis import strategies as st

from ifonly import training
from ifonly.columns import OFFSETS, ROLES, offsets_fault
from ifonly.errors import IfonlyError
from ifonly.inference.alignment import Window
from ifonly.inference.candidates import decode
from ifonly.models.batching import collate
from ifonly.models.encoder import Encoder
from ifonly.models.pointers import Pointers
from ifonly.models.vectors import Vocabulary

ner, bilstm, qa = map(definitions, ["07_spans_ner", "08_spans_crf", "09_spans_qa"])
BEGIN, INSIDE, OUTSIDE, TAGS = ner.BEGIN, ner.INSIDE, ner.OUTSIDE, bilstm.TAGS
SEEDS = st.integers(0, 10**6)
STATEMENT, STATEMENT_OFFSETS = "if it had snowed, we would ski", (0, 15, 18, 29)


def padded(count):
    return "so " * count + STATEMENT, *(offset + 3 * count for offset in STATEMENT_OFFSETS)


PADDED_ROWS = pd.DataFrame([padded(count) for count in range(0, 120, 3)], columns=["sentence", *OFFSETS])


def random_crf(seed):
    torch.manual_seed(seed)
    crf = bilstm.Crf().double()
    for weights in crf.parameters():
        torch.nn.init.normal_(weights)
    return crf


def is_legal(path):
    names = ["O", *(TAGS[tag] for tag in path)]
    return all(tag[0] != "I" or tag[2:] == before[2:] for before, tag in itertools.pairwise(names))


def every_path(crf, emissions):
    starts, moves, ends, scores = (x.tolist() for x in (crf.starts, crf.transitions, crf.ends, emissions))
    return {
        path: starts[path[0]]
        + sum(scores[at][tag] for at, tag in enumerate(path))
        + sum(moves[a][b] for a, b in itertools.pairwise(path))
        + ends[path[-1]]
        for path in filter(is_legal, itertools.product(range(len(TAGS)), repeat=len(emissions)))
    }


@given(SEEDS, st.integers(1, 4))
def test_the_crf_agrees_with_brute_force(seed, length):
    crf = random_crf(seed)
    emissions = 3 * torch.randn(6, len(TAGS), dtype=torch.double)  # the last rows are padding
    paths = every_path(crf, emissions[:length])
    assert tuple(bilstm.viterbi(crf, emissions[:length])) == max(paths, key=paths.get)
    path = list(paths)[seed % len(paths)]
    tags, mask = torch.tensor([[*path] + [0] * (6 - length)]), (torch.arange(6) < length)[None]
    expected = paths[path] - np.logaddexp.reduce(list(paths.values()))
    assert bilstm.log_likelihood(crf, emissions[None], tags, mask).item() == pytest.approx(expected)


@given(SEEDS, st.integers(1, 6))
def test_span_probabilities_agree_with_brute_force(seed, length):
    chances = np.random.default_rng(seed).dirichlet([1, 1, 1], length)

    def weight(tags):
        return chances[range(length), tags].prod()

    spans = {
        (i, j): weight([OUTSIDE] * i + [BEGIN] + [INSIDE] * (j - i) + [OUTSIDE] * (length - j - 1))
        for i, j in itertools.combinations_with_replacement(range(length), 2)
    }
    total, empty = sum(spans.values()), weight([OUTSIDE] * length)
    starts, ends, none = ner.span_probabilities([(at, at) for at in range(length)], np.log(chances))
    assert none == pytest.approx(empty / (empty + total))
    for side, found in enumerate((starts, ends)):
        expected = {
            at: sum(w for span, w in spans.items() if span[side] == at) / total for at in range(length)
        }
        assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("tags", "expected"), [("OOOO", (-1, -1)), ("BOBI", (20, 35)), ("IIOB", (0, 15)), ("BIBO", (0, 15))]
)
def test_the_longest_span_wins(tags, expected):
    names = [tag if tag == "O" else f"{tag}-consequent" for tag in tags]
    assert bilstm.longest_span([(10 * at, 10 * at + 5) for at in range(4)], names, "consequent") == expected


@given(SEEDS)
def test_the_null_answer_wins_when_it_outscores_every_span(seed):
    logits = np.random.default_rng(seed).normal(size=(2, 8)) + np.eye(1, 8)
    window = Window({"cls_index": 0}, {token: (token, token) for token in range(3, 7)})
    best = max(logits[0, i] + logits[1, j] for i in range(3, 7) for j in range(i, 7))
    assert (qa.null_probability(window, logits) > 0.5) == (logits[:, 0].sum() > best)


def every_answer(window, logits):
    """List the score and the characters of every span in a window."""
    pairs = itertools.combinations_with_replacement(window.characters, 2)
    return [
        (logits[0, i] + logits[1, j], (window.characters[i][0], window.characters[j][1])) for i, j in pairs
    ]


@given(SEEDS, st.integers(1, 3))
def test_iscas_decoding_agrees_with_brute_force(seed, window_count):
    rng = np.random.default_rng(seed)
    tokens = [(0, 0), (2, 5), (7, 7), (9, 10), (11, 11), (13, 16)]  # three have one character
    windows = [
        Window({"cls_index": 0}, dict(enumerate(tokens[first : first + 4], start=3)))
        for first in range(window_count)
    ]
    # Tokens 1 and 2 are the question's, and token 7 is the separator.
    antecedent, consequent = rng.normal(size=(2, window_count, 2, 8)) + np.eye(1, 8)
    antecedents = itertools.chain(*map(every_answer, windows, antecedent))
    consequents = list(map(every_answer, windows, consequent))
    is_null = all(
        logits[:, 0].sum() > max(spans)[0] for logits, spans in zip(consequent, consequents, strict=True)
    )
    expected = (
        *max((score, span) for score, span in antecedents if span[0] < span[1])[1],
        *((-1, -1) if is_null else max(itertools.chain(*consequents))[1]),
    )
    assert qa.best_span_offsets("I wish I go, then", (windows, antecedent), (windows, consequent)) == expected


@pytest.mark.parametrize("family", ["bert", "roberta", "xlnet"])
def test_an_answer_lies_in_the_statement_or_is_null(tiny_backbone, family):
    model = qa.QuestionAnswering(Encoder(tiny_backbone(family)), "definition")
    rows = pd.DataFrame([("I wish it had snowed", 0, 19, -1, -1)], columns=["sentence", *OFFSETS])
    antecedent, consequent = model.examples(rows)
    assert consequent["targets"].tolist() == [consequent["cls_index"]] * 2
    read = model.encoder.tokenizer.decode
    assert "a preceding event" in read(antecedent["input_ids"])
    chances = model(collate([antecedent], torch.device("cpu")))[0, 0].softmax(dim=0)
    possible = [token for token, chance in zip(antecedent["input_ids"], chances, strict=True) if chance > 0]
    possible.remove(model.encoder.tokenizer.cls_token_id)
    assert read(possible).strip().lower() == "i wish it had snowed"


def test_bad_queries_are_named(tiny_backbone):
    with pytest.raises(IfonlyError, match="none, name, definition"):
        qa.QuestionAnswering(Encoder(tiny_backbone()), "names")
    with pytest.raises(IfonlyError, match="no room"):
        qa.QuestionAnswering(Encoder(tiny_backbone()), "definition", max_length=12).candidates(["If so"])


def trained(model, epochs):
    training.train(model, [model.examples(PADDED_ROWS)] * epochs, recipe=training.Recipe(5e-3))
    return model


def test_a_word_is_tagged_at_its_first_token():
    tokens = {1: (0, 1), 2: (3, 6), 3: (7, 8), 4: (9, 9)}
    window = ner.by_word(Window({"input_ids": [0] * 6}, tokens), "it snowed,")
    assert window.characters == {1: (0, 1), 2: (3, 8), 4: (9, 9)}
    assert window.text_mask() == [0, 1, 1, 0, 1, 0]


@pytest.mark.parametrize("tag_words", [False, True])
def test_taggers_find_a_span_beyond_token_512(tiny_backbone, tag_words):
    training.seed_everything(0)
    taggers = [
        trained(ner.Tagger(Encoder(tiny_backbone(), dropout=0.0), role, 48, tag_words), 8) for role in ROLES
    ]
    sentence, *expected = padded(600)
    [candidates] = ner.combine_roles(*(ner.predict_role(tagger, [sentence]) for tagger in taggers))
    assert list(decode(sentence, candidates)) == expected


def test_questions_find_a_span_beyond_token_512(tiny_backbone):
    training.seed_everything(0)
    model = trained(qa.QuestionAnswering(Encoder(tiny_backbone("bert"), dropout=0.0), "name", 32), 12)
    sentence, *expected = padded(600)
    assert list(decode(sentence, model.candidates([sentence])[0])) == expected
    assert qa.best_span_predictions(model, [sentence]).values.tolist() == [expected]


def test_iscas_decoding_reads_the_four_pointers_of_one_pass(tiny_backbone):
    training.seed_everything(0)
    model = trained(Pointers(Encoder(tiny_backbone("bert"), dropout=0.0), 32), 12)
    sentence, *expected = padded(5)
    assert qa.best_span_predictions(model, [sentence]).values.tolist() == [expected]


@pytest.fixture(scope="module")
def bilstm_crf():
    vectors = KeyedVectors(4)
    vectors.add_vectors(["if", "we"], np.eye(2, 4))
    return bilstm.BiLstmCrf(Vocabulary(vectors, [STATEMENT], []), hidden_size=4)


@given(st.lists(st.integers(0, 30), min_size=4, max_size=4))
def test_overlapping_spans_still_give_the_crf_legal_tags(bilstm_crf, edges):
    offsets = (*sorted(edges[:2]), *sorted(edges[2:]))
    rows = pd.DataFrame([("if it had  snowed, we would ski", *offsets)], columns=["sentence", *OFFSETS])
    assert is_legal(bilstm.training_examples(rows, bilstm_crf.vocabulary)[0]["tags"])


@pytest.mark.parametrize("sentence", ["if", "?!", " I  wish ", "🚂🚂", "“Café”, if only"])
def test_every_model_gives_a_legal_row_for_anything(tiny_backbone, bilstm_crf, sentence):
    encoder = Encoder(tiny_backbone())
    tagged = ner.combine_roles(*(ner.predict_role(ner.Tagger(encoder, role), [sentence]) for role in ROLES))
    for [candidates] in (
        tagged,
        qa.QuestionAnswering(encoder).candidates([sentence]),
        bilstm.find_spans(bilstm_crf, [sentence]),
    ):
        assert offsets_fault(decode(sentence, candidates), len(sentence)) is None
    [offsets] = qa.best_span_predictions(qa.QuestionAnswering(encoder), [sentence]).values.tolist()
    assert offsets_fault(tuple(offsets), len(sentence)) is None
