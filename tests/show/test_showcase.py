"""Predictions for the example sentences."""

from ifonly import show


def test_only_the_hard_sentences_that_a_model_gets_wrong_are_shown(tmp_path):
    page = show.detections(lambda sentences: [1.0] * len(sentences), 0.5, keep_in=tmp_path)
    assert "it gets 4 wrong" in page and "a polite idiom" in page and "the condition is a noun" not in page
    [kept] = show.load_showcase({"run": tmp_path}).values()
    kept.head(len(show.example_sentences(1))).to_csv(tmp_path / "showcase.csv", index=False)
    assert show.load_showcase({"a run that knew no hard sentences": tmp_path}) == {}
