"""Test possible causes of the gaps between the papers' scores and ours, for docs/papers.md.

    python benchmarks/paper_gaps.py

Each line changes one thing that a paper leaves open, or adds one fault.
Nothing here chooses a setting of any run.
It needs the task's data with its test labels, and takes under a minute.
"""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC
from tokenizers import Tokenizer

from ifonly import models, places
from ifonly.columns import ABSENT, OFFSETS, Bounds
from ifonly.runs.folders import RunFolder
from ifonly.task.dataset import Dataset, load_dataset, load_test_labels
from ifonly.task.intervals import bootstrap
from ifonly.task.scores import detection_scores, score
from ifonly.task.splits import QUARTER
from ifonly.text import sentence_form

Rule = Callable[[str, Bounds], Bounds]
REFERENCE = places.reference_dir() / "paper"


def in_percent(scores: dict[str, float]) -> str:
    return ", ".join(f"{metric} {100 * value:.1f}" for metric, value in scores.items())


def svm(vectorizer: CountVectorizer, **settings: str) -> Pipeline:
    return make_pipeline(vectorizer, LinearSVC(max_iter=20000, random_state=0, **settings))


def svms() -> dict[str, Pipeline]:
    """Each row's first SVM has the settings of the profile `paper`. All read spaCy's words."""
    words = {"token_pattern": r"\S+", "min_df": 2}
    content_words = {
        "token_pattern": r"(?<!\S)[^\W_]+(?!\S)",
        "stop_words": [*ENGLISH_STOP_WORDS],
        "min_df": 2,
    }
    weights = {"class_weight": "balanced"}
    return {
        "baseline": svm(TfidfVectorizer(**content_words)),
        "baseline, hinge loss": svm(TfidfVectorizer(**content_words), loss="hinge"),
        "tf-idf": svm(TfidfVectorizer(**words), **weights),
        "tf-idf, no class weights": svm(TfidfVectorizer(**words)),
        "tf-idf, no class weights, hinge loss": svm(TfidfVectorizer(**words), loss="hinge"),
        "trigrams": svm(CountVectorizer(ngram_range=(1, 3), binary=True, **words), **weights),
        "trigrams, no shorter n-grams": svm(
            CountVectorizer(ngram_range=(3, 3), binary=True, **words), **weights
        ),
        "trigrams, the 1,000 commonest n-grams, no class weights": svm(
            CountVectorizer(ngram_range=(1, 3), binary=True, max_features=1000, **words)
        ),
    }


def report_svms(dataset: Dataset) -> None:
    split = dataset.split(1, QUARTER)
    train, dev = (
        [" ".join(parsed.lowered) for parsed in models.parse(rows["sentence"])]
        for rows in (split.train, split.dev)
    )
    for name, pipeline in svms().items():
        predicted = pipeline.fit(train, split.train["gold_label"]).predict(dev)
        print(f"{name}: {in_percent(detection_scores(split.dev['gold_label'], predicted))}", flush=True)
    is_wish = split.dev["sentence"].map(sentence_form) == "wish"
    predictions = RunFolder.open(REFERENCE / "iitk-svm-forms").predictions("dev")
    low, high = bootstrap(1, split.dev[is_wish], predictions[is_wish])["f1"]
    print(f"wishes, {is_wish.sum()} sentences: the 95% interval of F1 is {100 * low:.1f} to {100 * high:.1f}")


def first_occurrence(sentence: str, span: Bounds) -> Bounds:
    """Search for the answer's text, as a program must if it has only that text."""
    start = sentence.index(sentence[span[0] : span[1] + 1])
    return start, start + span[1] - span[0]


def whole_words(sentence: str, span: Bounds) -> Bounds:
    """Extend the span to the nearest spaces, which are where SQuAD's scripts split a text."""
    words = [word.span() for word in re.finditer(r"\S+", sentence)]
    touched = [(start, stop - 1) for start, stop in words if start <= span[1] and stop > span[0]]
    return touched[0][0], touched[-1][1]


