"""The model in the package, on sentences of every kind. The first test fetches its backbone."""

import io
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
import pytest
import transformers
from helpers import paths
from helpers.commands import in_process
from safetensors.numpy import load_file

import ifonly
from ifonly import places
from ifonly.inference.adapters import ENCODER_PREFIX, UNBOUND_GRAPH
from ifonly.inference.parts import ADAPTER, ADAPTER_WEIGHTS, HEAD_WEIGHTS
from ifonly.inference.record import find_model, part_folder, read_speed_check
from ifonly.task.dataset import load_dataset
from ifonly.task.prose import written_sentences
from ifonly.text import sentence_key

COUNTERFACTUAL = {
    "if, then": "If the bank had opened on time, I would have paid the rent.",
    "then, if": "The harvest would have been saved if the frost had come a week later.",
    "inversion": "Had the guard looked up, he would have seen us.",
    "present": "If I were taller, I could reach that shelf.",
    "wish": "I wish I had kept my grandfather's watch.",
    "if only": "If only the museum had stayed open another hour!",
    "should have": "We should have booked the ferry in March.",
    "without": "Without the night nurse, my father would have died.",
    "but for": "But for the fog, the fleet would have sailed at dawn.",
    "no condition": "A second zip would have been useful.",
    "informal": "ugh i shoulda charged my phone before the gig",
}
PLAIN = {
    "fact": "The library closes at five on Saturdays.",
    "open condition": "If the bank opens on time, I will pay the rent.",
    "unless": "Unless the Congress acts this year, the fund will run dry.",
    "without": "Without clean water, no village can prosper.",
    "wish to": "I wish to thank the members of this committee.",
    "greeting": "We wish you a pleasant flight.",
    "guess": "She must have taken the earlier bus.",
    "have to": "A new bridge would have to be approved by the council.",
    "rather": "I would rather walk than queue for a taxi.",
    "imagine": "imagine paying that much for a sandwich lol",
    "recommendation": "I would buy this kettle again.",
}


@pytest.fixture(scope="module")
def base():
    return ifonly.load("base")


def test_base_judges_sentences_of_every_kind(base):
    sentences = pd.Series(
        [*COUNTERFACTUAL.values(), *PLAIN.values()], [*COUNTERFACTUAL, *map("not {}".format, PLAIN)]
    )
    assert not set(sentences.map(sentence_key)) & set(written_sentences()["sentence"].map(sentence_key))
    found = base(sentences).to_frame()
    assert list(found.index[found["is_counterfactual"]]) == list(COUNTERFACTUAL)
    spans = found.loc[["then, if", "inversion"], ["antecedent", "consequent"]]
    assert spans.values.tolist() == [
        ["if the frost had come a week later", "The harvest would have been saved"],
        ["Had the guard looked up", "he would have seen us"],
    ]


@pytest.mark.parametrize("sentence", ["That would have been cheaper.", "It would have saved us a week."])
def test_an_implied_antecedent_is_not_marked(base, sentence):
    [found] = base(sentence)
    assert found.is_counterfactual and found.antecedent is None
    assert "would have" in found.consequent.text


def test_the_short_cuts_keep_each_finding_with_the_spans_that_exact_gives_it(base):
    near_miss = "Would be nice if the strap stayed put."  # the full model misses it too, as its card says
    sentences = [*COUNTERFACTUAL.values(), near_miss]
    for fast, exact in zip(base(sentences), ifonly.load(exact=True)(sentences), strict=True):
        assert fast.is_counterfactual or fast.sentence == near_miss
        assert (fast.is_counterfactual, fast.offsets) == (exact.is_counterfactual, exact.offsets)
        # A short cut that stopped the near miss would give it nearly 0.
        assert exact.probability > 0.25
        assert fast.probability == pytest.approx(exact.probability, abs=0.05)
    # A sentence without a cue is read only where the threshold is lower than the one the cues were set for.
    lower = ifonly.load(threshold=base.threshold / 2)
    assert base(PLAIN["fact"])[0].probability == 0 < lower(PLAIN["fact"])[0].probability


def test_the_early_exit_keeps_a_finding_that_only_the_upper_layers_see(base, task_data):
    dev = load_dataset(task_data).splits[1].dev
    # The whole model flags this counterfactual, and the exit gives it only 0.03.
    [found] = base(dev.loc[dev["sentenceID"].astype(str) == "110954", "sentence"], split=False)
    assert found.is_counterfactual


