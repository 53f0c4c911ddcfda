import json
import re
from pathlib import Path

import pandas as pd
import pytest
from helpers import paths
from helpers.commands import in_process
from helpers.study import FOUND, METADATA, SAMPLE, checked_sample, findings, rates_file, scores

from ifonly.commands.rates import rates
from ifonly.errors import IfonlyError
from ifonly.inference.finder import load

RATE_COLUMNS = ["sentences", "flagged", "rate", "low", "high"]


CORRECTED_COLUMNS = ["corrected_rate", "corrected_low", "corrected_high"]


def test_rates_are_for_each_document_unless_columns_are_named():
    table = rates_file().set_index("file")
    assert list(table) == RATE_COLUMNS
    assert table["rate"].to_dict() == findings().groupby("file")["is_counterfactual"].mean().to_dict()
    assert list(rates_file(metadata=METADATA)) == ["file", "party", "year", *RATE_COLUMNS]
    table = rates_file(by=["Year", "party"], metadata=METADATA)
    assert table["year"].tolist() == list(range(12)) and table["party"].tolist() == ["L", "R"] * 6
    findings().drop(columns="file").to_csv(FOUND, index=False)
    assert rates_file()["sentences"].tolist() == [600]


def test_checking_everything_gives_the_true_rates(capsys):
    rows = checked_sample(size=1000)
    table = rates_file(checked=SAMPLE).set_index("file")
    assert list(table) == RATE_COLUMNS + CORRECTED_COLUMNS
    assert table["corrected_rate"].to_dict() == pytest.approx(
        rows.groupby("file")["checked"].mean().to_dict()
    )
    assert scores(capsys).precision == pytest.approx(rows.query("is_counterfactual == 1")["checked"].mean())


def test_against_gives_ratios_an_answer_and_a_methods_paragraph(capsys):
    rows = findings().assign(speaker=["Ann", "Bo"] * 300, ifonly_model="base@1234", ifonly_threshold=2 / 3)
    rows.loc[rows.index % 8 < 4, "speaker"] = "Bo"
    rows.to_csv(FOUND, index=False)
    checked_sample()
    table = rates_file(by=["speaker"], against="bo", checked=SAMPLE).set_index("speaker")
    assert table["ratio"].tolist() == pytest.approx(
        (table["corrected_rate"] / table["corrected_rate"]["Bo"]).tolist()
    )
    assert table["ratio_low"]["Ann"] < 1 < table["ratio_high"]["Ann"]
    said = capsys.readouterr().err
    assert "After the check, no difference from Bo shows: Ann has" in said and "Assumed: sentences" in said
    assert re.search(
        r"Methods: .*base@1234 at a threshold of 0.666667,.* of 600 sentences in 12 documents.*\n$", said
    )

    findings().assign(kind=findings()["is_counterfactual"]).to_csv(FOUND, index=False)
    rates(FOUND, by=["kind"], against="0", output=Path("rates.jsonl"))
    assert json.loads(Path("rates.jsonl").read_text().splitlines()[1])["ratio_high"] is None
    said = capsys.readouterr().err
    assert "flags alone, a difference from 0 shows" in said and "the findings do not record" in said


def test_wrong_arguments_are_named():
    checked_sample()
    for found, options, message in [
        (SAMPLE, {}, "is a sample"),
        (METADATA, {}, "not an output of `ifonly predict`"),
        (FOUND, {"by": ["party"]}, "has no column 'party'"),
        (FOUND, {"against": "L"}, "no group 'L'. There are: 'texts/0.txt'"),
        (FOUND, {"output": Path("rates.pdf")}, "Cannot tell the format"),
        (FOUND, {"checked": SAMPLE, "output": SAMPLE}, "is the input itself"),
    ]:
        with pytest.raises(IfonlyError, match=message):
            rates(found, **options)


def test_the_loop_runs_on_a_folder_with_a_saved_model(monkeypatch):
    def succeed(*arguments):
        result = in_process(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    monkeypatch.setattr("ifonly.load", load)
    model = paths.RELEASED / "model"
    FOUND.unlink()
    Path("texts").mkdir()
    for number in range(4):
        Path(f"texts/{number}.txt").write_text("If only I had known. It rained all day. We went home.")
    succeed("predict", "texts", "--model", model, "--no-spans", "--output", FOUND)
    succeed("sample", FOUND, "--size", 200, "--output", SAMPLE)
    rows = pd.read_csv(SAMPLE)
    rows.assign(checked=rows["sentence"].str.startswith("If")).to_csv(SAMPLE, index=False)
    report = json.loads(succeed("evaluate", SAMPLE, "--model", model, "--threshold", 0.01, "--json"))
    assert (report["precision"], report["recall"]) == pytest.approx((1 / 3, 1))
    shown = succeed("rates", FOUND, "--by", "party", "--metadata", METADATA, "--checked", SAMPLE)
    assert len(re.findall(r"[LR] +6 .* 333\.3 \(", shown)) == 2
