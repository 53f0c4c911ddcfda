import numpy as np
import pytest

from ifonly.models.prefilter import FILTERED_CEILING, SvmPrefilter, sample_rows


def test_the_prefilter_skips_the_easy_sentences(sample):
    train, dev = sample.splits[1].train, sample.splits[1].dev
    prefilter = SvmPrefilter(train["sentence"], train["gold_label"], pass_share=0.6)

    def always_sure(sentences):
        return np.ones(len(sentences))

    probabilities = prefilter.probabilities(dev["sentence"], always_sure)
    stopped = probabilities < 1
    assert 0.25 < stopped.mean() < 0.55
    assert dev["gold_label"][stopped].sum() <= 1
    assert (probabilities[stopped] > 0).all() and (probabilities[stopped] < FILTERED_CEILING).all()
    assert [prefilter.probabilities([text], always_sure)[0] for text in dev["sentence"]] == pytest.approx(
        probabilities
    )


def test_an_epoch_has_every_positive_and_the_hardest_negatives():
    labels, scores, rng = [1] * 5 + [0] * 90, -np.arange(95.0), np.random.default_rng(0)
    first, second = (sample_rows(labels, scores, [10, 6, 3], rng) for _ in range(2))
    assert first[:15].tolist() == list(range(15))
    assert all(15 <= row < 45 for row in first[15:21]) and all(row >= 45 for row in first[21:])
    assert len(set(first)) == 24
    assert set(first) != set(second)
    assert sorted(sample_rows(labels, scores, [1500, 900, 300], rng)) == list(range(95))
