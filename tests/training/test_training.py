import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from helpers import paths
from helpers.backbones import FAMILIES
from hypothesis import given
from hypothesis import strategies as st

from ifonly.errors import IfonlyError
from ifonly.models import device
from ifonly.models.batching import MemoryLimit, collate, length, shuffled_batches, sorted_batches
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.models.heads import HEADS
from ifonly.training import loop

SENTENCES = [
    "I wish it had rained.",
    "It rained.",
    "If only they had come to see the old mill.",
    "They came.",
]
LABELS = [1, 0, 1, 0]


def of_lengths(lengths):
    return [{"input_ids": [0] * count, "number": number} for number, count in enumerate(lengths)]


def trained(backbone, seed=0, epochs=3, score=None, frozen_layers=0):
    loop.seed_everything(seed)
    model = Detector(Encoder(backbone, frozen_layers), "mean")
    recipe = loop.Recipe(3e-3, batch_size=2, seed=seed)
    return model, loop.train(
        model, [model.examples(SENTENCES, LABELS)] * epochs, score and (lambda: score(model)), recipe
    )


@given(st.lists(st.integers(1, 90), min_size=1, max_size=200), st.integers(1, 20))
def test_batches_hold_every_example_once(lengths, size):
    examples = of_lengths(lengths)
    shuffled = shuffled_batches(examples, size, np.random.default_rng(0))
    assert sorted(example["number"] for batch in shuffled for example in batch) == list(range(len(lengths)))
    by_length = sorted_batches(examples, max_tokens=100)
    assert sorted(index for batch in by_length for index in batch) == list(range(len(lengths)))
    assert all(len(batch) * max(lengths[index] for index in batch) <= 100 for batch in by_length)


def test_bucketing_leaves_little_padding():
    rng = np.random.default_rng(0)
    lengths = rng.integers(5, 100, size=3200)
    batches = shuffled_batches(of_lengths(lengths), 16, rng)
    assert sum(len(batch) * max(map(length, batch)) for batch in batches) < 1.05 * lengths.sum()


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


def test_an_encoder_for_cuda_takes_no_fused_attention_and_no_kernels_from_the_hub(tiny_backbone, monkeypatch):
    folder, asked, load = tiny_backbone(), {}, transformers.AutoModel.from_pretrained
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(
        transformers.AutoModel, "from_pretrained", lambda name, **how: asked.update(how) or load(name, **how)
    )
    Encoder(folder)
    assert (asked["attn_implementation"], asked["use_kernels"]) == ("eager", False)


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


