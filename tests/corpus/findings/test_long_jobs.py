"""`ifonly predict` on many files, and after it was stopped. These tests need no torch."""

import csv
import gzip
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pytest
from helpers import paths
from helpers.commands import ifonly, in_process

from ifonly import files, places
from ifonly.commands.terminal import plain_warnings
from ifonly.corpus.findings import journal, prediction
from ifonly.corpus.readers.documents import RESULT_COLUMNS
from ifonly.corpus.table_files import write_table
from ifonly.errors import InputWarning
from ifonly.inference.results import Result, Span

MODEL = paths.RELEASED / "model"
YES, NO = "If we had left, we would have won.", "The shop opens at nine."
FORMATS = ["csv", "tsv", "jsonl", "html", "txt"]


class StandIn:
    """It flags "would have". Like a real model's, its probabilities depend a little on the batch."""

    record, warning, has_spans, is_accelerated = {"data": "task"}, None, True, True
    version, stop_after = "stand-in@1", None

    def __init__(self, folder, exact, threshold):
        self.folder, self.threshold, self.identity = folder, threshold or 0.5, f"{folder} {exact} {threshold}"

    def __call__(self, sentences, split, spans):
        if self.stop_after is not None and sum(self.batch_sizes) >= self.stop_after:
            raise KeyboardInterrupt
        self.batch_sizes.append(len(sentences))
        noise, span = len(sentences) / 1e5, Span("If", 0, 1) if spans else None
        return [
            Result(text, True, 0.9 + noise, span) if "would have" in text else Result(text, False, noise)
            for text in sentences
        ]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def asked(monkeypatch):
    """Put the stand-in in the model's place, and give the sizes of the batches that it is asked."""
    monkeypatch.setattr("ifonly.inference.finder.Finder", StandIn)
    monkeypatch.setattr(prediction, "training_data", lambda record: "nothing")
    monkeypatch.setattr(StandIn, "batch_sizes", [], raising=False)
    return StandIn.batch_sizes


def predict(*arguments, **options):
    return in_process("predict", "--model", MODEL, *arguments, **options)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def table(rows):
    return "id,sentence\n" + "".join(f'{row},"{NO if row % 9 else YES} {row}"\n' for row in rows)


