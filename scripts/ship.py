"""Copy the models that `./run_all.sh shipped` trained into the package, and set their short cuts.

Git keeps every version of the weights, so commit them only when they are final. Then run
benchmarks/shipped.py, and put its figures in each model's card, which this script keeps as it is.
benchmarks/speed.py says whether the short cuts keep the findings in documents that they were not tuned on.
"""

import argparse
from pathlib import Path

import pandas as pd

from ifonly import places, task
from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.exported import GraphDetector
from ifonly.inference.parts import EXIT_GRAPH
from ifonly.inference.record import (
    DEFAULT_SHIPPED,
    SUBTASK_OF_PART,
    part_folder,
    write_model,
    write_speed_record,
)
from ifonly.inference.shortcuts import has_any_cue
from ifonly.runs.folders import RunFolder
from ifonly.runs.outputs import Outputs
from ifonly.task.dataset import Dataset, load_dataset
from ifonly.text.sentences import split_text
from ifonly.training.acceleration import accelerate, check_shortcuts

DESCRIPTION = "the SemEval-2020 Task 5 data and model-labelled ordinary text"
_MOST_CHANGED = 0.01
# Other kinds of text have findings below the lowest one here, so the exit's threshold is this share of it.
_EXIT_MARGIN = 0.5


def load_tuning_sentences(dataset: Dataset) -> list[str]:
    """Return the sentences of both dev sets and of the prose's tuning documents, which no model trains on."""
    documents = pd.read_csv(task.PROSE_LABELS / "documents.csv").query("part == 'tune'")
    texts = (path.read_text("utf-8") for path in task.fetch_documents(*documents["document"]).values())
    prose = [sentence.text for text in texts for sentence in split_text(text)]
    return prose + [sentence for split in dataset.splits.values() for sentence in split.dev["sentence"]]


def choose_exit(model: Path, sentences: list[str]) -> float:
    """Return a threshold for the early exit that is well below every finding's, or 0 without an exit."""
    part = assemble_if_needed(part_folder(model, "detector"))
    whole, early = (GraphDetector(part, int8=True, exit_below=below) for below in (0, 1))
    if not (part / EXIT_GRAPH).is_file():
        return 0
    cued = pd.Series(filter(has_any_cue, sentences))
    findings = cued[whole.probabilities(cued) >= whole.threshold]
    below = float(f"{_EXIT_MARGIN * early.probabilities(findings).min():.2g}")
    print(f"The early exit's threshold is {below}, from {len(findings):,} findings.")
    return below


def ship(run: RunFolder, dataset: Dataset) -> None:
    target = places.SHIPPED / run.name
    by_subtask = {folder.record.subtask: folder for folder in run.per_subtask()}
    parts = {part: by_subtask[subtask].as_part() for part, subtask in SUBTASK_OF_PART.items()}
    write_model(target, parts, dataset.kind, DESCRIPTION)
    accelerate(target, print)
    other = {}
    # Whoever picks the large model wants its verdict on every sentence, with a cue or without.
    if run.name == DEFAULT_SHIPPED:
        other = {"cues": True, "exit_below": choose_exit(target, load_tuning_sentences(dataset))}
    check = check_shortcuts(target, dataset.splits[1].dev, **other)
    is_kept = check["changed"] <= _MOST_CHANGED * check["flagged"]
    changed = f"on dev they change {check['changed']} verdicts, against {check['flagged']} findings"
    print(f"Short cuts {'kept' if is_kept else 'dropped'}: {changed}.")
    write_speed_record(target, check if is_kept else None)
    print(f"Wrote {places.shown(target)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=["base", "large"], help="the models to ship")
    parser.add_argument("--out", type=Path, default=places.outputs_dir(), help="where the profile wrote")
    parser.add_argument("--data", help="the task's files")
    options = parser.parse_args()
    runs = {run.name: run for run in Outputs(options.out / "shipped").folders()}
    if missing := [name for name in options.names if name not in runs or not runs[name].weights.is_dir()]:
        parser.error(f"Train {missing[0]} first: ./run_all.sh shipped --force --only {missing[0]}")
    dataset = load_dataset(options.data)
    if dataset.kind != "task":
        parser.error(f"The shipped models are checked on the task's data, not on {dataset.description}.")
    for name in options.names:
        ship(runs[name], dataset)


if __name__ == "__main__":
    main()
