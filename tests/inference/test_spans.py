import numpy as np
import pandas as pd
import pytest
from helpers.backbones import FAMILIES
from helpers.notebook_cells import definitions
from hypothesis import given
from hypothesis import strategies as st

from ifonly import models, training
from ifonly.columns import OFFSETS, offsets_fault
from ifonly.inference.alignment import windows
from ifonly.inference.candidates import (
    CLEAN_UPS,
    Candidates,
    average,
    choose_row,
    clean_offsets,
    decode,
    from_columns,
    to_columns,
)
from ifonly.models.encoder import Encoder
from ifonly.models.parses import parse
from ifonly.models.pointers import Pointers

rules, ensemble = definitions("10_spans_deptree"), definitions("11_spans_ensemble")
WORDS = st.sampled_from(
    ["if", "Had", "we", "would", "“quoted”", "café", "🚂", "don’t", "$3.50,", "unforeseeably"]
)
GAPS = st.sampled_from([" ", "  ", "\t", " \u00a0"])
DISTRIBUTIONS = st.dictionaries(st.integers(0, 29), st.floats(0.001, 1), max_size=10)
CANDIDATES = st.builds(Candidates.likeliest, st.tuples(*[DISTRIBUTIONS] * 4), st.floats(0, 1))


@st.composite
def sentences_with_a_span(draw):
    sentence, edges = draw(st.sampled_from(["", " "])), []
    for word in draw(st.lists(WORDS, min_size=1, max_size=30)):
        edges.append((len(sentence), len(sentence) + len(word) - 1))
        sentence += word + draw(GAPS)
    first, last = sorted(draw(st.tuples(st.sampled_from(edges), st.sampled_from(edges))))
    return sentence, (first[0], last[1])


@pytest.fixture(scope="module", params=FAMILIES)
def encoder(request, tiny_backbone):
    return Encoder(tiny_backbone(request.param))


def texts(sentence, offsets):
    return [sentence[start : end + 1] for start, end in (offsets[:2], offsets[2:])]


@given(sentences_with_a_span(), st.sampled_from([16, 512]), st.sampled_from([None, "a result"]))
def test_a_span_of_whole_words_survives_the_trip_through_tokens(encoder, case, max_length, query):
    sentence, span = case
    starts, ends = set(), set()
    for window in windows(encoder, [sentence], max_length + 8 * bool(query), query)[0]:
        assert not any(sentence[edge].isspace() for edges in window.characters.values() for edge in edges)
        first, last = window.tokens_of(span, sentence)
        starts |= set() if first is None else {window.characters[first][0]}
        ends |= set() if last is None else {window.characters[last][1]}
    assert (starts, ends) == ({span[0]}, {span[1]})


@given(CANDIDATES, st.floats(0, 1))
def test_any_beliefs_decode_to_a_legal_row(candidates, threshold):
    assert offsets_fault(decode("x" * 30, candidates, threshold), 30) is None


@given(st.lists(CANDIDATES, min_size=1, max_size=3))
def test_stored_candidates_read_back_the_same(candidates):
    assert from_columns(to_columns(candidates)) == candidates


def test_the_two_spans_avoid_each_other():
    beliefs = Candidates(({0: 1.0}, {9: 1.0}, {0: 0.6, 12: 0.4}, {20: 1.0}), no_consequent=0.3)
    assert decode("x" * 30, beliefs) == (0, 9, 12, 20)
    assert decode("x" * 30, beliefs, no_consequent_threshold=0.2) == (0, 9, -1, -1)


def test_an_average_finds_the_shared_runner_up():
    members = [Candidates(({0: 1.0}, {best: 0.55, 9: 0.45}, {}, {}), 1.0) for best in (5, 14)]
    assert decode("x" * 30, average(members)) == (0, 9, -1, -1)


def test_rows_that_nearly_agree_outweigh_the_likeliest():
    beliefs = Candidates(({0: 1.0}, {5: 0.4, 24: 0.35, 26: 0.25}, {}, {}), 1.0)
    assert decode("x" * 30, beliefs) == (0, 24, -1, -1)


def test_a_boundary_that_hardly_changes_f1_goes_to_the_likeliest_row():
    assert choose_row({(0, 80, -1, -1): 0.3, (0, 81, -1, -1): 0.3, (0, 82, -1, -1): 0.4})[1] == 82


def test_pointers_find_a_span_beyond_token_512(tiny_backbone):
    statement, offsets = "if it had snowed, we would ski", (0, 15, 18, 29)

    def padded(count):
        return "so " * count + statement, *(offset + 3 * count for offset in offsets)

    rows = pd.DataFrame([padded(count) for count in range(0, 120, 3)], columns=["sentence", *OFFSETS])
    training.seed_everything(0)
    model = Pointers(Encoder(tiny_backbone(), dropout=0.0), max_length=48)
    training.train(model, [model.examples(rows)] * 12, recipe=training.Recipe(5e-3))
    sentence, *expected = padded(600)
    assert list(decode(sentence, model.candidates([sentence])[0])) == expected


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        (
            "If we had left earlier, we would have caught it.",
            ["If we had left earlier", "we would have caught it"],
        ),
        ("We would have won if he had played.", ["if he had played", "We would have won"]),
        ("Had she known, she would have stayed.", ["Had she known", "she would have stayed"]),
        ("Without the map, we would have been lost.", ["Without the map", "we would have been lost"]),
        ("I wish it had snowed.", ["I wish it had snowed", ""]),
        ("He said that we should have waited.", ["we should have waited", ""]),
    ],
)
def test_the_clause_rule(sentence, expected):
    assert texts(sentence, rules.clause_rule(sentence, *parse([sentence]))) == expected


