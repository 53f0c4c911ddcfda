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
from helpers import paths
from helpers.commands import in_process
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment

from ifonly.commands.evaluate import evaluate
from ifonly.commands.rates import rates
from ifonly.commands.sample import sample
from ifonly.corpus import read_findings, write_sample
from ifonly.corpus.study.metadata import join_metadata
from ifonly.errors import IfonlyError
from ifonly.inference.finder import load
from ifonly.inference.results import Result
from ifonly.tables.escapes import spreadsheet_safe
from ifonly.tables.labels import read_labelled_rows

FOUND, SAMPLE, METADATA = Path("found.csv"), Path("sample.csv"), Path("metadata.csv")
RATE_COLUMNS = ["sentences", "flagged", "rate", "low", "high"]
CORRECTED_COLUMNS = ["corrected_rate", "corrected_low", "corrected_high"]


def findings(seed=0):
    """Make 12 files of 50 sentences. Each sentence spells out its score and its true label."""
    rng = np.random.default_rng(seed)
    labels = rng.random(600) < 0.15
    scores = np.clip(rng.normal(0.2 + 0.5 * labels, 0.2), 0, 1).round(4)
    cues = np.where(labels, "could have", rng.choice(["does", "could", "could have"], 600, p=[0.7, 0.2, 0.1]))
    return pd.DataFrame(
        {
            "file": [f"texts/{number // 50}.txt" for number in range(600)],
            "line": 1,
            "start": np.arange(600) % 50 * 40,
            "sentence": [
                "It scores {} and {} been {}".format(*parts)
                for parts in zip(scores, cues, labels, strict=True)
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
            Result(sentence, None, None, is_english=False)
            if "Satz" in sentence
            else Result(sentence, score >= 0.5, score)
            for sentence, score in zip(sentences, scores, strict=True)
        ]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path / "cache"))
    findings().to_csv(FOUND, index=False)
    parties = pd.DataFrame(
        {"file": [f"{n}.txt" for n in range(12)], "party": ["L", "R"] * 6, "year": range(12)}
    )
    parties.to_csv(METADATA, index=False)
    finder = mock.Mock(side_effect=stand_in, threshold=0.5, version="stand-in")
    monkeypatch.setattr("signal.signal", mock.Mock())
    monkeypatch.setattr("ifonly.load", mock.Mock(return_value=finder))


def checked_sample(size=100, **options):
    sample(FOUND, size, SAMPLE, **options)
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
    assert rows["stratum"][:7].nunique() == 7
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
        with pytest.raises(IfonlyError, match="Choose another"):
            rates(Path("not even read.csv"), output=path)
        assert path.read_bytes() == before
    sample(FOUND, 50, SAMPLE, force=True)
    rates(FOUND, output=METADATA, force=True)
    assert len(pd.read_csv(SAMPLE)) == 50 and len(pd.read_csv(METADATA)) == 12


def test_a_larger_size_extends_a_sample_and_nothing_else_touches_it():
    rows = checked_sample(by=["party"], metadata=METADATA).assign(note="=mine").drop(columns="stratum")
    rows = rows.sort_values("sentence", ignore_index=True)
    rows.to_csv(SAMPLE, sep=";", index=False)
    before = SAMPLE.read_bytes()
    with pytest.raises(IfonlyError, match="give the --by and --metadata that drew it"):
        sample(FOUND, 160, SAMPLE)
    assert SAMPLE.read_bytes() == before
    sample(FOUND, 160, SAMPLE, by=["party"], metadata=METADATA)
    longer = pd.read_csv(SAMPLE)
    assert list(longer) == list(rows) and longer.groupby(["file", "start"]).ngroups == len(longer) == 160
    assert longer["checked"][:100].tolist() == rows["checked"].tolist() and longer["checked"].count() == 100
    assert set(longer["note"][:100]) == {"'=mine"} and longer["weight"].sum() == pytest.approx(600)
    with pytest.raises(IfonlyError, match="give a --size above 160"):
        sample(FOUND, 160, SAMPLE, by=["party"], metadata=METADATA)
    sample(FOUND, 160, Path("at once.csv"), by=["party"], metadata=METADATA)
    assert set(pd.read_csv("at once.csv")["finding_id"]) == set(longer["finding_id"])


