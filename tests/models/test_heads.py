import pytest
import torch
from helpers.backbones import FAMILIES
from helpers.tiny_training import SENTENCES

from ifonly.models.batching import collate
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.models.heads import HEADS
from ifonly.training import loop


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_prediction_does_not_depend_on_its_batch(tiny_backbone, family, head):
    loop.seed_everything(0)
    model = Detector(Encoder(tiny_backbone(family)), head, trigrams=["words: i wish it"]).eval()
    examples, cpu = model.examples(SENTENCES), torch.device("cpu")
    # The model is called directly, in float32, as mixed precision would hide a small leak from the padding.
    alone = torch.cat([model(collate([example], cpu)) for example in examples])
    torch.testing.assert_close(model(collate(examples, cpu)), alone, atol=2e-6, rtol=0)


def test_a_word_is_its_first_sub_token(tiny_backbone):
    model = Detector(Encoder(tiny_backbone("bert")), "mix_cnn")
    [example] = model.examples(["It rained unforeseeably"])
    tokens = model.encoder.tokenizer.convert_ids_to_tokens(example["input_ids"])
    assert [token for token, starts in zip(tokens, example["starts_word"], strict=True) if starts] == [
        "It",
        "rain",
        "un",
    ]
