import pytest

from ifonly.text.forms import cue_is_quoted, has_strong_cue, sentence_form


@pytest.mark.parametrize(
    ("sentence", "form"),
    [
        ("If it rained, we’d stay.", "if, then modal"),
        ("We wouldn't go if it rained.", "modal, then if"),
        ("She wished for rain.", "wish"),
        ("The cliff is mighty.", "other"),
    ],
)
def test_sentence_forms(sentence, form):
    assert sentence_form(sentence) == form


def test_a_cue_counts_as_quoted_only_inside_quotes():
    assert cue_is_quoted("He said: “I would have gone.”")
    assert not cue_is_quoted('If the "expert" had come, we would know.')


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
