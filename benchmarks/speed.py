"""How fast is the whole `ifonly predict` beside two baselines on the same weights, and what does that cost?

    python benchmarks/speed.py [MODEL] [--reviews EN_valid.tsv] [--prose DIR ...] [--only rates quality]

Measure the rates on an idle machine. The addresses need the prose: set IFONLY_PROSE, or let it be downloaded.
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

from ifonly.corpus.labels import read_labelled_rows
from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.finder import Finder
from ifonly.inference.graphs import GraphDetector
from ifonly.inference.record import find_model, part_folder
from ifonly.runs import machine
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.prose import fetch_documents
from ifonly.task.scores import detection_scores, score

# A process counts its parent's memory in its own peak, so a small one in between starts the command.
_LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
_PIPELINE_SENTENCES, _PEER_SENTENCES = 640, 3000  # the baselines are timed on random parts of these sizes
_FLAG_ALL = 1e-12  # at this threshold no sentence is stopped, and each gets its spans
_FAR_BELOW = 0.005  # int8 moves no sentence from above the threshold to below this probability


def command(model: Path, inputs: list[Path], scratch: Path) -> tuple[float, float, pd.DataFrame]:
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


def report_rates(model: Path, rows: pd.DataFrame, addresses: list[Path], scratch: Path) -> None:
    from baselines import Baselines  # it loads torch

    sentences = rows["sentence"].tolist()
    one = as_table(["If we had left earlier, we would have caught the train."], scratch)
    print(f"One sentence: {statistics.median(command(model, one, scratch)[0] for _ in range(3)):.1f} s")
    seconds, peak, _ = command(model, as_table(sentences[::10], scratch), scratch)
    print(f"A tenth of the task's sentences: {seconds:.1f} s, peak {peak:,.0f} MB")
    seconds, peak, found = command(model, addresses[::10], scratch)
    print(f"A tenth of the addresses: {len(found):,} in {seconds:.1f} s, peak {peak:,.0f} MB")
    baselines = Baselines(model, scratch)
    for title, inputs in (
        ("The task's sentences", as_table(sentences, scratch)),
        ("The addresses", addresses),
    ):
        seconds, peak, found = command(model, inputs, scratch)
        is_task, rate = inputs is not addresses, len(found) / seconds
        print(f"\n{title}: {len(found):,} in {seconds:.1f} s, peak {peak:,.0f} MB")
        quality = f", F1 {f1_of(rows, found['is_counterfactual'])}" if is_task else ""
        print(f"  ifonly predict, with spans: {rate:.1f} a second{quality}")
        for name, baseline, size in (
            ("transformers.pipeline", baselines.pipeline, _PIPELINE_SENTENCES),
            ("ONNX Runtime in int8", baselines.peer, len(found) if is_task else _PEER_SENTENCES),
        ):
            part = random.Random(0).sample(range(len(found)), min(size, len(found)))
            started = time.perf_counter()
            verdicts = baseline(found["sentence"].iloc[part].tolist())
            theirs = len(part) / (time.perf_counter() - started)
            quality = f", F1 {f1_of(rows.iloc[part], verdicts)}" if is_task else ""
            ratio = f"ours is {rate / theirs:.1f} times that"
            print(f"  {name}, on {len(part):,}: {theirs:.1f} a second{quality}; {ratio}")


def report_quality(
    model: Path, tables: dict[str, pd.DataFrame], prose: dict[str, list[Path]], scratch: Path
) -> None:
    def read(sentences: pd.Series, exact: bool, threshold: float | None = None) -> pd.DataFrame:
        return Finder(model, exact, threshold)(sentences, split=False).to_frame()

    print("\nWith the short cuts, and with --exact:")
    for title, rows in tables.items():
        if "gold_label" in rows:
            fast, exact = (read(rows["sentence"], exact)["is_counterfactual"] for exact in (False, True))
            changed = f"{(fast != exact).sum()} verdicts differ"
            print(f"  {title}: F1 {f1_of(rows, fast)} and {f1_of(rows, exact)}; {changed}")
        else:
            found = (read(rows["sentence"], exact, _FLAG_ALL) for exact in (False, True))
            matches = (f"{100 * score(2, rows, spans)['exact_match']:.2f}" for spans in found)
            print(f"  {title}: exact match {' and '.join(matches)}")
    for title, documents in prose.items():
        sentences = command(model, documents, scratch)[2]["sentence"]
        # Reading every sentence in float32 would take three times as long, to find the same few.
        in_int8 = GraphDetector(assemble_if_needed(part_folder(model, "detector")), int8=True)
        possible = sentences[in_int8.probabilities(sentences) >= _FAR_BELOW]
        fast, exact = (read(possible, exact)["is_counterfactual"] for exact in (False, True))
        print(f"  {title}: {(fast != exact).sum()} verdicts differ, where --exact has {exact.sum()} findings")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default="base", help="a shipped model, or a saved model's folder")
    parser.add_argument("--data", help="the task's files")
    parser.add_argument("--dev", action="store_true", help="use dev and a novel: for tuning")
    parser.add_argument("--reviews", type=Path, help="EN_valid.tsv, of the Amazon counterfactual dataset")
    parser.add_argument("--prose", type=Path, nargs="+", default=[], help="more folders to compare on")
    parser.add_argument("--only", nargs="+", choices=["rates", "quality"], default=["rates", "quality"])
    options = parser.parse_args()
    os.environ["IFONLY_DEVICE"] = "cpu"
    sys.stdout.reconfigure(line_buffering=True)
    model, dataset = find_model(options.model), load_dataset(options.data)
    rows = {number: split.dev for number, split in dataset.splits.items()}
    rows = rows if options.dev else load_test_labels(dataset)
    chosen = "novels/the_secret_adversary.txt" if options.dev else "addresses/"
    addresses = list(fetch_documents(chosen).values())
    print(f"{options.model}, on {machine.hardware()}")
    if options.dev:
        print("For tuning, dev stands in for test, and a novel for the addresses.")
    with tempfile.TemporaryDirectory() as scratch:
        if "rates" in options.only:
            report_rates(model, rows[1], addresses, Path(scratch))
        if "quality" in options.only:
            tables = {f"Subtask {number}": table for number, table in rows.items()}
            tables |= {"Reviews": read_labelled_rows(options.reviews).rows} if options.reviews else {}
            prose = {"The addresses": addresses} | {folder.name: [folder] for folder in options.prose}
            report_quality(model, tables, prose, Path(scratch))


if __name__ == "__main__":
    main()
