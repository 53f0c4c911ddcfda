"""Rewrite the tables and plots in the README and the docs from outputs/reference/.

A table lies between the lines `<!-- table: NAME -->` and `<!-- end -->`.
"""

import argparse
import re
import sys
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import comparisons
import ingredients
import pandas as pd
from matplotlib.axes import Axes

from ifonly import places
from ifonly.runs import results
from ifonly.runs.folders import RunFolder, on_split, to_submit
from ifonly.runs.plan import list_all_runs
from ifonly.runs.profiles import load_profile, with_needs
from ifonly.runs.reference import saved_runs
from ifonly.show import plots
from ifonly.task.dataset import Dataset, load_dataset, load_test_labels
from ifonly.task.published import IITK_SPLIT, LEADERBOARD, PAPER_ROW_BY_NAME, PAPER_ROWS
from ifonly.task.splits import Split

PAGES = ("README.md", "docs/results.md", "docs/papers.md")
PROFILE_COLOURS = {"quick": plots.ORANGE, "survey": plots.GREY, "best": plots.BLUE}
WINNERS = {1: "HIT-SCIR (winner)", 2: "BUT-FIT (winner)"}
HEADLINE_PROFILES = ("best", "quick")
LOWEST_F1_DRAWN = 80


def markdown(rows: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.1f}" if isinstance(value, float) else str(value)

    lines = [
        rows.columns,
        ["---"] * len(rows.columns),
        *(map(cell, row) for row in rows.itertuples(index=False)),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@dataclass(frozen=True)
class Measured:
    """A profile's runs of one subtask."""

    rows: pd.DataFrame
    submitted: str

    @property
    def submission(self) -> pd.DataFrame:
        return self.rows[self.rows["name"] == self.submitted]


Reference = dict[tuple[str, int], Measured]


def precision_and_recall(run: RunFolder, splits: list[Split], test_labels: pd.DataFrame) -> str:
    """If the run replicates a paper's row, score it on rows like those of the paper's figure."""
    figure = PAPER_ROW_BY_NAME.get(run.record.paper_row)
    if figure is None or figure.subtask != run.record.subtask:  # a joint run serves the other subtask too
        return ""
    split = results.split_of(run, splits)
    quarter = None if split is splits[0] else split.dev
    scores = figure.score_run(run.predictions, test_labels, quarter)
    return "{precision:.1f} / {recall:.1f}".format(**scores)


def measure(dataset: Dataset) -> Reference:
    labels, found = load_test_labels(dataset), {}
    for profile, subtask in product(PROFILE_COLOURS, (1, 2)):
        splits = dataset.every_split(subtask)
        folders = on_split(saved_runs(places.reference_dir() / profile), *splits)
        rows = results.score_runs(folders, splits, labels[subtask])
        like_paper = {run.name: precision_and_recall(run, splits, labels[subtask]) for run in folders}
        rows["precision_and_recall"] = rows["name"].map(like_paper)
        found[profile, subtask] = Measured(rows, to_submit(folders, splits).name)
    return found


def headline(reference: Reference) -> pd.DataFrame:
    rows = []
    for profile in HEADLINE_PROFILES:
        detection, spans = (
            results.runs_table(reference[profile, subtask].submission, "test").iloc[0] for subtask in (1, 2)
        )
        rows.append(
            (f"**ifonly, `{profile}`**", detection["test F1"], spans["test F1"], spans["exact match"])
        )
    published = {(figure.subtask, figure.system): figure for figure in LEADERBOARD}
    for label, first, second in [
        ("Winners (HIT-SCIR; BUT-FIT)", *WINNERS.values()),
        *((name,) * 3 for name in ("ISCAS", "IITK-RSA", "Organisers' baseline")),
    ]:
        rows.append(
            (label, published[1, first].f1, published[2, second].f1, published[2, second].exact_match)
        )
    return pd.DataFrame(rows, columns=["Official test sets", "Subtask 1 F1", "Subtask 2 F1", "Exact match"])


def winners_f1(subtask: int) -> float:
    return next(row.f1 for row in LEADERBOARD if (row.subtask, row.system) == (subtask, WINNERS[subtask]))


def beside_papers(runs: pd.DataFrame, subtask: int) -> pd.DataFrame:
    rows = []
    for figure in [figure for figure in PAPER_ROWS if figure.subtask == subtask]:
        ours = runs[runs["paper_row"] == figure.system]
        if subtask == 1:
            theirs = f"{figure.f1:.1f} on {'75/25' if figure.split == IITK_SPLIT else 'test'}"
            scores = ours["beside_paper"]
        else:
            theirs = f"{figure.f1:.1f} / {figure.exact_match:.1f}"
            scores = ours["f1"].map("{:.1f} / ".format) + ours["exact_match"].map("{:.1f}".format)
        their_pair = f"{figure.precision:.1f} / {figure.recall:.1f}"
        for substitute, group in ours.assign(scores=scores).groupby("substitute"):
            our_scores, our_pairs = (", ".join(group[name]) for name in ("scores", "precision_and_recall"))
            rows.append((figure.system, theirs, our_scores, their_pair, our_pairs, substitute))
    metrics = "F1" if subtask == 1 else "F1 / exact match"
    columns = [f"The paper's {metrics}", "Ours", "The paper's precision / recall", "Our precision / recall"]
    return pd.DataFrame(rows, columns=["System", *columns, "Our substitutes"])


def tables(dataset: Dataset, reference: Reference) -> dict[str, pd.DataFrame]:
    found = {"headline": headline(reference), **comparisons.detection_tables(dataset.splits[1])}
    found["spans"] = comparisons.span_table(dataset.splits[2])
    for subtask, split in dataset.splits.items():
        ours = pd.concat(reference[profile, subtask].rows for profile in ("survey", "best"))
        found[f"papers-{subtask}"] = beside_papers(ours, subtask)
        found[f"ingredients-{subtask}"] = ingredients.recipes(split)
    return found


def beside_leaderboard(ours: pd.DataFrame, subtask: int) -> pd.DataFrame:
    ours = ours.rename(columns={"f1_low": "low", "f1_high": "high"}).assign(is_ours=True)
    leaders = pd.DataFrame(figure for figure in LEADERBOARD if figure.subtask == subtask)
    return pd.concat([ours, leaders.assign(name=leaders["system"], is_ours=False)])


def draw(reference: Reference, folder: Path) -> None:
    figure, panels = plots.canvas(2, width=9, height=3.8)
    for (subtask, task), axes in zip({1: "detection", 2: "spans"}.items(), panels, strict=True):
        title = f"Subtask {subtask}, {task}: F1 on test"
        ours = pd.concat(
            reference[profile, subtask].submission.assign(name=f"ifonly, {profile}")
            for profile in HEADLINE_PROFILES
        )
        ranking = plots.ranking(beside_leaderboard(ours, subtask), title)
        ranking.savefig(folder / f"subtask{subtask}.png", dpi=110)
        draw_against_time(axes, reference, subtask)
        axes.set_title(title)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(folder / "time.png", dpi=110)


def draw_against_time(axes: Axes, reference: Reference, subtask: int) -> None:
    """The time is each profile's estimate, since the runs were made on different machines."""
    for profile, colour in PROFILE_COLOURS.items():
        runs, measured = (
            {run.name: run for run in list_all_runs(load_profile(profile))},
            reference[profile, subtask],
        )
        rows = measured.rows[measured.rows["f1"] >= LOWEST_F1_DRAWN]
        costs = {
            name: sum(need.minutes for need in with_needs([run], runs.get)) for name, run in runs.items()
        }
        minutes = rows["name"].map(costs)
        axes.plot(minutes, rows["f1"], "o", color=colour, alpha=0.45, label=profile)
        is_submitted = rows["name"] == measured.submitted
        axes.plot(minutes[is_submitted], rows["f1"][is_submitted], "*", color=colour, markersize=15, zorder=3)
    axes.axhline(winners_f1(subtask), color="black", linestyle="--", linewidth=1, label="the winner")
    axes.set(xscale="log", xlabel="estimated minutes on two cores with bfloat16", ylabel="F1 (%)")
    axes.set_xticks([5, 10, 30, 100, 300, 1000], ["5", "10", "30", "100", "300", "1,000"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the task's files, with their test labels")
    parser.add_argument("--check", action="store_true", help="change nothing; fail if a page is out of date")
    arguments = parser.parse_args()
    dataset = load_dataset(arguments.data)
    reference = measure(dataset)
    by_name, stale = tables(dataset, reference), []
    with tempfile.TemporaryDirectory() as scratch:  # --check draws the plots too, but does not keep them
        draw(reference, Path(scratch) if arguments.check else places.home() / "docs")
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
