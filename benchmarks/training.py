"""Train a detector with the stock `transformers.Trainer` and with the fast recipe, and compare their times.

python benchmarks/training.py [--data DIR] [--rates-only]

With --runs, time a small copy of each named run's training instead, in CPU seconds:

OMP_NUM_THREADS=1 python benchmarks/training.py --runs quick/pointers best/large-joint
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

import numpy as np
import pandas as pd
import transformers
from scipy.special import softmax

from ifonly.models import device
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.models.joint import Joint
from ifonly.models.parses import parse
from ifonly.models.prefilter import SvmPrefilter, sample_rows
from ifonly.models.thresholds import choose_threshold
from ifonly.runs import machine
from ifonly.runs.profiles import load_profile
from ifonly.task.dataset import Dataset, load_dataset
from ifonly.task.scores import detection_scores
from ifonly.training import loop

# The fast recipe is 04_transformer's defaults, as `quick` runs them.
[FAST] = [run.parameters for run in load_profile("quick").runs if run.name == "roberta"]
EPOCHS, BATCH_SIZE, MAX_LENGTH = FAST["epochs"], FAST["batch_size"], FAST["max_length"]


@dataclass(frozen=True)
class Result:
    """One training's time and dev F1. `seconds` leave out loading the backbone and predicting dev."""

    seconds: float
    f1: float


def dev_f1(dev: pd.DataFrame, probabilities: np.ndarray) -> float:
    threshold = choose_threshold(dev["gold_label"], probabilities, "prevalence")
    return 100 * detection_scores(dev["gold_label"], probabilities >= threshold)["f1"]


