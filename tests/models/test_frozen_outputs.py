"""The cache of the frozen layers' output saves their work, and changes no result."""

from contextlib import nullcontext

import pytest
import torch
import transformers
from helpers.tiny_training import LABELS, SENTENCES

from ifonly import resuming
from ifonly.models import frozen_outputs
from ifonly.models.batching import collate
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.training import loop

CACHED = ["bert", "roberta", "xlm-roberta", "distilbert", "modernbert"]
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("IFONLY_DEVICE", "cpu")


@pytest.fixture(scope="module")
def detector(tiny_backbone, tmp_path_factory):
    """Return a function that builds a detector on four layers, of which three are frozen."""
    root = tmp_path_factory.mktemp("four_layers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_backbone("bert"))

    def build(family="bert", head="mean", dropout=0.0, lora_rank=0, lowest_mixed_layer=3):
        if not (root / family).exists():
            shape = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2}
            shape |= {"hidden_dim" if family == "distilbert" else "intermediate_size": 64}
            shape |= {"vocab_size": len(tokenizer), "pad_token_id": 0, "initializer_range": 0.2}
            config = transformers.AutoConfig.for_model(family, **shape)
            transformers.AutoModel.from_config(config).save_pretrained(root / family)
            tokenizer.save_pretrained(root / family)
        loop.seed_everything(0)
        return Detector(
            Encoder(root / family, 3, dropout, lora_rank), head, lowest_mixed_layer=lowest_mixed_layer
        )

    return build


def count_sentences(model):
    """Return a list that gets the size of each batch that the lowest layer really computes."""
    sizes = []
    linear = next(one for one in model.encoder.layers()[0].modules() if isinstance(one, torch.nn.Linear))
    forward = linear.forward
    linear.forward = lambda inputs: sizes.append(len(inputs)) or forward(inputs)
    return sizes


def logits_and_gradients(model, examples):
    model.zero_grad()
    logits = model(collate(examples, CPU))
    logits.sum().backward()
    return [logits, *(weights.grad for weights in model.parameters() if weights.grad is not None)]


