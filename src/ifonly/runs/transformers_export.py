"""Write a saved model's detector as a sequence classifier of transformers, which loads without ifonly.

It computes no run's predictions, so it lies outside the packages whose changes outdate runs.
"""

import json
import re
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Regex, Tokenizer, normalizers

from ifonly.errors import IfonlyError
from ifonly.files import apply_umask_to_weights, staged_folder
from ifonly.inference.backbones import local_folder
from ifonly.inference.parts import read_head_record, settings_of
from ifonly.inference.record import is_vote, part_folder, read_model_record, training_data
from ifonly.models.batching import collate
from ifonly.models.detector import Detector
from ifonly.models.pretrained import quietly

SAMPLE_WARNING = "The sample is too small for real use. Expect many errors on real text."
_LABELS = ["other", "counterfactual"]
# These classifiers have the `cls` head's form: Linear, tanh, Linear. Each entry names the two linear layers.
_HEAD_LAYERS = {
    **dict.fromkeys(["roberta", "xlm-roberta", "mpnet"], ("classifier.dense", "classifier.out_proj")),
    "bert": ("bert.pooler.dense", "classifier"),
    "albert": ("albert.pooler", "classifier"),
}
_CHECKED = ["No.", " “I wish\u00a0the cafe\u0301\r\n  were open.”\t", "Had she known, she'd be here. " * 80]


def export_detector(model: Path, output: Path) -> None:
    """Replace the folder `output` with the detector of the saved `model`, if it gives the same logits."""
    record, detector = read_model_record(model), _load_detector(model, output)
    examples, cutoff = detector.inputs(_CHECKED), torch.tensor(detector.threshold).double().logit(1e-12)
    max_length = min(detector.max_length, detector.encoder.tokenizer.model_max_length)
    with torch.no_grad(), quietly(), staged_folder(output) as draft:
        expected = detector(collate(examples, torch.device("cpu"))) - cutoff
        _as_classifier(detector, cutoff).save_pretrained(draft)
        _save_tokenizer(detector.encoder.tokenizer, max_length, draft)
        (draft / "README.md").write_text(_card(record, detector.threshold, max_length), encoding="utf-8")
        apply_umask_to_weights(draft)
        tokenizer = transformers.AutoTokenizer.from_pretrained(draft)
        reloaded = transformers.AutoModelForSequenceClassification.from_pretrained(draft)
        logits = reloaded(**tokenizer(_CHECKED, truncation=True, padding=True, return_tensors="pt")).logits
        if tokenizer(_CHECKED, truncation=True)["input_ids"] != [row["input_ids"] for row in examples]:
            raise IfonlyError("Nothing was exported: once reloaded, the tokenizer gives other tokens.")
        if not torch.allclose(logits[:, 1], expected, atol=1e-2):
            raise IfonlyError("Nothing was exported: once reloaded, the detector gives other logits.")


def _load_detector(model: Path, output: Path) -> Detector:
    """Refuse a detector that no classifier of transformers can hold, or that `output` would destroy."""
    refusal = "This detector cannot be exported:"
    if is_vote(read_model_record(model), "detector"):
        raise IfonlyError(f"{refusal} it is a vote among several models. Export one member's run.")
    part = part_folder(model, "detector")
    if (head := settings_of(part, Detector.kind)["head"]) != "cls":
        raise IfonlyError(f"{refusal} its head is {head}, and transformers has only cls. Use --set head=cls.")
    backbone = read_head_record(part).get("backbone")
    if backbone and (folder := local_folder(backbone["name"])) and folder.resolve().is_relative_to(output):
        raise IfonlyError(f"--output {output} holds the model's backbone. Name another folder.")
    detector = Detector.load(part)
    family = detector.encoder.transformer.config.model_type
    if family not in _HEAD_LAYERS:
        raise IfonlyError(
            f"{refusal} its backbone is of the type {family}, whose classifier in transformers has another "
            f"head. These types work: {', '.join(_HEAD_LAYERS)}."
        )
    return detector


def _as_classifier(detector: Detector, cutoff: torch.Tensor) -> Any:
    """Merge the adapter. The logit of "other" is 0, and the detector's is lowered by `cutoff`."""
    encoder = detector.encoder.transformer
    if detector.encoder.has_adapter:
        encoder = encoder.merge_and_unload()
    config = encoder.config
    config.id2label, config.label2id = dict(enumerate(_LABELS)), {name: i for i, name in enumerate(_LABELS)}
    # A backbone that was once a classifier has a problem_type of its own, which could replace the softmax.
    config.problem_type, config.threshold = "single_label_classification", detector.threshold
    classifier = transformers.AutoModelForSequenceClassification.from_config(config)
    classifier.base_model.load_state_dict(encoder.state_dict(), strict=False)  # RoBERTa's has no pooler
    dense, last = map(classifier.get_submodule, _HEAD_LAYERS[config.model_type])
    own_dense, own_last = map(detector.head.get_submodule, ["layers.0", "layers.2"])
    dense.load_state_dict(own_dense.state_dict())
    own = own_last.state_dict()
    own["bias"] = own["bias"] - cutoff
    last.load_state_dict({name: torch.cat([torch.zeros_like(row), row]) for name, row in own.items()})
    return classifier


def _save_tokenizer(tokenizer: Any, max_length: int, folder: Path) -> None:
    """Save the tokenizer with the steps of `normalise` before its own."""
    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    # Python also counts the separators U+001C to U+001F as white space.
    steps = [normalizers.Replace(Regex(r"[\s\x1c-\x1f]+"), " "), normalizers.Strip(), normalizers.NFC()]
    backend.normalizer = normalizers.Sequence(steps + ([backend.normalizer] if backend.normalizer else []))
    backend.enable_truncation(max_length)
    backend.save(str(folder / "tokenizer.json"))
    # A backbone's own class would rebuild its normaliser when it loads. The generic one reads the file.
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": max_length}
    settings |= tokenizer.special_tokens_map
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2) + "\n")


def _card(record: dict[str, Any], threshold: float, max_length: int) -> str:
    backbone = record["detector"]["parameters"].get("backbone") or "an unknown backbone"
    # The Hub rejects a base_model that is a path, and a path may be private.
    is_on_hub = re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", backbone) and not Path(backbone).exists()
    scores = (f"{name} {100 * value:.1f}" for name, value in record["detector"]["dev_scores"].items())
    return (Path(__file__).with_name("transformers_card.md").read_text(encoding="utf-8")).format(
        base_model=f"\nbase_model: {backbone}" if is_on_hub else "",
        backbone=backbone if is_on_hub else Path(backbone).name,
        data=training_data(record),
        warning=f"\n**{SAMPLE_WARNING}**" if record["data"] == "sample" else "",
        scores=", ".join(scores).replace("f1", "F1") or "not recorded",
        threshold=threshold,
        max_length=max_length,
    )
