"""Call ifonly as a user does."""

import subprocess
import sys

import pandas as pd


def ifonly(*arguments, **options):
    command = [sys.executable, "-m", "ifonly", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def remove_test_labels(data):
    """Leave the test files as CodaLab has them."""
    for path in data.glob("*/*_test.csv"):
        rows = pd.read_csv(path, dtype=str, keep_default_na=False)
        rows[["sentenceID", "sentence"]].to_csv(path, index=False)
