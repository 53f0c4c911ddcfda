import pandas as pd
import pytest
from helpers.study import FOUND, SAMPLE, checked_sample, findings, rates_file, scores

from ifonly.commands.evaluate import evaluate
from ifonly.commands.rates import rates
from ifonly.errors import IfonlyError


def test_a_partly_checked_sample_is_weighted_by_its_checked_rows(capsys):
    rows = checked_sample()
    rows.assign(checked=rows["checked"][:37]).to_csv(SAMPLE, index=False)
    strata = rows[:37].groupby(["is_counterfactual", "stratum"])
    positives = strata["checked"].mean() * strata["stratum_size"].first()
    assert rates_file(by=["line"], checked=SAMPLE)["corrected_rate"][0] == pytest.approx(
        positives.sum() / 600,
        rel=0.015,  # The prior adds about 1% for sentences without a cue.
    )
    assert "37 of the 100 rows" in capsys.readouterr().err
    assert scores(capsys).recall == pytest.approx(positives[1].sum() / positives.sum())


def test_checking_only_the_flagged_rows_is_pointed_out(capsys):
    checked_sample().query("is_counterfactual == 1").to_csv(SAMPLE, index=False)
    assert rates_file(by=["line"], checked=SAMPLE)["corrected_high"][0] > 0.8
    assert "No row is checked in the stratum 'no cue', 'weak cue'" in capsys.readouterr().err
    assert "no row is checked in a stratum" in scores(capsys).messages


@pytest.mark.parametrize(
    "other",
    [findings(seed=1), pd.concat([findings(), findings(seed=1)]), findings().assign(is_counterfactual=0)],
    ids=["other sentences", "more sentences", "other verdicts"],
)
def test_a_sample_of_other_findings_is_refused(other):
    checked_sample()
    other.to_csv(FOUND, index=False)
    with pytest.raises(IfonlyError, match=r"sample\.csv was not drawn from found\.csv"):
        rates(FOUND, checked=SAMPLE)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.assign(checked=""), "has no checked rows"),
        (lambda rows: rows.assign(checked="maybe"), "row 2: checked is 'maybe'"),
        (lambda rows: rows.drop(columns="finding_id"), "lacks the column finding_id"),
        (lambda rows: pd.concat([rows, rows.assign(checked=1)]), "the other label"),
        (lambda rows: rows.replace({"checked": {0: ""}}), "has only 1s"),
        (lambda rows: rows.query("checked == 1"), "has only 1s"),
        (lambda rows: rows.assign(finding_id=rows["finding_id"].str[:-1]), "row 2: finding_id is not as"),
        (lambda rows: rows.replace("-2-", "-3-", regex=True), "format 3, which needs a newer ifonly"),
    ],
)
def test_a_faulty_check_is_named(spoil, message):
    spoil(checked_sample()).to_csv(SAMPLE, index=False)
    with pytest.raises(IfonlyError, match=message):
        rates(FOUND, checked=SAMPLE)
    with pytest.raises(IfonlyError, match=message.replace("checked rows", "labelled rows")):
        evaluate(SAMPLE)


def test_deleted_columns_and_repeated_rows_change_no_figure(capsys):
    rows = checked_sample()
    clean, clean_scores = rates_file(checked=SAMPLE), scores(capsys)
    pd.concat([rows, rows[:30]])[["finding_id", "sentence", "checked"]].to_csv(
        SAMPLE, index=False, header=["Finding ID", "Sentence", "CHECKED"]
    )
    pd.testing.assert_frame_equal(rates_file(checked=SAMPLE), clean)
    assert scores(capsys).intervals == clean_scores.intervals and clean_scores.weighted
    rows.drop(range(10, 20)).to_csv(SAMPLE, index=False)
    assert "10 rows were skipped or deleted" in scores(capsys).messages


@pytest.mark.parametrize("column", ["stratum", "stratum_size", "corpus_size"])
def test_a_sample_of_the_first_format_needs_its_columns(column):
    design = {"finding_id": "id" + "0" * 14, "stratum": "unlikely", "stratum_size": 9, "corpus_size": 9}
    findings()[:1].assign(**design, checked=0).drop(columns=column).to_csv(SAMPLE, index=False)
    with pytest.raises(IfonlyError, match=f"lacks the column {column}\\."):
        evaluate(SAMPLE)