def test_a_workbook_is_blind_and_grows_in_place(capsys):
    path, texts = Path("sample.xlsx"), findings()["sentence"].tolist()
    sample(FOUND, 60, path)
    workbook = openpyxl.load_workbook(path)
    check, guideline, key = workbook
    header, *rows = check.values
    assert header == ("finding_id", "previous_sentence", "sentence", "next_sentence", "checked")
    assert len({row[0].split("-")[-1][:8] for row in rows}) == 60
    assert "should have known" in str(list(guideline.values))
    for _, previous, sentence, _, _ in rows:
        assert previous in {texts[at - 1] if at % 50 else None for at in range(600) if texts[at] == sentence}
    assert "Politeness" in str(list(guideline.values)) and {"probability", "stratum"} < set(next(key.values))
    for cells in check.iter_rows(min_row=2):
        cells[4].value = int(cells[2].value.endswith("True"))
    check["F1"], check["F2"], check["A900"].number_format = "length", "=LEN(C2)", "@"
    workbook.create_sheet("mine")["A1"] = "kept"
    workbook.save(path)

    sample(FOUND, 90, path)
    check, _, key, mine = openpyxl.load_workbook(path)
    assert (check["F2"].value, mine["A1"].value, key.max_row) == ("=LEN(C2)", "kept", 91)
    assert check["C91"].value and check["E91"].value is None
    assert any("E91" in rule and rule.formula1 == '"0,1"' for rule in check.data_validations.dataValidation)
    checked_sample(60)
    with pytest.warns(UserWarning, match="formulas without a stored value"):
        pd.testing.assert_frame_equal(rates_file(checked=path), rates_file(checked=SAMPLE))
        assert scores(capsys, path).intervals == scores(capsys).intervals


def test_extending_a_workbook_leaves_the_readers_marks_and_columns_to_the_reader():
    sample(FOUND, 20, path := Path("sample.xlsx"))
    check = (workbook := openpyxl.load_workbook(path)).active
    check["E2"], check["F1"], check["G1"], check["G2"] = 1, "Probability", "weight", 3
    check["E2"].comment = Comment("A hard one.", "Ann")
    check["C2"] = marked = CellRichText(TextBlock(InlineFont(b=True), "It"), check["C2"].value[2:])
    workbook.save(path)
    sample(FOUND, 30, path)
    check = openpyxl.load_workbook(path, rich_text=True).active
    assert (check["C2"].value, check["E2"].comment.text, check["G2"].value) == (marked, "A hard one.", 3)
    assert check["C31"].value and [cell.value for cell in check[31][4:]] == [None] * 3


@pytest.mark.filterwarnings("ignore:.*passed over as a title")
def test_each_extension_keeps_the_file_as_it_was():
    checked_sample()
    SAMPLE.write_text(f"Read by Ann on Monday\n\n{SAMPLE.read_text()}")
    versions = []
    for size in (110, 120):
        versions.append(SAMPLE.read_bytes())
        sample(FOUND, size, SAMPLE)
    assert [Path(f"sample-earlier-{number}.csv").read_bytes() for number in (1, 2)] == versions


def test_a_sample_written_from_python_replaces_no_labels():
    labels = checked_sample()["checked"].tolist()
    with pytest.raises(IfonlyError, match="give a --size above 100"):
        write_sample(read_findings(FOUND), SAMPLE, 100)
    write_sample(read_findings(FOUND), SAMPLE, 120)
    assert pd.read_csv(SAMPLE)["checked"][:100].tolist() == labels


