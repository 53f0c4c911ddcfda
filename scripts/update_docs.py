"""Rewrite the tables and plots in the README and the docs from outputs/reference/.

A table lies between the lines `<!-- table: NAME -->` and `<!-- end -->`.
"""

import argparse
import re
import sys

import pandas as pd

from ifonly import places
from ifonly.data.dataset import Dataset, load_dataset, load_test_labels
from ifonly.evaluation import plots
from ifonly.evaluation.published import IITK_SPLIT, LEADERBOARD, PAPER_ROWS
from ifonly.runs import results
from ifonly.runs.folders import to_submit
from ifonly.runs.reference import saved_runs

PAGES = ("README.md", "docs/results.md", "docs/papers.md")


def markdown(rows: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.1f}" if isinstance(value, float) else str(value)

    lines = [
        rows.columns,
        ["---"] * len(rows.columns),
        *(map(cell, row) for row in rows.itertuples(index=False)),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def measured(dataset: Dataset, profile: str, subtask: int) -> tuple[pd.DataFrame, str]:
    """The profile's runs with their scores, and the name of the one that it submits."""
    folders = [run for run in saved_runs(places.reference_dir() / profile) if run.record.subtask == subtask]
    splits = dataset.every_split(subtask)
    return results.measure(folders, splits, load_test_labels(dataset)[subtask]), to_submit(
        folders, splits
    ).name


def headline(quick: dict[int, tuple[pd.DataFrame, str]]) -> pd.DataFrame:
    detection, spans = (
        results.runs_table(rows[rows["name"] == name], "test").iloc[0] for rows, name in quick.values()
    )
    rows = [
        ("**ifonly, `quick`** (95% interval)", detection["test F1"], spans["test F1"], spans["exact match"])
    ]
    for label, first, second in [
        ("Winners (HIT-SCIR; BUT-FIT)", "HIT-SCIR (winner)", "BUT-FIT (winner)"),
        *((name,) * 3 for name in ("ISCAS", "IITK-RSA", "Organisers' baseline")),
    ]:
        published = {(figure.subtask, figure.system): figure for figure in LEADERBOARD}
        rows.append(
            (label, published[1, first].f1, published[2, second].f1, published[2, second].exact_match)
        )
    return pd.DataFrame(rows, columns=["Official test sets", "Subtask 1 F1", "Subtask 2 F1", "Exact match"])


def beside_papers(survey: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for figure in [figure for figure in PAPER_ROWS if figure.subtask == 1]:
        ours = survey[survey["paper_row"] == figure.system]
        theirs = f"{figure.f1:.1f} on {'75/25' if figure.split == IITK_SPLIT else 'test'}"
        groups = ours.groupby("substitute")["beside_paper"].agg(", ".join).items()
        rows += [(figure.system, theirs, scores, substitute) for substitute, scores in groups]
        rows += [(figure.system, theirs, "not run yet", "")] if ours.empty else []
    return pd.DataFrame(rows, columns=["System", "The paper's F1", "Our F1", "Our substitutes"])


def beside_papers_spans(survey: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for figure in [figure for figure in PAPER_ROWS if figure.subtask == 2]:
        ours = survey[survey["paper_row"] == figure.system]
        theirs = f"{figure.f1:.1f} / {figure.exact_match:.1f}"
        for its in ours.itertuples():
            rows.append((figure.system, theirs, f"{its.f1:.1f} / {its.exact_match:.1f}", its.substitute))
        rows += [(figure.system, theirs, "not run yet", "")] if ours.empty else []
    return pd.DataFrame(rows, columns=["System", "The paper's F1 / exact match", "Ours", "Our substitutes"])


def tables(dataset: Dataset) -> dict[str, pd.DataFrame]:
    quick = {subtask: measured(dataset, "quick", subtask) for subtask in (1, 2)}
    survey, _ = measured(dataset, "survey", 1)
    others = results.runs_table(survey[(survey["paper_row"] == "") & survey["is_frozen"]], "test")
    spans, _ = measured(dataset, "survey", 2)
    other_spans = results.runs_table(spans[spans["paper_row"] == ""], "test")
    return {
        "headline": headline(quick),
        **{f"quick-{subtask}": results.runs_table(rows, "test") for subtask, (rows, _) in quick.items()},
        "papers-1": beside_papers(survey),
        "papers-2": beside_papers_spans(spans),
        "survey-2": other_spans.drop(columns=["method", "precision", "recall"]),
        "survey-1": others.drop(columns=["method", "precision", "recall"]),
    }


def draw(dataset: Dataset) -> None:
    for subtask, task in {1: "detection", 2: "spans"}.items():
        rows = results.beside_leaderboard(measured(dataset, "quick", subtask)[0], subtask, is_comparable=True)
        figure = plots.ranking(rows, f"Subtask {subtask}, {task}: F1 on test")
        figure.savefig(places.home() / "docs" / f"subtask{subtask}.png", dpi=110)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the task's files, with their test labels")
    parser.add_argument("--check", action="store_true", help="change nothing; fail if a page is out of date")
    arguments = parser.parse_args()
    dataset = load_dataset(arguments.data)
    by_name, stale = tables(dataset), []
    if not arguments.check:
        draw(dataset)
    for page in PAGES:
        path = places.home() / page
        old = path.read_text(encoding="utf-8")
        new = re.sub(
            r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)",
            lambda match: f"{match[1]}{markdown(by_name[match[2]])}\n{match[3]}",
            old,
            flags=re.DOTALL,
        )
        if new != old:
            stale.append(page)
            if not arguments.check:
                path.write_text(new, encoding="utf-8")
    print(f"{'Out of date' if arguments.check else 'Rewritten'}: {', '.join(stale) or 'nothing'}")
    return int(arguments.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
