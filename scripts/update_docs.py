"""Rewrite the tables and plots in the README and the docs from outputs/reference/.

A table lies between the lines `<!-- table: NAME -->` and `<!-- end -->`. The comparison with the two papers
is defined in notebooks/12_report.ipynb, whose functions this script calls, so that the two always agree.
"""

import argparse
import json
import re
import sys
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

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
from ifonly.task.published import LEADERBOARD, Figure

PAGES = ("README.md", "docs/results.md", "docs/papers.md")
PROFILE_COLOURS = {"best": plots.BLUE, "quick": plots.ORANGE}
WINNERS = {1: "HIT-SCIR (winner)", 2: "BUT-FIT (winner)"}
LOWEST_F1_DRAWN = 86
# What we could not download, by the `backbone` or the `vectors` that the profile `paper` asks for.
UNAVAILABLE = re.compile("xlnet|albert-xxlarge|whole-word-masking|glove|word2vec")
DECODINGS = {
    "best_span": "ISCAS's decoding",
    "expected_f1": "Ours, by expected F1",
    "expected_f1_with_clean_up": "Ours, with the clean-up",
}

# A paper's row: its number, its figure, and our closest run's scores. See `replications` in the notebook.
Replication = tuple[int, Figure, dict[str, Any]]


def load_report() -> ModuleType:
    """Run the cells of 12_report that only define things, and return them as a module."""
    path, module = places.notebooks_dir() / "12_report.ipynb", ModuleType("report")
    for cell in json.loads(path.read_bytes())["cells"]:
        if "definitions" in cell["metadata"].get("tags", []):
            exec(compile("".join(cell["source"]), path.name, "exec"), vars(module))
    return module


report = load_report()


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


def measure(dataset: Dataset, labels: dict[int, pd.DataFrame]) -> Reference:
    found = {}
    for subtask, profile in product((1, 2), PROFILE_COLOURS):
        splits = dataset.every_split(subtask)
        folders = on_split(saved_runs(places.reference_dir() / profile), *splits)
        rows = results.score_runs(folders, splits, labels[subtask])
        found[profile, subtask] = Measured(rows, to_submit(folders, splits).name)
    return found


def headline(reference: Reference) -> pd.DataFrame:
    rows = []
    for profile in PROFILE_COLOURS:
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


def unavailable_rows() -> set[str]:
    """Name the papers' rows whose run in `paper`, or a run that it needs, has weights that we lack."""
    runs = {run.name: run for run in list_all_runs(load_profile("paper"))}
    return {
        run.paper_row
        for run in runs.values()
        for need in with_needs([run], runs.get)
        if UNAVAILABLE.search(need.parameters.get("backbone") or need.parameters.get("vectors") or "")
    } - {""}


def count_rows(replicated: list[Replication]) -> str:
    as_published = [figure.system for _, figure, ours in replicated if ours and not ours["substitute"]]
    substituted = [figure.system for _, figure, ours in replicated if ours.get("substitute")]
    unavailable = unavailable_rows() - {*as_published}
    return (
        f"Of the {len(replicated)} rows in the two papers' tables, {len(as_published)} were run as published "
        f"and {len(substituted)} with a substitute; {len(unavailable)} of the rows could not be run as "
        "published, because we could not download XLNet, ALBERT-xxlarge, BERT with whole-word masking, or "
        "the full GloVe and word2vec vectors."
    )


def decodings(span_runs: dict[str, RunFolder]) -> pd.DataFrame:
    """Tabulate the dev scores that notebook 09 stores for each way to decode one run's weights."""

    def scores(run: RunFolder, decoding: str) -> str:
        return " / ".join(
            f"{100 * run.record.choices[f'{decoding}_dev_{metric}']:.1f}" for metric in ("f1", "exact_match")
        )

    return pd.DataFrame(
        {"Run": f"`{name}`", **{label: scores(run, decoding) for decoding, label in DECODINGS.items()}}
        for name, run in span_runs.items()
        if "best_span_dev_f1" in run.record.choices
    )