def test_a_renamed_sheet_gets_advice_that_cures_it():
    sample(FOUND, 20, path := Path("sample.xlsx"))
    workbook = openpyxl.load_workbook(path)
    workbook.active.title = "Ann"
    workbook.save(path)
    for command in (lambda: rates(FOUND, checked=path), lambda: sample(FOUND, 30, path)):
        with pytest.raises(IfonlyError, match=r"has the sheets Ann, .* name it 'ifonly check'"):
            command()


def test_training_takes_a_workbooks_spans_from_its_key():
    offsets = {
        "antecedent_startid": 0,
        "antecedent_endid": 8,
        "consequent_startid": -1,
        "consequent_endid": -1,
    }
    findings().assign(antecedent="It scores", consequent="", **offsets).to_csv(FOUND, index=False)
    sample(FOUND, 20, path := Path("sample.xlsx"))
    check = (workbook := openpyxl.load_workbook(path)).active
    check["E2"], check["E3"], check["E4"], check["C4"] = 1, 0, 1, "The reader has mended this one."
    workbook.save(path)
    assert read_labelled_rows(path).rows["antecedent_endid"].tolist() == [8, -1, -1]
    del workbook["key"]
    workbook.save(path)
    assert read_labelled_rows(path).rows["gold_label"].tolist() == [1, 0, 1]


def test_groups_get_equal_shares_and_other_groupings_weigh_them(capsys):
    findings().assign(kind=["small"] * 100 + ["large"] * 500).to_csv(FOUND, index=False)
    rows = checked_sample(120, by=["kind"])
    assert rows["kind"].value_counts().tolist() == [60, 60]
    assert re.search(
        r"expect a typical group's interval .* from 0\.\d to \d\.\d times", capsys.readouterr().err
    )
    whole = rates_file(by=["line"], checked=SAMPLE, assume_nothing=True)["corrected_rate"][0]
    assert whole == pytest.approx(rows["weight"] @ rows["checked"] / 600)
    with pytest.raises(IfonlyError, match="12 groups need a row in each of their strata"):
        sample(FOUND, 20, Path("few.csv"), by=["file"])


def test_text_stays_text_and_a_users_columns_are_kept():
    texts = ["=1+1", "- If only", "'=quoted", "#N/A", "007"]
    rows = findings()[:5].assign(sentence=[*map(spreadsheet_safe, texts)], weight="2 kg", checked="bell\a")
    rows.to_csv(FOUND, index=False)
    sample(FOUND, 10, Path("sample.xlsx"))
    check, _, key = openpyxl.load_workbook("sample.xlsx")
    columns = {column[0].value: column[1:] for column in (*key.columns, *check.columns)}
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
        (lambda rows: rows.replace("-2-", "-3-", regex=True), "format 3, which takes a newer ifonly"),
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


@pytest.mark.parametrize(
    ("label", "neighbours"),
    [("checked", []), ("Checked", []), ("label", ["previous_sentence", "next_sentence"])],
)
def test_a_sample_without_its_ids_is_scored_unweighted_only_on_request(label, neighbours, capsys):
    rows = checked_sample()[["sentence", "checked", *neighbours]]
    rows.rename(columns={"checked": label}).to_csv(SAMPLE, index=False)
    with pytest.raises(IfonlyError, match=f"put its column finding_id back.*add --label-column {label}"):
        evaluate(SAMPLE)
    evaluate(SAMPLE, label_column=label, as_json=True)
    shown = capsys.readouterr()
    assert "the rows count equally" in shown.err and '"weighted": false' in shown.out


@pytest.mark.parametrize("column", ["stratum", "stratum_size", "corpus_size"])
def test_a_sample_of_the_first_format_needs_its_columns(column):
    design = {"finding_id": "id" + "0" * 14, "stratum": "unlikely", "stratum_size": 9, "corpus_size": 9}
    findings()[:1].assign(**design, checked=0).drop(columns=column).to_csv(SAMPLE, index=False)
    with pytest.raises(IfonlyError, match=f"lacks the column {column}\\."):
        evaluate(SAMPLE)


