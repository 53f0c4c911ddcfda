"""These steps of `ifonly train` surround its training loop. Notebook 13 takes them one by one."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ifonly.columns import GOLD_LABEL, SENTENCE
from ifonly.files import digest
from ifonly.inference.decoding import span_predictions
from ifonly.inference.record import Part, part_folder, read_model_record
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.models.pointers import Pointers
from ifonly.task.scores import detection_scores, score
from ifonly.training import loop

DEFAULT_BACKBONE = "FacebookAI/roberta-base"
_BATCH_SIZE, _EPOCHS, _MOST_EPOCHS, _FEWEST_STEPS = 16, 3, 10, 100
# Each pair of rates is for a detector and for a span model. An encoder below base width needs higher ones.
_BASE_WIDTH, _RATES, _NARROW_RATES = 768, (3e-5, 1e-4), (2e-4, 3e-4)
_ADAPTER_RATES = (3e-4, 3e-4)


@dataclass(frozen=True)
class Options:
    """These are the settings of `ifonly train`. One that is None gets a value that suits the model and data.

    `start` is a saved or a shipped model to go on from, in place of `backbone`.
    """

    backbone: str | None = None
    start: Path | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    shortcuts: bool = False
    replace: bool = False
    frozen_layers: int | None = None
    dropout: float = 0.0
    layer_decay: float = 1.0
    lora_rank: int = 0


@dataclass(frozen=True)
class Plan:
    recipe: loop.Recipe
    epochs: int
    parameters: dict[str, Any]  # what the model card says of the training


def earlier_record(options: Options) -> dict[str, Any]:
    return read_model_record(options.start) if options.start else {}


def starting_detector(options: Options) -> Detector:
    loop.seed_everything(options.seed)
    if options.start:
        detector = Detector.load(part_folder(options.start, "detector"))
    else:
        detector = Detector(Encoder(options.backbone or DEFAULT_BACKBONE, dropout=options.dropout), "mean")
    # The detector trains on every row, with no resampling, so its probabilities need no other threshold.
    detector.threshold = 0.5
    return detector


def starting_pointers(options: Options) -> Pointers:
    loop.seed_everything(options.seed)
    if not options.start:
        return Pointers(Encoder(options.backbone or DEFAULT_BACKBONE, dropout=options.dropout))
    if "spans" in earlier_record(options):
        return Pointers.load(part_folder(options.start, "spans"))
    return Pointers(Detector.load(part_folder(options.start, "detector")).encoder)


def planned(model: Detector | Pointers, example_count: int, options: Options) -> Plan:
    """Freeze the lowest layers of `model`, add any adapter, and choose the epochs and rates that suit it."""
    is_spans = isinstance(model, Pointers)
    frozen_layers = model.encoder.depth // 3 if options.frozen_layers is None else options.frozen_layers
    if frozen_layers:
        model.encoder.freeze(frozen_layers)
    if options.lora_rank:
        model.encoder.add_adapter(options.lora_rank)
    steps = math.ceil(example_count / _BATCH_SIZE)
    epochs = options.epochs or min(_MOST_EPOCHS, max(_EPOCHS, math.ceil(_FEWEST_STEPS / steps)))
    rates = _RATES if model.encoder.width >= _BASE_WIDTH else _NARROW_RATES
    if model.encoder.has_adapter:
        rates = _ADAPTER_RATES
    rate = rates[is_spans] if options.learning_rate is None else options.learning_rate
    recipe = loop.Recipe(
        rate,
        10 * rate if is_spans else rate,
        _BATCH_SIZE,
        checkpoint_margin=0.01,
        seed=options.seed,
        layer_decay=options.layer_decay,
    )
    parameters = {
        "frozen_layers": frozen_layers,
        "epochs": epochs,
        "learning_rate": rate,
        "seed": options.seed,
        "dropout": options.dropout,
        "layer_decay": options.layer_decay,
        "lora_rank": options.lora_rank,
        "backbone": _backbone(options, is_spans),
    }
    return Plan(recipe, epochs, parameters)


def marked_by(pointers: Any, rows: pd.DataFrame) -> pd.DataFrame:
    candidates = pointers.candidates(rows[SENTENCE])
    return span_predictions(rows[SENTENCE], candidates, pointers.no_consequent_threshold, pointers.clean_up)


def detector_part(detector: Detector, dev: pd.DataFrame, plan: Plan, folder: Path) -> Part:
    """Score a trained detector on `dev`, and save its weights in `folder`."""
    probabilities = detector.probabilities(dev[SENTENCE])
    detector.save(folder)
    scores = detection_scores(dev[GOLD_LABEL], probabilities >= detector.threshold)
    return Part(folder, "ifonly train", plan.parameters, scores, digest(probabilities.tolist()))


def spans_part(pointers: Pointers, dev: pd.DataFrame, plan: Plan, folder: Path) -> Part:
    """Score a trained span model on `dev`, and save its weights in `folder`."""
    found = marked_by(pointers, dev)
    pointers.save(folder)
    return Part(folder, "ifonly train", plan.parameters, score(2, dev, found), digest(found.to_csv()))


def _backbone(options: Options, is_spans: bool) -> str:
    earlier = earlier_record(options)
    if part := (is_spans and earlier.get("spans")) or earlier.get("detector"):
        return part["parameters"].get("backbone", "")
    return options.backbone or DEFAULT_BACKBONE
