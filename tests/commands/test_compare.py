"""`ifonly compare`, given the runs' names."""

import json

import pytest
from helpers.added_runs import add, guesses, opened
from helpers.commands import in_process

pytestmark = pytest.mark.usefixtures("by_hand_on_sample")


def test_compare_takes_names_and_prefers_out_of_fold_rows(sample):
    add("good", guesses(sample, wrong_every=10))
    add("bad", guesses(sample, wrong_every=3), "--profile", "smoke")
    add("no-folds", {part: guesses(sample)[part] for part in ("dev", "test")})

    def compared(*arguments):
        found = json.loads(in_process("compare", *arguments, "--json").stdout)
        return found["on"], found["rows"], found["f1s"][0]

    split, record = sample.splits[1], opened("good").record
    assert compared("good", "bad") == ("oof", len(split.train), record.oof_scores["f1"])
    on_dev = ("dev", len(split.dev), record.dev_scores["f1"])
    assert compared("good", "bad", "--dev") == compared("good", "no-folds") == on_dev
    assert f"F1 on {len(split.train)} out-of-fold rows" in in_process("compare", "good", "bad").stdout
    add("bad", guesses(sample), "--profile", "quick")
    assert "quick, smoke. Name one in --profile" in in_process("compare", "good", "bad").stderr
