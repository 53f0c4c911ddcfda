"""`ifonly train` fine-tunes on a user's own labels, with the loop and the models of notebooks 04 and 09."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import average_precision_score

from ifonly import resuming
from ifonly.columns import ABSENT, GOLD_LABEL, LONE_OFFSETS, OFFSETS, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.files import digest
from ifonly.inference.candidates import finding_offsets, span_predictions
from ifonly.inference.parts import settings_of
from ifonly.inference.record import (
    SUBTASK_OF_PART,
    Part,
    copy_model,
    find_model,
    part_folder,
    read_model_record,
    training_data,
    write_model,
)
from ifonly.models.detector import Detector
from ifonly.models.device import describe_device
from ifonly.models.encoder import Encoder
from ifonly.models.pointers import Pointers
from ifonly.tables.labels import OwnLabels
from ifonly.tables.spans import with_empty_antecedents
from ifonly.task.dataset import SAMPLE, load_dataset
from ifonly.task.scores import Scores, detection_scores, score, span_quality
from ifonly.training import loop
from ifonly.training.acceleration import accelerate, copy_shortcuts

_BATCH_SIZE, _EPOCHS, _MOST_EPOCHS, _FEWEST_STEPS = 16, 3, 10, 100
_BASE_WIDTH = 768  # a narrower encoder needs higher rates
_RATES = {"detector": 3e-5, "spans": 1e-4}
_NARROW_RATES = {"detector": 2e-4, "spans": 3e-4}
_ADAPTER_RATE = 3e-4


@dataclass(frozen=True)
class Options:
    """The settings of `ifonly train`. One that is None gets a value that suits the model and the data."""

    backbone: str | None = None
    start: Path | None = None  # a saved or a shipped model to start from, in place of `backbone`
    epochs: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    shortcuts: bool = False
    replace: bool = False
    frozen_layers: int | None = None
    dropout: float = 0.0
    layer_decay: float = 1.0
    lora_rank: int = 0

    def __post_init__(self) -> None:
        for flag in ("backbone", "dropout", "lora_rank"):
            if self.start and getattr(self, flag):
                raise IfonlyError(f"Give --{flag.replace('_', '-')} or --from: a saved model keeps its own.")


@dataclass(frozen=True)
class Trained:
    part: Part
    history: pd.DataFrame
    scores_before: Scores | None  # those of the starting model, on the same dev


def fine_tune(
    labels: OwnLabels, out: Path, options: Options, say: Callable[[str], None] = print
) -> dict[str, Trained]:
    """Train the "detector" and the "spans", as far as `labels` allow, and save the model in `out`."""
    out, start = out.expanduser().resolve(), find_model(options.start) if options.start else None
    _check_target(out, options.replace)
    record, earlier = {}, {}
    if start:
        record = read_model_record(start)
        folders = {name: part_folder(start, name) for name in SUBTASK_OF_PART}  # this refuses a vote
        earlier = {name: Part(folder, **record[name]) for name, folder in folders.items() if name in record}
    rows = {"detector": (labels.train, labels.dev)} if labels.has_negatives or not start else {}
    rows |= {"spans": labels.marked} if labels.has_spans else {}
    pointers = settings_of(earlier["spans"].weights, Pointers.kind) if "spans" in earlier else None
    if pointers and not pointers.get("marks_implied") and _has_implied(*labels.marked):
        # No pointers are added: after a short training, they would call every antecedent implied.
        say("This model always marks an antecedent, so it learns no spans from the rows without one.")
    # Drafts go to a new folder, so that none from an interrupted training with other options is reused.
    with resuming.work_beside(out) as work, tempfile.TemporaryDirectory(dir=work) as scratch:
        say(f"Training on {len(labels.train):,} rows, with {len(labels.dev):,} held out as dev.")
        say(f"Device: {describe_device()}")
        # The spans come first, so that a backbone which cannot mark them is refused before any training.
        trained = {
            name: train_part(name, *rows[name], options, earlier, Path(scratch, name))
            for name in reversed(rows)
        }
        draft, parts = Path(scratch, "model"), earlier | {name: trained[name].part for name in rows}
        write_model(draft, parts, *_describe_data(labels, record, earlier.keys() - trained.keys()))
        if start and "detector" not in trained:
            copy_shortcuts(start, draft)
        accelerate(draft, say, labels.dev if options.shortcuts and "detector" in trained else None)
        copy_model(draft, out)
    return {name: trained[name] for name in rows}


def train_part(
    name: str,
    train: pd.DataFrame,
    dev: pd.DataFrame,
    options: Options,
    earlier: dict[str, Part],
    folder: Path,
) -> Trained:
    """Train the "detector" or the "spans", keep the checkpoint that is best on `dev`, and save it."""
    loop.seed_everything(options.seed)
    # A table without implied antecedents may follow the task's convention, which always marks one.
    has_implied = name == "spans" and _has_implied(train, dev)
    model, backbone = _build_model(name, options, earlier, has_implied)
    scores_before = _score(model, dev, has_implied)[0] if name in earlier else None
    # The lowest layers need little fine-tuning, and frozen layers need no backward pass.
    frozen_layers = model.encoder.depth // 3 if options.frozen_layers is None else options.frozen_layers
    if frozen_layers:
        model.encoder.freeze(frozen_layers)
    if options.lora_rank:
        model.encoder.add_adapter(options.lora_rank)
    if isinstance(model, Detector):
        model.threshold = 0.5  # there is no resampling, so the probabilities need no other threshold
        examples = model.examples(train[SENTENCE], train[GOLD_LABEL])
    elif has_implied:  # then a row with an antecedent is known to have no lone consequent
        examples = model.examples(train.assign(**dict.fromkeys(LONE_OFFSETS, ABSENT)))
    else:
        examples = model.examples(train)

    def evaluate() -> float:
        if isinstance(model, Detector):
            return average_precision_score(dev[GOLD_LABEL], model.probabilities(dev[SENTENCE]))
        return span_quality(with_empty_antecedents(dev), _predict_spans(model, dev, has_implied))

    # A small table gets more epochs, so that it still has enough steps.
    steps = math.ceil(len(examples) / _BATCH_SIZE)
    epochs = options.epochs or min(_MOST_EPOCHS, max(_EPOCHS, math.ceil(_FEWEST_STEPS / steps)))
    rate = _default_rate(name, model.encoder) if options.learning_rate is None else options.learning_rate
    settings: dict[str, Any] = {
        "learning_rate": rate,
        "seed": options.seed,
        "layer_decay": options.layer_decay,
    }
    head_rate = 10 * rate if name == "spans" else rate
    recipe = loop.Recipe(
        head_learning_rate=head_rate, batch_size=_BATCH_SIZE, checkpoint_margin=0.01, **settings
    )
    history = loop.train(model, [examples] * epochs, evaluate, recipe)
    model.save(folder)
    settings |= {"backbone": backbone, "epochs": epochs, "frozen_layers": frozen_layers}
    settings |= {"dropout": options.dropout, "lora_rank": options.lora_rank}
    part = Part(folder, "ifonly train", settings, *_score(model, dev, has_implied))
    return Trained(part, history, scores_before)


def _has_implied(*marked: pd.DataFrame) -> bool:
    return any((rows[OFFSETS[0]] == ABSENT).any() for rows in marked)


def _build_model(
    name: str, options: Options, earlier: dict[str, Part], has_implied: bool
) -> tuple[Detector | Pointers, str]:
    """Return the model to train, and its backbone's name."""
    if not earlier:
        backbone = options.backbone or "FacebookAI/roberta-base"
        encoder = Encoder(backbone, dropout=options.dropout)
        model = (
            Detector(encoder, "mean") if name == "detector" else Pointers(encoder, marks_implied=has_implied)
        )
        return model, backbone
    source = earlier.get(name, earlier["detector"])
    backbone = source.parameters.get("backbone", "")
    if name not in earlier:  # new pointers go on the detector's encoder
        return Pointers(Detector.load(source.weights).encoder, marks_implied=has_implied), backbone
    return Detector.load(source.weights) if name == "detector" else Pointers.load(source.weights), backbone


