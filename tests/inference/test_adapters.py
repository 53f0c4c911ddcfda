import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pandas as pd
import pytest
from helpers.agreement import assert_same_spans, assert_same_verdicts
from helpers.by_hand import run_by_hand
from helpers.commands import in_process
from helpers.saved_models import YES, contents

import ifonly
from ifonly.errors import IfonlyError
from ifonly.inference import adapters
from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.backbones import Backbone
from ifonly.inference.record import write_model
from ifonly.inference.saved_model import load_model
from ifonly.runs.folders import SECOND_SUBTASK, RunFolder
from ifonly.training.acceleration import accelerate


@pytest.fixture(scope="module")
def joint(tmp_path_factory, tiny_backbone):
    """The real notebook's run on a tiny backbone, its variables, and its saved model."""
    root, backbone = tmp_path_factory.mktemp("joint"), str(tiny_backbone())
    recipe = {
        "frozen_layers": 1,
        "lora_rank": 4,
        "epochs": 4,
        "learning_rate": 1e-2,
        "head_learning_rate": 1e-2,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IFONLY_OUT", str(root))
        variables = vars(run_by_hand("14_joint", backbone=backbone, fold=2, keep_weights=True, **recipe))
    run = variables["saved"]
    write_model(root / "model", dict.fromkeys(["detector", "spans"], run.as_part()), "own")
    accelerate(root / "model", pytest.fail)
    return SimpleNamespace(run=run, variables=variables, model=root / "model")


@pytest.fixture(autouse=True)
def own_cache(joint, tmp_path, monkeypatch):
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path / "cache"))


def test_any_file_of_an_assembled_model_is_made_again_if_it_is_cut_off_or_missing(adapter):
    expected = {exact: ifonly.load(adapter, exact)(YES) for exact in (False, True)}
    folder = assemble_if_needed(adapter / "joint")
    whole = contents(folder)
    assert {"int8.onnx", "graph.onnx", "encoder/model.safetensors"} < whole.keys()
    for name in sorted(whole, key="int8.onnx".__ne__):  # only the first needs the slow quantiser
        for damage in (partial(os.truncate, length=len(whole[name]) // 2), os.unlink):
            damage(folder / name)
            exact = name != "int8.onnx"
            assert ifonly.load(adapter, exact)(YES) == expected[exact]
            assert (folder / name).stat().st_size == len(whole[name])


def test_the_joint_model_gives_the_labels_and_spans_of_its_run(joint, sample):
    assert [path.name for path in joint.model.iterdir() if path.is_dir()] == ["joint"]
    assert sum(path.stat().st_size for path in joint.model.rglob("*")) < 500_000  # the backbone has 6 MB
    found = ifonly.load(joint.model)(sample.splits[1].test["sentence"], split=False)
    assert_same_verdicts(found.to_frame(), joint.run)
    found = ifonly.load(joint.model, threshold=1e-12)(sample.splits[2].test["sentence"], split=False)
    assert_same_spans(found.to_frame(), RunFolder.open(joint.run.path / SECOND_SUBTASK))


@pytest.mark.usefixtures("predictions_in_float32")
def test_the_adapter_loads_with_plain_peft_and_lies_above_the_frozen_layers(joint, tiny_backbone):
    import peft
    import transformers

    backbone = transformers.AutoModel.from_pretrained(tiny_backbone())
    weights = peft.PeftModel.from_pretrained(backbone, joint.model / "joint" / "adapter").state_dict()
    learned = [name for name, matrix in weights.items() if "lora_B" in name and matrix.any()]
    assert len(learned) == 6 and all(".layer.1." in name for name in learned)
    model = load_model(joint.model)
    assert model.detector.encoder is model.spans.encoder
    assert model.predict(YES)["probability"][0] == pytest.approx(
        ifonly.load(joint.model)(YES)[0].probability, abs=1e-3
    )


def test_no_sentence_that_either_subtask_scores_is_trained_on(joint, sample):
    trained = set(pd.concat(joint.variables["train"].values())["sentence"])
    scored = [rows for split in sample.splits.values() for rows in (split.dev, split.test)]
    scored = set(pd.concat([*scored, *joint.variables["folds"].values()])["sentence"])
    assert trained and not trained & scored
    assert set(sample.splits[1].train["sentence"]) & scored  # so there was something to leave out


def test_assembly_survives_an_interruption_happens_once_and_then_needs_no_backbone(joint, monkeypatch):
    part, calls, assemble = joint.model / "joint", [], adapters.assemble

    def interrupted_at_first(*arguments):
        calls.append(assemble(*arguments))
        if len(calls) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(adapters, "assemble", interrupted_at_first)
    with pytest.raises(KeyboardInterrupt):
        assemble_if_needed(part)
    with ThreadPoolExecutor() as pool:
        [folder] = set(pool.map(assemble_if_needed, [part] * 3))
    assert len(calls) == 2 and not list(folder.parent.glob(".*.partial"))
    monkeypatch.delattr(Backbone, "fetch")
    assert len(ifonly.load(joint.model)(YES)) == 1


@pytest.mark.parametrize("name", ["head.safetensors", "adapter/adapter_model.safetensors", "unbound.onnx"])
def test_an_adapter_that_was_cut_short_is_called_damaged(joint, tmp_path, name):
    path = shutil.copytree(joint.model, tmp_path / "model") / "joint" / name
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(IfonlyError, match="incomplete or damaged"):
        ifonly.load(tmp_path / "model")


def test_training_goes_on_from_a_joint_model_and_keeps_its_spans(joint, own_rows, tmp_path):
    own_rows[["text", "label"]].to_csv(tmp_path / "labels.csv", index=False)
    train = [
        "train",
        tmp_path / "labels.csv",
        "--out",
        tmp_path / "new",
        "--from",
        joint.model,
        "--epochs",
        "1",
    ]
    assert "Give --lora-rank or --from" in in_process(*train, "--lora-rank", "4").stderr
    printed = in_process(*train).stdout
    assert re.search(r"Detector before training, on dev\n.*F1.*Detector, on dev\n.*F1", printed, re.DOTALL)
    before, after = (ifonly.load(model, threshold=1e-12)(YES)[0] for model in (joint.model, tmp_path / "new"))
    assert before.offsets == after.offsets and before.probability != after.probability
    assert not list((tmp_path / "new").glob("*/encoder"))
