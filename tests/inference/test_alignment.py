import numpy as np
import pytest
from helpers.backbones import FAMILIES
from hypothesis import given
from hypothesis import strategies as st

from ifonly.inference import finding_offsets
from ifonly.inference.alignment import merged_candidates, windows
from ifonly.models.encoder import Encoder

WORDS = st.sampled_from(
    ["if", "Had", "we", "would", "“quoted”", "café", "🚂", "don’t", "$3.50,", "unforeseeably"]
)
GAPS = st.sampled_from([" ", "  ", "\t", " \u00a0"])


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


@pytest.mark.parametrize("is_stated", [True, False])
def test_the_window_that_holds_the_antecedent_says_whether_it_is_stated(implied_joint, is_stated):
    sentence = "If we had left, as all of them had told us to do on that day, we would have won."
    first, *_, last = parts = windows(implied_joint.encoder, [sentence], 12)[0]
    logits = [np.zeros((6, len(window.example["input_ids"]))) for window in parts]
    logits[-1][4, 1] = logits[-1][5, max(last.characters)] = 20  # the last window sees a lone consequent
    for others in logits[:-1]:
        others[4:, 0] = 20
    logits[0 if is_stated else -1][0, min(first.characters)] = 20
    assert (finding_offsets(sentence, merged_candidates(parts, logits))[0] >= 0) == is_stated