def at_most_30_tokens(tokenizer: Tokenizer, sentence: str, span: Bounds) -> Bounds:
    """Cut the span to the longest answer that SQuAD's scripts allow by default."""
    tokens = tokenizer.encode(sentence[span[0] : span[1] + 1], add_special_tokens=False).offsets
    return span[0], span[0] + tokens[:30][-1][1] - 1


def with_rule(rule: Rule, rows: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    offsets = predictions[OFFSETS].to_numpy().reshape(-1, 2, 2)  # (sentences, roles, start and end)
    changed = [
        [span if span[0] == ABSENT else rule(sentence, tuple(span)) for span in spans]
        for sentence, spans in zip(rows["sentence"], offsets, strict=True)
    ]
    return pd.DataFrame(np.reshape(changed, (-1, 4)), columns=OFFSETS)


def with_squad_limits(rows: pd.DataFrame, run: RunFolder) -> dict[str, pd.DataFrame]:
    """Change the predictions in ways that SQuAD's scripts might have changed ISCAS's."""
    tokenizer = Tokenizer.from_pretrained(run.record.parameters["backbone"])
    rules = {
        "first occurrence": first_occurrence,
        "whole words": whole_words,
        "at most 30 tokens": partial(at_most_30_tokens, tokenizer),
    }
    return {name: with_rule(rule, rows, run.predictions("test")) for name, rule in rules.items()}


def word_numbers(sentence: str, span: Bounds) -> Bounds:
    """Count words in place of characters."""
    return len(sentence[: span[0]].split()), len(sentence[: span[1] + 1].split())


def in_spaced_tokens(sentence: str, span: Bounds) -> Bounds:
    """Count the characters in a copy of the sentence that has a space between all words and marks."""

    def length(text: str) -> int:
        return len(" ".join(re.findall(r"\w+|[^\w\s]", text)))

    end = length(sentence[: span[1] + 1]) - 1
    return end + 1 - length(sentence[span[0] : span[1] + 1]), end


def with_faults(rows: pd.DataFrame, run: RunFolder) -> dict[str, pd.DataFrame]:
    """Spoil the predictions in ways that could happen between a tagger and its submission."""
    predictions = run.predictions("test")
    offsets = predictions[OFFSETS].to_numpy()
    antecedents, consequents = offsets[:, :2], offsets[:, 2:]
    has_consequent = consequents[:, :1] != ABSENT
    rearranged = {
        "no consequents": np.hstack([antecedents, np.full_like(consequents, ABSENT)]),
        "the antecedent's offsets for both roles": np.hstack([antecedents, antecedents]),
        "the antecedent's offsets for each consequent found": np.hstack(
            [antecedents, np.where(has_consequent, antecedents, ABSENT)]
        ),
        "the roles swapped": np.where(has_consequent, np.roll(offsets, 2, axis=1), offsets),
        "the offsets of the row before": np.roll(offsets, 1, axis=0),
    }
    rules = {
        "whole words": whole_words,
        "ends one character late": lambda sentence, span: (span[0], span[1] + 1),
        "offsets in spaced tokens": in_spaced_tokens,
        "word numbers for offsets": word_numbers,
    }
    return {name: pd.DataFrame(values, columns=OFFSETS) for name, values in rearranged.items()} | {
        name: with_rule(rule, rows, predictions) for name, rule in rules.items()
    }


def report_spans(dataset: Dataset) -> None:
    test = load_test_labels(dataset)[2]
    for pattern, change in {"iscas-qa-*": with_squad_limits, "iitk-tagger-*": with_faults}.items():
        for run in map(RunFolder.open, sorted(REFERENCE.glob(pattern))):
            for name, predictions in ({"as predicted": run.predictions("test")} | change(test, run)).items():
                print(f"{run.name}, {name}: {in_percent(score(2, test, predictions))}")


if __name__ == "__main__":
    task_data = load_dataset()
    report_svms(task_data)
    report_spans(task_data)
