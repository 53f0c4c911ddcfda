import itertools
import json
import os
import shutil

import pytest
from helpers.saved_models import MODEL, as_part, contents, keep_own_files

import ifonly
from ifonly.errors import IfonlyError
from ifonly.inference.record import copy_model, read_model_record, write_model, write_speed_record


@pytest.mark.parametrize("more", [[], ["README.md"]])
def test_writing_a_model_replaces_the_earlier_one_and_nothing_else(adapter, tmp_path, more):
    folder, parts = tmp_path / "mine", {"detector": as_part(MODEL / "detector")}
    copy_model(adapter, folder)
    own = keep_own_files(folder, *more)
    for target in (folder, tmp_path / "fresh"):
        write_model(target, parts, "own")
        write_speed_record(target, None)
    assert contents(folder) == contents(tmp_path / "fresh") | own and not (folder / "joint").exists()


def test_a_file_in_the_way_is_refused_and_kept(adapter, tmp_path):
    folder = shutil.copytree(MODEL, tmp_path / "mine")
    (folder / "joint").write_text("mine")
    before = contents(folder)
    with pytest.raises(IfonlyError, match="joint is in the way"):
        copy_model(adapter, folder)
    assert contents(folder) == before


def test_after_an_interruption_at_any_step_the_model_is_the_old_one_or_the_new(adapter, tmp_path):
    def copy_until(step, folder):
        steps = itertools.count()

        def interruptible(function):
            def call(*arguments, **options):
                if next(steps) == step:
                    raise KeyboardInterrupt
                return function(*arguments, **options)

            return call

        with pytest.MonkeyPatch.context() as patch:
            for name in ("link", "rename", "replace", "unlink"):
                patch.setattr(os, name, interruptible(getattr(os, name)))
            copy_model(adapter, folder)

    outcomes = []
    for step in itertools.count():
        folder = shutil.copytree(MODEL, tmp_path / str(step))
        keep_own_files(folder)
        old = contents(folder)
        try:
            copy_until(step, folder)
            break
        except KeyboardInterrupt:
            read_model_record(folder)
            outcomes.append(contents(folder))
    new = contents(folder)
    assert old in outcomes and new in outcomes and all(found in (old, new) for found in outcomes)


def test_an_unfinished_replacement_cannot_reach_outside_the_folder(tmp_path):
    folder = shutil.copytree(MODEL, tmp_path / "model")
    (folder / ".incoming-model").mkdir()
    (folder / ".incoming-model" / "outdated.json").write_text(json.dumps(["../labels.csv"]))
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(IfonlyError, match="leads out of the model's folder"):
        ifonly.load(folder)
    assert (tmp_path / "labels.csv").is_file()


def test_the_version_follows_the_weights_and_not_the_place(tmp_path):
    first, second = (shutil.copytree(MODEL, tmp_path / place / "mine") for place in "ab")
    assert ifonly.load(first).version == ifonly.load(second).version
    weights = second / "spans" / "encoder" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\0\0\0\1")
    assert ifonly.load(first).version != ifonly.load(second).version
    assert ifonly.load(first).version.startswith("mine@")