def test_the_if_rule_runs_to_the_last_word_under_its_head():
    sentence = "If we had taken the early train, we would be home."
    assert (
        texts(sentence, rules.if_rule(sentence, *parse([sentence])))[0] == "If we had taken the early train"
    )


@pytest.mark.parametrize(
    "sentence", ["if", "?!", "if , would", " I  wish ", "Would if", "but for", "Had", "🚂🚂"]
)
def test_rules_give_a_legal_row_for_anything(sentence):
    for rule in rules.RULES.values():
        assert offsets_fault(rule(sentence, *parse([sentence])), len(sentence)) is None


def test_the_override_replaces_the_antecedent_only_after_an_if():
    with_if, wish = "We would be home if we had left.", "I wish it had snowed."
    assert texts(with_if, rules.override_antecedent(with_if, *parse([with_if]), (3, 7, 0, 15))) == [
        "if we had left",
        "We would be home",
    ]
    assert rules.override_antecedent(wish, *parse([wish]), (2, 9, -1, -1)) == (2, 9, -1, -1)


def test_clean_ups():
    sentence, offsets = "If it had snowed, we would ski.", (0, 13, 16, 30)
    assert texts(sentence, clean_offsets(sentence, offsets, "words")) == [
        "If it had snowed",
        ", we would ski.",
    ]
    assert texts(sentence, clean_offsets(sentence, offsets, "punctuation")) == [
        "If it had snowed",
        "we would ski",
    ]


@given(CANDIDATES, st.text("ab ,.", min_size=30, max_size=30), st.sampled_from(list(CLEAN_UPS)))
def test_a_clean_up_leaves_a_legal_row(candidates, sentence, clean_up):
    assert offsets_fault(clean_offsets(sentence, decode(sentence, candidates), clean_up), 30) is None


def test_a_small_gain_on_dev_does_not_change_a_setting():
    assert models.choose_setting({"plain": 0.700, "rival": 0.704}, 0.005) == "plain"
    assert models.choose_setting({"plain": 0.700, "rival": 0.704, "better": 0.71}, 0.005) == "better"


@pytest.mark.parametrize("start, end", [(27, 27), (0, 26)], ids=["the full stop", "the antecedent"])
def test_a_consequent_that_adds_no_word_is_none(start, end):
    beliefs = Candidates(({0: 1.0}, {26: 1.0}, {start: 1.0}, {end: 1.0}), no_consequent=0.0)
    assert decode("Anyone else would have quit.", beliefs) == (0, 26, -1, -1)


def test_a_stack_of_spans_follows_the_member_that_is_right_against_two_that_agree():
    gold = pd.DataFrame([(0, 9, 12, 20), (0, 9, -1, -1)] * 10, columns=OFFSETS)
    rows = list(gold.itertuples(index=False, name=None))
    wrong = Candidates.certain((0, 5, 14, 20))
    beliefs = [(Candidates.certain(row), wrong, wrong) for row in rows]
    chances = ensemble.gold_chances(beliefs, gold)
    assert ensemble.fit_weights(chances) == pytest.approx([1, 0, 0], abs=0.01)
    stack = ensemble.nested_mix(beliefs, chances, np.arange(20) % 5)
    assert [decode("x" * 30, mixed) for mixed in stack] == rows
    assert {decode("x" * 30, mixed) for mixed in ensemble.mix(beliefs)} == {(0, 5, 14, 20)}


def test_a_fold_of_spans_is_mixed_with_weights_from_the_other_folds():
    """Each member is right on one fold alone, so honest weights must favour the one that is wrong."""
    gold = pd.DataFrame([(0, 9, -1, -1)] * 4, columns=OFFSETS)
    right, wrong = Candidates.certain((0, 9, -1, -1)), Candidates.certain((0, 5, -1, -1))
    beliefs = [(right, wrong)] * 2 + [(wrong, right)] * 2
    stack = ensemble.nested_mix(beliefs, ensemble.gold_chances(beliefs, gold), np.array([1, 1, 2, 2]))
    assert {decode("x" * 30, mixed) for mixed in stack} == {(0, 5, -1, -1)}


@pytest.mark.parametrize(
    ("cross_validated", "voters", "are_named", "expected"),
    [("ab", "a", True, "ab"), ("a", "a", True, ""), ("ab", "ac", True, ""), ("ab", "ac", False, "ab")],
)
def test_a_stack_never_drops_a_good_member_that_was_named(
    cross_validated, voters, are_named, expected, capsys
):
    assert ensemble.choose_stack(list(cross_validated), list(voters), are_named) == list(expected)
    assert ("not cross-validated: c" in capsys.readouterr().out) == ("c" in voters)
