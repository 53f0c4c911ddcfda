"""A training or a prediction goes on from its checkpoint, or in smaller parts if memory runs out."""

import resource
import time
from contextlib import suppress

import numpy as np
import pytest
import torch

from ifonly import places, resuming
from ifonly.errors import IfonlyError, explained
from ifonly.models.checkpoints import Checkpoint
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.runs.assignment import Assignment
from ifonly.runs.current import start_run
from ifonly.training import loop


@pytest.fixture
def training(tiny_backbone, sample):
    """Return a function that trains 3 epochs of 4 steps, with dropout, up to forward pass `stop_at`."""
    rows, backbone = sample.splits[1].train[:32], tiny_backbone("bert")

    def train(stop_at=None, rate=1e-2, most_rows=99, dropout=0.2):
        loop.seed_everything(0)
        model, passes = Detector(Encoder(backbone, dropout=dropout), "mean"), []

        def count(module, arguments):
            passes.append(1)
            if len(passes) == stop_at:
                raise KeyboardInterrupt
            if len(arguments[0]["input_ids"]) > most_rows:
                raise torch.OutOfMemoryError("CUDA out of memory")

        def score():
            # The score is highest early on, so that the weights to keep are older than the checkpoint.
            return -float(model.head.layers[0].weight.detach().norm())

        model.register_forward_pre_hook(count)
        examples = model.examples(rows["sentence"], rows["gold_label"])
        history = loop.train(model, [examples] * 3, score, loop.Recipe(rate, batch_size=8))
        return len(passes), history, model.probabilities(rows["sentence"])

    return train


@pytest.fixture
def checkpoints(tmp_path, monkeypatch):
    monkeypatch.setenv("IFONLY_CHECKPOINT_SECONDS", "0")
    return resuming.checkpoints_in(tmp_path)


@pytest.mark.parametrize("stop_at", [2, 7, 12, 13])
def test_a_training_goes_on_to_the_very_same_result(training, checkpoints, tmp_path, stop_at):
    _, history, expected = training()
    assert not history["kept"].iloc[-1]
    with checkpoints, pytest.raises(KeyboardInterrupt):
        training(stop_at)
    with resuming.checkpoints_in(tmp_path):
        passes, resumed_history, found = training()
    assert passes == 13 - stop_at
    assert resumed_history.equals(history) and found.tolist() == expected.tolist()


def test_a_checkpoint_is_found_on_a_machine_with_another_precision(checkpoints, monkeypatch):
    model = torch.nn.Linear(1, 1)
    with checkpoints:
        monkeypatch.setenv("IFONLY_PRECISION", "bfloat16")
        Checkpoint(model, [], None).save({"step": 7})
        monkeypatch.setenv("IFONLY_PRECISION", "float32")
        assert Checkpoint(model, [], None).load() == {"step": 7}


def test_a_damaged_checkpoint_or_that_of_another_recipe_is_not_used(training, checkpoints, tmp_path):
    with checkpoints:
        expected = training()[2]
        [path] = tmp_path.iterdir()
        assert training()[0] == 12  # as when a reader runs the cell again
    with resuming.checkpoints_in(tmp_path):
        assert (training()[0], training(rate=1e-3)[0]) == (0, 12)
    [path] = tmp_path.glob(f"{path.name.partition('.')[0]}.*")  # each save has a new number
    path.write_bytes(path.read_bytes()[:-100])
    with resuming.checkpoints_in(tmp_path):
        passes, _, found = training()
    assert passes == 12 and found.tolist() == expected.tolist()


CELL = """
import torch

SCALE = 1.0

def squash(logits):
    return logits.tanh()

class Line(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.BatchNorm1d(2), torch.nn.Linear(2, 1))
        self.shift = 0.5

    def forward(self, batch):
        return SCALE * squash(super().forward(batch["input_ids"].float())) + self.shift

    def loss(self, logits, batch):
        return logits.float().square().mean()
"""


def train_a_cells_model(cell, checks):
    """Define the class as a notebook does, and train it, with an interruption after so many `checks`."""
    variables, scores = {"__name__": "__main__"}, list(range(checks, 0, -1))
    exec(cell, variables)
    loop.seed_everything(0)
    model, examples = variables["Line"](), [{"input_ids": [number, number**2]} for number in range(4)]
    with suppress(IndexError):
        loop.train(model, [examples] * 4, scores.pop, loop.Recipe(0.1))
    return {name: tensor.tolist() for name, tensor in model.state_dict().items()}


def test_a_model_from_a_notebooks_cell_goes_on_with_its_buffers(checkpoints, capsys):
    expected = train_a_cells_model(CELL, checks=4)
    with checkpoints:
        train_a_cells_model(CELL, checks=1)
        assert train_a_cells_model("# A comment changes nothing.\n" + CELL, checks=3) == expected
    assert "after step 1 of 4" in capsys.readouterr().out


@pytest.mark.parametrize("edit", [("* squash", "/ squash"), ("tanh", "sin"), ("1.0", "2.0"), ("0.5", "0.6")])
def test_an_edited_class_does_not_go_on_from_the_earlier_ones_weights(checkpoints, capsys, edit):
    with checkpoints:
        train_a_cells_model(CELL, checks=2)
        train_a_cells_model(CELL.replace(*edit), checks=4)
    assert "Going on" not in capsys.readouterr().out


def test_a_checkpoint_that_meets_a_full_disk_says_so(checkpoints, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with checkpoints, pytest.raises(OSError) as raised:
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
            Checkpoint(torch.nn.Linear(1, 1), [], None).save({"weights": torch.ones(100_000)})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "The disk is full" in explained(raised.value) and not list(tmp_path.iterdir())


def test_a_resumed_run_counts_the_time_before_its_interruption(training, checkpoints, tmp_path, monkeypatch):
    def begin(seconds_ago):
        notebook, folder = places.notebooks_dir() / "01_eda.ipynb", tmp_path / "runs" / "mine"
        assignment = Assignment(str(notebook), str(folder), time.time() - seconds_ago)
        for variable, value in assignment.as_environment().items():
            monkeypatch.setenv(variable, value)
        return start_run("01_eda", {"data_dir": "sample"})

    for _ in range(2):
        begin(seconds_ago=1000)
        with pytest.raises(KeyboardInterrupt):
            training(stop_at=3)
    assert 2000 <= begin(seconds_ago=0).finish().record.seconds < 3000
    assert begin(seconds_ago=0).finish().record.seconds < 1000


def test_a_long_prediction_goes_on_too(tiny_backbone, sample, checkpoints):
    model, sentences, passes = Detector(Encoder(tiny_backbone())), sample.splits[1].train["sentence"], []

    def stop_at_the_third(module, arguments):
        passes.append(len(arguments[0]["input_ids"]))
        if len(passes) == 3:
            raise KeyboardInterrupt

    expected = model.probabilities(sentences)
    model.register_forward_pre_hook(stop_at_the_third)
    with checkpoints:
        with pytest.raises(KeyboardInterrupt):
            model.probabilities(sentences, "predicting")
        assert model.probabilities(sentences, "predicting").tolist() == expected.tolist()
    assert sum(passes) - passes[2] == len(sentences)


def test_a_batch_that_does_not_fit_is_split(training):
    _, whole, expected = training(dropout=0.0, rate=1e-3)
    _, split, found = training(dropout=0.0, rate=1e-3, most_rows=3)
    assert np.allclose(split["loss"], whole["loss"], atol=1e-4) and np.allclose(found, expected, atol=1e-3)
    with pytest.raises(IfonlyError, match="too little memory for even one sentence"):
        training(most_rows=0)
