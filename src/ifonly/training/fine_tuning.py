"""`ifonly train` fine-tunes on a user's own labels, with the loop and the models of notebooks 04 and 09."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd
from sklearn.metrics import average_precision_score

from ifonly import resuming
from ifonly.columns import GOLD_LABEL, SENTENCE
from ifonly.corpus.own_labels import OwnLabels
from ifonly.errors import IfonlyError
from ifonly.files import link_or_copy, staged_folder
from ifonly.inference.card import training_data
from ifonly.inference.engines import open_pointers
from ifonly.inference.finder import Finder
from ifonly.inference.record import (
    RECORD,
    SUBTASK_OF_PART,
    Part,
    find_model,
    part_folder,
    read_model_record,
    write_model,
)
from ifonly.models import device
from ifonly.task.dataset import SAMPLE, load_dataset
from ifonly.task.scores import Scores, detection_scores, score, span_quality
from ifonly.training import loop
from ifonly.training.acceleration import accelerate, copy_shortcuts
from ifonly.training.steps import DEFAULT_BACKBONE as DEFAULT_BACKBONE  # programs import it from here
from ifonly.training.steps import (
    Options,
    detector_part,
    earlier_record,
    marked_by,
    planned,
    spans_part,
    starting_detector,
    starting_pointers,
)


def fine_tune(
    labels: OwnLabels, out: Path, options: Options | None = None, say: Callable[[str], None] = print
) -> dict[str, Scores]:
    """Train, save the model as `out`, and return the dev scores of the parts that were trained."""
    out = out.expanduser().resolve()
    options = checked(options or Options(), out)
    with resuming.work_beside(out) as work:
        say(f"Training on {len(labels.train):,} rows, with {len(labels.dev):,} held out as dev.")
        say(f"Device: {device.describe_device()}")
        parts = {}
        if labels.has_negatives or not options.start:
            parts["detector"] = _trained_detector(labels, options, work / "detector")
        if labels.has_spans:
            parts["spans"] = _trained_spans(*labels.marked, options, work / "spans")
        save_model(parts, labels, options, work, out, say)
    return {name: part.dev_scores for name, part in parts.items()}


def checked(options: Options, out: Path) -> Options:
    """Refuse what cannot work, before any training. Return `options`, with `start` as a folder."""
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
        start = find_model(options.start)
        for part in SUBTASK_OF_PART:
            part_folder(start, part)  # this refuses a vote
        options = replace(options, start=start)
    return options


def save_model(
    trained: dict[str, Part],
    labels: OwnLabels,
    options: Options,
    work: Path,
    out: Path,
    say: Callable[[str], None] = print,
) -> None:
    """Assemble the model in the folder `work`, and then move it to `out`."""
    parts, earlier = dict(trained), earlier_record(options)
    description = f"{len(labels.train):,} rows of {Path(labels.name).name}"
    if options.start:
        description += f", starting from a model trained on {training_data(earlier)}"
        for name in {"detector", "spans"} & set(earlier) - set(trained):
            parts[name] = Part(part_folder(options.start, name), **earlier[name])
            description += f". Its {name} part is that model's, with that model's scores"
    kind = "own"
    if _is_the_sample(labels) and earlier.get("data", SAMPLE) == SAMPLE:
        kind, description = SAMPLE, ""
    write_model(work / "model", parts, kind, description)
    if options.start and "detector" not in trained:
        copy_shortcuts(options.start, work / "model")
    wants_shortcuts = options.shortcuts and "detector" in trained
    accelerate(work / "model", say, (labels.train, labels.dev) if wants_shortcuts else None)
    with staged_folder(out) as draft:
        shutil.copytree(work / "model", draft, copy_function=link_or_copy, dirs_exist_ok=True)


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
        scores["spans"] = score(2, dev, marked_by(pointers, dev))
    return scores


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


def _trained_detector(labels: OwnLabels, options: Options, folder: Path) -> Part:
    detector, dev = starting_detector(options), labels.dev
    examples = detector.examples(labels.train[SENTENCE], labels.train[GOLD_LABEL])
    plan = planned(detector, len(examples), options)

    def dev_score() -> float:
        return average_precision_score(dev[GOLD_LABEL], detector.probabilities(dev[SENTENCE]))

    loop.train(detector, [examples] * plan.epochs, dev_score, plan.recipe)
    return detector_part(detector, dev, plan, folder)


def _trained_spans(train: pd.DataFrame, dev: pd.DataFrame, options: Options, folder: Path) -> Part:
    pointers = starting_pointers(options)
    examples = pointers.examples(train)
    plan = planned(pointers, len(examples), options)
    loop.train(
        pointers, [examples] * plan.epochs, lambda: span_quality(dev, marked_by(pointers, dev)), plan.recipe
    )
    return spans_part(pointers, dev, plan, folder)
