"""`ifonly train` fine-tunes on a user's own labels, with the loop and the models of notebooks 04 and 09."""

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import average_precision_score

from ifonly import resuming
from ifonly.corpus.own_labels import OwnLabels
from ifonly.data.columns import GOLD_LABEL, SENTENCE
from ifonly.data.dataset import SAMPLE, load_dataset
from ifonly.detect.transformer import Detector
from ifonly.errors import IfonlyError
from ifonly.evaluation.scores import Scores, detection_scores, score, span_quality
from ifonly.files import digest, link_or_copy, staged_folder
from ifonly.fitting.acceleration import accelerate, copy_shortcuts
from ifonly.inference.engines import open_pointers
from ifonly.inference.finder import Finder
from ifonly.model.card import training_data
from ifonly.model.record import RECORD, Part, find_model, part_folder, read_model_record, write_model
from ifonly.spans.decoding import span_predictions
from ifonly.spans.pointers import Pointers
from ifonly.training import device, loop
from ifonly.training.encoder import Encoder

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


def fine_tune(
    labels: OwnLabels, out: Path, options: Options | None = None, say: Callable[[str], None] = print
) -> dict[str, Scores]:
    """Train, save the model as `out`, and return the dev scores of the parts that were trained."""
    options, out = options or Options(), out.expanduser().resolve()
    if options.backbone and options.start:
        raise IfonlyError("Give --backbone or --from, not both.")
    if options.dropout and options.start:
        raise IfonlyError("--dropout goes with a backbone: a saved model keeps the dropout that it has.")
    if options.lora_rank and options.start:
        raise IfonlyError("--lora-rank goes with a backbone: a saved model stays whole, or stays an adapter.")
    if not 0 <= options.dropout < 1:
        raise IfonlyError(f"--dropout is {options.dropout}, but must be at least 0 and below 1.")
    _check_target(out, options.replace)
    if options.start:
        options = replace(options, start=find_model(options.start))
    earlier = read_model_record(options.start) if options.start else {}
    with resuming.work_beside(out) as work:
        say(f"Training on {len(labels.train):,} rows, with {len(labels.dev):,} held out as dev.")
        say(f"Device: {device.describe()}")
        parts = {}
        if labels.has_negatives or not earlier:
            parts["detector"] = _detector(labels, options, earlier, work / "detector")
        if labels.has_spans:
            parts["spans"] = _spans(*labels.marked, options, earlier, work / "spans")
        scores = {name: part.dev_scores for name, part in parts.items()}
        description = f"{len(labels.train):,} rows of {Path(labels.name).name}"
        if options.start:
            description += f", starting from a model trained on {training_data(earlier)}"
            for name in {"detector", "spans"} & set(earlier) - set(parts):
                parts[name] = Part(part_folder(options.start, name), **earlier[name])
                description += f". Its {name} part is that model's, with that model's scores"
        kind = "own"
        if _is_the_sample(labels) and earlier.get("data", SAMPLE) == SAMPLE:
            kind, description = SAMPLE, ""
        write_model(work / "model", parts, kind, description)
        wants_shortcuts = options.shortcuts and "detector" in scores
        if options.start and "detector" not in scores:
            copy_shortcuts(options.start, work / "model")
        accelerate(work / "model", say, (labels.train, labels.dev) if wants_shortcuts else None)
        with staged_folder(out) as draft:
            shutil.copytree(work / "model", draft, copy_function=link_or_copy, dirs_exist_ok=True)
    return scores


def scores_before(labels: OwnLabels, start: Path) -> dict[str, Scores]:
    """Score the model `start` on the rows that `fine_tune` holds out, for each part that it would train."""
    finder, scores = Finder(find_model(start), exact=True), {}
    if labels.has_negatives:
        found = finder(labels.dev[SENTENCE], split=False, spans=False)
        scores["detector"] = detection_scores(
            labels.dev[GOLD_LABEL], [row.is_counterfactual for row in found]
        )
    if labels.has_spans and finder.has_spans:
        # As after training, the span model is scored on every marked row, flagged or not.
        dev, pointers = labels.marked[1], open_pointers(part_folder(finder.folder, "spans"))
        scores["spans"] = score(2, dev, _marked_by(pointers, dev))
    return scores


