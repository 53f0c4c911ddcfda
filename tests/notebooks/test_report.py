"""The report's comparisons, and scripts/update_docs.py, which puts them in the docs."""

import dataclasses
import importlib
from pathlib import Path

import pandas as pd
import pytest
from helpers.notebook_cells import definitions

from ifonly import places
from ifonly.runs.folders import RunFolder, RunRecord
from ifonly.runs.plan import list_all_runs
from ifonly.runs.profiles import load_profile
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.published import PAPER_ROW_BY_NAME, PAPER_ROWS

CPU, GPU = "2 cores of X; CPU in bfloat16", "2 cores of X; NVIDIA T4 in float16"


@pytest.fixture(scope="module")
def report():
    return definitions("12_report")


@pytest.fixture
def update_docs(monkeypatch):
    monkeypatch.syspath_prepend(places.home() / "scripts")
    return importlib.import_module("update_docs")


def timed(name, hardware, members=()):
    return RunFolder(Path(name), RunRecord("any", hardware=hardware, choices={"members": list(members)}))


def as_run_of_paper(folder):
    return dataclasses.replace(folder, record=dataclasses.replace(folder.record, substitute=""))


def test_times_are_compared_only_on_like_hardware(report):
    folders = [
        *(timed(name, CPU) for name in ("first", "second")),
        timed("on-gpu", GPU),
        timed("svm", "2 cores of X"),
        timed("svm-elsewhere", "8 cores of Y"),
        timed("vote", "2 cores of X", ["first", "svm"]),
        timed("mixed-vote", "2 cores of X", ["first", "on-gpu"]),
    ]
    assert report.on_like_hardware(folders) == (CPU, ["first", "second", "svm", "vote"])


def test_a_run_that_shared_its_gpu_or_was_made_elsewhere_has_no_time_to_compare(report):
    folders = [timed(name, f"{GPU}; shared with other runs") for name in "ab"] + [timed("added", "")]
    assert report.on_like_hardware(folders) == ("", [])
    assert report.on_like_hardware([*folders, timed("alone", GPU)]) == (GPU, ["alone"])


def test_a_far_lower_entry_of_the_leaderboard_is_named_and_not_drawn(report):
    ours = pd.DataFrame([{"name": "ours", "f1": 90.0, "f1_low": 88.0, "f1_high": 92.0}])
    [axes] = report.plot_ranking(ours, 1, "Ranking").axes
    assert axes.get_xlim()[0] > 85 and "Organisers' baseline 19.7" in axes.get_xlabel()


@pytest.mark.parametrize(
    ("low", "high", "claimed", "expected"),
    [
        (0.5, 2, (), "holds"),
        (0.5, 3.5, (3, 4), "holds"),
        (0.5, 2, (3, 4), "a gain, but less than claimed"),
        (-1, 2, (3, 4), "no clear gain, and less than claimed"),
        (-1, 2, (0.5,), "cannot tell"),
        (-2, -1, (2.5,), "the opposite holds"),
    ],
)
def test_a_verdict_follows_from_the_interval(report, low, high, claimed, expected):
    assert report.verdict(low, high, claimed) == expected


def test_every_claim_has_a_pair_of_runs_in_the_profiles_and_one_in_the_reference(report):
    listed = {
        f"{profile}/{run.name}"
        for profile in ("paper", "survey", "ingredients")
        for run in list_all_runs(load_profile(profile))
    }
    for claim in report.CLAIMS:
        pairs = [pair[:2] for pair in claim.pairs if listed.issuperset(pair[:2])]
        assert any(all((places.reference_dir() / name).is_dir() for name in pair) for pair in pairs), claim


def test_a_run_of_paper_takes_the_place_of_its_substitute(report, task_data):
    dataset = load_dataset(task_data)
    splits, labels = dataset.every_split(2), load_test_labels(dataset)
    known = {name: run for name, run in report.open_runs(splits).items() if not name.startswith("paper/")}
    figure = PAPER_ROW_BY_NAME["ISCAS: BERT-base-cased, name"]

    def results():
        ours = report.replicate(figure, known, splits, labels[2])
        claims = report.claims_table({1: {}, 2: known}, labels)
        return report.papers_table([(1, figure, ours)], 2).iloc[0], claims.iloc[0]

    row, claim = results()
    assert pd.isna(row["Ours, as published"]) and row["What is substituted"] == "fast recipe"
    assert "fast recipe" in claim["Substitute"]
    for name in ("iscas-qa-bert-cased-name", "iscas-qa-bert-cased-definition"):
        known[f"paper/{name}"] = as_run_of_paper(known[f"survey/{name}"])
    new_row, claim = results()
    assert new_row["Ours, as published"] == row["Our closest substitute"]
    assert pd.isna(new_row["Our closest substitute"]) and claim["Substitute"] == "none"


def test_a_run_on_another_split_is_not_as_published(report, task_data):
    dataset = load_dataset(task_data)
    splits, labels = dataset.every_split(1), load_test_labels(dataset)
    known, figure = report.open_runs(splits), PAPER_ROW_BY_NAME["IITK-RSA: organisers' baseline"]
    name = "survey/iitk-baseline+split=frozen"
    closest, frozen = (
        report.replicate(figure, runs, splits, labels[1]) for runs in (known, {name: known[name]})
    )
    assert (closest["on"], closest["substitute"]) == ("75/25", "")
    assert (frozen["on"], frozen["substitute"]) == ("test", "our split")


def test_the_readme_counts_a_row_as_unavailable_until_it_is_run_as_published(update_docs):
    def sentence(as_published):
        ours = {row: {"substitute": "" if row.system == as_published else "smaller"} for row in PAPER_ROWS}
        return update_docs.count_rows([(0, row, scores) for row, scores in ours.items()])

    assert "1 were run as published and 32 with a substitute; 13 of" in sentence("IITK-RSA: BERT-large")
    assert "1 were run as published and 32 with a substitute; 12 of" in sentence("IITK-RSA: XLNet-large")
