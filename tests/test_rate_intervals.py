"""The statistics of `ifonly sample` and `ifonly rates`. The long simulation is in benchmarks/."""

import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from ifonly import places
from ifonly.corpus.shares import UNCHECKED, effective_sizes, rate_columns
from ifonly.corpus.strata import IS_FLAGGED, draw, stratify

FLAGGED = 2  # This is a stratum's number.


def one_group(documents, verdicts, labels=None):
    strata = FLAGGED * np.asarray(verdicts, dtype=int)
    columns = rate_columns(np.zeros(len(strata), dtype=int), np.asarray(documents), strata, labels)
    return {name: values[0] for name, values in columns.items()}


@pytest.mark.parametrize("rate", [0.01, 0.15])
def test_corrected_intervals_cover_the_truth_and_beat_random_rows(rate):
    script = runpy.run_path(places.home() / "benchmarks" / "rate_intervals.py")
    means = script["simulate"](script["Scenario"](rate, sentences=5000), trials=200)
    assert min(means["covers the source"], means["covers the corpus"]) >= 0.93
    assert means["width"] < 0.8 * means["width at random"]


def test_independent_sentences_get_the_exact_binomial_interval():
    found = one_group(np.arange(2000), np.arange(2000) < 20)
    assert (found["low"], found["high"]) == pytest.approx(binomtest(20, 2000).proportion_ci(), rel=0.01)


def test_documents_of_identical_sentences_count_once():
    documents = np.repeat(np.arange(100), 50)
    assert 90 < effective_sizes(documents * 0, documents, documents < 10)[0] <= 100


def test_one_document_is_judged_by_its_passages():
    place = np.arange(1000)
    spread, bunched = (one_group(place * 0, verdicts) for verdicts in (place % 10 == 0, place < 100))
    assert (spread["low"], spread["high"]) == pytest.approx(binomtest(100, 1000).proportion_ci())
    assert bunched["high"] - bunched["low"] > 3 * (spread["high"] - spread["low"])


def test_a_stratum_without_errors_keeps_its_uncertainty():
    place = np.arange(100_000)
    found = one_group(place, place < 1000, np.select([place < 50, place >= 99_850], [1, 0], UNCHECKED))
    assert found["corrected_rate"] == pytest.approx(0.01)
    assert found["corrected_high"] == pytest.approx(0.01 + 0.99 * 0.0166, abs=0.001)


def test_each_group_is_corrected_by_its_own_rows():
    groups, place = np.divmod(np.arange(3000), 1000)
    labels = np.where((place < 200) & (groups < 2), (place < 100) & (groups == 0), UNCHECKED)
    found = rate_columns(groups, place, FLAGGED * (place < 100), labels)
    assert found["corrected_rate"] == pytest.approx([0.1, 0, 0.05])
    assert found["corrected_high"][1] < 0.03
    assert (found["corrected_low"][2], found["corrected_high"][2]) == (0, 1)


@given(st.lists(st.sampled_from([0, 0.001, 0.2, 0.5, 0.9, 1]), min_size=1, max_size=60), st.integers(4, 70))
def test_any_findings_give_a_full_sample_and_ordered_intervals(scores, size):
    scores = np.array(scores)
    strata = stratify(scores >= 0.5, scores)
    drawn = draw(strata, size)
    assert (IS_FLAGGED[strata] == (scores >= 0.5)).all()
    assert len(set(drawn)) == len(drawn) == min(size, len(scores))
    assert set(strata[drawn]) == set(strata)
    place = np.arange(len(scores))
    labels = np.where(np.isin(place, drawn), place % 2, UNCHECKED)
    found = rate_columns(place // 25, place // 7, strata, labels)
    for prefix in ("", "corrected_"):
        low, rate, high = (found[prefix + name] for name in ("low", "rate", "high"))
        assert ((low >= 0) & (low <= rate) & (rate <= high) & (high <= 1) & (low < high)).all()
