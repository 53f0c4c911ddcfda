"""A profile's ensembles as its saved model."""

import io
import shutil
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from helpers.agreement import assert_same_spans
from helpers.commands import in_process
from helpers.in_process_runs import outputs, reference, run
from helpers.toy import write_profile

import ifonly
from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.inference.saved_model import load_model
from ifonly.runs.profiles import load_profile

pytestmark = pytest.mark.filterwarnings("ignore:This model was trained on the bundled")

MODEL = 'model = { detector = "vote", spans = "mix" }'


def write_voting_profile(folder, backbone, top=MODEL, vote='vote = "log_odds"'):
    recipe = "frozen_layers = 1, epochs = 1, lora_rank = 4, learning_rate = 1e-2, head_learning_rate = 1e-2"
    write_profile(
        folder,
        top,
        joint=f'notebook = "14_joint"\ngrid = {{ seed = [1, 2] }}\n'
        f"parameters = {{ backbone = '{backbone}', {recipe} }}",
        vote=f'notebook = "06_ensemble"\nneeds = ["joint"]\nparameters = {{ tolerance = 1.0, {vote} }}',
        mix='notebook = "11_spans_ensemble"\nneeds = ["joint"]\n'
        'parameters = { tolerance = 1.0, clean_ups = ["punctuation"] }',
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_backbone):
    folder = tmp_path_factory.mktemp("voting")
    write_voting_profile(folder, tiny_backbone())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IFONLY_CACHE", str(folder / "cache"))
        # The graphs compute in float32, so the runs must too, even on a CPU with bfloat16.
        patch.setattr("accelerate.Accelerator.autocast", nullcontext)
        printed = run(folder)
        assert "Saved model" in printed and "torch" not in printed and "short cuts" not in printed
        yield folder


def assert_votes_as_its_run(folder, sample):
    """Adapters are stored in float16, so a row at a threshold, a member's too, may fall on either side."""
    vote, *members = map(outputs(folder).folder, ["vote", "joint+seed=1", "joint+seed=2"])
    margins = [
        (voter.predictions("test")["probability"] - voter.record.choices["threshold"]).abs()
        for voter in (vote, *members)
    ]
    is_clear = np.min(margins, axis=0) > 1e-3
    expected = vote.predictions("test")[is_clear]
    found = ifonly.load(outputs(folder).model)(sample.splits[1].test["sentence"][is_clear], split=False)
    assert [row.probability for row in found] == pytest.approx(expected["probability"].tolist(), abs=1e-3)
    assert [row.is_counterfactual for row in found] == expected["pred_label"].tolist()
    assert set(expected["pred_label"]) == {0, 1}


def test_it_gives_the_verdicts_and_the_spans_of_the_ensembles(trained, sample):
    assert_votes_as_its_run(trained, sample)
    finder = ifonly.load(outputs(trained).model, threshold=1e-12)
    found = finder(sample.splits[2].test["sentence"], split=False).to_frame()
    assert_same_spans(found, outputs(trained).folder("mix"))


def test_it_holds_each_adapter_once_and_its_card_names_them(trained):
    model = outputs(trained).model
    adapters = [path.parents[1].name for path in model.rglob("adapter_model.safetensors")]
    assert sorted(adapters) == ["joint+seed=1", "joint+seed=2"]
    assert "a vote of the runs joint+seed=1, joint+seed=2" in (model / "README.md").read_text()


def test_its_torch_modules_vote_alike(trained, sample):
    sentences, model = sample.splits[1].test["sentence"][:20], outputs(trained).model
    by_graphs = [found.probability for found in ifonly.load(model)(sentences, split=False)]
    assert load_model(model).predict(sentences)["probability"].tolist() == pytest.approx(by_graphs, abs=1e-3)


def test_a_hard_vote_may_stand_beside_a_single_span_model(trained, tiny_backbone, sample, tmp_path):
    shutil.copytree(trained / "out", tmp_path / "out")
    top = 'model = { detector = "vote", spans = "joint+seed=1" }'
    write_voting_profile(tmp_path, tiny_backbone(), top, 'vote = "hard", min_votes = 2')
    run(tmp_path)
    assert_votes_as_its_run(tmp_path, sample)
    assert (outputs(tmp_path).model / "spans").is_dir()


def test_a_stack_with_learned_weights_is_not_saved_as_a_plain_vote(trained, tiny_backbone, tmp_path):
    shutil.copytree(trained / "out", tmp_path / "out", ignore=shutil.ignore_patterns("model"))
    write_voting_profile(tmp_path, tiny_backbone())
    vote = outputs(tmp_path).folder("vote")
    vote.update_record(choices=vote.record.choices | {"weights": {"joint+seed=1": 0.9, "joint+seed=2": 0.1}})
    assert "No model saved: vote weighs its members unequally" in run(tmp_path)
    assert not outputs(tmp_path).model.exists()


def test_restored_members_are_named_as_lacking_weights(trained, tiny_backbone, tmp_path):
    write_voting_profile(tmp_path, tiny_backbone())
    shutil.copytree(trained / "out", tmp_path / "first")
    assert reference("save", tmp_path, out="first").returncode == 0
    assert reference("restore", tmp_path).returncode == 0
    assert "--force --only joint+seed=1 joint+seed=2" in run(tmp_path)


def test_what_takes_a_single_model_says_so(trained, tmp_path):
    model, table = outputs(trained).model, places.SAMPLE / "Subtask-1" / "subtask1_train.csv"
    result = in_process("train", table, "--from", model, "--out", tmp_path / "tuned")
    assert result.returncode == 2 and "is a vote among several models" in result.stderr
    assert "Training" not in result.stdout
    assert "this is a vote" in in_process("accelerate", model).stdout


def test_a_member_that_cannot_be_saved_is_refused_before_any_training(tmp_path):
    runs = {"vote": 'notebook = "06_ensemble"\nneeds = ["svm"]', "mix": 'notebook = "09_spans_qa"'}
    with pytest.raises(IfonlyError, match="which needs 'svm', whose notebook has no weights"):
        load_profile(write_profile(tmp_path, MODEL, svm='notebook = "02_classical"', **runs))


@pytest.mark.parametrize(("name", "has_spans"), [("joint+seed=1", True), ("vote", False)])
def test_predict_takes_the_folder_of_a_run_that_a_saved_model_can_hold(trained, name, has_spans):
    folder, table = outputs(trained).folder(name), places.SAMPLE / "Subtask-1" / "subtask1_test.csv"
    result = in_process("predict", table, "--model", folder.path, "--exact")
    found = pd.read_csv(io.StringIO(result.stdout))
    assert found["probability"].tolist() == pytest.approx(folder.predictions("test")["probability"], abs=2e-3)
    assert found["antecedent"].notna().any() == has_spans


def test_for_any_other_run_predict_names_submit(trained, tmp_path):
    shutil.copytree(outputs(trained).runs, tmp_path / "runs")
    shutil.rmtree(tmp_path / "runs" / "joint+seed=2" / "weights")
    for name in ("mix", "vote", "joint+seed=2"):
        result = in_process("predict", "--model", tmp_path / "runs" / name, input=b"It left at six.")
        assert result.returncode == 2 and "`ifonly submit`" in result.stderr
