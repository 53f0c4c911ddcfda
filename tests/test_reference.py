"""The committed evidence, and the docs that quote it."""

import subprocess
import sys

import pandas as pd
import pytest

from ifonly import places
from ifonly.data.dataset import load_dataset, load_test_labels
from ifonly.evaluation.scores import score
from ifonly.evaluation.submissions import score_files
from ifonly.runs.folders import RunFolder
from ifonly.runs.results import split_of

REFERENCE = places.reference_dir()


@pytest.fixture(scope="module")
def results():
    return pd.read_csv(REFERENCE / "results.csv")


def test_the_reference_lists_its_runs_and_stays_small(results):
    folders = {(record.parents[1].name, record.parent.name) for record in REFERENCE.glob("*/*/run.json")}
    assert folders == set(zip(results["profile"], results["run"], strict=True))
    assert sum(path.stat().st_size for path in REFERENCE.rglob("*") if path.is_file()) < 15e6


def test_every_figure_follows_from_its_predictions(results, task_data):
    dataset = load_dataset(task_data)
    labels, splits = load_test_labels(dataset), {subtask: dataset.every_split(subtask) for subtask in (1, 2)}
    for row in results.itertuples():
        folder = RunFolder.open(REFERENCE / row.profile / row.run)
        dev = score(row.subtask, split_of(folder, splits[row.subtask]).dev, folder.predictions("dev"))
        test = score(row.subtask, labels[row.subtask], folder.predictions("test"))
        assert [100 * dev["f1"], 100 * test["f1"]] == pytest.approx([row.dev_f1, row.test_f1], abs=0.006)


def test_the_quick_submissions_are_at_leaderboard_level(task_data):
    detection, spans = (score_files(task_data, REFERENCE / "quick" / f"subtask{n}.zip") for n in (1, 2))
    assert detection.scores["f1"] >= 0.880
    assert spans.scores["f1"] >= 0.875
    assert spans.scores["exact_match"] >= 0.546
    assert spans.warnings == []


def test_the_tables_in_the_docs_are_those_of_the_reference(task_data):
    script = places.home() / "scripts" / "update_docs.py"
    result = subprocess.run(
        [sys.executable, script, "--check", "--data", task_data], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
