import gzip
import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import paths
from helpers.predicting import (
    FORMATS,
    NO,
    YES,
    interrupted,
    predict,
    rows_in,
    table,
    write,
)

from ifonly.corpus import read_findings
from ifonly.corpus.findings import journal
from ifonly.corpus.readers.documents import RESULT_COLUMNS
from ifonly.corpus.table_files import write_table

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def test_a_bad_file_is_left_out_whole_and_fixing_it_spares_the_later_ones(asked, monkeypatch):
    monkeypatch.setattr(journal, "_SMALLEST_BATCH", 8)
    monkeypatch.setattr(journal, "_END_INTERVAL", 24)
    write("texts/a.csv", table(range(60)) + "60,too,many\n")
    write("texts/b.csv", table(range(100, 700)))
    write("texts/c.txt", b"\x00\x01\x02\xff\x00\x00\x00")
    result = predict("texts", "absent.txt", "-o", "found.csv")
    ending = result.stderr[result.stderr.index("Wrote found.csv") :]
    assert result.returncode == 2 and all(name in ending for name in ("a.csv, row 62", "c.txt", "absent.txt"))
    assert {row["file"] for row in rows_in(Path("found.csv").read_text())} == {"texts/b.csv"}
    write("texts/a.csv", table(range(61)))
    Path("texts/c.txt").unlink()
    asked.clear()
    assert predict("texts", "-o", "found.csv").returncode == 0 and sum(asked) < 250
    assert Path("found.csv").read_bytes().decode() == predict("texts").stdout


def test_when_no_file_can_be_read_the_output_stays(asked):
    write("texts/a.csv", "")
    write("found.csv", "earlier")
    Path("empty").mkdir()
    assert "a.csv is empty" in predict("texts", "-o", "found.csv", "--force").stderr
    assert "nothing to read in empty" in predict("empty", "-o", "found.csv", "--force").stderr
    assert "on its own" in predict("-", "texts").stderr
    assert Path("found.csv").read_text() == "earlier" and not Path("found.csv.unfinished").exists()


def test_files_of_different_kinds_and_columns_make_one_table(asked):
    write("texts/b/notes.txt", f"{NO} {YES}")
    write("texts/a.csv", f'id,file,line,review\n7,x.wav,3,"{YES}"\n')
    write("texts/c.jsonl", (json.dumps({"text": NO}) + "\n") * 60 + json.dumps({"text": NO, "late": 1}))
    for name in ("texts/.hidden.txt", "texts/.git/a.txt", "texts/scan.png"):
        write(name, NO)
    Path("texts/b/loop").symlink_to("..")
    result = predict("texts", "texts/a.csv")
    rows = rows_in(result.stdout)
    assert result.returncode == 0 and re.search(
        "Warning: .*skipped: 1, such as texts/scan.png", result.stderr
    )
    places = ["line", "row", "start", "end"]
    assert list(rows[0]) == ["file", "id", "input_file", "input_line", "late", *places, *RESULT_COLUMNS]
    assert [row["file"] for row in rows] == [
        "texts/a.csv",
        *["texts/b/notes.txt"] * 2,
        *["texts/c.jsonl"] * 61,
    ]
    assert list(rows[0].values())[1:7] == ["7", "x.wav", "3", "", "", "2"] and rows[-1]["late"] == "1"
    named = predict("texts/a.csv", "texts/b", "texts/b/loop", "--text-column", "review", "--format", "text")
    assert "texts/b/notes.txt\n   1 no " in named.stdout


@pytest.mark.parametrize("extension", FORMATS)
def test_the_output_and_its_work_may_lie_in_the_folder(asked, monkeypatch, extension):
    output = Path(f"texts/found.{extension}")
    write("texts/a.csv", table(range(200)))
    predict("texts", "-o", output)
    first = output.read_bytes()
    asked.clear()
    interrupted(monkeypatch, "texts", "-o", output)
    assert Path(f"{output}.unfinished").is_dir()
    result = predict("texts", "-o", output)
    assert result.returncode == 0 and "Warning" not in result.stderr and output.read_bytes() == first


def test_an_input_in_the_folder_is_never_overwritten(asked):
    write("texts/a.csv", table(range(3)))
    write("texts/b.txt", NO)
    assert "the input itself" in predict("texts", "-o", "texts/a.csv", "--force").stderr
    assert Path("texts/a.csv").read_text() == table(range(3))


def test_a_folders_own_findings_samples_and_rates_are_skipped(asked):
    write("texts/a.txt", f"{NO} {YES}")
    write("texts/b.txt", NO)
    expected = predict("texts").stdout
    for extension in FORMATS:
        write(
            f"texts/found.{extension}", predict("texts", "--format", extension.replace("txt", "text")).stdout
        )
    write(
        "texts/old.csv.gz",
        gzip.compress(f"line;sentence;is_counterfactual;probability\n1;{NO};0;0,1\n".encode()),
    )
    write("texts/rates.csv", "side,sentences,flagged,rate,low,high\nA,9,1,0.1,0,1\n")
    write("texts/long.csv.unfinished/draft.csv", table(range(3)))
    write_table(Path("texts/check.xlsx"), ["finding_id", "sentence", "checked"], [["f1", YES, 1]])
    for given in (["texts"], sorted(Path("texts").iterdir())):
        result = predict(*given)
        assert result.stdout == expected and re.search("ifonly's own output: .* and 6 more", result.stderr)


@pytest.mark.parametrize("extension", ["csv", "jsonl"])
def test_findings_that_are_scored_again_keep_their_columns(asked, extension):
    write("texts/a.csv", f'ifonly_model,note,text\nT1000,=1+1,"{NO} {YES}"\n')
    predict("texts", "-o", f"first.{extension}")
    predict(f"first.{extension}", "-o", f"second.{extension}")
    assert Path(f"second.{extension}").read_text() == Path(f"first.{extension}").read_text()
    assert "input_ifonly_model" in Path(f"first.{extension}").read_text()


def test_sorted_findings_of_a_pdf_and_of_markdown_can_be_put_back_in_order(asked):
    write(
        "texts/a.md", "| One is here. Two is here. | Three is here. Four is here. |\n|-|-|\n\nFive is here."
    )
    shutil.copy(
        next(path for path in sorted(paths.DOCUMENTS.glob("*.pdf")) if path.stem != "locked"), "texts/b.pdf"
    )
    for name in ("texts/a.md", "texts/b.pdf"):
        lines = predict(name, "--format", "jsonl").stdout.splitlines()
        write("found.jsonl", "\n".join(lines))
        write("reversed.jsonl", "\n".join(reversed(lines)))
        ids, again = (read_findings(Path(found)).ids.tolist() for found in ("found.jsonl", "reversed.jsonl"))
        assert len(ids) > 2 and again == ids