def test_frozen_layers_do_not_move(tiny_backbone):
    before = Encoder(tiny_backbone()).transformer.state_dict()
    after = trained(tiny_backbone(), frozen_layers=1)[0].encoder.transformer.state_dict()
    moved = [name for name in before if not torch.equal(before[name], after[name].cpu())]
    assert moved
    assert all(name.startswith("encoder.layer.1.") for name in moved)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_prediction_does_not_depend_on_its_batch(tiny_backbone, family, head):
    loop.seed_everything(0)
    model = Detector(Encoder(tiny_backbone(family)), head, trigrams=["words: i wish it"]).eval()
    examples, cpu = model.examples(SENTENCES), torch.device("cpu")
    # The model is called directly, in float32, as mixed precision would hide a small leak from the padding.
    alone = torch.cat([model(collate([example], cpu)) for example in examples])
    torch.testing.assert_close(model(collate(examples, cpu)), alone, atol=2e-6, rtol=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_classification_token_is_found(tiny_backbone, family):
    model = Detector(Encoder(tiny_backbone(family)))
    [example] = model.examples(["It rained."])
    assert example["input_ids"][example["cls_index"]] == model.encoder.tokenizer.cls_token_id


def test_a_stored_model_predicts_the_same(tiny_backbone, tmp_path):
    model, _ = trained(tiny_backbone())
    model.threshold = 0.7
    model.save(tmp_path)
    loaded = Detector.load(tmp_path)
    assert loaded.threshold == 0.7
    assert loaded.probabilities(SENTENCES).tolist() == model.probabilities(SENTENCES).tolist()
    (tmp_path / "head.safetensors").write_bytes(b"cut short")
    with pytest.raises(IfonlyError, match="missing or damaged"):
        Detector.load(tmp_path)


def test_bad_settings_are_named(tiny_backbone, tmp_path):
    with pytest.raises(IfonlyError, match="Cannot load the backbone"):
        Encoder(tmp_path)
    with pytest.raises(IfonlyError, match="has 2 layers"):
        Encoder(tiny_backbone(), frozen_layers=4)
    with pytest.raises(IfonlyError, match="nothing to train on"):
        trained(tiny_backbone(), epochs=0)


@pytest.mark.parametrize(
    ("cuda", "cuda_bf16", "mps", "cpu_bf16", "expected"),
    [
        (True, True, False, False, ("cuda", "bfloat16")),
        (True, False, False, True, ("cuda", "float16")),
        (False, False, True, False, ("mps", "float32")),
        (False, False, False, True, ("cpu", "bfloat16")),
        (False, False, False, False, ("cpu", "float32")),
    ],
)
def test_the_device_and_precision_follow_the_hardware(monkeypatch, cuda, cuda_bf16, mps, cpu_bf16, expected):
    monkeypatch.delenv("IFONLY_DEVICE", raising=False)
    monkeypatch.delenv("IFONLY_PRECISION", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(device, "_try_gpu", lambda: "")
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: cuda_bf16)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: cpu_bf16)
    assert (device.device_type(), device.precision()) == expected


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


@pytest.mark.parametrize("head", HEADS)
def test_every_head_is_stored_whole(tiny_backbone, tmp_path, head):
    model = Detector(Encoder(tiny_backbone()), head, trigrams=["words: i wish it"])
    model.save(tmp_path)
    assert (
        Detector.load(tmp_path).probabilities(SENTENCES).tolist() == model.probabilities(SENTENCES).tolist()
    )


def test_a_word_is_its_first_sub_token(tiny_backbone):
    model = Detector(Encoder(tiny_backbone("bert")), "mix_cnn")
    [example] = model.examples(["It rained unforeseeably"])
    tokens = model.encoder.tokenizer.convert_ids_to_tokens(example["input_ids"])
    assert [token for token, starts in zip(tokens, example["starts_word"], strict=True) if starts] == [
        "It",
        "rain",
        "un",
    ]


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


def megabytes_in_use():
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc lets a program trim its heap")
def test_gaps_in_the_heap_go_back_to_the_system_during_training(tiny_backbone):
    survivors, megabytes = [], []

    def leave_gaps(model):
        if not survivors:
            survivors.extend([np.ones(2**17) for _ in range(400)][::10])  # 1 MB each
        megabytes.append(megabytes_in_use())
        return 0.0

    trained(tiny_backbone(), epochs=2, score=leave_gaps)
    assert megabytes[1] < megabytes[0] - 300


def megabytes_that_new_shapes_add(backbone):
    trained(backbone, epochs=1)
    layer, megabytes = torch.nn.Linear(256, 256).bfloat16(), []
    for shapes in (range(20, 170), range(170, 1000)):
        for rows in shapes:
            layer(torch.ones(rows, 256, dtype=torch.bfloat16))
        device.release_freed_memory()
        megabytes.append(megabytes_in_use())
    return megabytes[1] - megabytes[0]


@pytest.mark.skipif(
    sys.platform != "linux" or not torch.cpu._is_avx512_bf16_supported(), reason="needs bfloat16 CPU kernels"
)
def test_kernels_for_ever_new_shapes_do_not_pile_up(tiny_backbone, monkeypatch):
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        monkeypatch.delenv(variable, raising=False)  # an earlier training has set them
    script = "import sys, training.test_training as t; print(t.megabytes_that_new_shapes_add(sys.argv[1]))"
    command = [sys.executable, "-c", script, str(tiny_backbone())]
    printed = subprocess.check_output(command, cwd=paths.TESTS, text=True)
    assert float(printed.split()[-1]) < 100
