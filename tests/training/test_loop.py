import re
import shutil
import subprocess
import sys

import pytest
import torch
from helpers.backbones import FAMILIES
from helpers.tiny_training import LABELS, SENTENCES, trained

from ifonly.errors import IfonlyError
from ifonly.models.batching import MemoryLimit
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.training import loop

TWO_TRAININGS = """
import torch
from ifonly.training import loop

class Line(torch.nn.Linear):
    def forward(self, batch):
        logits = super().forward(batch["input_ids"].float()).squeeze(-1)
        print(logits.dtype)
        return logits

    def loss(self, logits, batch):
        return logits.float().square().mean()

model = Line(2, 1)
for _ in range(2):
    loop.train(model, [[{"input_ids": [1, 2]}]], recipe=loop.Recipe(0.1))
"""


@pytest.fixture
def backbone(tiny_backbone, tmp_path):
    return shutil.copytree(tiny_backbone("bert"), tmp_path / "backbone")


@pytest.mark.parametrize("family", FAMILIES)
def test_the_loop_learns_with_every_family(tiny_backbone, family):
    model, history = trained(tiny_backbone(family), epochs=25)
    assert (model.probabilities(SENTENCES) > 0.5).tolist() == LABELS
    assert history["loss"].iloc[-1] < history["loss"].iloc[0] / 2


@pytest.mark.parametrize("family", ["bert", "roberta", "xlnet", "llama", "gpt2"])
def test_layer_decay_slows_each_layer_below_the_top(tiny_backbone, family):
    model = Detector(Encoder(tiny_backbone(family), dropout=0.0), "mean")
    before = {name: weights.detach().clone() for name, weights in model.named_parameters()}
    recipe = loop.Recipe(0.01, 0.03, weight_decay=0.0, layer_decay=0.5)
    loop.train(model, [model.examples(SENTENCES, LABELS)], recipe=recipe)

    def step(part):  # Adam's first step moves a weight by its rate
        moved = [
            (weights.cpu() - before[name]).abs().max()
            for name, weights in model.named_parameters()
            if re.search(part, name)
        ]
        return max(moved).item()

    steps = [
        step(part)
        for part in ("^head", r"transformer.*\.1\.", r"transformer.*\.0\.", "word_emb|embed_tokens|wte")
    ]
    assert steps == pytest.approx([0.03, 0.01, 0.005, 0.0025], rel=0.01)


@pytest.mark.parametrize("layer_decay", [0.0, 1.1])
def test_layer_decay_is_a_share(layer_decay):
    with pytest.raises(IfonlyError, match="layer_decay"):
        loop.Recipe(0.01, layer_decay=layer_decay)


def test_a_seed_decides_the_result(tiny_backbone):
    first, again, other = (trained(tiny_backbone(), seed)[0].probabilities(SENTENCES) for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_the_best_checkpoint_is_kept_not_the_last(tiny_backbone):
    seen, scores = [], iter([0.2, 0.9, 0.5, 0.1])

    def score(model):
        seen.append(model.probabilities(SENTENCES).tolist())
        return next(scores)

    model, history = trained(tiny_backbone(), epochs=4, score=score)
    assert history["score"].dropna().tolist() == [0.2, 0.9, 0.5, 0.1]
    assert model.probabilities(SENTENCES).tolist() == seen[1] != seen[3]


def test_a_second_training_of_a_model_keeps_mixed_precision(monkeypatch):
    """It takes a process of its own, since accelerate allows each only one precision."""
    monkeypatch.setenv("IFONLY_DEVICE", "cpu")
    monkeypatch.setenv("IFONLY_PRECISION", "bfloat16")
    result = subprocess.run([sys.executable, "-c", TWO_TRAININGS], capture_output=True, text=True)
    assert result.stdout.split() == ["torch.bfloat16"] * 2, result.stderr


def test_patience_stops_a_training_that_no_longer_improves(tiny_backbone):
    model, scores = Detector(Encoder(tiny_backbone())), iter([0.5, 0.4, 0.6, 0.3, 0.2, 0.9])
    history = loop.train(
        model, [model.examples(SENTENCES, LABELS)] * 6, scores.__next__, loop.Recipe(1e-3, patience=2)
    )
    assert history["score"].tolist() == [0.5, 0.4, 0.6, 0.3, 0.2]


def test_further_points_of_the_curve_choose_nothing(tiny_backbone):
    backbone = tiny_backbone()

    def trained(scores, **settings):
        loop.seed_everything(0)
        model = Detector(Encoder(backbone))
        epochs = [model.examples(SENTENCES, LABELS)] * 2
        recipe = loop.Recipe(1e-3, batch_size=1, patience=1, **settings)
        checks = loop.train(model, epochs, iter(scores).__next__, recipe).dropna()
        return checks, model.probabilities(SENTENCES).tolist()

    checks, probabilities = trained([0.9, 0.5, 0.1, 0.6], curve_points=4)
    assert checks[["epoch", "kept"]].values.tolist() == [[1, False], [1, True], [2, False], [2, True]]
    assert probabilities == trained([0.5, 0.6])[1]


def test_a_batch_in_parts_gives_the_same_loss(tiny_backbone, monkeypatch):
    def losses():
        loop.seed_everything(0)
        model = Detector(Encoder(tiny_backbone(), dropout=0.0), "mean")
        return loop.train(model, [model.examples(SENTENCES, LABELS)] * 5, recipe=loop.Recipe(3e-3))["loss"]

    whole = losses()
    monkeypatch.setattr(loop, "_CPU_PASS_TOKENS", 20)
    assert losses().tolist() == pytest.approx(whole.tolist(), abs=0.01)


@pytest.mark.parametrize(("depth", "tokens"), [(12, 1280), (24, 896)])
def test_a_deep_encoder_takes_smaller_parts_on_a_cpu(tiny_backbone, monkeypatch, depth, tokens):
    model, limits = Detector(Encoder(tiny_backbone()), "mean"), []
    model.encoder.depth = depth
    monkeypatch.setattr(loop, "MemoryLimit", lambda most: limits.append(most) or MemoryLimit(most))
    loop.train(model, [model.examples(SENTENCES, LABELS)])
    assert limits == [tokens]


def test_a_later_checkpoint_wins_within_the_margin_of_the_best(tiny_backbone):
    model, scores, seen = Detector(Encoder(tiny_backbone())), iter([0.9, 0.87, 0.83]), []

    def score():
        seen.append(model.probabilities(SENTENCES).tolist())
        return next(scores)

    loop.train(
        model, [model.examples(SENTENCES, LABELS)] * 3, score, loop.Recipe(1e-3, checkpoint_margin=0.05)
    )
    assert [model.probabilities(SENTENCES).tolist() == then for then in seen] == [False, True, False]


def test_a_nan_gradient_is_reported_as_such_before_it_reaches_the_weights(backbone):
    model = Detector(Encoder(backbone))
    model.head.layers[0].weight.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(IfonlyError, match="The gradient became nan at step 1"):
        loop.train(model, [model.examples(["It rained."], [0])] * 2, recipe=loop.Recipe(1e-3))
    assert all(weights.isfinite().all() for weights in model.parameters())
