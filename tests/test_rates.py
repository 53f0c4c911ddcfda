"""`ifonly sample`, `ifonly rates` and `ifonly evaluate`, on files as people save them."""

import base64
import json
import re
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers.commands import in_process

from ifonly.commands.evaluate import evaluate
from ifonly.commands.rates import rates
from ifonly.commands.sample import sample
from ifonly.corpus.metadata import about_files
from ifonly.documents.escapes import spreadsheet_safe
from ifonly.errors import IfonlyError
from ifonly.inference.finder import load
from ifonly.inference.results import Result

FOUND, SAMPLE, METADATA = Path("found.csv"), Path("sample.csv"), Path("metadata.csv")
RATE_COLUMNS = ["sentences", "flagged", "rate", "low", "high"]
CORRECTED_COLUMNS = ["corrected_rate", "corrected_low", "corrected_high"]


def findings(seed=0):
    """Make 12 files of 50 sentences. Each sentence spells out its score and its true label."""
    rng = np.random.default_rng(seed)
    labels = rng.random(600) < 0.15
    scores = np.clip(rng.normal(0.2 + 0.5 * labels, 0.2), 0, 1).round(4)
    return pd.DataFrame(
        {
            "file": [f"texts/{number // 50}.txt" for number in range(600)],
            "line": 1,
            "start": np.arange(600) % 50 * 40,
            "sentence": [
                f"It scores {score} and is {label}" for score, label in zip(scores, labels, strict=True)
            ],
            "is_counterfactual": (scores >= 0.5).astype(int),
            "probability": scores,
        }
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    def stand_in(sentences, **_):
        scores = [float(sentence.split()[2]) for sentence in sentences]
        return [
            Result(sentence, score >= 0.5, score) for sentence, score in zip(sentences, scores, strict=True)
        ]

    monkeypatch.chdir(tmp_path)
    findings().to_csv(FOUND, index=False)
    parties = pd.DataFrame(
        {"file": [f"{n}.txt" for n in range(12)], "party": ["L", "R"] * 6, "year": range(12)}
    )
    parties.to_csv(METADATA, index=False)
    finder = mock.Mock(side_effect=stand_in, threshold=0.5, folder=tmp_path)
    monkeypatch.setattr("signal.signal", mock.Mock())
    monkeypatch.setattr("ifonly.load", mock.Mock(return_value=finder))


def checked_sample(size=100):
    sample(FOUND, size, SAMPLE)
    rows = pd.read_csv(SAMPLE)
    rows["checked"] = rows["sentence"].str.endswith("True").astype(int)
    rows.to_csv(SAMPLE, index=False)
    return rows


def rates_file(found=FOUND, **options):
    rates(found, output=Path("rates.csv"), **options)
    return pd.read_csv("rates.csv", keep_default_na=False)


def scores(capsys, table=SAMPLE):
    capsys.readouterr()
    evaluate(Path(table), as_json=True)
    captured = capsys.readouterr()
    return SimpleNamespace(**json.loads(captured.out), messages=captured.err)


def test_a_sample_copies_rows_and_its_weights_add_up_to_the_corpus():
    sample(FOUND, 100, SAMPLE)
    rows, whole = pd.read_csv(SAMPLE), findings()
    assert len(rows.merge(whole)) == len(rows) == 100 and rows["checked"].isna().all()
    assert rows["weight"].sum() == pytest.approx(600)
    assert rows["weight"] @ rows["is_counterfactual"] == pytest.approx(whole["is_counterfactual"].sum())
    assert rows["stratum"][:20].nunique() == 4
    first = SAMPLE.read_bytes()
    for seed in (0, 1):
        sample(FOUND, 100, SAMPLE, seed)
        assert (SAMPLE.read_bytes() == first) == (seed == 0)


def test_checked_work_and_other_files_are_never_overwritten():
    checked_sample()
    for path in (SAMPLE, FOUND, METADATA):
        before = path.read_bytes()
        with pytest.raises(IfonlyError, match="Choose another"):
            sample(FOUND, 50, path)
        assert path.read_bytes() == before


def test_text_stays_text_and_a_users_columns_are_kept():
    texts = ["=1+1", "- If only", "'=quoted", "#N/A", "007"]
    rows = findings()[:5].assign(sentence=[*map(spreadsheet_safe, texts)], weight="2 kg", checked="bell\a")
    rows.to_csv(FOUND, index=False)
    sample(FOUND, 10, Path("sample.xlsx"))
    columns = {column[0].value: column[1:] for column in openpyxl.load_workbook("sample.xlsx").active.columns}
    assert {(cell.value, cell.data_type) for cell in columns["sentence"]} == {(text, "s") for text in texts}
    assert columns["input_weight"][0].value == "2 kg" and columns["input_checked"][0].value == "bell_x0007_"
    sample(FOUND, 10, SAMPLE)
    assert set(pd.read_csv(SAMPLE, dtype=str, keep_default_na=False)["sentence"]) == set(rows["sentence"])


def test_rates_are_for_each_document_unless_columns_are_named():
    table = rates_file().set_index("file")
    assert list(table) == RATE_COLUMNS
    assert table["rate"].to_dict() == findings().groupby("file")["is_counterfactual"].mean().to_dict()
    assert list(rates_file(metadata=METADATA)) == ["file", "party", "year", *RATE_COLUMNS]
    table = rates_file(by=["Year", "party"], metadata=METADATA)
    assert table["year"].tolist() == list(range(12)) and table["party"].tolist() == ["L", "R"] * 6
    findings().drop(columns="file").to_csv(FOUND, index=False)
    assert rates_file()["sentences"].tolist() == [600]


def test_a_tables_rows_are_its_documents_and_one_without_text_is_no_sentence():
    rows = findings()[:6].drop(columns=["file", "line"]).assign(row=[2, 2, 3, 4, 10, 10], rate="high")
    rows.loc[2, "sentence"] = ""
    rows.to_csv(FOUND, index=False)
    assert rates_file()[["row", "sentences"]].values.tolist() == [[2, 2], [4, 1], [10, 2]]
    assert rates_file(by=["rate"])[["input_rate", "sentences"]].values.tolist() == [["high", 5]]


def test_checking_everything_gives_the_true_rates(capsys):
    rows = checked_sample(size=1000)
    table = rates_file(checked=SAMPLE).set_index("file")
    assert list(table) == RATE_COLUMNS + CORRECTED_COLUMNS
    assert table["corrected_rate"].to_dict() == pytest.approx(
        rows.groupby("file")["checked"].mean().to_dict()
    )
    assert scores(capsys).precision == pytest.approx(rows.query("is_counterfactual == 1")["checked"].mean())


@pytest.mark.parametrize("name", ["again.csv", "again.xlsx", "again.jsonl"])
def test_files_saved_again_give_the_same_rates_and_scores(name, capsys):
    rows = checked_sample()
    clean, clean_scores = rates_file(by=["party"], metadata=METADATA, checked=SAMPLE), scores(capsys)
    tables = {"check": rows.round(1), "metadata": pd.read_csv(METADATA), "found": findings()}
    for kind, table in tables.items():
        table, path = table.sample(frac=1, random_state=0).iloc[:, ::-1], f"{kind}-{name}"
        if name.endswith(".csv"):
            table.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig", index=False)
        elif name.endswith(".xlsx"):
            table.to_excel(path, index=False)
        else:
            table.to_json(path, orient="records", lines=True)
    check, metadata, found = (Path(f"{kind}-{name}") for kind in tables)
    pd.testing.assert_frame_equal(rates_file(found, by=["party"], metadata=metadata, checked=check), clean)
    again = scores(capsys, check)
    assert (again.f1, again.intervals["f1"]) == (
        pytest.approx(clean_scores.f1),
        pytest.approx(clean_scores.intervals["f1"]),
    )


def test_a_partly_checked_sample_is_weighted_by_its_checked_rows(capsys):
    rows = checked_sample()
    rows.assign(checked=rows["checked"][:37]).to_csv(SAMPLE, index=False)
    strata = rows[:37].groupby(["is_counterfactual", "stratum"])
    positives = strata["checked"].mean() * strata["stratum_size"].first()
    assert rates_file(by=["line"], checked=SAMPLE)["corrected_rate"][0] == pytest.approx(
        positives.sum() / 600
    )
    assert "37 of the 100 rows" in capsys.readouterr().err
    assert scores(capsys).recall == pytest.approx(positives[1].sum() / positives.sum())


def test_checking_only_the_flagged_rows_is_pointed_out(capsys):
    checked_sample().query("is_counterfactual == 1").to_csv(SAMPLE, index=False)
    assert rates_file(by=["line"], checked=SAMPLE)["corrected_high"][0] > 0.8
    assert "No row is checked in the stratum 'unlikely', 'near miss'" in capsys.readouterr().err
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
    ],
)
def test_a_faulty_check_is_named(spoil, message):
    spoil(checked_sample()).to_csv(SAMPLE, index=False)
    with pytest.raises(IfonlyError, match=message):
        rates(FOUND, checked=SAMPLE)


