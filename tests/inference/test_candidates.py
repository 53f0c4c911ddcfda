import pytest
from helpers.implied import AS_FINDING, IN_TASK, LONE
from hypothesis import given
from hypothesis import strategies as st

from ifonly.columns import offsets_fault
from ifonly.inference import finding_offsets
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

DISTRIBUTIONS = st.dictionaries(st.integers(0, 29), st.floats(0.001, 1), max_size=10)
CANDIDATES = st.builds(Candidates.likeliest, st.tuples(*[DISTRIBUTIONS] * 4), st.floats(0, 1))


def texts(sentence, offsets):
    return [sentence[start : end + 1] for start, end in (offsets[:2], offsets[2:])]


def lone(is_stated):
    return Candidates(Candidates.certain(IN_TASK[LONE]).boundaries, 0.0, ({8: 1.0}, {37: 1.0}, is_stated))


@given(CANDIDATES, st.floats(0, 1))
def test_any_candidates_decode_to_a_legal_row(candidates, threshold):
    assert offsets_fault(decode("x" * 30, candidates, threshold), 30) is None


@given(st.lists(CANDIDATES, min_size=1, max_size=3))
def test_stored_candidates_read_back_the_same(candidates):
    assert from_columns(to_columns(candidates)) == candidates


def test_the_two_spans_avoid_each_other():
    candidates = Candidates(({0: 1.0}, {9: 1.0}, {0: 0.6, 12: 0.4}, {20: 1.0}), no_consequent=0.3)
    assert decode("x" * 30, candidates) == (0, 9, 12, 20)
    assert decode("x" * 30, candidates, no_consequent_threshold=0.2) == (0, 9, -1, -1)


def test_an_average_finds_the_shared_runner_up():
    members = [Candidates(({0: 1.0}, {best: 0.55, 9: 0.45}, {}, {}), 1.0) for best in (5, 14)]
    assert decode("x" * 30, average(members)) == (0, 9, -1, -1)


def test_rows_that_nearly_agree_outweigh_the_likeliest():
    candidates = Candidates(({0: 1.0}, {5: 0.4, 24: 0.35, 26: 0.25}, {}, {}), 1.0)
    assert decode("x" * 30, candidates) == (0, 24, -1, -1)


def test_a_boundary_that_hardly_changes_f1_goes_to_the_likeliest_row():
    assert choose_row({(0, 80, -1, -1): 0.3, (0, 81, -1, -1): 0.3, (0, 82, -1, -1): 0.4})[1] == 82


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


@pytest.mark.parametrize("start, end", [(27, 27), (0, 26)], ids=["the full stop", "the antecedent"])
def test_a_consequent_that_adds_no_word_is_none(start, end):
    candidates = Candidates(({0: 1.0}, {26: 1.0}, {start: 1.0}, {end: 1.0}), no_consequent=0.0)
    assert decode("Anyone else would have quit.", candidates) == (0, 26, -1, -1)


def test_models_that_do_not_mark_implied_antecedents_do_not_vote_on_them():
    silent = Candidates.certain(IN_TASK[LONE])
    assert finding_offsets(LONE, average([silent, silent])) == IN_TASK[LONE]
    assert finding_offsets(LONE, average([silent, silent, lone(0.2)])) == AS_FINDING[LONE]
    assert finding_offsets(LONE, average([silent, lone(0.9), lone(0.2)])) == IN_TASK[LONE]
    assert finding_offsets(LONE, average([lone(0.9), lone(0.2)], [1, 3])) == AS_FINDING[LONE]
