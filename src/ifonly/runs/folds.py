"""Cross-validation: a run for each fold, and NAME+cv, which pools them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ifonly.columns import ID, PRED_LABEL, PROBABILITY, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.inference.candidates import average, from_columns, span_predictions
from ifonly.inference.engines import average_predictions
from ifonly.runs.folders import OUT_OF_FOLD, Contents, Predictions, RunFolder, prepare_contents
from ifonly.runs.notebooks import recorded
from ifonly.runs.profiles import POOLED, RunSpec
from ifonly.runs.selection import Selection
from ifonly.task.dataset import Dataset
from ifonly.task.splits import FOLDS, Split

FOLD_IN_NAME = re.compile(r"\+fold=\d")


def with_folds(selection: Selection, listed: Sequence[RunSpec] = ()) -> tuple[Selection, list[str]]:
    """Turn each model into its folds and their pool, and give each ensemble the pools of its members.

    What the profile has `listed` stays as it is. This also returns notices of the runs without folds.
    """
    runs: dict[str, RunSpec] = {}
    folds_of: dict[str, list[RunSpec]] = {}
    new_names: dict[str, str] = {}
    chosen, notices = set(), []
    already_pooled = {need for run in selection.runs if run.is_pooled for need in run.needs}
    for run in selection.runs:
        renamed = {need: new_names.get(need, need) for need in run.needs}
        if run.is_pooled:
            made, folds_of[run.name] = [run], [runs[need] for need in run.needs]
        elif run.name in already_pooled:
            made = [run]
        elif "fold" in run.parameters:
            folds = folds_of[run.name] = [
                _on_fold(run, fold, folds_of, renamed, listed) for fold in range(1, FOLDS + 1)
            ]
            name = FOLD_IN_NAME.sub("", run.name) + POOLED
            pool = run.vary(name).as_pool(name, folds)
            made = [*folds, next((other for other in listed if other.name == name), pool)]
        elif all(old == new for old, new in renamed.items()):
            made = [run]
            if run.notebook.subtasks and not run.notebook.is_ensemble:
                notices.append(f"{run.name} runs once, without folds: its notebook has no parameter `fold`.")
        elif run.notebook.subtasks:
            parameters = dict(run.parameters)
            if run.notebook.is_ensemble:
                parameters["members"] = [renamed.get(name, name) for name in parameters["members"]]
            needs = tuple(dict.fromkeys(renamed.values()))
            made = [run.vary(run.name + POOLED, parameters=parameters, needs=needs)]
        else:
            notices.append(f"{run.name} is left out: it needs models that were trained without --folds.")
            continue
        new_names[run.name] = made[-1].name
        runs |= {new.name: new for new in made if new.name not in runs}
        chosen |= {new.name for new in made if run.name in selection.chosen}
    return Selection(list(runs.values()), frozenset(chosen)), notices


def _on_fold(
    run: RunSpec,
    fold: int,
    folds_of: dict[str, list[RunSpec]],
    renamed: dict[str, str],
    listed: Sequence[RunSpec],
) -> RunSpec:
    name, count = FOLD_IN_NAME.subn(f"+fold={fold}", run.name)
    name = name if count else f"{name}+fold={fold}"
    parameters = run.parameters | {"fold": fold}
    # What a fold learns from other runs must not come from a model that has seen that fold.
    needs = tuple(
        dict.fromkeys(
            folds_of[need][fold - 1].name if need in folds_of else renamed[need] for need in run.needs
        )
    )
    if twin := next((other for other in listed if other.name == name), None):
        if recorded(twin.parameters) != recorded(parameters):
            raise IfonlyError(
                f"--folds would make the run {name!r}, which the profile has with other values."
            )
        return twin
    if listed and not run.is_variant and "keep_weights" in parameters:
        parameters["keep_weights"] = False  # a fold is no part of the saved model
    return run.vary(name, parameters=parameters, needs=needs)


def pool_folds(folds: Sequence[RunFolder], dataset: Dataset, fields: dict[str, Any]) -> list[Contents]:
    """Join the folds' out-of-fold rows, and average their beliefs on dev and test, for each subtask.

    The record is that of the first fold, but for `fields`.
    """
    contents = []
    for parts in zip(*(fold.per_subtask() for fold in folds), strict=False):
        split, first = parts[0].find_split(dataset), parts[0].record
        if split is None or not all(OUT_OF_FOLD in part.tables() for part in parts):
            raise IfonlyError("Its folds saved no out-of-fold predictions: pass out_of_fold to run.save.")
        oof = pd.concat([part.predictions(OUT_OF_FOLD) for part in parts])
        if sorted(oof[ID]) != sorted(split.train[ID]):
            raise IfonlyError("Its folds do not hold each training row once: use task.without_fold.")
        choices = _pool_choices(parts)
        predictions = Predictions(
            _average(parts, split, "dev", first.parameters | choices),
            _average(parts, split, "test", first.parameters | choices),
            choices,
            (split.train, split.train[[ID]].merge(oof, on=ID, how="left")),
        )
        record = replace(
            first,
            seconds=round(sum(part.record.seconds for part in parts), 1),
            needs={fold.name: fold.all_predictions_hash for fold in folds},
            is_pooled=True,
            **fields,
        )
        contents.append(prepare_contents(record, split, predictions))
    return contents


def _pool_choices(folds: Sequence[RunFolder]) -> dict[str, Any]:
    """Take the folds' mean threshold in log-odds, and of any other choice the commonest."""
    pooled: dict[str, Any] = {}
    for name in folds[0].record.choices:
        values: list[Any] = [fold.record.choices.get(name) for fold in folds]
        if name == "threshold" and None not in values:
            pooled[name] = float(average_predictions([values], "log_odds")[0])
        elif name != "members":
            pooled[name] = max(values, key=values.count)
    return pooled


def _average(folds: Sequence[RunFolder], split: Split, half: str, settings: dict[str, Any]) -> pd.DataFrame:
    tables = [fold.predictions(half) for fold in folds]
    if split.subtask == 2:
        beliefs = [average(row) for row in zip(*map(from_columns, tables), strict=True)]
        decoding = {
            name: settings[name] for name in ("no_consequent_threshold", "clean_up") if name in settings
        }
        return span_predictions(getattr(split, half)[SENTENCE], beliefs, **decoding)
    from ifonly.models.thresholds import label_predictions  # it loads scikit-learn, which is slow

    # A mean of log-odds stays on the scale of one fold's, so what is learned out of fold holds for it too.
    mean = average_predictions(pd.concat([table[PROBABILITY] for table in tables], axis=1), "log_odds")
    if all("threshold" in fold.record.choices for fold in folds):
        return label_predictions(mean, settings["threshold"])
    majority = average_predictions(pd.concat([table[PRED_LABEL] for table in tables], axis=1), "hard") > 0.5
    return label_predictions(mean, 0.5).assign(**{PRED_LABEL: majority.astype(int)})