def test_wrong_arguments_are_named():
    checked_sample()
    for found, options, message in [
        (SAMPLE, {}, "is a sample"),
        (METADATA, {}, "not an output of `ifonly predict`"),
        (FOUND, {"by": ["party"]}, "no column 'party' to group by"),
        (FOUND, {"output": Path("rates.pdf")}, "Cannot tell the format"),
        (FOUND, {"checked": SAMPLE, "output": SAMPLE}, "is the input itself"),
    ]:
        with pytest.raises(IfonlyError, match=message):
            rates(found, **options)


def test_metadata_matches_names_as_people_write_them():
    names = ["a.txt", "2019\\b.txt", "2020/b.txt", "c", "/home/me/texts/d.txt", "caf\u00e9.txt"]
    files = ["texts/a.txt", "x/2019/b.txt", "x/2020/b.txt", "texts/c.txt", "texts/d.txt", "cafe\u0301.txt"]
    metadata, messages = pd.DataFrame({"number": list("123456"), "Speech": names}), []
    about = about_files(metadata, [*files, "x/2021/b.txt"], messages.append)
    assert about["number"].tolist() == [*"123456", ""]
    assert len(messages) == 1 and messages[0].endswith(": x/2021/b.txt")
    with pytest.raises(IfonlyError, match=r"rows 0, 1 all name a\.txt"):
        about_files(pd.DataFrame({"file": ["a.txt", "a.txt"], "party": ["L", "R"]}), ["a.txt"])
    with pytest.raises(IfonlyError, match="No column of the metadata names any"):
        about_files(metadata, ["z.txt"])


