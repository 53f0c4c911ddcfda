import gc
import os
import shutil
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
from helpers.commands import in_process
from hypothesis import settings

from ifonly import places, progress, resuming
from ifonly.runs import user_code
from ifonly.task.dataset import load_dataset

gc.set_threshold(20_000)  # The default spends seconds on looking through torch's objects for garbage.
settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("seeded")

# Taken out of the environment, so that only the tests that ask for the real files can see them.
# It goes under another name, for pytest's workers to inherit.
_TASK_DATA = os.environ.setdefault("TESTS_TASK_DATA", os.environ.pop("IFONLY_DATA", ""))
os.environ.pop("IFONLY_OUT", None)
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # each worker has one core


def pytest_collection_modifyitems(items):
    """The slow files first, so that both workers end at about the same time."""
    slow = ["test_smoke", "test_paper_profiles", "test_runner", "test_worker", "test_by_hand"]
    items.sort(key=lambda item: slow.index(item.path.stem) if item.path.stem in slow else len(slow))


@pytest.fixture(autouse=True)
def no_state_from_another_test():
    yield
    resuming.keep_checkpoints_in(None)
    resuming.kept_weights = resuming.shared_folder = progress.training_log = None
    user_code.executed.clear()


@pytest.fixture
def predictions_in_float32(monkeypatch):
    """To compare with a graph, which is float32 even where torch predicts in bfloat16.

    IFONLY_PRECISION would not do: accelerate allows a process one precision.
    """
    monkeypatch.setattr("accelerate.Accelerator.autocast", nullcontext)


@pytest.fixture(scope="session")
def task_data():
    if not _TASK_DATA:
        pytest.skip("needs the task's files: set IFONLY_DATA")
    return Path(_TASK_DATA).resolve()


@pytest.fixture(scope="session")
def sample():
    return load_dataset("sample")


@pytest.fixture
def by_hand_on_sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path / "outputs"))
    monkeypatch.setenv("IFONLY_DATA", "sample")


@pytest.fixture
def sample_copy(tmp_path):
    return Path(shutil.copytree(places.SAMPLE, tmp_path / "data"))


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """Makes a folder with an untrained, two-layer encoder of the given family."""
    from helpers.backbones import write_tiny_backbone

    root = tmp_path_factory.mktemp("backbones")

    def make(family="roberta"):
        if not (root / family).exists():
            write_tiny_backbone(family, root / family)
        return root / family

    return make


@pytest.fixture(scope="session")
def own_rows(sample):
    """The sample's training sentences as a user's table: text, label, and the spans as text."""
    spans = pd.read_csv(places.SAMPLE / "Subtask-2" / "subtask2_train.csv")
    rows = sample.labelled[1].merge(spans[["sentence", "antecedent", "consequent"]], how="left").fillna("")
    return rows.rename(columns={"sentenceID": "id", "sentence": "text", "gold_label": "label"})


@pytest.fixture(scope="session")
def own_model(tmp_path_factory, tiny_backbone, own_rows):
    """A tiny model that `ifonly train` made, with spans."""
    root = tmp_path_factory.mktemp("own")
    rows = pd.concat([own_rows, pd.DataFrame([{"id": "mine", "text": "A sentence of my own.", "label": 0}])])
    rows.to_csv(root / "labels.csv", index=False)
    options = ["--backbone", tiny_backbone("roberta"), "--learning-rate", "3e-3", "--epochs", "6"]
    result = in_process("train", root / "labels.csv", "--out", root / "model", *options)
    assert result.returncode == 0, result.stderr
    return root / "model"


@pytest.fixture(scope="session")
def implied_joint(tiny_backbone):
    """A joint model that has memorised the two sentences of helpers/implied.py."""
    from helpers.implied import ROWS

    from ifonly import models, training

    training.seed_everything(0)
    model = models.Joint(models.Encoder(tiny_backbone()), {"head": "mean"}, {"marks_implied": True})
    examples = model.pointers.examples(ROWS) + model.detector.examples(ROWS["sentence"], [1, 1])
    training.train(model, [examples * 40], recipe=training.Recipe(5e-3, 2e-2, 2))
    return model


@pytest.fixture(scope="session")
def implied_model(implied_joint, tmp_path_factory):
    """That model, saved with its graph."""
    from ifonly.inference.record import Part, write_model

    root = tmp_path_factory.mktemp("implied")
    implied_joint.save(root / "weights")
    part = Part(root / "weights", "joint", {}, {}, "")
    write_model(root / "model", {"detector": part, "spans": part}, "own")
    assert in_process("accelerate", root / "model").returncode == 0
    assert (root / "model" / "joint" / "graph.onnx").is_file()
    return root / "model"