@pytest.mark.parametrize("filler", ["🎉" * 90, " ".join(f"£{7 * n},0{n}.9k;" for n in range(10, 40))])
def test_a_counterfactual_is_found_and_marked_after_many_dense_tokens(base, filler):
    [found] = base(f"Look: {filler} and if the bank had opened, I would have paid the rent.", split=False)
    assert (found.antecedent.text, found.consequent.text) == (
        "if the bank had opened",
        "I would have paid the rent",
    )


def test_predict_answers_offline_and_without_the_slow_libraries(base):
    command = [sys.executable, "-X", "importtime", "-m", "ifonly", "predict"]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "IFONLY_DEVICE": "cpu"}
    text = "If we had left earlier, we would have caught the train."
    result = subprocess.run(command, input=text, capture_output=True, text=True, env=environment)
    assert not re.search(
        r"\| +(torch|transformers|huggingface_hub|onnx|pandas)$", result.stderr, re.MULTILINE
    )
    [found] = pd.read_csv(io.StringIO(result.stdout)).itertuples()
    assert (found.antecedent, found.consequent) == (
        "If we had left earlier",
        "we would have caught the train",
    )


def test_base_can_be_exported_for_a_transformers_pipeline(tmp_path):
    result = in_process("export", "base", "--output", tmp_path / "detector")
    assert result.returncode == 0, result.stderr
    detect = transformers.pipeline("text-classification", str(tmp_path / "detector"), device="cpu")
    found = detect([COUNTERFACTUAL["inversion"], PLAIN["open condition"]])
    assert [row["label"] for row in found] == ["counterfactual", "other"]


def test_the_default_is_base_whatever_lies_around(base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path))
    for folder in ("base", "quick/model"):
        shutil.copytree(paths.RELEASED / "model", folder)
    (tmp_path / "large").mkdir()
    assert ifonly.load().version == base.version
    assert ifonly.load("base").record["data"] == "own"  # a saved model that is named wins
    assert find_model("large") == places.SHIPPED / "large"


def test_each_shipped_backbone_has_a_revision():
    records = [json.loads(path.read_bytes()) for path in places.SHIPPED.rglob("head.json")]
    assert records and all(re.fullmatch("[0-9a-f]{40}", record["backbone"]["revision"]) for record in records)


def test_the_weights_of_large_load_and_fit_its_graph():
    """This needs no backbone, whose download would be 1.4 GB."""
    part = part_folder(find_model("large"), "detector")
    inputs = onnx.load(part / UNBOUND_GRAPH).graph.input
    shapes = {
        value.name: tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim) for value in inputs
    }
    head = {f"model.head.{name}": weights for name, weights in load_file(part / HEAD_WEIGHTS).items()}
    assert head["model.head.exit_10.weight"].shape == (1, 1024)  # the int8 graph adds the exit later
    assert {name: weights.shape for name, weights in head.items() if ".exit_" not in name} == {
        name: shape for name, shape in shapes.items() if name.startswith("model.head.")
    }
    adapter = load_file(part / ADAPTER / ADAPTER_WEIGHTS)
    layers = [name.removesuffix(".lora_A.weight") for name in adapter if ".lora_A." in name]
    assert {int(re.search(r"layer\.(\d+)", layer)[1]) for layer in layers} == set(range(12, 24))
    for layer in layers:
        a, b = (adapter[f"{layer}.lora_{matrix}.weight"] for matrix in "AB")
        name = ENCODER_PREFIX + layer.removeprefix("base_model.model.") + ".weight"
        assert (len(b), a.shape[1]) == shapes[name] and b.any()  # B is zero until it is trained
    assert all(np.isfinite(weights).all() for weights in [*head.values(), *adapter.values()])


@pytest.mark.parametrize("name", ["base", "large"])
def test_each_shipped_model_has_all_three_short_cuts(name):
    check = read_speed_check(find_model(name))
    assert check["cues"] and check["int8"] and 0 < check["exit_below"] < 0.5
    assert check["changed"] <= 0.01 * check["flagged"]


def test_the_shipped_models_stay_small():
    assert 1e6 < sum(path.stat().st_size for path in places.SHIPPED.rglob("*")) < 20e6


@pytest.mark.parametrize(("name", "column"), [("base", 1), ("large", 2)])
def test_each_card_gives_the_scores_in_the_docs(name, column):
    def rows(path):
        lines = re.findall(
            r"(?m)^\| ((?:Unseen|Subtask|Speeches|Modern|Reviews).*)\|$", path.read_text("utf-8")
        )
        return [[cell.strip() for cell in line.split("|")] for line in lines]

    published = [[row[0], row[column]] for row in rows(places.home() / "docs" / "models.md")]
    assert len(published) == 10 and rows(places.SHIPPED / name / "README.md") == published
