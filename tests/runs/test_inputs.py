"""What identifies a backbone and the other downloads."""

import shutil

from helpers.in_process_runs import run
from helpers.toy import PARAMETERS, RECIPE, write_notebook, write_profile
from huggingface_hub import constants

from ifonly.models import spacy_model


def with_backbone(finished, backbone, recipe=RECIPE):
    write_notebook(finished, recipe, parameters=f"{PARAMETERS}backbone = {str(backbone)!r}")
    write_profile(finished, toy="")
    run(finished)


def test_a_backbone_folder_counts_by_its_content(tmp_path):
    (backbone := tmp_path / "backbone").mkdir()
    (backbone / "model.safetensors").write_text("one")
    with_backbone(tmp_path, backbone)
    (backbone / "model.safetensors").write_text("one")
    (backbone / "README.md").write_text("A card.")
    assert "0 of 1 runs" in run(tmp_path, "--dry-run")
    (backbone / "model.safetensors").write_text("two")
    assert "toy is outdated: its backbone has changed" in run(tmp_path, "--dry-run")


def test_a_hub_revision_counts_but_neither_its_download_nor_its_deletion(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    served, cached = tmp_path / "served", tmp_path / "hub" / "models--us--tiny"
    for revision in "ab":
        (served / "snapshots" / (revision * 40)).mkdir(parents=True)
        (served / "snapshots" / (revision * 40) / "config.json").write_text("{}")
    (served / "refs").mkdir()
    (served / "refs" / "main").write_text("a" * 40)
    download = f"import shutil\nshutil.copytree({str(served)!r}, {str(cached)!r})\n\n\ndef predict"
    with_backbone(tmp_path, "us/tiny", RECIPE.replace("def predict", download))
    assert "0 of 1 runs" in run(tmp_path, "--dry-run")
    (cached / "refs" / "main").write_text("b" * 40)
    assert "its backbone has changed" in run(tmp_path, "--dry-run")
    shutil.rmtree(cached)
    assert "0 of 1 runs" in run(tmp_path, "--dry-run")


def test_another_spacy_model_outdates_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr(spacy_model, "NAME", "en_toy")
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path))
    (model := tmp_path / f"en_toy-{spacy_model.VERSION}").mkdir()
    (model / "meta.json").write_text('{"version": "1"}')
    with_backbone(tmp_path, "")
    (model / "meta.json").write_text('{"version": "2"}')
    assert "its spaCy model has changed" in run(tmp_path, "--dry-run")
