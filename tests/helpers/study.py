"""Made-up findings, and shortcuts for `ifonly sample`, `rates` and `evaluate` on them."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from ifonly.commands.evaluate import evaluate
from ifonly.commands.rates import rates
from ifonly.commands.sample import sample

FOUND, SAMPLE, METADATA = Path("found.csv"), Path("sample.csv"), Path("metadata.csv")


def findings(seed=0):
    """Make 12 files of 50 sentences. Each sentence spells out its score and its true label."""
    rng = np.random.default_rng(seed)
    labels = rng.random(600) < 0.15
    scores = np.clip(rng.normal(0.2 + 0.5 * labels, 0.2), 0, 1).round(4)
    cues = np.where(labels, "could have", rng.choice(["does", "could", "could have"], 600, p=[0.7, 0.2, 0.1]))
    return pd.DataFrame(
        {
            "file": [f"texts/{number // 50}.txt" for number in range(600)],
            "line": 1,
            "start": np.arange(600) % 50 * 40,
            "sentence": [
                "It scores {} and {} been {}".format(*parts)
                for parts in zip(scores, cues, labels, strict=True)
            ],
            "is_counterfactual": (scores >= 0.5).astype(int),
            "probability": scores,
        }
    )


def checked_sample(size=100, **options):
    sample(FOUND, size, SAMPLE, **options)
    rows = pd.read_csv(SAMPLE)
    rows["checked"] = rows["sentence"].str.endswith("True").astype(int)
    rows.to_csv(SAMPLE, index=False)
    return rows


def rates_file(found=FOUND, **options):
    rates(found, output=Path("rates.csv"), **options)
    return pd.read_csv("rates.csv", keep_default_na=False)


def scores(capsys, table=SAMPLE):
    capsys.readouterr()
    evaluate(Path(table), as_json=True)
    captured = capsys.readouterr()
    return SimpleNamespace(**json.loads(captured.out), messages=captured.err)