def _default_rate(name: str, encoder: Encoder) -> float:
    if encoder.has_adapter:
        return _ADAPTER_RATE
    return (_RATES if encoder.width >= _BASE_WIDTH else _NARROW_RATES)[name]


def _predict_spans(pointers: Pointers, rows: pd.DataFrame, has_implied: bool) -> pd.DataFrame:
    """Predict in the table's convention, ready to be scored."""
    candidates = pointers.candidates(rows[SENTENCE])
    decoding = pointers.no_consequent_threshold, pointers.clean_up
    spans = span_predictions(rows[SENTENCE], candidates, *decoding)
    if has_implied:
        pairs = zip(rows[SENTENCE], candidates, strict=True)
        spans[OFFSETS] = [finding_offsets(*pair, *decoding) for pair in pairs]
    return with_empty_antecedents(spans)


def _score(model: Detector | Pointers, dev: pd.DataFrame, has_implied: bool) -> tuple[Scores, str]:
    """Return the model's scores on `dev`, and a hash of its predictions."""
    if isinstance(model, Detector):
        found = model.probabilities(dev[SENTENCE])
        return detection_scores(dev[GOLD_LABEL], found >= model.threshold), digest(found.tolist())
    spans = _predict_spans(model, dev, has_implied)
    return score(2, with_empty_antecedents(dev), spans), digest(spans.to_csv())


def _describe_data(labels: OwnLabels, earlier: dict[str, Any], kept_parts: set[str]) -> tuple[str, str]:
    """Return the kind of data and its description, for the model's card. `earlier` is the start's record."""
    sample = {sentence for rows in load_dataset(SAMPLE).labelled.values() for sentence in rows[SENTENCE]}
    if set(labels.train[SENTENCE]) <= sample and earlier.get("data", SAMPLE) == SAMPLE:
        return SAMPLE, ""
    description = f"{len(labels.train):,} rows of {Path(labels.name).name}"
    if earlier:
        description += f", starting from a model trained on {training_data(earlier)}"
    for name in kept_parts:
        description += f". Its {name} part is that model's, with that model's scores"
    return "own", description


def _check_target(out: Path, may_replace: bool) -> None:
    if not (out.is_file() or any(out.glob("[!.]*"))):
        return
    try:
        read_model_record(out)  # other programs write a model.json too
    except IfonlyError:
        raise IfonlyError(
            f"{out} exists and is not a saved model. Give --out a new or empty folder."
        ) from None
    if not may_replace:
        raise IfonlyError(f"{out} holds a model already. Choose another --out, or replace it with --force.")
