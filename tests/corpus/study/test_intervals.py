import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from ifonly import places
from ifonly.corpus.study.intervals import (
    Interval,
    assumption_free_rates,
    corrected_rates,
    differs,
    effective_sizes,
    flagged_rates,
    ratios,
)
from ifonly.corpus.study.strata import FLAGGED, NO_CUE, drawing_order, stratify


def check_of(positions, labels, weights=2):
    return pd.DataFrame({"label": np.asarray(labels, dtype=int), "weight": weights}, positions)


def ends(interval):
    return interval.low[0], interval.high[0]


@pytest.fixture(scope="module")
def simulate():
    script = runpy.run_path(places.home() / "benchmarks" / "rate_intervals.py")
    return lambda case, **changes: script["simulate"](replace(script["CASES"][case], **changes), 60, seed=7)


def test_a_rare_rate_is_covered_by_a_narrow_interval(simulate):
    figures = simulate("60% recall")
    assert min(figures["rate covered"], figures["ratio covered"]) >= 0.93 and figures["upper end"] < 2.5


def test_a_model_that_errs_in_one_group_makes_no_gap_but_a_true_one_shows(simulate):
    assert simulate("false alarms in one group", rate=0.05, sentences=6000)["difference shows"] <= 0.06
    assert simulate("the first group at twice the rate", rate=0.05, sentences=6000)["difference shows"] > 0.8


def test_independent_sentences_get_the_exact_binomial_interval():
    place = np.arange(2000)
    exact = pytest.approx(binomtest(20, 2000).proportion_ci(), rel=0.02)
    assert ends(flagged_rates(0 * place, place, place < 20)) == exact
    assert ends(corrected_rates(0 * place, place, place % 7, check_of(place, place < 20, 1))[0]) == exact


def test_documents_of_identical_sentences_count_once():
    documents = np.repeat(np.arange(100), 50)
    assert 90 < effective_sizes(documents * 0, documents, documents < 10)[0] <= 100


def test_one_document_is_judged_by_its_passages():
    place = np.arange(1000)
    spread, bunched = (flagged_rates(place * 0, place * 0, flags) for flags in (place % 10 == 0, place < 100))
    assert ends(spread) == pytest.approx(binomtest(100, 1000).proportion_ci())
    assert bunched.high - bunched.low > 3 * (spread.high - spread.low)


def test_the_prior_without_a_cue_scales_with_the_rate_and_checked_rows_overrule_it():
    place = np.arange(20_000)

    def estimate(flagged, found_without_cue):
        read = np.r_[:flagged, 19_980:20_000]
        check = check_of(read, (read < flagged) | (read >= 20_000 - found_without_cue))
        return corrected_rates(0 * place, place, np.where(place < flagged, FLAGGED, NO_CUE), check)[0]

    for flagged in (80, 800):
        assert estimate(flagged, 0).value * 20_000 == pytest.approx(1.01 * flagged, rel=0.005)
        assert estimate(flagged, 0).high * 20_000 < 1.4 * flagged
    assert estimate(80, 1).low < 0.004 and estimate(80, 1).high > 0.04
    assert estimate(80, 5).value == pytest.approx(5 / 20, rel=0.2) and estimate(80, 5).low > 0.05


def test_without_assumptions_a_stratum_without_errors_keeps_its_uncertainty():
    place, read = np.arange(100_000), np.r_[:50, 99_850:100_000]
    found = assumption_free_rates(
        0 * place, place, 1 * (place < 1000), place < 1000, check_of(read, read < 50)
    )
    assert (found.value, found.high) == (pytest.approx(0.01), pytest.approx(0.01 + 0.99 * 0.0166, abs=0.001))


def test_without_assumptions_each_group_is_corrected_by_its_own_rows():
    groups, place = np.divmod(np.arange(3000), 1000)
    read = np.r_[:200, 1000:1200]
    found = assumption_free_rates(groups, place, 1 * (place < 100), place < 100, check_of(read, read < 100))
    assert found.value == pytest.approx([0.1, 0, 0.05]) and found.high[1] < 0.03
    assert (found.low[2], found.high[2]) == (0, 1)


def test_a_ratio_of_flagged_rates_is_close_to_the_textbook_interval():
    groups, place = np.divmod(np.arange(200_000), 100_000)
    found = ratios(flagged_rates(groups, place, place < np.where(groups, 200, 400)), reference=1)
    margin = np.exp(1.96 * np.sqrt(1 / 200 + 1 / 400))
    assert pytest.approx(np.array([[2, 2 / margin, 2 * margin], [1, 1, 1]]), rel=0.01) == np.array(found).T


def test_many_comparisons_take_more_evidence():
    close, clear, even = [2, 1.1, 3.6], [0.25, 0.15, 0.4], [1, 1, 1]
    assert differs(Interval(*np.array([close, even]).T)).tolist() == [True, False]
    assert np.flatnonzero(differs(Interval(*np.array([close, clear, *[even] * 9]).T))).tolist() == [1]


@settings(max_examples=40)
@given(st.lists(st.sampled_from([0, 0.001, 0.2, 0.5, 0.9, 1]), min_size=1, max_size=60), st.integers(21, 70))
def test_any_findings_give_a_full_sample_and_ordered_intervals(scores, size):
    scores, place = np.array(scores), np.arange(len(scores))
    groups, strata = place // 25, stratify(scores >= 0.5, scores, place % 3)
    order = drawing_order(groups, strata)
    read = order[:size]
    assert ((strata >= FLAGGED) == (scores >= 0.5)).all() and sorted(order) == place.tolist()
    assert set(zip(groups[read], strata[read], strict=True)) == set(zip(groups, strata, strict=True))
    check = check_of(read, read % 2)
    for rate, low, high in (
        flagged_rates(groups, place // 7, scores >= 0.5),
        corrected_rates(groups, place // 7, strata, check, draws=1000)[0],
        assumption_free_rates(groups, place // 7, strata, scores >= 0.5, check),
    ):
        assert ((low >= 0) & (low <= rate) & (rate <= high) & (high <= 1) & (low < high)).all()
