"""`ifonly submit`: a zip for a new test file, from a finished run and without a training step."""

import shutil
import zipfile
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers.commands import in_process
from helpers.in_process_runs import outputs, reference, run, without_kernels
from helpers.toy import write_profile

from ifonly import places, runs
from ifonly.columns import OFFSETS
from ifonly.errors import IfonlyError

pytestmark = pytest.mark.notebooks


def write(folder, backbone):
    tiny = f"backbone = '{backbone}', learning_rate = 3e-3"
    encoder = f"{tiny}, frozen_layers = 0, lora_rank = 0, epochs = 2"
    leaders = 'notebook = "16_leaders"\nparameters = { %s, head = "mean", head_learning_rate = 3e-3, %s }'
    write_profile(
        folder,
        "weights_in_reference = true",
        own=f'notebook = "04_transformer"\nparameters = {{ {encoder}, head = "attention" }}',
        starter=f'notebook = "mine"\nfolds = true\nparameters = {{ {tiny} }}',
        svm='notebook = "02_classical"\nfolds = true\nparameters = { compare_cures = false }',
        stack='notebook = "06_ensemble"\nneeds = ["own", "starter", "svm"]\npreferred = true\n'
        "parameters = { learn_weights = true }",
        joint=leaders % (encoder, "mining_rounds = 1"),
        pseudo=leaders % (encoder, "pseudo_epochs = 1") + '\nneeds = ["own"]',
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_backbone):
    folder = tmp_path_factory.mktemp("trained")
    shutil.copy(places.notebooks_dir() / "00_starter.ipynb", folder / "mine.ipynb")
    write(folder, tiny_backbone("bert"))
    run(folder)
    return folder


@pytest.fixture
def folder(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "copy"))
    return tmp_path / "copy"


def submit(sample, *arguments, subtask=1, may_train=False):
    """The new file has every other test sentence, backwards and under other ids."""
    rows = sample.splits[subtask].test[::-2]
    rows.assign(sentenceID="new-" + rows["sentenceID"]).to_csv("new.csv", index=False)
    options = ["--test", "new.csv", "--output", "new.zip", "--profile", "mine.toml", "--out", "out"]
    no_step = mock.patch("torch.optim.AdamW.step", side_effect=AssertionError("It took a training step."))
    with without_kernels(), nullcontext() if may_train else no_step:
        return in_process("submit", *arguments, *options)


def read_zip():
    with zipfile.ZipFile("new.zip") as archive:
        [name] = archive.namelist()
        return pd.read_csv(archive.open(name))


@pytest.mark.parametrize("name", ["own", "starter+cv", "stack", "joint", None])
def test_the_new_file_gets_the_labels_that_the_run_gave_those_sentences(folder, sample, name):
    result = submit(sample, *([name] if name else []), "--subtask", "1")
    assert result.returncode == 0 and "fitted again" not in result.stdout, result.stdout + result.stderr
    expected = outputs(folder).folder(name or "stack").predictions("test")[::-2]
    assert read_zip()["sentenceID"].tolist() == ("new-" + expected["sentenceID"]).tolist()
    assert (
        read_zip()["pred_label"].to_numpy() != expected["pred_label"]
    ).sum() <= 1  # Batches round differently.
    assert 0.2 < expected["pred_label"].mean() < 0.8
    assert "weights" in outputs(folder).folder("stack").record.choices
    assert not outputs(folder).unfinished.exists()


def test_a_joint_run_needs_its_subtask_named_and_then_gives_spans(folder, sample):
    assert "Choose one with --subtask" in submit(sample, "joint", subtask=2).stderr
    assert submit(sample, "joint", "--subtask", "2", subtask=2).returncode == 0
    expected = outputs(folder).folder("joint").per_subtask()[1].predictions("test")[::-2]
    assert (read_zip()[OFFSETS].to_numpy() == expected[OFFSETS].to_numpy()).all(axis=1).mean() > 0.9


