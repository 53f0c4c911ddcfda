import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers.predicting import (
    FORMATS,
    MODEL,
    NO,
    YES,
    everything,
    interrupted,
    predict,
    rows_in,
    table,
    write,
)

from ifonly import files

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.mark.parametrize("extension", FORMATS)
def test_after_a_ragged_row_is_fixed_it_resumes_to_the_same_output(asked, extension):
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


def test_changed_text_and_half_written_predictions_are_made_again(asked, monkeypatch):
    write("in.csv", table(range(200)))
    interrupted(monkeypatch, "in.csv", "-o", "found.csv")
    larger = max(
        Path("found.csv.unfinished/ifonly-work/answers").iterdir(), key=lambda path: path.stat().st_size
    )
    larger.write_bytes(larger.read_bytes()[:100])
    write("in.csv", table(range(200)).replace(f'{NO} 1"', f'{YES} 1"'))
    predict("in.csv", "-o", "found.csv")
    assert Path("found.csv").read_bytes().decode() == predict("in.csv").stdout


def test_a_killed_command_resumes_to_the_same_output(monkeypatch):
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
    assert "predictions for 160 sentences" in predict("--no-split", "-o", "found.csv", input=text).stderr
    assert Path("found.csv").read_bytes().decode() == predict("--no-split", input=text).stdout
    assert everything() == ["found.csv"]


def test_small_files_share_batches(asked):
    for number in range(30):
        write(f"texts/{number}.txt", NO)
    assert len(rows_in(predict("texts").stdout)) == 30 and asked == [30]