def draw(reference: Reference, replicated: list[Replication], folder: Path) -> None:
    report.plot_replications(replicated).savefig(folder / "papers.png", dpi=100)
    figure, panels = plots.canvas(2, width=9, height=3.8)
    for (subtask, task), axes in zip({1: "detection", 2: "spans"}.items(), panels, strict=True):
        title = f"Subtask {subtask}, {task}: F1 on test"
        ours = pd.concat(
            reference[profile, subtask].submission.assign(name=f"ifonly, {profile}")
            for profile in PROFILE_COLOURS
        )
        report.plot_ranking(ours, subtask, title).savefig(folder / f"subtask{subtask}.png", dpi=110)
        draw_against_time(axes, reference, subtask)
        axes.set_title(title)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(folder / "time.png", dpi=110)


def draw_against_time(axes: Axes, reference: Reference, subtask: int) -> None:
    """The times are the profiles' estimates for one machine, since the records are from several."""
    for profile, colour in PROFILE_COLOURS.items():
        runs = {run.name: run for run in list_all_runs(load_profile(profile))}
        costs = {
            name: sum(need.minutes for need in with_needs([run], runs.get)) for name, run in runs.items()
        }
        measured = reference[profile, subtask]
        rows = measured.rows[measured.rows["f1"] >= LOWEST_F1_DRAWN]
        rows = rows.assign(minutes=rows["name"].map(costs))
        submitted = rows[rows["name"] == measured.submitted]
        axes.plot(rows["minutes"], rows["f1"], "o", color=colour, alpha=0.6, label=profile)
        axes.plot(submitted["minutes"], submitted["f1"], "*", color=colour, markersize=15, zorder=3)
        # best's joint adapters lie close together, so they share one label.
        labels = rows["name"].str.replace(r"large-.*", "joint adapters", regex=True)
        for label, point in rows.groupby(labels)[["minutes", "f1"]].min().iterrows():
            axes.annotate(label, point, (0, -14), textcoords="offset points", ha="center", size=8)
    axes.axhline(winners_f1(subtask), color="black", linestyle="--", linewidth=1, label="the winner")
    axes.set(xscale="log", xlabel="estimated minutes on two cores with bfloat16", ylabel="F1 (%)")
    axes.set_xticks([5, 10, 30, 100, 300], ["5", "10", "30", "100", "300"])
    axes.margins(x=0.16, y=0.1)


def make_blocks(dataset: Dataset, plots_folder: Path) -> dict[str, str]:
    """Draw the plots, and return the text of each block by its name."""
    labels = load_test_labels(dataset)
    splits = {subtask: dataset.every_split(subtask) for subtask in dataset.splits}
    known = {subtask: report.open_runs(splits[subtask]) for subtask in splits}
    reference, replicated = measure(dataset, labels), report.replications(known, splits, labels)
    draw(reference, replicated, plots_folder)
    tables = {
        "headline": headline(reference),
        "claims": report.claims_table(known, labels),
        "decodings": decodings(known[2]),
        "spans": comparisons.span_table(dataset.splits[2]),
        **comparisons.detection_tables(dataset.splits[1]),
    }
    for subtask, split in dataset.splits.items():
        tables[f"papers-{subtask}"] = report.papers_table(replicated, subtask)
        tables[f"ingredients-{subtask}"] = ingredients.recipes(split)
    return {"papers": count_rows(replicated)} | {name: markdown(rows) for name, rows in tables.items()}


def fill_blocks(page: str, blocks: dict[str, str]) -> str:
    return re.sub(
        r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}{blocks[match[2]]}\n{match[3]}",
        page,
        flags=re.DOTALL,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the task's files, with their test labels")
    parser.add_argument("--check", action="store_true", help="change nothing; fail if a page is out of date")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:  # --check draws the plots too, but does not keep them
        plots_folder = Path(scratch) if arguments.check else places.home() / "docs"
        blocks = make_blocks(load_dataset(arguments.data), plots_folder)
    stale = []
    for page in PAGES:
        path = places.home() / page
        old = path.read_text(encoding="utf-8")
        if (new := fill_blocks(old, blocks)) != old:
            stale.append(page)
            if not arguments.check:
                path.write_text(new, encoding="utf-8")
    print(f"{'Out of date' if arguments.check else 'Rewritten'}: {', '.join(stale) or 'nothing'}")
    return int(arguments.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