def stock(rows: pd.DataFrame, epochs: int, dev: pd.DataFrame, options: argparse.Namespace) -> Result:
    """Train all layers with the Trainer, the backbone's own dropout, shuffled batches and dynamic padding."""
    transformers.set_seed(options.seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.backbone)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        options.backbone, dtype="float32", use_kernels=False
    )

    def encoded(table: pd.DataFrame) -> list[dict]:
        return [
            {**tokenizer(sentence, truncation=True, max_length=MAX_LENGTH), "label": label}
            for sentence, label in zip(table["sentence"], table["gold_label"], strict=True)
        ]

    with tempfile.TemporaryDirectory() as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            num_train_epochs=epochs,
            per_device_train_batch_size=BATCH_SIZE,
            learning_rate=options.learning_rate,
            warmup_steps=max(1, epochs * len(rows) // BATCH_SIZE // 12),
            bf16=device.precision() == "bfloat16",
            fp16=device.precision() == "float16",
            use_cpu=device.device_type() == "cpu",
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
            seed=options.seed,
        )
        started = time.perf_counter()
        trainer = transformers.Trainer(
            model, arguments, transformers.DataCollatorWithPadding(tokenizer), encoded(rows)
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
        seconds = time.perf_counter() - started
        return Result(seconds, dev_f1(dev, softmax(trainer.predict(encoded(dev)).predictions, axis=1)[:, 1]))


def fast(
    rows: pd.DataFrame, epochs: int, dev: pd.DataFrame, options: argparse.Namespace, use_svm: bool
) -> Result:
    """Train with 04_transformer's fast recipe. With `use_svm`, an SVM picks the negatives, which is timed."""
    loop.seed_everything(options.seed)
    encoder = Encoder(options.backbone, dropout=FAST["dropout"])
    encoder.freeze(encoder.depth // 3)
    detector, rng = Detector(encoder, FAST["head"], MAX_LENGTH), np.random.default_rng(options.seed)
    started = time.perf_counter()
    examples = detector.examples(rows["sentence"], rows["gold_label"])
    by_epoch = [examples] * epochs
    if use_svm:
        prefilter = SvmPrefilter(rows["sentence"], rows["gold_label"], FAST["gate_share"])
        picked = [
            sample_rows(rows["gold_label"], prefilter.training_scores, FAST["negatives"], rng)
            for _ in by_epoch
        ]
        by_epoch = [[examples[row] for row in epoch] for epoch in picked]
    recipe = loop.Recipe(
        options.learning_rate, None, BATCH_SIZE, seed=options.seed, skip_below=FAST["skip_below"]
    )
    loop.train(detector, by_epoch, recipe=recipe)
    seconds = time.perf_counter() - started
    if use_svm:
        return Result(seconds, dev_f1(dev, prefilter.probabilities(dev["sentence"], detector.probabilities)))
    return Result(seconds, dev_f1(dev, detector.probabilities(dev["sentence"])))


def compare_rates(train: pd.DataFrame, options: argparse.Namespace) -> None:
    rows = train.sample(min(options.rows, len(train)), random_state=0)
    unscored = rows.head(BATCH_SIZE)
    stock(unscored, 1, unscored, options)  # this warms up, so that neither timing pays for it
    theirs = len(rows) / stock(rows, 1, unscored, options).seconds
    ours = len(rows) / fast(rows, 1, unscored, options, use_svm=False).seconds
    print(f"Sentences a second on the same {len(rows):,} rows: stock {theirs:.2f}, fast {ours:.2f}.")
    print(f"  {ours / theirs:.1f} times the rate.", flush=True)


def compare_times(train: pd.DataFrame, dev: pd.DataFrame, options: argparse.Namespace) -> None:
    ours = fast(train, EPOCHS, dev, options, use_svm=True)
    print(f"Fast recipe: dev F1 {ours.f1:.1f} in {ours.seconds:.0f} s.", flush=True)
    theirs = stock(train, EPOCHS, dev, options)
    print(f"Stock, {EPOCHS} full epochs: dev F1 {theirs.f1:.1f} in {theirs.seconds:.0f} s.")
    verdict = "within" if ours.f1 >= theirs.f1 - 1 else "but NOT within"
    print(f"  {theirs.seconds / ours.seconds:.1f} times sooner, {verdict} 1 point of the stock F1.")


def scaled_down(rows: pd.DataFrame, share: float) -> pd.DataFrame:
    """Draw a share of the rows. They have about the mean length, since a full run has little padding too."""
    is_typical = rows["sentence"].str.len().between(175, 205)
    return rows[is_typical].sample(min(round(share * len(rows)), is_typical.sum()), random_state=0)


def time_run(name: str, dataset: Dataset, share: float) -> None:
    """Train a run of notebook 04, 09, 14 or 16 on a share of its rows, with all its epochs and checks.

    Sentences repeat as often as in the full run. The final predictions are left out.
    """
    profile, run_name = name.split("/")
    settings = next(run for run in load_profile(profile).runs if run.name.startswith(run_name)).parameters
    loop.seed_everything(0)
    encoder = Encoder(*(settings[key] for key in ("backbone", "frozen_layers")), 0.0, settings["lora_rank"])
    head = {"head": settings.get("head", "cls"), "trigrams": ["if we had"]}
    model = Joint(encoder, head | {"lowest_mixed_layer": max(1, settings["frozen_layers"])}, {})
    rows, marked = (scaled_down(dataset.splits[subtask].train, share) for subtask in (1, 2))
    dev, marked_dev = (scaled_down(dataset.splits[subtask].dev, share)["sentence"] for subtask in (1, 2))
    sentences, spans = (
        model.detector.examples(rows["sentence"], rows["gold_label"]),
        model.pointers.examples(marked),
    )
    rng, turns = np.random.default_rng(0), cycle(spans)
    difficulty = rng.random(len(rows))  # which negatives count as hard has no effect on the time
    negatives = [round(share * count) for count in settings.get("negatives", [])]
    span_share = 0.0 if "gate_share" in settings else settings.get("span_share", 1.0)

    def draw_epoch() -> list[dict]:
        drawn = sample_rows(rows["gold_label"], difficulty, negatives, rng) if negatives else []
        return [*(sentences[row] for row in drawn), *islice(turns, round(span_share * len(spans)))]

    stages = [[draw_epoch() for _ in range(settings["epochs"])]]
    stages += [[draw_epoch()]] if settings.get("last_fit") else []
    recipe = loop.Recipe(
        settings["learning_rate"],
        batch_size=settings["batch_size"],
        skip_below=settings.get("skip_below", 0.0),
        curve_points=settings.get("curve_points", 0),
    )
    predict = None
    if "gate_share" in settings:
        predict = partial(model.detector.probabilities, dev.head(round(settings["gate_share"] * len(dev))))
    elif "check_every" in settings:
        predict = partial(model.pointers.candidates, marked_dev)
    evaluate = (lambda: len(predict())) if predict else None  # a constant score keeps the last checkpoint
    loop.train(model, [stages[0][0][:1]], recipe=recipe)  # the first training also imports much of torch
    started = time.process_time()
    losses = pd.concat(loop.train(model, epochs, evaluate, recipe)["loss"] for epochs in stages)
    seconds = time.process_time() - started
    tokens = sum(len(example["input_ids"]) for epochs in stages for epoch in epochs for example in epoch)
    print(
        f"{name}: {len(losses)} steps in {seconds:.1f} CPU seconds, {tokens / seconds:.0f} tokens a second, "
        f"mean loss {losses.mean():.6f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", help="the task's files")
    parser.add_argument("--backbone", default="FacebookAI/roberta-base")
    parser.add_argument("--learning-rate", type=float, default=3e-5, help="for both")
    parser.add_argument("--rows", type=int, default=480, help="on how many rows the rates are measured")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--rates-only", action="store_true", help="minutes on a CPU, where the rest takes hours"
    )
    parser.add_argument("--runs", nargs="+", metavar="PROFILE/RUN", help="time small copies of these runs")
    parser.add_argument("--share", type=float, default=0.02, help="the share of its rows that a copy takes")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    dataset = load_dataset(options.data)
    if options.runs:
        for name in options.runs:
            time_run(name, dataset, options.share)
        return
    split = dataset.splits[1]
    parse([*split.train["sentence"], *split.dev["sentence"]])  # cached once for all notebooks, so not timed
    print(f"{options.backbone} on {machine.hardware()}")
    compare_rates(split.train, options)
    if not options.rates_only:
        compare_times(split.train, split.dev, options)


if __name__ == "__main__":
    main()
