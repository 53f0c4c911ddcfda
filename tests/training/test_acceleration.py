import shutil

import ifonly
from ifonly.inference.detections import Detection
from ifonly.inference.shortcuts import Shortcuts
from ifonly.training import acceleration


def test_short_cuts_are_checked_used_turned_off_and_dropped(own_model, sample, tmp_path, monkeypatch):
    model, said, dev = shutil.copytree(own_model, tmp_path / "model"), [], sample.splits[1].dev
    acceleration.accelerate(model, said.append, dev)
    assert "positives in dev" in said[-1] and not ifonly.load(model).uses_shortcuts
    monkeypatch.setattr(acceleration, "_FEWEST_POSITIVES", 1)
    acceleration.accelerate(model, said.append, dev)
    assert said[-1].startswith("Short cuts kept") and "short cuts" in (model / "README.md").read_text()
    sentences = sample.splits[1].test["sentence"]
    fast, exact, before = (
        ifonly.load(*how)(sentences, split=False) for how in ((model,), (model, True), (own_model,))
    )
    assert exact == before != fast
    findings = [[(row.is_counterfactual, row.offsets) for row in found] for found in (fast, exact)]
    assert findings[0] == findings[1] and any(verdict for verdict, _ in findings[0])

    copy = shutil.copytree(own_model, tmp_path / "copy")
    acceleration.copy_shortcuts(model, copy)
    assert ifonly.load(copy)(sentences, split=False) == fast

    monkeypatch.setattr(Shortcuts, "detect", lambda _, sentences, exact: [Detection(0.0)] * len(sentences))
    acceleration.accelerate(model, said.append, dev)
    assert said[-1].startswith("Short cuts dropped") and not ifonly.load(model).uses_shortcuts