def test_the_threshold_stays_as_it_was_chosen_on_dev(folder, sample):
    with mock.patch("ifonly.models.choose_threshold", return_value=0.0):
        assert submit(sample, "own").returncode == 0
    expected = outputs(folder).folder("own").predictions("test")[::-2]
    assert (read_zip()["pred_label"].to_numpy() != expected["pred_label"]).sum() <= 1


def test_a_run_that_learnt_from_the_test_sentences_trains_again_and_says_why(folder, sample):
    assert "It took a training step" in submit(sample, "pseudo", "--subtask", "1").stdout
    result = submit(sample, "pseudo", "--subtask", "1", may_train=True)
    assert result.returncode == 0 and "learnt from the test sentences (pseudo-labels)" in result.stdout


def test_an_edited_model_is_refused_and_writes_nothing(folder, sample):
    text = (folder / "mine.ipynb").read_text(encoding="utf-8")
    (folder / "mine.ipynb").write_text(
        text.replace("self.head(pooled)", "self.head(-pooled)"), encoding="utf-8"
    )
    result = submit(sample, "starter+fold=1", "--subtask", "1")
    assert "is outdated: its code has changed" in result.stdout and "not the same model" in result.stdout
    assert result.returncode == 1 and not (folder / "new.zip").exists()


def test_large_weights_take_keep_weights_and_a_long_training_is_not_repeated(folder, sample, monkeypatch):
    monkeypatch.setattr("ifonly.runs.current._MOST_KEPT_BYTES", 100)
    run(folder, "--only", "joint", "--set", "seed=1")
    run(folder, "--only", "joint", "--set", "seed=1", "keep_weights=true", "run_name=kept")
    assert len(outputs(folder).folder("kept").trained_files) == 1  # for all of its stages
    outputs(folder).folder("joint+seed=1").update_record(seconds=3000.0)
    message = submit(sample, "joint+seed=1", "--subtask", "1").stderr
    assert "has no kept weights" in message and "about 50 min" in message and "keep_weights" in message


def test_restored_weights_predict_the_new_file(folder, sample):
    assert reference("save", folder, "--only", "joint").returncode == 0
    expected = outputs(folder).folder("joint").predictions("test")[::-2]
    shutil.rmtree(folder / "out")
    assert reference("restore", folder).returncode == 0
    assert submit(sample, "joint", "--subtask", "1").returncode == 0
    assert (read_zip()["pred_label"].to_numpy() != expected["pred_label"]).sum() <= 1


def with_other_test_files(extra_sentence="Nothing like this sentence is in any file."):
    """Copy the sample, and keep every other test row."""
    data = shutil.copytree(places.SAMPLE, "new-data")
    for subtask in (1, 2):
        path = f"{data}/Subtask-{subtask}/subtask{subtask}_test.csv"
        rows = pd.read_csv(path, dtype=str)[["sentenceID", "sentence"]][::2]
        rows.loc[-1] = ["extra", extra_sentence]
        rows.to_csv(path, index=False)
    return data


def test_other_test_files_train_nothing_and_keep_every_choice(folder, sample):
    run(folder, "--only", "joint", "--set", "keep_weights=true", "run_name=kept")
    before = {name: outputs(folder).folder(name) for name in ("own", "kept", "stack")}
    expected = {name: old.predictions("test")["pred_label"][::2].to_numpy() for name, old in before.items()}
    head, options = (before["kept"].weights / "head.json").read_text(), ["--data", with_other_test_files()]
    with mock.patch("torch.optim.AdamW.step", side_effect=AssertionError("It took a training step.")):
        printed = run(folder, *options, "--only", "stack")
        run(folder, *options, "--only", "joint", "--set", "keep_weights=true", "run_name=kept")
    assert "own loads its kept weights" in printed
    for name, old in before.items():
        new = outputs(folder).folder(name)
        assert (new.predictions("test")["pred_label"][:-1] != expected[name]).sum() <= 1
        assert (new.record.choices, new.record.dev_scores) == (old.record.choices, old.record.dev_scores)
    kept = outputs(folder).folder("kept")
    assert kept.trained_files and kept.record.seconds == before["kept"].record.seconds
    assert (kept.weights / "head.json").read_text() == head