def rows_in(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def everything():
    return sorted(str(path) for path in Path().rglob("*"))


def interrupted(monkeypatch, *arguments):
    with monkeypatch.context() as patch:
        patch.setattr(StandIn, "stop_after", 100)
        return predict(*arguments)


@pytest.mark.parametrize("extension", FORMATS)
def test_after_a_ragged_row_is_mended_it_goes_on_to_the_same_output(asked, extension):
    output = Path(f"found.{extension}")
    write("in.csv", table(range(170)) + "170,too,many\n")
    write(output, "earlier")
    result = predict("in.csv", "-o", output, "--force")
    assert result.returncode == 2 and "row 172" in result.stderr
    assert f"kept in {output}.unfinished" in result.stderr.splitlines()[-1]
    assert output.read_text() == "earlier" and not list(Path().glob(".*"))
    assert f"{NO} 169" in Path(f"{output}.unfinished/draft.{extension}").read_text()
    write("in.csv", table(range(200)))
    asked.clear()
    assert predict("in.csv", "-o", output, "--force").returncode == 0
    assert sum(asked) == 40 and everything() == [str(output), "in.csv"]
    predict("in.csv", "-o", f"undisturbed.{extension}")
    assert output.read_bytes() == Path(f"undisturbed.{extension}").read_bytes()


@pytest.mark.parametrize(
    ("options", "asked_again"),
    [
        ([], 40),
        (["--threshold", "0.3"], 200),
        (["--no-spans"], 200),
        (["--exact"], 200),
        (["--model", "b"], 200),
    ],
)
def test_only_the_same_model_and_options_reuse_interrupted_work(asked, monkeypatch, options, asked_again):
    write("in.csv", table(range(200)))
    result = interrupted(monkeypatch, "in.csv", "-o", "found.csv")
    assert (
        result.returncode == 130 and "Interrupted. The work so far is kept in found.csv.unf" in result.stderr
    )
    asked.clear()
    assert predict("in.csv", "-o", "found.csv", *options).returncode == 0
    assert sum(asked) == asked_again and everything() == ["found.csv", "in.csv"]


def test_changed_text_and_half_written_answers_are_asked_again(asked, monkeypatch):
    write("in.csv", table(range(200)))
    interrupted(monkeypatch, "in.csv", "-o", "found.csv")
    larger = max(
        Path("found.csv.unfinished/ifonly-work/answers").iterdir(), key=lambda path: path.stat().st_size
    )
    larger.write_bytes(larger.read_bytes()[:100])
    write("in.csv", table(range(200)).replace(f'{NO} 1"', f'{YES} 1"'))
    predict("in.csv", "-o", "found.csv")
    assert Path("found.csv").read_bytes().decode() == predict("in.csv").stdout


def test_a_bad_file_is_left_out_whole_and_mending_it_spares_the_later_ones(asked, monkeypatch):
    monkeypatch.setattr(journal, "_SMALLEST_BATCH", 8)
    monkeypatch.setattr(journal, "_ODDS_OF_AN_END", 24)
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


def test_a_killed_command_goes_on_to_the_same_output(monkeypatch):
    monkeypatch.setattr(files, "_LOCK_WAIT", 0)
    text = "".join(f"The shop opens on day {day} of the year.\n" for day in range(300)).encode()
    command = [sys.executable, "-m", "ifonly", "predict", "--model", MODEL, "--no-split", "-o", "found.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(text)
        process.stdin.flush()  # The input stays open, so the command cannot finish.
        deadline = time.monotonic() + 120
        while process.poll() is None and len(list(Path().glob("*/*/answers/*.json"))) < 2:
            assert time.monotonic() < deadline, "An open pipe got no answers."
            time.sleep(0.05)
        rival = predict("-o", "found.csv", input=text)
        process.send_signal(signal.SIGKILL)
        assert b"kept in found.csv.unfinished" in process.stderr.read()
    assert "Another ifonly is writing" in rival.stderr and not list(Path().glob(".*"))
    assert "answers for 160 sentences" in predict("--no-split", "-o", "found.csv", input=text).stderr
    assert Path("found.csv").read_bytes().decode() == predict("--no-split", input=text).stdout
    assert everything() == ["found.csv"]


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(asked, mode):
    write("found.csv", "earlier")
    Path("found.csv").chmod(mode)
    Path("link.csv").symlink_to("found.csv")
    assert predict("-o", "link.csv", "--force", input=YES.encode()).returncode == 0
    assert YES in Path("found.csv").read_text() and Path("found.csv").stat().st_mode & 0o777 == mode
    files.write_whole(Path("found.csv"), "later")
    assert Path("found.csv").read_text() == "later" and Path("found.csv").stat().st_mode & 0o777 == mode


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
        "Warning: .*passed over: 1, such as texts/scan.png", result.stderr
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


def test_small_files_share_batches(asked):
    for number in range(30):
        write(f"texts/{number}.txt", NO)
    assert len(rows_in(predict("texts").stdout)) == 30 and asked == [30]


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


def test_the_page_opens_on_totals_and_findings_and_folds_the_rest_away(asked):
    write("texts/<a>.txt", f"First. Second. Before. {YES} After. Last.")
    write("texts/b.csv", f'id,text\n1,Another review.\n2,"{YES}"\n')
    write("texts/c.csv", "")
    write("texts/0.txt", NO)
    page = predict("texts", "--format", "html").stdout
    visible = re.sub(r"<[^>]*>", "", re.sub(r"(?s)<details>.*?</details>", "", page.partition("<body>")[2]))
    in_order = [
        "2 of 9 sentences",
        "Left out: texts/c.csv",
        "&lt;a&gt;.txt",
        "1 of 6",
        "Before.",
        YES,
        "After.",
    ]
    assert re.search(".*".join(map(re.escape, [*in_order, "b.csv", YES, "id: 2"])), visible, re.DOTALL)
    assert all(text in page and text not in visible for text in ("Second.", "Last.", "Another review."))
    assert page.index(NO) > page.index("Documents without a finding: 1") > page.index("id: 2")


def test_a_label_stays_in_its_sentence_but_is_not_read_or_marked(asked):
    write("a.txt", f"Q. Why?\nA. {YES}\nQ. And?\n")
    row = rows_in(predict("a.txt").stdout)[1]
    assert (row["speaker"], row["sentence"]) == ("A", f"A. {YES}")
    assert (row["antecedent"], row["antecedent_startid"]) == ("If", "3")


def test_every_format_is_read_without_the_libraries_of_training():
    import pyarrow.parquet

    shutil.copytree(paths.DOCUMENTS, "texts", ignore=shutil.ignore_patterns("locked.pdf"))
    for extension in ("csv", "jsonl", "xlsx"):
        write_table(Path(f"texts/a.{extension}"), ["text"], [[YES]])
    seen = pyarrow.array([1_000_000_001], pyarrow.timestamp("ns"))
    pyarrow.parquet.write_table(pyarrow.table({"text": [YES], "seen": seen}), "texts/a.parquet")
    write("texts/a.srt", f"1\n00:00:01,000 --> 00:00:02,000\n{YES}\n")
    write("texts/a.eml", f"From: ann@example.org\n\n{YES}\n")
    absent = [
        "pyarrow",
        "torch",
        "transformers",
        "pandas",
        "scipy",
        "sklearn",
        "matplotlib",
        "spacy",
        "IPython",
    ]
    for name in absent:
        write(f"absent/{name}.py", "raise ModuleNotFoundError(name=__name__)")
    path = os.pathsep.join(["absent", str(places.PACKAGE.parent)])
    result = ifonly(
        "predict", "texts", "--model", MODEL, "-o", "found.html", env=os.environ | {"PYTHONPATH": path}
    )
    assert result.returncode == 0 and "Files read: 12." in result.stderr, result.stderr


def test_the_threshold_and_the_encoding_are_used():
    write("a.txt", "Mr. Dvořák was here.".encode("cp1250"))
    low, high = (predict("a.txt", "--encoding", "cp1250", "--threshold", cut) for cut in ("0.001", "0.999"))
    assert [rows_in(result.stdout)[0]["is_counterfactual"] for result in (low, high)] == ["1", "0"]
    assert "Dvořák" in low.stdout and "Threshold: 0.001." in low.stderr
    assert all("between 0 and 1" in predict("a.txt", "--threshold", cut).stderr for cut in ("50", "nan"))


def test_warnings_are_plain_lines_that_name_their_file():
    write("texts/a.txt", "word " * 700)
    shutil.copy("texts/a.txt", "texts/c.txt")
    assert re.findall(r"(?m)^Warning: texts/(.)\.txt: .*one sentence", predict("texts").stderr) == ["a", "c"]


def test_only_untouched_findings_are_replaced(asked):
    write("1.txt", NO)
    write("2.txt", YES)
    assert [predict(name, "-o", "found.csv").returncode for name in ("1.txt", "2.txt")] == [0, 0]
    write("found.csv", Path("found.csv").read_text().replace(",1,0.9", ",0,0.9"))
    before = {name: Path(name).read_bytes() for name in everything()}
    asked.clear()
    for output in ("found.csv", "1.txt"):
        result = predict("--output", output, "2.txt")
        assert result.returncode == 2 and "--force" in result.stderr
    assert not asked and {name: Path(name).read_bytes() for name in everything()} == before
    assert (
        predict("1.txt", "-o", "found.csv", "--force").returncode == 0 and NO in Path("found.csv").read_text()
    )


def test_labels_typed_during_a_job_are_kept_and_so_is_the_work(asked, monkeypatch):
    write("a.txt", YES)
    predict("a.txt", "-o", "found.csv")
    with monkeypatch.context() as patch:
        patch.setattr(
            journal, "ask", lambda *_: write("found.csv", "labels") or "[[true, 0.9, -1, -1, -1, -1]]"
        )
        result = predict("a.txt", "-o", "found.csv")
    assert result.returncode == 2 and Path("found.csv").read_text() == "labels"
    assert YES in Path("found.csv.unfinished/draft.csv").read_text()


def test_a_folders_own_findings_samples_and_rates_are_passed_over(asked):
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


def test_a_foreign_sentence_is_marked_in_every_format_and_counted_apart():
    write("a.txt", f"{NO}\n\nWenn wir früher gegangen wären, hätten wir den Zug noch rechtzeitig erreicht.")
    result = predict("a.txt", "--threshold", "0.999")
    english, german = rows_in(result.stdout)
    assert [german[name] for name in ("is_counterfactual", "probability", "is_english")] == ["", "", "0"]
    assert (english["is_english"], english["ifonly_threshold"]) == ("1", "0.999") and "@" in english[
        "ifonly_model"
    ]
    assert "0 of 1 sentences. Not English, so without a verdict: 1 more." in result.stderr
    last = json.loads(predict("a.txt", "--format", "jsonl").stdout.splitlines()[-1])
    assert (last["is_counterfactual"], last["probability"], last["is_english"]) == (None, None, False)
    assert all("not English" in predict("a.txt", "--format", kind).stdout for kind in ("text", "html"))


def test_warnings_of_one_kind_are_capped_and_others_pass_through(capsys):
    with pytest.warns(RuntimeWarning, match="not ours"), plain_warnings():
        for number in range(25):
            warnings.warn(f"Row {number}.", InputWarning, stacklevel=1)
        warnings.warn("not ours", RuntimeWarning, stacklevel=1)
    *shown, last = capsys.readouterr().err.splitlines()
    assert shown == [f"Warning: Row {number}." for number in range(10)] and "15 more" in last
