"""Copy the models that `./run_all.sh shipped` trained into the package, and build their short cuts.

Git keeps every version of the weights, so commit them only when they are final. Then run
benchmarks/shipped.py, and put its figures in each model's card, which this script keeps as it is.
"""

import argparse
import dataclasses
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.files import staged_folder
from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.graphs import GraphDetector
from ifonly.inference.parts import JOINT
from ifonly.inference.record import DEFAULT_SHIPPED, SUBTASK_OF_PART, write_model, write_speed_record
from ifonly.runs.folders import RunFolder
from ifonly.runs.outputs import Outputs
from ifonly.task.dataset import Dataset, load_dataset
from ifonly.task.prose import labelled_prose, written_sentences
from ifonly.task.splits import has_copy, unseen_in
from ifonly.training.acceleration import accelerate, check_int8

DESCRIPTION = "the SemEval-2020 Task 5 data and model-labelled ordinary text"


def rows_for_short_cuts(dataset: Dataset) -> pd.DataFrame:
    """Gather every labelled sentence that may be trained on. Those of subtask 2 are all counterfactual."""
    splits = dataset.splits
    borrowed = unseen_in(splits[1], splits[2].train["sentence"]).to_frame().assign(gold_label=1)
    rows = pd.concat([splits[1].train, borrowed, labelled_prose("train"), written_sentences()])
    scored = pd.concat([part for split in splits.values() for part in (split.dev, split.test)])
    return rows[~has_copy(rows["sentence"], scored["sentence"])].reset_index(drop=True)


def ship(run: RunFolder, dataset: Dataset) -> None:
    target, dev = places.SHIPPED / run.name, dataset.splits[1].dev
    served = {folder.record.subtask: folder for folder in run.per_subtask()}
    with staged_folder(target) as draft:
        parts = {part: served[subtask].as_part() for part, subtask in SUBTASK_OF_PART.items()}
        write_model(draft, parts, dataset.kind, DESCRIPTION)
        if run.name == DEFAULT_SHIPPED:
            accelerate(draft, print, (rows_for_short_cuts(dataset), dev))
        else:
            # Whoever picks the large model wants its verdict on every sentence, so it has no student.
            accelerate(draft, print)
            exact = served[1].predictions("dev")["probability"].to_numpy()
            check = check_int8(GraphDetector(assemble_if_needed(draft / JOINT), int8=True), dev, exact)
            print(check)
            write_speed_record(draft, dataclasses.asdict(check) if check.agrees else None)
        if (target / "README.md").is_file():
            (draft / "README.md").write_bytes((target / "README.md").read_bytes())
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
