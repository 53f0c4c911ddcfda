"""Make runs with `ifonly add`, which is quicker than a notebook. Use the fixture `by_hand_on_sample`."""

import json

import numpy as np
import pandas as pd

from helpers.commands import in_process
from ifonly import places
from ifonly.runs.folders import RunFolder
from ifonly.task.dataset import load_test_labels


def gold_rows(sample, subtask):
    split = sample.splits[subtask]
    return {"dev": split.dev, "test": load_test_labels(sample)[subtask], "oof": split.train}


def guesses(sample, wrong_every=4):
    """Probabilities that are right but for one row in every `wrong_every`."""
    tables = {}
    for part, rows in gold_rows(sample, 1).items():
        flags = rows["gold_label"] ^ (np.arange(len(rows)) % wrong_every == 0)
        tables[part] = pd.DataFrame({"sentenceID": rows["sentenceID"], "probability": 0.125 + 0.75 * flags})
    return tables


def add(name, tables, *options, **saving):
    for part, table in tables.items():
        table.to_csv(f"{part}.csv", index=False, **saving)
    return in_process("add", name, *(f"--{part}={part}.csv" for part in tables), *options)


def opened(name, profile="interactive"):
    return RunFolder.open(places.outputs_dir() / profile / "runs" / name)


def listed(*arguments):
    return json.loads(in_process("list", *arguments, "--json").stdout)
