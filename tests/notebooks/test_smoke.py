"""The real notebooks, on the bundled sample."""

import io
import json
import os
import re
import shutil
import socket
import zipfile
from types import SimpleNamespace

import pandas as pd
import pytest
from helpers.agreement import assert_same_spans, assert_same_verdicts
from helpers.commands import ifonly, in_process, remove_test_labels
from helpers.in_process_runs import without_kernels
from rich.console import Console

from ifonly import places, show
from ifonly.columns import OFFSETS
from ifonly.commands.running.steps import Options, run_profile
from ifonly.errors import NoDataError
from ifonly.inference.saved_model import load_model
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import load_profile
from ifonly.task import download
from ifonly.task.dataset import load_test_labels
from ifonly.task.scores import score
from ifonly.task.submissions import score_files

pytestmark = pytest.mark.notebooks

RUNS = load_profile("smoke").runs


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """What `./run_all.sh` does on a machine with no data and no way to download it."""
    root, screen = tmp_path_factory.mktemp("smoke"), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        patch.setattr(download, "BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        patch.setattr(places, "inputs_dir", lambda: root / "inputs")
        console = Console(file=screen, markup=False, soft_wrap=True)
        with pytest.raises(NoDataError):
            run_profile(console, "quick", Options(out=root))
        status = run_profile(console, None, Options(out=root))
    assert status == 0, screen.getvalue()
    return SimpleNamespace(root=root, outputs=Outputs(root / "smoke"), screen=screen.getvalue())


def predictions_of(outputs):
    return {run.name: (run.csv("dev"), run.csv("test")) for run in outputs.folders() if run.record.subtask}


def zips_of(outputs):
    return [outputs.submission(subtask).read_bytes() for subtask in (1, 2)]


def test_missing_data_is_announced_at_the_start_and_the_end(smoke):
    assert smoke.screen.startswith("The task's data was not found")
    assert smoke.screen.count(str(smoke.root / "inputs")) == 2
    assert smoke.screen.strip().endswith("model-labelled sample.")


@pytest.mark.parametrize("subtask", [1, 2])
def test_the_submission_is_legal_and_the_best_on_dev(smoke, subtask):
    path = smoke.outputs.submission(subtask)
    assert zipfile.ZipFile(path).namelist() == [f"subtask{subtask}.csv"]
    verdict = score_files(places.SAMPLE, path)
    assert verdict.warnings == []
    assert verdict.scores["f1"] > 0.85
    rivals = [run for run in smoke.outputs.folders() if run.record.subtask == subtask]
    best = max(run.record.dev_scores["f1"] for run in rivals)
    assert path.read_bytes() in [
        run.submission.read_bytes() for run in rivals if run.record.dev_scores["f1"] == best
    ]


# "prompted" is not trained, and its language model is too small to follow the prompt.
@pytest.mark.parametrize(
    "name",
    [run.name for run in RUNS if run.name not in ("eda", "own-text", "corpus-study", "report", "prompted")],
)
def test_each_model_beats_the_trivial_baseline(smoke, sample, name):
    folder = smoke.outputs.folder(name)
    subtask = folder.record.subtask
    gold = load_test_labels(sample)[subtask]
    # Everything is counterfactual, and the whole sentence is both spans.
    trivial = pd.DataFrame([(0, len(text) - 1) * 2 for text in gold["sentence"]], columns=OFFSETS).assign(
        pred_label=1
    )
    assert score(subtask, gold, folder.predictions("test"))["f1"] > score(subtask, gold, trivial)["f1"] + 0.1


def test_run_folders_hold_no_sentence_and_no_path(smoke, sample):
    for folder in smoke.outputs.folders():
        assert str(places.SAMPLE) not in (folder.path / "run.json").read_text()
        assert folder.record.subtask is None or "sentence" not in folder.predictions("dev")


@pytest.mark.parametrize("name", [run.name for run in RUNS])
def test_an_executed_notebook_ends_in_something_to_look_at_and_has_no_warnings(smoke, name):
    cells = json.loads((smoke.outputs.runs / name / "notebook.ipynb").read_bytes())["cells"]
    cells = [cell for cell in cells if cell["cell_type"] == "code"]
    assert {"text/html", "image/png"} & set(cells[-1]["outputs"][-1]["data"])
    assert [
        output for cell in cells for output in cell.get("outputs", []) if output.get("name") == "stderr"
    ] == []


def test_an_ensemble_votes_on_the_sentences_that_its_members_showed(smoke):
    vote = smoke.outputs.folder("ensemble")
    names = [vote.name, *vote.record.choices["members"]]
    ours, *theirs = show.load_showcase({name: smoke.outputs.runs / name for name in names}).values()
    mean = sum(rows["probability"] for rows in theirs) / len(theirs)
    assert len(theirs) > 1 and ours["probability"].tolist() == pytest.approx(mean.tolist())
    [spans] = show.load_showcase({"mix": smoke.outputs.runs / "ensemble-spans"}).values()
    assert score(2, show.example_sentences(2), spans.head(len(show.example_sentences(2))))["f1"] > 0.8


def test_the_report_is_self_contained_and_names_the_sample(smoke):
    page = smoke.outputs.report.read_text(encoding="utf-8")
    assert all(
        link.startswith(("data:image/png", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page)
    )
    assert page.count("<img") >= 4
    for expected in (
        "model-labelled sample",
        "HIT-SCIR",
        "ISCAS: RoBERTa-large, CLS",
        "test F1",
        *predictions_of(smoke.outputs),
    ):
        assert expected in page


def test_a_second_call_runs_nothing(smoke):
    result = ifonly("run", "smoke", "--out", smoke.root)
    assert result.returncode == 0
    assert result.stdout.count(": up to date") == len(RUNS)


def test_without_test_labels_the_predictions_are_the_same(smoke, sample_copy, tmp_path):
    remove_test_labels(sample_copy)
    blind = Outputs(tmp_path / "smoke")
    for folder in ("runs", "model"):
        shutil.copytree(smoke.outputs.root / folder, blind.root / folder, copy_function=os.link)
    # A model of each kind runs again. The others' fingerprints, which cover all that they get, are unchanged.
    again = ["svm", "rule", "cnn"]
    for name in again:
        shutil.rmtree(blind.runs / name)
    command = ["run", "smoke", "--data", sample_copy, "--out", tmp_path, "--only"]
    with without_kernels():
        printed = in_process(*command, "ensemble*").stdout
    printed += in_process(*command, "report").stdout
    assert sorted(re.findall(r"(\S+): done", printed)) == sorted([*again, "report"]), printed
    assert predictions_of(blind) == predictions_of(smoke.outputs)
    assert zips_of(blind) == zips_of(smoke.outputs)
    page = blind.report.read_text(encoding="utf-8")
    assert "has no labels" in page and "test F1" not in page


def test_the_saved_model_can_be_moved(smoke, tmp_path):
    folder = shutil.copytree(smoke.outputs.model, tmp_path / "moved")
    assert {path.suffix for path in folder.rglob("*.*")} <= {".json", ".safetensors", ".onnx", ".md", ".txt"}
    assert "model-labelled" in (folder / "README.md").read_text()
    model = load_model(folder)
    found = model.predict(
        ["If we had left earlier, we would have caught the train.", "The train left at six."]
    )
    assert found["is_counterfactual"].tolist() == [True, False]
    assert found["antecedent"].tolist() == ["If we had left earlier", ""]
    assert found["consequent"].tolist() == ["we would have caught the train", ""]


def test_predict_with_the_saved_model_gives_the_labels_and_spans_of_its_runs(smoke, sample):
    def predicted(subtask, *options):
        table = places.SAMPLE / f"Subtask-{subtask}" / f"subtask{subtask}_test.csv"
        result = in_process("predict", table, "--model", smoke.outputs.model, "--exact", *options)
        return pd.read_csv(io.StringIO(result.stdout))

    detector, pointers = (smoke.outputs.folder(name) for name in ("minilm", "pointers"))
    assert_same_verdicts(predicted(1), detector)
    # With this threshold every sentence is flagged, so that all get their spans.
    assert_same_spans(predicted(2, "--threshold", "1e-12"), pointers)


def test_predict_warns_of_a_model_that_learned_from_the_sample(smoke):
    text = b"It left at six. If we had left earlier, we would have caught the train."
    result = in_process("predict", "--model", smoke.outputs.model, input=text)
    assert str(smoke.outputs.model) in result.stderr and "Warning: " in result.stderr
    assert "ifonly accelerate" not in result.stderr
    found = pd.read_csv(io.StringIO(result.stdout), keep_default_na=False)
    assert found["antecedent"].tolist() == ["", "If we had left earlier"]


def test_no_checkpoint_outlives_its_run(smoke):
    assert not smoke.outputs.unfinished.exists()


def test_the_reference_rebuilds_the_submissions_without_training(smoke, tmp_path):
    reference = ["smoke", "--reference", tmp_path / "reference"]
    assert in_process("reference", "save", *reference, "--out", smoke.root).returncode == 0
    results = pd.read_csv(tmp_path / "reference" / "results.csv").set_index("run")
    measured = score_files(places.SAMPLE, smoke.outputs.folder("pointers").submission).scores
    assert results.loc["pointers", "test_em"] == pytest.approx(100 * measured["exact_match"], abs=0.01)
    assert results["substitute"].str.contains("model-labelled").all()

    # As if the code had moved on since.
    record = tmp_path / "reference" / "smoke" / "minilm" / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"code": "older"}))
    assert in_process("reference", "restore", *reference, "--out", tmp_path).returncode == 0
    result = in_process("run", "smoke", "--out", tmp_path, "--only", "ensemble*", "report", "--force")
    assert re.findall(r"(\S+): done", result.stdout) == ["ensemble", "ensemble-spans", "report"]
    assert zips_of(Outputs(tmp_path / "smoke")) == zips_of(smoke.outputs)
    assert (tmp_path / "reference" / "smoke" / "subtask1.zip").read_bytes() == zips_of(smoke.outputs)[0]