def test_sentences_that_are_not_english_count_nowhere(capsys):
    clean = rates_file()
    foreign = findings()[:40].assign(sentence="Ein Satz 0", is_counterfactual=None, probability=None)
    pd.concat([foreign.assign(is_english=0), findings().assign(is_english=1)]).to_csv(FOUND, index=False)
    pd.testing.assert_frame_equal(rates_file(), clean)
    assert "Left out 40 sentences that are not English" in capsys.readouterr().err
    assert len(rows := checked_sample(1000)) == 600 and "Satz" not in rows.to_csv()
    Path("mine.csv").write_text("text,label\nEin Satz 0,1\nIt scores 0.9,1\nIt scores 0.1,0\n")
    report = scores(capsys, "mine.csv")
    assert (report.rows, report.not_english, report.recall) == (2, 1, 1)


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


def test_two_columns_that_could_be_the_key_must_agree():
    table = pd.DataFrame(
        {"no": range(12), "speech": [f"{11 - n}.txt" for n in range(12)], "side": [*"AB"] * 6}
    )
    table.to_csv(METADATA, index=False)
    with pytest.raises(IfonlyError, match=r"'speech' and 'no' could both .* --metadata-key"):
        rates(FOUND, by=["side"], metadata=METADATA)
    sides = rates_file(by=["file", "side"], metadata=METADATA, metadata_key="Speech").set_index("file")[
        "side"
    ]
    assert (sides["texts/0.txt"], sides["texts/11.txt"]) == ("B", "A")


def test_wrong_arguments_are_named():
    checked_sample()
    for found, options, message in [
        (SAMPLE, {}, "is a sample"),
        (METADATA, {}, "not an output of `ifonly predict`"),
        (FOUND, {"by": ["party"]}, "no column 'party' to group by"),
        (FOUND, {"against": "L"}, "no group 'L'. There are: 'texts/0.txt'"),
        (FOUND, {"output": Path("rates.pdf")}, "Cannot tell the format"),
        (FOUND, {"checked": SAMPLE, "output": SAMPLE}, "is the input itself"),
    ]:
        with pytest.raises(IfonlyError, match=message):
            rates(found, **options)


def test_metadata_matches_names_as_people_write_them():
    names = ["a.txt", "2019\\b.txt", "2020/b.txt", "c", "/home/me/texts/d.txt", "caf\u00e9.txt"]
    files = ["texts/a.txt", "x/2019/b.txt", "x/2020/b.txt", "texts/c.txt", "texts/d.txt", "cafe\u0301.txt"]
    metadata, messages = pd.DataFrame({"number": list("123456"), "Speech": names}), []
    about = join_metadata(metadata, [*files, "x/2021/b.txt"], say=messages.append)
    assert about["number"].tolist() == [*"123456", ""]
    assert "column 'Speech' names 6 of the 7" in messages[0] and messages[1].endswith(": x/2021/b.txt")
    with pytest.raises(IfonlyError, match=r"rows 0, 1 all name a\.txt"):
        join_metadata(pd.DataFrame({"file": ["a.txt", "a.txt"], "party": ["L", "R"]}), ["a.txt"])
    with pytest.raises(IfonlyError, match="No column of the metadata names any"):
        join_metadata(metadata, ["z.txt"])


@pytest.mark.filterwarnings("error:constrained_layout")
def test_people_see_counts_per_thousand_and_their_text_as_text(capsys):
    name = "<script>$x^$\x1b[31m"
    findings().assign(kind=name).to_csv(FOUND, index=False)
    checked_sample()
    rates(
        FOUND,
        by=["kind", "file"],
        against="<script>$x^$ [31m, texts/0.txt",
        checked=SAMPLE,
        output=Path("rates.html"),
    )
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
