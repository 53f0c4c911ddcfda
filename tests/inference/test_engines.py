import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers.saved_models import MODEL, YES, write_vote

import ifonly
from ifonly.inference import average_predictions, engines, graphs
from ifonly.inference.detections import probabilities_of


def test_a_vote_of_log_odds_weights_confident_members_more():
    votes = pd.DataFrame({"a": [0.9999, 1.0, 0.9], "b": [0.1, 0.0, 0.9], "c": [0.1, 0.5, 0.9]})
    assert average_predictions(votes, "soft")[0] < 0.5 < average_predictions(votes, "log_odds")[0]
    assert average_predictions(votes, "log_odds")[1:] == pytest.approx([0.5, 0.9])


def test_a_vote_of_adapters_is_assembled_and_answers_without_the_heavy_libraries(adapter, tmp_path):
    write_vote(tmp_path / "vote", dict.fromkeys("ab", adapter / "joint"))
    absent = ["torch", "transformers", "peft", "pandas", "scipy", "sklearn", "matplotlib", "spacy", "IPython"]
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); from ifonly.cli import main; main()"
    command = [sys.executable, "-c", program, "predict", "--model", tmp_path / "vote", "--format", "jsonl"]
    result = subprocess.run(command, input=YES, capture_output=True, text=True)
    assert result.returncode == 0 and "First use" in result.stderr, result.stderr
    assert json.loads(result.stdout)["antecedent"]


def test_a_joint_model_gives_the_verdict_and_the_spans_in_one_pass(adapter, monkeypatch):
    finder, passes, run = ifonly.load(adapter, exact=True), [], graphs.Graph.outputs
    monkeypatch.setattr(graphs.Graph, "outputs", lambda *arguments: passes.append(1) or run(*arguments))
    assert finder(YES)[0].antecedent and len(passes) == 1


def test_each_member_of_a_joint_vote_makes_one_pass(adapter, tmp_path, monkeypatch):
    other = shutil.copytree(adapter / "joint", tmp_path / "other")
    (other / "head.json").write_text((other / "head.json").read_text() + " ")  # so it is assembled apart
    write_vote(tmp_path / "vote", {"a": adapter / "joint", "b": other})
    finder, passes, run = ifonly.load(tmp_path / "vote"), [], graphs.Graph.outputs
    monkeypatch.setattr(
        graphs.Graph, "outputs", lambda graph, batch: passes.append(graph) or run(graph, batch)
    )
    assert finder(YES)[0].antecedent and len(passes) == len(set(passes)) == 2


def test_graphs_torch_and_votes_all_read_the_last_token(finder):
    from ifonly.inference.saved_model import load_model

    module = load_model(MODEL).detector
    dense = ["we, " * 100 + ending for ending in ("if we had", "the train")]
    assert np.ptp(module.probabilities(dense)) == 0  # it reads only the start, as it did in training
    for model in (finder._detector, module, engines.VotingDetector([finder._detector, module], "soft", 0.5)):
        assert np.ptp(probabilities_of(engines.detect(model, dense))) > 0


@pytest.mark.parametrize(("vote", "expected"), [("soft", 0.7), ("log_odds", 0.75)])
def test_member_predictions_are_averaged(vote, expected):
    assert average_predictions([[0.5, 0.9], [0, 1]], vote) == pytest.approx([expected, 0.5])


def test_a_machine_with_a_gpu_and_no_torch_uses_the_cpu(monkeypatch):
    monkeypatch.delenv("IFONLY_DEVICE", raising=False)
    monkeypatch.setattr(shutil, "which", lambda program: program)
    for name in ("torch", "ifonly.models.device"):
        monkeypatch.setitem(sys.modules, name, None)
    assert not engines.has_cuda.__wrapped__()
