"""How fast is the whole `ifonly predict` beside two baselines on the same weights, and what does that cost?

    python benchmarks/speed.py [MODEL] [--reviews EN_valid.tsv] [--prose DIR ...] [--only rates quality]

The three alternate, and each rate is the median of three runs. Measure them on an idle machine: on two cores
that takes up to an hour, and the quality 20 minutes or more.
Set IFONLY_PROSE to the prose, or let it be downloaded.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.exported import GraphDetector
from ifonly.inference.finder import Finder
from ifonly.inference.record import find_model, part_folder
from ifonly.inference.results import Results
from ifonly.runs import machine
from ifonly.tables.labels import read_labelled_rows
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.prose_documents import PROSE_LABELS, fetch_documents
from ifonly.task.scores import detection_scores, score

# A process's peak memory includes its parent's, so a small launcher starts the command.
_LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
_REPEATS = 3
_PIPELINE_SENTENCES, _ONNX_SENTENCES = 160, 600  # in each repeat, a baseline reads a new sample of this size
_ONE_SENTENCE = "If we had left earlier, we would have caught the train."
_FLAG_ALL = 1e-12  # at this threshold no sentence is skipped, and each gets its spans
_FAR_BELOW = 0.05  # int8 moves no finding to below this share of the threshold


def run_predict(model: Path, inputs: list[Path], scratch: Path) -> tuple[float, float, pd.DataFrame]:
    """Run a whole `ifonly predict`, with spans. Return its seconds, its peak megabytes and its findings."""
    output = scratch / "found.jsonl"
    arguments = ["-m", "ifonly", "predict", *inputs, "--model", model, "--output", output, "--force"]
    started = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", _LAUNCHER, sys.executable, *arguments])
    seconds = time.perf_counter() - started
    megabytes = int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return seconds, megabytes, pd.read_json(output, lines=True, dtype={"sentence": str})


def as_table(sentences: list[str], scratch: Path) -> list[Path]:
    pd.DataFrame({"sentence": sentences}).to_csv(scratch / "sentences.csv", index=False)
    return [scratch / "sentences.csv"]


def f1_of(rows: pd.DataFrame, verdicts: np.ndarray) -> str:
    return f"{100 * detection_scores(rows['gold_label'], verdicts)['f1']:.2f}"


def report_rates(model: Path, task_sentences: list[str], addresses: list[Path], scratch: Path) -> None:
    from baselines import Baselines  # it loads torch

    one = as_table([_ONE_SENTENCE], scratch)
    times = [run_predict(model, one, scratch)[0] for _ in range(_REPEATS)]
    print(f"One sentence: {statistics.median(times):.1f} s")
    baselines, rng = Baselines(model, scratch), random.Random(0)
    compared = {
        "transformers.pipeline": (baselines.pipeline, _PIPELINE_SENTENCES),
        "ONNX Runtime in int8": (baselines.onnx_runtime, _ONNX_SENTENCES),
    }
    for baseline, _ in compared.values():
        baseline([_ONE_SENTENCE])  # the first call is slower, and is not timed
    texts = {"The task's sentences": as_table(task_sentences, scratch), "The addresses": addresses}
    for title, inputs in texts.items():
        ours, theirs = [], {name: [] for name in compared}
        for _ in range(_REPEATS):
            seconds, peak, found = run_predict(model, inputs, scratch)
            ours.append(len(found) / seconds)
            for name, (baseline, size) in compared.items():
                sentences = rng.sample(found["sentence"].tolist(), min(size, len(found)))
                started = time.perf_counter()
                baseline(sentences)
                theirs[name].append(len(sentences) / (time.perf_counter() - started))
        print(f"\n{title}: {len(found):,}, peak {peak:,.0f} MB")
        print(f"  ifonly predict, with spans: {describe_rates(ours)}")
        for name, (_, size) in compared.items():
            ratio = f"ours is {statistics.median(ours) / statistics.median(theirs[name]):.1f} times that"
            print(f"  {name}, on {size} random ones each time: {describe_rates(theirs[name])}; {ratio}")


def describe_rates(rates: list[float]) -> str:
    return f"{statistics.median(rates):.1f} a second (from {min(rates):.1f} to {max(rates):.1f})"


def describe_differences(fast: Results, exact: Results) -> str:
    """Count the findings that the short cuts lose, add, or give other spans."""
    ours, theirs = (
        {row: result.offsets for row, result in enumerate(results) if result.is_counterfactual}
        for results in (fast, exact)
    )
    lost, added = len(theirs.keys() - ours.keys()), len(ours.keys() - theirs.keys())
    moved = sum(ours[row] != theirs[row] for row in ours.keys() & theirs.keys())
    share = (lost + added + moved) / max(len(theirs), 1)
    return f"of {len(theirs):,} findings, {lost} lost, {added} added, {moved} with other spans: {share:.1%}"


def fetch_genres(*parts: str) -> dict[str, list[Path]]:
    """Return the documents of these parts of the prose, by genre."""
    documents = pd.read_csv(PROSE_LABELS / "documents.csv")
    genres: dict[str, list[Path]] = {}
    for path in fetch_documents(*documents.loc[documents["part"].isin(parts), "document"]).values():
        genres.setdefault(path.parent.name, []).append(path)
    return genres


def report_quality(
    model: Path, tables: dict[str, pd.DataFrame], prose: dict[str, list[Path]], scratch: Path
) -> None:
    def read(sentences: pd.Series, threshold: float | None = None) -> list[Results]:
        return [Finder(model, exact, threshold)(sentences, split=False) for exact in (False, True)]

    print("\nWith the short cuts, and with --exact:")
    for title, rows in tables.items():
        if "gold_label" in rows:
            both = read(rows["sentence"])
            scores = (f1_of(rows, results.to_frame()["is_counterfactual"]) for results in both)
            print(f"  {title}: F1 {' and '.join(scores)}; {describe_differences(*both)}")
        else:
            both = read(rows["sentence"], _FLAG_ALL)
            matches = (f"{100 * score(2, rows, results.to_frame())['exact_match']:.2f}" for results in both)
            print(f"  {title}: exact match {' and '.join(matches)}; {describe_differences(*both)}")
    in_int8 = GraphDetector(assemble_if_needed(part_folder(model, "detector")), int8=True)
    for title, documents in prose.items():
        sentences = run_predict(model, documents, scratch)[2]["sentence"]
        # Reading every sentence in float32 would take three times as long, to find the same few.
        possible = sentences[in_int8.probabilities(sentences) >= _FAR_BELOW * in_int8.threshold]
        print(f"  {title}, {len(sentences):,} sentences: {describe_differences(*read(possible))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default="base", help="a shipped model, or a saved model's folder")
    parser.add_argument("--data", help="the task's files")
    parser.add_argument("--dev", action="store_true", help="use dev and the prose's tuning documents")
    parser.add_argument("--reviews", type=Path, help="EN_valid.tsv, of the Amazon counterfactual dataset")
    parser.add_argument("--prose", type=Path, nargs="+", default=[], help="more folders to compare on")
    parser.add_argument("--only", nargs="+", choices=["rates", "quality"], default=["rates", "quality"])
    options = parser.parse_args()
    os.environ["IFONLY_DEVICE"] = "cpu"
    sys.stdout.reconfigure(line_buffering=True)
    model, dataset = find_model(options.model), load_dataset(options.data)
    rows = {number: split.dev if options.dev else split.test for number, split in dataset.splits.items()}
    genres = fetch_genres("tune") if options.dev else fetch_genres("check", "final")
    addresses = genres["addresses"] if options.dev else list(fetch_documents("addresses/").values())
    print(f"{options.model}, on {machine.hardware()}")
    if options.dev:
        print("For tuning, dev replaces test, and the tuning documents for the rest of the prose.")
    with tempfile.TemporaryDirectory() as scratch:
        if "rates" in options.only:
            report_rates(model, rows[1]["sentence"].tolist(), addresses, Path(scratch))
        if "quality" in options.only:
            rows = rows if options.dev else load_test_labels(dataset)
            tables = {f"Subtask {number}": table for number, table in rows.items()}
            tables |= {"Reviews": read_labelled_rows(options.reviews).rows} if options.reviews else {}
            prose = genres | {folder.name: [folder] for folder in options.prose}
            report_quality(model, tables, prose, Path(scratch))


if __name__ == "__main__":
    main()
