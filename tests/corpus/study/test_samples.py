import errno
import re
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from helpers.study import FOUND, METADATA, SAMPLE, checked_sample, findings, rates_file, scores
from helpers.tables import edit_workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment

from ifonly.commands.rates import rates
from ifonly.commands.sample import sample
from ifonly.corpus import read_findings, write_sample
from ifonly.errors import IfonlyError
from ifonly.tables.escapes import spreadsheet_safe
from ifonly.tables.labels import read_labelled_rows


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


@pytest.mark.filterwarnings("ignore:.*skipped as a title")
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


def test_a_renamed_sheet_gets_advice_that_works():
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
    check["E2"], check["E3"], check["E4"], check["C4"] = 1, 0, 1, "The reader has edited this one."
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


def test_a_full_disk_leaves_no_cut_off_backup(monkeypatch):
    def copy_half(source, target):
        Path(target).write_bytes(source.read_bytes()[:1000])
        raise OSError(errno.ENOSPC, "No space left on device")

    checked_sample()
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    monkeypatch.setattr("shutil.copy2", copy_half)
    with pytest.raises(OSError, match="No space"):
        sample(FOUND, 120, SAMPLE)
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


def test_labels_that_are_formulas_keep_their_values_when_a_workbook_is_extended():
    sample(FOUND, 20, path := Path("sample.xlsx"))
    check = (workbook := openpyxl.load_workbook(path)).active
    check["F1"], check["F2"], check["F3"], check["E2"], check["E3"] = "Ann", 1, 0, "=F2", "=F3"
    workbook.save(path)
    # Store the values, as a spreadsheet does.
    stored = [
        (rf"<f>{cell}</f><v ?/?>(</v>)?", f"<f>{cell}</f><v>{value}</v>")
        for cell, value in (("F2", 1), ("F3", 0))
    ]
    path.write_bytes(edit_workbook(path.read_bytes(), stored))
    with pytest.warns(UserWarning, match="formulas in the column checked are replaced"):
        sample(FOUND, 30, path)
    assert read_labelled_rows(path).rows["gold_label"].tolist() == [1, 0]