def assert_cache_changes_nothing(model, examples):
    expected = logits_and_gradients(model, examples)
    with model.encoder.speeding_up([examples]):
        for _ in range(2):
            torch.testing.assert_close(logits_and_gradients(model, examples), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", CACHED)
@pytest.mark.parametrize(("head", "lora_rank"), [("mean", 0), ("mix_cnn", 2)])
def test_each_sentence_is_computed_once_with_the_same_result(detector, monkeypatch, family, head, lora_rank):
    monkeypatch.setattr(frozen_outputs, "_GROUP_TOKENS", 20)
    model = detector(family, head, lora_rank=lora_rank)
    sizes = count_sentences(model)
    assert_cache_changes_nothing(model, model.examples(SENTENCES, LABELS))
    assert sum(sizes) == 4 + 4  # without the cache, and then the first of two passes with it


@pytest.mark.parametrize(("family", "head"), [("bert", "mix_cnn"), ("llama", "mean")])
def test_a_head_that_reads_a_lower_layer_and_a_decoder_use_no_cache(detector, family, head):
    model = detector(family, head, lowest_mixed_layer=2)
    sizes = count_sentences(model)
    assert_cache_changes_nothing(model, model.examples(SENTENCES, LABELS))
    assert sizes == [4, 4, 4]


@pytest.mark.parametrize("family", ["albert", "xlnet", "gpt2"])
def test_other_backbones_give_the_same_result(tiny_backbone, family):
    model = Detector(Encoder(tiny_backbone(family), 1, 0.0), "mean")
    assert_cache_changes_nothing(model, model.examples(SENTENCES, LABELS))


def test_later_epochs_and_trainings_reuse_the_output(detector):
    model = detector()
    sizes, examples = count_sentences(model), model.examples(SENTENCES, LABELS)
    loop.train(model, [examples[:3]] * 2, recipe=loop.Recipe(batch_size=2))
    loop.train(model, [examples] * 2, recipe=loop.Recipe(batch_size=2))
    assert sizes == [3, 1]


@pytest.mark.parametrize("cause", ["dropout", "hook", "embeddings"])
def test_layers_whose_output_varies_are_computed_every_time(detector, cause):
    model = detector(dropout=0.1 if cause == "dropout" else 0.0)
    embeddings, sizes = model.encoder.transformer.embeddings, count_sentences(model)
    if cause == "hook":
        embeddings.register_forward_hook(lambda module, inputs, output: output + torch.randn_like(output))
    embeddings.requires_grad_(cause == "embeddings")
    loop.train(model, [model.examples(SENTENCES, LABELS)] * 3)
    assert sizes == [4, 4, 4]


def test_the_cache_is_dropped_if_frozen_weights_change_between_trainings(detector):
    model = detector()
    examples = model.examples(SENTENCES, LABELS)
    assert_cache_changes_nothing(model, examples)
    model.encoder.layers()[1].output.dense.weight.data *= 3
    assert_cache_changes_nothing(model, examples)


@pytest.mark.parametrize("field", ["input_ids", "token_type_ids", "attention_mask"])
def test_a_batch_that_a_users_class_has_changed_gives_its_own_result(detector, field):
    model = detector()
    examples = model.examples(SENTENCES, LABELS)
    batch = collate(examples, CPU)
    batch[field][0, 1] = int(field != "attention_mask")
    expected = model(batch)
    with model.encoder.speeding_up([examples]):
        assert not torch.allclose(model(collate(examples, CPU)), expected, atol=1e-4)
        torch.testing.assert_close(model(batch), expected)


def test_sentences_that_do_not_fit_are_computed_every_time(detector, monkeypatch):
    model = detector()
    sizes, examples = count_sentences(model), model.examples(SENTENCES, LABELS)
    monkeypatch.setattr(frozen_outputs, "_GROUP_TOKENS", 1)
    monkeypatch.setattr(frozen_outputs, "_MAX_VALUES", max(len(one["input_ids"]) for one in examples) * 32)
    assert_cache_changes_nothing(model, examples)
    assert sizes == [4, 4, 4]


@pytest.mark.parametrize("family", CACHED)
def test_models_over_the_same_frozen_layers_share_them_in_prediction(detector, monkeypatch, tmp_path, family):
    first, second, other = (detector(family, head, lora_rank=2) for head in ("mean", "mix_cnn", "mean"))
    next(other.encoder.layers()[1].parameters()).data *= 3
    models = (first, second, other)
    expected = [model.probabilities(SENTENCES).tolist() for model in models]
    sizes = [count_sentences(model) for model in models]
    monkeypatch.setattr(resuming, "shared_folder", tmp_path / "shared")
    monkeypatch.setattr(frozen_outputs, "_SPARE_DISK_BYTES", 0)
    assert [model.probabilities(SENTENCES).tolist() for model in models] == expected
    assert sizes == [[4], [], [4]]

    for path in (tmp_path / "shared").iterdir():
        path.write_bytes(b"cut off")
    assert second.probabilities(SENTENCES).tolist() == expected[1]


def test_a_nearly_full_disk_gets_no_files(detector, monkeypatch, tmp_path):
    monkeypatch.setattr(resuming, "shared_folder", tmp_path / "shared")
    monkeypatch.setattr(frozen_outputs, "_SPARE_DISK_BYTES", 1e18)
    assert len(detector().probabilities(SENTENCES)) == len(SENTENCES)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("stop_at", [3, 7, 10])
def test_two_stages_resume_to_the_very_same_result(detector, sample, tmp_path, monkeypatch, stop_at):
    compute = frozen_outputs.FrozenOutputs._compute

    def with_rounding_errors(self, run, batch):
        """Some processors give the same values in every group, so these are made to depend on it."""
        return compute(self, run, batch) + 0.01 * len(batch["input_ids"])

    monkeypatch.setattr(frozen_outputs.FrozenOutputs, "_compute", with_rounding_errors)
    monkeypatch.setenv("IFONLY_CHECKPOINT_SECONDS", "0")
    rows = sample.splits[1].train[:40]

    def train(stop_at=None):
        model, passes = detector(), []

        def count(module, arguments):
            passes.append(1)
            if len(passes) == stop_at:
                raise KeyboardInterrupt

        model.register_forward_pre_hook(count)
        examples, recipe = (
            model.examples(rows["sentence"], rows["gold_label"]),
            loop.Recipe(1e-2, batch_size=8),
        )
        with pytest.raises(KeyboardInterrupt) if stop_at else nullcontext():
            loop.train(model, [examples[:24], examples[8:32]], recipe=recipe)
            loop.train(model, [examples], recipe=recipe)
        return len(passes), [weights.tolist() for weights in model.head.parameters()]

    expected = train()[1]
    with resuming.checkpoints_in(tmp_path):
        train(stop_at)
    with resuming.checkpoints_in(tmp_path):
        assert train() == (12 - stop_at, expected)
