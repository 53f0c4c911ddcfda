"""Call ifonly as a user does."""

import io
import subprocess
import sys
from unittest import mock

import pandas as pd
import pytest

from ifonly import cli


def ifonly(*arguments, **options):
    command = [sys.executable, "-m", "ifonly", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def in_process(*arguments, input=b""):
    """The same without a new Python, whose start takes longer than most commands."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    given = {"argv": ["ifonly", *map(str, arguments)], "stdout": out, "stderr": err}
    given["stdin"] = io.TextIOWrapper(io.BytesIO(input))
    with mock.patch.multiple(sys, **given), mock.patch("signal.signal"), pytest.raises(SystemExit) as ended:
        cli.main()
    texts = (stream.buffer.getvalue().decode() for stream in (out, err))
    return subprocess.CompletedProcess(arguments, ended.value.code or 0, *texts)


def remove_test_labels(data):
    """Leave the test files as CodaLab has them."""
    for path in data.glob("*/*_test.csv"):
        rows = pd.read_csv(path, dtype=str, keep_default_na=False)
        rows[["sentenceID", "sentence"]].to_csv(path, index=False)
