import pytest
from helpers.notebook_cells import definitions

from ifonly.errors import IfonlyError
from ifonly.models import parses

classical = definitions("02_classical")


def test_the_skeleton_keeps_the_grammar_and_drops_the_topic():
    [parsed] = parses.parse(["If we had taken the train, they would have seen us."])
    assert " ".join(classical.skeleton(parsed)) == "if we had VBN the NN , they would have VBN us ."


def test_ngrams_are_named_by_their_view():
    assert classical.ngram_features(["Dogs bark"], ["words"], 2) == [
        ["words: dogs", "words: bark", "words: dogs bark"]
    ]
    with pytest.raises(IfonlyError, match="some of: words"):
        classical.ngram_features(["Dogs bark"], ["letters"])


@pytest.mark.parametrize(
    ("sentence", "forms"),
    [
        ("If we had left, we would have won.", ["if+past+perfect", "would+perfect"]),
        ("She is walking, and the door was opened.", ["present+progressive", "past+passive"]),
    ],
)
def test_tense_and_aspect(sentence, forms):
    assert classical.verbs(*parses.parse([sentence])) == forms
