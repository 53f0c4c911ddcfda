"""Run the methods' notebooks on a fold, and the ensembles on runs with out-of-fold predictions."""

import numpy as np
import pandas as pd
import pytest
from helpers.commands import in_process
from helpers.in_process_runs import without_kernels
from helpers.notebook_cells import definitions
from helpers.vectors import write_vectors
from scipy.special import expit

from ifonly import places, task
from ifonly.runs.notebooks import read_notebook

ENSEMBLES = {1: "06_ensemble", 2: "11_spans_ensemble"}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path / "outputs"))
    monkeypatch.setenv("IFONLY_VECTORS", str(tmp_path))
    write_vectors(tmp_path / "glove.txt")


def run_by_hand(name, **parameters):
    notebook = read_notebook(places.notebooks_dir() / f"{name}.ipynb")
    namespace = notebook.defaults | parameters | {"data_dir": "sample"}
    with without_kernels():
        for cell in notebook.code:
            if cell.computes:
                exec(cell.source, namespace)
    return namespace


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("02_classical", {}),
        ("03_cnn_word_vectors", {"epochs": 1, "filters": 2}),
        ("05_discourse_bilstm", {"epochs": 1, "hidden_size": 2}),
        ("07_spans_ner", {"epochs": 1, "frozen_layers": 1, "curve_points": 0}),
        ("08_spans_crf", {"epochs": 1, "hidden_size": 2}),
        ("09_spans_qa", {"epochs": 1, "frozen_layers": 1}),
    ],
)
def test_a_fold_is_predicted_and_not_trained_on(tiny_backbone, name, parameters):
    backbone = {"backbone": str(tiny_backbone())} if "frozen_layers" in parameters else {}
    variables = run_by_hand(name, fold=2, **parameters, **backbone)
    others, held_out = task.without_fold(variables["run"].split.train, 2)
    assert variables["train"].equals(others)
    assert variables["saved"].predictions("oof")["sentenceID"].tolist() == held_out["sentenceID"].tolist()
    assert ("fold_chose" in variables["saved"].record.choices) == (name == "09_spans_qa")


def add_member(sample, subtask, name, is_wrong, halves=("dev", "test", "oof")):
    """Add a run with bare labels or offsets, which errs on the rows whose number `is_wrong`."""
    split = sample.splits[subtask]
    gold = {"dev": split.dev, "test": task.load_test_labels(sample)[subtask], "oof": split.train}
    for half in halves:
        rows, errs = gold[half], is_wrong(np.arange(len(gold[half])))
        if subtask == 1:
            table = rows[["sentenceID"]].assign(pred_label=rows["gold_label"] ^ errs)
        else:
            table = rows[["sentenceID", *task.OFFSETS]].assign(
                antecedent_endid=rows["antecedent_endid"] - errs
            )
        table.to_csv(f"{half}.csv", index=False)
    result = in_process("add", name, "--data", "sample", *(f"--{half}={half}.csv" for half in halves))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("subtask", "metric"), [(1, "f1"), (2, "exact_match")])
def test_cross_validated_members_are_stacked_and_a_named_one_is_never_lost(sample, subtask, metric):
    add_member(sample, subtask, "good", lambda row: row % 50 == 49)
    for name in ("poor", "its-twin"):
        add_member(sample, subtask, name, lambda row: row % 3 == 0)
    stack = run_by_hand(ENSEMBLES[subtask], learn_weights=True)["saved"].record
    assert max(stack.choices["weights"], key=stack.choices["weights"].get) == "good"
    plain = {"tolerance": 1.0, "clean_ups": ["none"]}
    vote = run_by_hand(ENSEMBLES[subtask], **plain)["saved"].record
    assert "weights" not in vote.choices
    assert stack.oof_scores[metric] > 0.9 > 0.75 > vote.oof_scores[metric]

    add_member(sample, subtask, "no-folds", lambda row: row < 0, halves=("dev", "test"))
    named = run_by_hand(ENSEMBLES[subtask], members=["good", "poor", "no-folds"], learn_weights=subtask == 1)[
        "saved"
    ]
    assert "no-folds" in named.record.choices["members"] and named.is_cross_validated == (subtask == 1)


@pytest.mark.parametrize(("noise", "lowest", "highest"), [(0.3, 0.5, 1.0), (30.0, 0.0, 0.1)])
def test_a_run_with_gaps_earns_its_weight_on_the_rows_that_it_held_out(noise, lowest, highest):
    rng = np.random.default_rng(0)
    truth = rng.normal(-2, 3, 3000)
    labels = (rng.random(3000) < expit(truth)).astype(int)
    spreads = {"bold": 4.0, "shy": 4.0, "gaps": noise}
    odds = pd.DataFrame({name: truth + rng.normal(0, spread, 3000) for name, spread in spreads.items()})
    table = expit(odds * [1.0, 0.1, 1.0])
    table.loc[1000:, "gaps"] = np.nan
    weights, combine = definitions("06_ensemble").fit_stack(table, labels, 20.0)
    assert lowest <= weights["gaps"] <= highest
    assert weights["shy"] == pytest.approx(weights["bold"], abs=0.1)
    assert combine(table).mean() == pytest.approx(labels.mean(), abs=0.005)
