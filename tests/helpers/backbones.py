"""Tiny untrained encoders from a config, each with a real tokenizer of its family."""

import json

import tokenizers
import torch
import transformers
from safetensors.torch import load_file, save_file

FAMILIES = ["bert", "roberta", "albert", "xlnet"]
DECODERS = ["llama", "gpt2"]
_TOKENIZERS = {
    "bert": "google-bert/bert-base-cased",
    "roberta": "FacebookAI/roberta-base",
    "albert": "albert/albert-base-v2",
}


def write_tiny_backbone(family, folder):
    torch.manual_seed(0)
    if family == "xlnet":
        tokenizer = _xlnet_tokenizer()
        shape = {"d_model": 32, "n_layer": 2, "n_head": 2, "d_inner": 64}
    elif family in DECODERS:
        # Like GPT-2's, this tokenizer adds no special tokens and has no pad token. It pads on the left.
        backend = transformers.AutoTokenizer.from_pretrained(_TOKENIZERS["roberta"]).backend_tokenizer
        backend.post_processor = tokenizers.processors.ByteLevel()
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=backend, eos_token="</s>", padding_side="left"
        )
        shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        shape |= {"intermediate_size": 64} if family == "llama" else {"bos_token_id": 2, "eos_token_id": 2}
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(_TOKENIZERS[family])
        shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
        shape |= {"max_position_embeddings": 514} | ({"embedding_size": 16} if family == "albert" else {})
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **shape)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _xlnet_tokenizer():
    """XLNet's own tokenizer class, over ALBERT's SentencePiece vocabulary."""
    albert = transformers.AutoTokenizer.from_pretrained(_TOKENIZERS["albert"])
    pieces = json.loads(albert.backend_tokenizer.to_str())["model"]["vocab"][5:]
    special = ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>"]
    vocabulary = [(token, 0.0) for token in special] + [tuple(piece) for piece in pieces]
    return transformers.XLNetTokenizer(vocab=vocabulary, do_lower_case=True)


def rename_weights(backbone, rename):
    weights = load_file(backbone / "model.safetensors")
    renamed = {rename(name): tensor.clone() for name, tensor in weights.items()}
    save_file(renamed, backbone / "model.safetensors", {"format": "pt"})
