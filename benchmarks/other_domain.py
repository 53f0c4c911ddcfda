"""Score saved models on a labelled table of another kind of text, with and without their shortcuts.

python benchmarks/other_domain.py EN_valid.tsv outputs/survey/model my-model
"""

import argparse
from pathlib import Path

import pandas as pd

import ifonly
from ifonly.tables.labels import read_labelled_rows
from ifonly.task.scores import detection_scores


def report(model: Path, rows: pd.DataFrame) -> None:
    has_shortcuts = ifonly.load(model).uses_shortcuts
    for exact in (True, False) if has_shortcuts else (True,):
        found = ifonly.load(model, exact)(rows["sentence"], split=False, spans=False)
        scores = detection_scores(rows["gold_label"], [result.is_counterfactual for result in found])
        figures = ", ".join(f"{metric} {100 * value:.1f}" for metric, value in scores.items())
        print(f"{model}, {'exact' if exact else 'with shortcuts'}: {figures}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path, help="as for `ifonly train`; every row is scored")
    parser.add_argument("models", type=Path, nargs="+")
    options = parser.parse_args()
    rows = read_labelled_rows(options.table, spans=False).rows
    for model in options.models:
        report(model, rows)


if __name__ == "__main__":
    main()