def test_a_run_that_may_know_the_other_test_files_trains_again_and_says_why(folder, sample):
    data = with_other_test_files(sample.splits[2].train["sentence"][0])
    printed = run(folder, "--data", data, "--only", "joint", "pseudo")
    assert "pseudo is trained again, since it learnt from the test sentences (pseudo-labels)" in printed
    assert "joint is trained again, since it may have learnt 1 of the new test sentences" in printed


def test_for_other_test_files_too_the_loaded_model_is_checked(folder):
    with mock.patch(
        "ifonly.models.Detector.probabilities", lambda self, sentences, *_: np.zeros(len(sentences))
    ):
        printed = run(folder, "--data", with_other_test_files(), "--only", "own", status=1)
    assert "not the same model" in printed


def test_other_training_files_train_again(folder):
    path = f"{with_other_test_files()}/Subtask-1/subtask1_train.csv"
    pd.read_csv(path, dtype=str)[:-1].to_csv(path, index=False)
    assert "kept weights" not in run(folder, "--data", "new-data", "--only", "own")


def test_a_run_made_by_hand_joins_the_vote_with_one_command_and_is_submitted_with_it(folder, sample):
    shutil.copy(places.notebooks_dir() / "02_classical.ipynb", "idea.ipynb")
    with (folder / "mine.toml").open("a") as file:
        file.write('[[run]]\nname = "vote"\nnotebook = "06_ensemble"\nneeds = ["own"]\n')
    with without_kernels():
        options = [
            "--data",
            "sample",
            "--out",
            "out",
            "--folds",
            "--set",
            "compare_cures=false",
            "run_name=idea",
        ]
        assert in_process("run", "idea.ipynb", *options).returncode == 0
    printed = run(folder, "--only", "vote", "--with", "idea+cv")
    assert "vote+with=idea-cv is an equal vote of own, idea+cv." in printed
    assert "vote+with=idea-cv/subtask1.zip" in printed and "test F1" not in printed
    assert "up to date" in run(folder, "--only", "vote", "--with", "idea+cv").splitlines()[2]
    assert submit(sample, "vote+with=idea-cv").returncode == 0
    expected = outputs(folder).folder("vote+with=idea-cv").predictions("test")[::-2]
    assert (read_zip()["pred_label"].to_numpy() != expected["pred_label"]).sum() <= 1


@pytest.mark.parametrize(
    ("name", "message"), [("nobody", "is not a run that was made"), ("own", "has its own run")]
)
def test_only_a_run_of_your_own_joins(folder, name, message):
    result = in_process("run", "mine.toml", "--out", "out", "--only", "stack", "--with", name)
    assert result.returncode == 2 and message in result.stderr


def test_one_call_plots_the_curves_of_several_runs(folder):
    history = pd.read_csv(outputs(folder).runs / "joint" / "history.csv")
    assert history["training"].unique().tolist() == [1, 2, 3]  # train, a mining round and the last fit
    losses, scores = runs.plot_curves("own", "joint", profile="mine", out="out").axes
    assert [line.get_label() for line in losses.lines] == ["own", "joint"]
    assert len(losses.lines[1].get_xdata()) == len(history) and len(scores.lines[0].get_xdata()) >= 2
    with pytest.raises(IfonlyError, match=r"svm.fold=1 has no history"):
        runs.plot_curves("svm+cv", profile="mine", out="out")


def test_someone_elses_file_is_replaced_only_with_force(folder, sample):
    (folder / "new.zip").write_text("Mine.")
    assert "--force" in submit(sample, "own").stderr and (folder / "new.zip").read_text() == "Mine."
    assert submit(sample, "own", "--force").returncode == submit(sample, "own").returncode == 0
