"""Joining what one speaker says, line numbers, and speech without punctuation."""

import textwrap

import pytest
from helpers.reading import IF, NO, THEN, YES, captions, flat, said, texts

from ifonly.errors import InputWarning

pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


def test_a_real_interruption_ends_the_sentence():
    assert texts(captions(f"<v Ann>{IF}", f"<v Bob>{NO}", f"<v Ann>{THEN}"), ".vtt") == [IF, NO, THEN]


def test_captions_without_punctuation_are_cut_round_their_conditions_with_a_warning():
    filler = "the beans are doing well this year and the onions need another month in the ground"
    wanted = [
        "if i had watered them but kept them cool they would have lived",
        "now we would have won if we had run",
    ]
    words = f"{filler} {wanted[0]} {wanted[1]} anyway {filler}".split()
    with pytest.warns(InputWarning, match="no punctuation"):
        found = texts(captions(*(" ".join(words[at : at + 7]) for at in range(0, len(words), 7))), ".vtt")
    assert found[1:3] == wanted and " ".join(found).split() == words


def test_a_very_long_spoken_sentence_with_commas_stays_whole():
    long = (
        "If we had run, " + "and the tide had turned, so that the boat was late, " * 12 + "we would have won."
    )
    assert texts(captions(long), ".vtt") == [long]


def test_a_deposition_runs_on_over_its_pages():
    lines = ["Q Did you see it?", "A    I did."] * 12 + [
        "THE WITNESS:  Had we run, we",
        "would have won.",
        "",
    ]
    content = "".join(
        ("\f     Page 2\nAcme Reporting\n" if at == 25 else "") + f"{at % 25 + 1:>2}   {line}   10:02:11\n\n"
        for at, line in enumerate(lines)
    )
    assert said(content, ".txt") == [("Q", "Did you see it?"), ("A", "I did.")] * 12 + [("THE WITNESS", YES)]


def test_a_footnote_under_numbered_lines_is_kept_and_breaks_no_sentence():
    note = "The note says that the shop was shut on that day, and on the next day too."
    lines = [NO] * 24 + [IF, THEN]
    content = "".join(
        (f"\n{note}\n\n" if at == 25 else "") + f"{at % 25 + 1} {line}\n" for at, line in enumerate(lines)
    )
    assert flat(content, ".txt") == [NO] * 24 + [YES, note]


@pytest.mark.parametrize("first", [7, 97, 412])
def test_an_excerpt_loses_its_line_numbers(first):
    lines = textwrap.wrap(f"{YES} {NO} " * 4, 42)
    content = "".join(f"{number} {line}\n" for number, line in enumerate(lines, start=first))
    assert flat(content, ".txt") == [YES, NO] * 4


def test_a_numbered_list_keeps_its_items_apart():
    answers = ["1 more seats", "2 The room was cold", "3 nothing", "4 All good.", "5 wish i had gone"]
    assert texts("\n".join(answers), ".txt") == answers
