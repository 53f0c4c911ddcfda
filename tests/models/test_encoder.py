import json

import pandas as pd
import pytest
import torch
import transformers
from helpers.backbones import DECODERS, FAMILIES
from helpers.tiny_training import trained

from ifonly.columns import OFFSETS
from ifonly.errors import IfonlyError
from ifonly.models.batching import collate
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.models.heads import HEADS
from ifonly.models.pointers import Pointers

SAME_START = ["If we had left, we would have won.", "If it rains, we stay."]


@pytest.mark.parametrize("family", FAMILIES + DECODERS)
def test_only_decoders_are_found_to_be_causal(tiny_backbone, family):
    assert Encoder(tiny_backbone(family)).is_causal == (family in DECODERS)


@pytest.mark.parametrize("family", DECODERS)
def test_every_head_reads_a_decoders_whole_sentence_whatever_its_batch(tiny_backbone, family):
    encoder, cpu = Encoder(tiny_backbone(family)), torch.device("cpu")
    for head in HEADS:
        model = Detector(encoder, head, trigrams=["words: i wish it"]).eval()
        examples = model.examples([*SAME_START, ""])
        alone = torch.cat([model(collate([example], cpu)) for example in examples])
        assert abs(alone[0] - alone[1]) > 1e-5, head
        torch.testing.assert_close(model(collate(examples, cpu)), alone, atol=2e-6, rtol=0)


def test_gpt2_gives_the_vectors_that_plain_transformers_gives(tiny_backbone):
    encoder = Encoder(tiny_backbone("gpt2"))
    batch = collate(Detector(encoder).examples(SAME_START[:1]), torch.device("cpu"))
    plain = transformers.AutoModel.from_pretrained(tiny_backbone("gpt2"))(batch["input_ids"])
    torch.testing.assert_close(encoder(batch), plain.last_hidden_state, atol=1e-5, rtol=0)


def test_a_saved_decoder_is_read_as_it_was_trained(tiny_backbone, tmp_path):
    Detector(Encoder(tiny_backbone("llama"))).save(tmp_path)
    [example] = Detector.load(tmp_path).examples(SAME_START[:1])
    assert example["cls_index"] == len(example["input_ids"]) - 1
    record = json.loads((tmp_path / "head.json").read_text()) | {"format_version": 3}
    del record["is_causal"]
    (tmp_path / "head.json").write_text(json.dumps(record))
    assert Detector.load(tmp_path).examples(SAME_START[:1])[0]["cls_index"] == 0


def test_a_decoder_is_refused_for_spans(tiny_backbone):
    rows = pd.DataFrame([[SAME_START[0], 0, 13, 16, 32]], columns=["sentence", *OFFSETS])
    with pytest.raises(IfonlyError, match="llama' is a decoder, so it cannot mark spans"):
        Pointers(Encoder(tiny_backbone("llama"))).examples(rows)


def test_a_backbone_that_needs_a_decoders_input_is_refused(tiny_backbone, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_backbone("bert"))
    shape = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    transformers.T5Model(transformers.T5Config(vocab_size=len(tokenizer), **shape)).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(IfonlyError, match="cannot encode text alone"):
        Encoder(tmp_path)


@pytest.mark.parametrize(("family", "layer"), [("xlnet", "XLNetRelativeAttention"), ("gpt2", "Conv1D")])
def test_an_adapter_that_would_skip_attention_is_refused(tiny_backbone, family, layer):
    with pytest.raises(IfonlyError, match=f"would skip each {layer}. Set lora_rank to 0"):
        Encoder(tiny_backbone(family), lora_rank=2)


@pytest.mark.parametrize("family", ["albert", "llama"])
def test_an_adapter_reaches_attention(tiny_backbone, family):
    names = [name for name, _ in Encoder(tiny_backbone(family), lora_rank=2).named_parameters()]
    assert any("lora_A" in name and ("query" in name or "q_proj" in name) for name in names)


@pytest.mark.parametrize("family", FAMILIES + DECODERS)
@pytest.mark.parametrize("dropout", [0.0, 0.3])
def test_dropout_reaches_every_family(tiny_backbone, family, dropout):
    encoder = Encoder(tiny_backbone(family), dropout=dropout).train()
    batch = collate(Detector(encoder).examples(SAME_START), torch.device("cpu"))
    assert torch.equal(encoder(batch), encoder(batch)) == (dropout == 0)


def test_frozen_layers_do_not_move(tiny_backbone):
    before = Encoder(tiny_backbone()).transformer.state_dict()
    after = trained(tiny_backbone(), frozen_layers=1)[0].encoder.transformer.state_dict()
    moved = [name for name in before if not torch.equal(before[name], after[name].cpu())]
    assert moved
    assert all(name.startswith("encoder.layer.1.") for name in moved)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_classification_token_is_found(tiny_backbone, family):
    model = Detector(Encoder(tiny_backbone(family)))
    [example] = model.examples(["It rained."])
    assert example["input_ids"][example["cls_index"]] == model.encoder.tokenizer.cls_token_id


def test_bad_settings_are_named(tiny_backbone, tmp_path):
    with pytest.raises(IfonlyError, match="Cannot load the backbone"):
        Encoder(tmp_path)
    with pytest.raises(IfonlyError, match="has 2 layers"):
        Encoder(tiny_backbone(), frozen_layers=4)
    with pytest.raises(IfonlyError, match="nothing to train on"):
        trained(tiny_backbone(), epochs=0)


@pytest.mark.parametrize(
    ("family", "lora_rank"), [("roberta", 0), ("roberta", 2), ("albert", 2), ("llama", 2)]
)
def test_frozen_weights_are_converted_once_and_stay_in_float32(tiny_backbone, monkeypatch, family, lora_rank):
    monkeypatch.setenv("IFONLY_DEVICE", "cpu")
    monkeypatch.setenv("IFONLY_PRECISION", "bfloat16")
    encoder, dtypes = Encoder(tiny_backbone(family), 1, 0.0, lora_rank), []
    batch = collate(Detector(encoder).examples(SAME_START), torch.device("cpu"))
    linears = (module for module in encoder.modules() if isinstance(module, torch.nn.Linear))
    frozen = next(linear for linear in linears if not linear.weight.requires_grad)
    frozen.register_forward_pre_hook(lambda module, inputs: dtypes.append(module.weight.dtype))

    def vectors_and_gradients(is_mixed):
        encoder.zero_grad()
        with torch.autocast("cpu", enabled=is_mixed):
            vectors = encoder(batch)
        vectors[..., 0].sum().backward()
        return [vectors, *(weights.grad for weights in encoder.parameters() if weights.grad is not None)]

    for is_mixed, dtype in [(True, torch.bfloat16), (False, torch.float32)]:
        expected = vectors_and_gradients(is_mixed)
        with encoder.speeding_up():
            torch.testing.assert_close(vectors_and_gradients(is_mixed), expected, atol=0, rtol=0)
            assert dtypes[-1] == dtype
            assert {weights.dtype for weights in encoder.parameters()} == {torch.float32}
