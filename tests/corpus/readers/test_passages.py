"""Splitting passages into items, and which of those are prose."""

import pytest
from helpers.reading import NO, YES, captions, flat, items

CITATION = "See Ott v. Vale, 9 F.3d 1."


def prose(content, suffix, **options):
    return [item.is_prose for item in items(content, suffix, **options)]


@pytest.mark.parametrize("suffix", [".txt", ".md"])
def test_only_a_line_that_was_split_can_be_marked_as_not_prose(suffix):
    content = f"Annual Report\n\n{YES} {CITATION}\n"
    assert prose(content, suffix) == [False, True, False]
    assert prose(content, suffix, split=False) == [True, True]


def test_a_cell_with_one_sentence_is_prose():
    assert prose(f'text\nMore Coffee\n"{YES} {CITATION}"\n', ".csv") == [True, True, False]
    assert prose(f'sentence\n"{CITATION}"\n', ".csv") == [True]


def test_a_stop_at_the_end_of_a_segment_does_not_cut_a_sentence():
    whole = ["Had we run, we. would have won.", NO]
    assert flat(f"Ann  0:01\nHad we run, we.\nwould have won.\n\nBob  0:05\n{NO}\n", ".txt") == whole
    assert flat(captions("Had we run, we.", "would have won.", NO), ".vtt") == whole


def test_other_stops_before_lower_case_end_a_sentence():
    assert flat(captions("we lost.", "wish we had run."), ".vtt") == ["we lost.", "wish we had run."]
    assert flat(captions("We lost. wish we had run."), ".vtt") == ["We lost.", "wish we had run."]


def test_answers_on_lines_of_their_own_and_what_a_speaker_says_are_no_headings():
    assert prose("More Coffee\nNothing\n" * 5 + "-----\n", ".txt") == [True] * 10 + [False]
    assert prose(captions("<v Ann>Good Morning", "<v Bob>Morning"), ".vtt") == [True, True]
