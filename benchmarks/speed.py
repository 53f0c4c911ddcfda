"""How fast is `ifonly predict`, beside transformers' stock pipeline on the same detector?

    python benchmarks/speed.py outputs/survey/model

The detector must be a RoBERTa with the `cls` head. Run it on an idle machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import ifonly
from ifonly.data.dataset import load_dataset, load_test_labels
from ifonly.evaluation.scores import detection_scores
from ifonly.runs import machine

# A process counts its parent's memory in its own peak, so a small one in between starts the command.
_LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def stock_pipeline(model: Path, sentences: list[str]) -> tuple[float, np.ndarray]:
    """Return the pipeline's seconds and verdicts. Our head has the shape of RoBERTa's, so its weights fit."""
    import transformers

    from ifonly.detect.transformer import Detector

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    encoder, ours = model / "detector" / "encoder", Detector.load(model / "detector")
    if ours.head_name != "cls" or ours.encoder.transformer.config.model_type != "roberta":
        sys.exit("The stock pipeline needs a RoBERTa detector with the cls head.")
    stock = transformers.RobertaForSequenceClassification.from_pretrained(encoder, num_labels=1)
    stock.classifier.dense.load_state_dict(ours.head.layers[0].state_dict())
    stock.classifier.out_proj.load_state_dict(ours.head.layers[2].state_dict())
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    pipeline = transformers.pipeline("text-classification", stock, tokenizer=tokenizer, device="cpu")
    started = time.perf_counter()
    found = pipeline(sentences, batch_size=32, truncation=True, max_length=ours.max_length)
    return time.perf_counter() - started, np.array([result["score"] >= ours.threshold for result in found])


def detection(model: Path, sentences: list[str]) -> tuple[float, np.ndarray]:
    """Return ifonly's seconds and verdicts. As for the pipeline, loading is not timed."""
    finder = ifonly.load(model)
    started = time.perf_counter()
    found = finder(sentences, split=False, spans=False)
    return time.perf_counter() - started, np.array([result.is_counterfactual for result in found])


def command(model: Path, sentences: list[str]) -> tuple[float, float]:
    """Return the seconds and peak megabytes of a whole `ifonly predict`, with spans."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "sentences.csv"
        pd.DataFrame({"sentence": sentences}).to_csv(table, index=False)
        arguments = ["-m", "ifonly", "predict", table, "--model", model, "--output", f"{table}.jsonl"]
        started = time.perf_counter()
        peak = subprocess.check_output([sys.executable, "-c", _LAUNCHER, sys.executable, *arguments])
    return time.perf_counter() - started, int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path, help="a saved model")
    parser.add_argument("--data", help="the task's files")
    parser.add_argument("--dev", action="store_true", help="use dev, not test: for tuning")
    options = parser.parse_args()
    os.environ["IFONLY_DEVICE"] = "cpu"
    dataset = load_dataset(options.data)
    rows = dataset.splits[1].dev if options.dev else load_test_labels(dataset)[1]
    sentences = rows["sentence"].tolist()
    print(f"{len(rows):,} sentences of {dataset.description}, on {machine.hardware()}", flush=True)

    one = ["If we had left earlier, we would have caught the train."]
    start_up = statistics.median(command(options.model, one)[0] for _ in range(3))
    print(f"One sentence, from typing the command: {start_up:.1f} s", flush=True)
    for portion in (sentences[: len(rows) // 10], sentences):
        seconds, peak = command(options.model, portion)
        rate = f"{seconds:.1f} s, {len(portion) / seconds:.1f} a second"
        print(f"The command with spans, {len(portion):,} sentences: {rate}, peak {peak:,.0f} MB", flush=True)

    measured = []
    for name, measure in {"ifonly, without spans": detection, "pipeline, batch 32": stock_pipeline}.items():
        seconds, verdicts = measure(options.model, sentences)
        f1 = 100 * detection_scores(rows["gold_label"], verdicts)["f1"]
        print(f"{name}: {len(rows) / seconds:.1f} a second, F1 {f1:.2f}", flush=True)
        measured.append((seconds, verdicts))
    (our_seconds, ours), (stock_seconds, stock) = measured
    print(
        f"Ratio: {stock_seconds / our_seconds:.1f}. The verdicts differ on {(ours != stock).sum()} sentences."
    )


if __name__ == "__main__":
    main()
