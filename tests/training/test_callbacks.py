"""Callbacks of the training loop, the two of notebook 16, and the record of a training."""

import json
import sys
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import pandas as pd
import pytest
import torch
from helpers.notebook_cells import definitions
from helpers.tiny_training import LABELS, SENTENCES

from ifonly import models, progress, resuming, training
from ifonly.models.batching import collate


@pytest.fixture
def train(tiny_backbone):
    backbone = tiny_backbone()

    def train(make_callbacks=lambda model: [], evaluate=None):
        training.seed_everything(0)
        model = models.Detector(models.Encoder(backbone, 1, dropout=0.0), "mean")
        epochs, recipe = [model.examples(SENTENCES, LABELS)] * 2, training.Recipe(3e-3, batch_size=2)
        training.train(model, epochs, evaluate, recipe, make_callbacks(model))
        return model.head.layers[0].weight.detach()

    return train


class Recorder(training.Callback):
    def __init__(self, stop_at=0):
        self._stop_at, self._events, self._weights = stop_at, [], []

    def after_backward(self, model, backward):
        self._events.append("backward")

    def after_step(self, model):
        self._events.append("step")
        self._weights.append(model.head.layers[0].weight.detach().clone())
        if len(self._weights) == self._stop_at:
            raise KeyboardInterrupt

    @contextmanager
    def around_scoring(self, model):
        self._events.append("enter")
        yield
        self._events.append("leave")


def test_a_callback_is_called_in_order_and_changes_nothing_by_itself(train):
    recorder = Recorder()
    weights = train(lambda model: [recorder], lambda: recorder._events.append("score") or 1)
    assert recorder._events == ["backward", "step", "backward", "step", "enter", "score", "leave"] * 2
    assert torch.equal(weights, train())


@pytest.mark.parametrize("evaluate", [None, lambda: 1], ids=["unscored", "scored"])
def test_training_ends_with_the_moving_average_and_is_not_disturbed_by_it(train, evaluate):
    recorder = Recorder()
    weights = train(lambda model: [definitions("16_leaders").MovingAverage(0.5), recorder], evaluate)
    first, second, third, last = recorder._weights
    torch.testing.assert_close(weights, first / 8 + second / 8 + third / 4 + last / 2)
    assert torch.equal(last, train())


def test_a_callbacks_state_is_resumed(train, tmp_path, monkeypatch):
    monkeypatch.setenv("IFONLY_CHECKPOINT_SECONDS", "0")
    average, resumed = definitions("16_leaders").MovingAverage, Recorder()
    expected = train(lambda model: [average(0.9), Recorder()])
    with resuming.checkpoints_in(tmp_path), pytest.raises(KeyboardInterrupt):
        train(lambda model: [average(0.9), Recorder(stop_at=3)])
    with resuming.checkpoints_in(tmp_path):
        assert torch.equal(train(lambda model: [average(0.9), resumed]), expected)
    assert len(resumed._weights) == 2


def test_adversarial_training_repeats_the_batch_with_a_shift_that_raises_the_loss(train, tiny_backbone):
    def adversarial(model):
        return [definitions("16_leaders").AdversarialTraining(model.encoder.layers()[1], 0.1)]

    model, losses = models.Detector(models.Encoder(tiny_backbone(), 1, dropout=0.0), "mean"), []
    [callback], batch = adversarial(model), collate(model.examples(SENTENCES, LABELS), torch.device("cpu"))

    def backward():
        losses.append(model.loss(model(batch), batch))
        losses[-1].backward()

    backward()
    callback.after_backward(model, backward)
    backward()
    assert losses[1] > losses[0] == losses[2]
    assert not torch.equal(train(adversarial), train())


def test_the_loss_and_the_score_go_to_the_progress_line_the_table_and_tensorboard(
    train, tmp_path, monkeypatch
):
    writer, statuses = mock.Mock(), []
    monkeypatch.setitem(sys.modules, "tensorboard", SimpleNamespace(__spec__=object()))
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", SimpleNamespace(SummaryWriter=writer))
    monkeypatch.setattr(
        progress, "training_log", progress.TrainingLog(tmp_path / "log.csv", tmp_path / "events")
    )
    monkeypatch.setenv(progress.STATUS_VARIABLE, str(tmp_path / "status.json"))
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter(range(1, 100)).__next__))
    train(evaluate=lambda: statuses.append(json.loads((tmp_path / "status.json").read_text())) or 0.875)
    history = pd.read_csv(tmp_path / "log.csv")
    assert history["score"].fillna(0).tolist() == [0, 0.875, 0, 0.875]
    assert statuses[-1]["note"] == f"loss {history['loss'][:3].mean():.3f}, held-out score 87.5"
    scalars = [call.args for call in writer.return_value.add_scalar.call_args_list]
    assert [value for name, value, _ in scalars if name == "loss"] == pytest.approx(history["loss"].tolist())
    assert [step for name, _, step in scalars if name == "score"] == [2, 4]