@pytest.mark.filterwarnings("error:constrained_layout")
def test_people_see_counts_per_thousand_and_their_text_as_text(capsys):
    name = "<script>$x^$\x1b[31m"
    findings().assign(kind=name).to_csv(FOUND, index=False)
    checked_sample()
    rates(FOUND, by=["kind"], checked=SAMPLE, output=Path("rates.html"))
    rates(FOUND, by=["kind"])
    page, shown = Path("rates.html").read_text(encoding="utf-8"), capsys.readouterr().out
    figure = f"{1000 * findings()['is_counterfactual'].mean():.1f} ("
    assert figure in shown and figure in page and "corrected per 1,000" in page
    assert "\x1b" not in shown and "<script>" not in page and "&lt;script&gt;" in page
    assert "&lt;script&gt;$x^$" in base64.b64decode(re.search('base64,([^"]+)', page)[1]).decode()


def test_any_labelled_table_is_scored_without_weights(capsys):
    sentences = [f"It scores {score} here" for score in (0.9, 0.8, 0.7, 0.35, 0.1, 0.1)]
    table = pd.DataFrame({"text": sentences, "label": [1, 0, 1, 1, 1, 0], "weight": range(6), "stratum": "A"})
    table.to_csv("mine.csv", index=False)
    report = scores(capsys, "mine.csv")
    assert (report.precision, report.recall, report.f1, report.kappa) == pytest.approx((2 / 3, 0.5, 4 / 7, 0))
    assert not report.weighted and [error["row"] for error in report.worst_misses] == [6, 5]
    assert [row["recall"] for row in report.thresholds if row["threshold"] == 0.3] == [0.75]
    evaluate(Path("mine.csv"))
    assert re.search(r"Precision +66\.67(.|\n)*row 3 +0\.800  It scores 0\.8", capsys.readouterr().out)


def test_the_loop_runs_on_a_folder_with_a_saved_model(monkeypatch):
    def succeed(*arguments):
        result = in_process(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    monkeypatch.setattr("ifonly.load", load)
    model = Path(__file__).parent / "released" / "model"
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