def _marked_by(pointers: Any, rows: pd.DataFrame) -> pd.DataFrame:
    candidates = pointers.candidates(rows[SENTENCE])
    return span_predictions(rows[SENTENCE], candidates, pointers.no_consequent_threshold, pointers.clean_up)


def _is_the_sample(labels: OwnLabels) -> bool:
    known = {sentence for rows in load_dataset(SAMPLE).labelled.values() for sentence in rows[SENTENCE]}
    return set(labels.train[SENTENCE]) <= known


def _check_target(out: Path, may_replace: bool) -> None:
    if (out / RECORD).is_file():
        read_model_record(out)  # other programs write a model.json too
        if not may_replace:
            raise IfonlyError(
                f"{out} holds a model already. Choose another --out, or replace it with --force."
            )
    elif out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise IfonlyError(f"{out} exists and is not a saved model. Give --out a new or empty folder.")


def _detector(labels: OwnLabels, options: Options, earlier: dict[str, Any], folder: Path) -> Part:
    loop.seed_everything(options.seed)
    if options.start:
        detector = Detector.load(part_folder(options.start, "detector"))
    else:
        detector = Detector(Encoder(options.backbone or DEFAULT_BACKBONE, dropout=options.dropout), "mean")
    # The detector trains on every row, with no resampling, so its probabilities need no other threshold.
    detector.threshold = 0.5
    sentences, gold = labels.dev[SENTENCE], labels.dev[GOLD_LABEL]
    parameters = _train(
        detector,
        detector.examples(labels.train[SENTENCE], labels.train[GOLD_LABEL]),
        lambda: average_precision_score(gold, detector.probabilities(sentences)),
        options,
    )
    probabilities = detector.probabilities(sentences)
    detector.save(folder)
    scores = detection_scores(gold, probabilities >= detector.threshold)
    parameters["backbone"] = _backbone(options, earlier.get("detector"))
    return Part(folder, "ifonly train", parameters, scores, digest(probabilities.tolist()))


def _spans(
    train: pd.DataFrame, dev: pd.DataFrame, options: Options, earlier: dict[str, Any], folder: Path
) -> Part:
    loop.seed_everything(options.seed)
    if options.start and "spans" in earlier:
        pointers = Pointers.load(part_folder(options.start, "spans"))
    elif options.start:
        pointers = Pointers(Detector.load(part_folder(options.start, "detector")).encoder)
    else:
        pointers = Pointers(Encoder(options.backbone or DEFAULT_BACKBONE, dropout=options.dropout))

    parameters = _train(
        pointers, pointers.examples(train), lambda: span_quality(dev, _marked_by(pointers, dev)), options
    )
    predictions = _marked_by(pointers, dev)
    pointers.save(folder)
    parameters["backbone"] = _backbone(options, earlier.get("spans") or earlier.get("detector"))
    return Part(folder, "ifonly train", parameters, score(2, dev, predictions), digest(predictions.to_csv()))


def _train(
    model: Detector | Pointers, examples: list[Any], held_out_score: Callable[[], float], options: Options
) -> dict[str, Any]:
    """Train `model`, and return the settings that were used."""
    is_spans = isinstance(model, Pointers)
    frozen_layers = model.encoder.depth // 3 if options.frozen_layers is None else options.frozen_layers
    if frozen_layers:
        model.encoder.freeze(frozen_layers)
    if options.lora_rank:
        model.encoder.add_adapter(options.lora_rank)
    steps = math.ceil(len(examples) / _BATCH_SIZE)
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
    loop.train(model, [examples] * epochs, held_out_score, recipe)
    used = {"frozen_layers": frozen_layers, "epochs": epochs, "learning_rate": rate, "seed": options.seed}
    return used | {
        "dropout": options.dropout,
        "layer_decay": options.layer_decay,
        "lora_rank": options.lora_rank,
    }


def _backbone(options: Options, earlier_part: dict[str, Any] | None) -> str:
    if earlier_part:
        return earlier_part["parameters"].get("backbone", "")
    return options.backbone or DEFAULT_BACKBONE
