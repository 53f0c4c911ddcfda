"""Copy the models that `./run_all.sh shipped` trained into the package, and set their short cuts.

Git keeps every version of the weights, so commit them only when they are final. Then run
benchmarks/shipped.py, and put its figures in each model's card, which this script keeps as it is.
benchmarks/speed.py says whether the short cuts keep the findings in documents that they were not tuned on.
"""

import argparse
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.inference.record import SUBTASK_OF_PART, write_model, write_speed_record
from ifonly.runs.folders import RunFolder
from ifonly.runs.outputs import Outputs
from ifonly.task.dataset import Dataset, load_dataset
from ifonly.training.acceleration import accelerate, check_shortcuts

DESCRIPTION = "the SemEval-2020 Task 5 data and model-labelled ordinary text"
_MOST_CHANGED = 0.01


def ship(run: RunFolder, dataset: Dataset) -> None:
    target = places.SHIPPED / run.name
    by_subtask = {folder.record.subtask: folder for folder in run.per_subtask()}
    parts = {part: by_subtask[subtask].as_part() for part, subtask in SUBTASK_OF_PART.items()}
    write_model(target, parts, dataset.kind, DESCRIPTION)
    accelerate(target, print)
    set_shortcuts(target, dataset.splits[1].dev, by_subtask[1].record.choices.get("exit_below", 0))
    print(f"Wrote {places.shown(target)}")


def set_shortcuts(folder: Path, dev: pd.DataFrame, lowest_finding: float) -> None:
    """Allow the short cuts, unless they change the verdicts on `dev` too often.

    `lowest_finding` is the early exit's lowest probability for any finding in the tuning texts. Int8's error
    could take that finding a little lower, so the exit's threshold is half of it.
    """
    check = check_shortcuts(folder, dev, cues=True, exit_below=float(f"{lowest_finding / 2:.2g}"))
    is_kept = check["changed"] <= _MOST_CHANGED * check["flagged"]
    changed = f"on dev they change {check['changed']} verdicts, against {check['flagged']} findings"
    print(f"Short cuts {'kept' if is_kept else 'dropped'}: {changed}.")
    write_speed_record(folder, check if is_kept else None)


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
