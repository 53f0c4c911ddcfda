"""Runs that are outdated, damaged, on other data, or from an earlier release."""

import dataclasses
import json
import shutil
import subprocess

import pytest
from helpers.in_process_runs import outputs, reference, run
from helpers.toy import PARAMETERS, RECIPE, write_notebook, write_profile
from huggingface_hub import constants

from ifonly import places
from ifonly.models import spacy_model
from ifonly.runs import machine
from ifonly.runs.fingerprints import version_1_fingerprint
from ifonly.runs.folders import RunRecord, whole_run
from ifonly.runs.profiles import load_profile

WEAK, STRONG = 'parameters = { cue = "the" }', 'parameters = { cue = "have" }'
FIELDS = [field.name for field in dataclasses.fields(RunRecord)]
OTHER_RECIPE = RECIPE.replace("* rate", "* rate / 2")
WITH_WEIGHTS = RECIPE.replace("run.split.test))", "run.split.test), Model())").replace(
    "def predict",
    "class Model:\n"
    "    def save(self, folder):\n"
    "        (folder / 'encoder').mkdir(parents=True)\n"
    "        (folder / 'encoder' / 'model.safetensors').write_text('weights')\n\n\n"
    "def predict",
)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write_notebook(folder, WITH_WEIGHTS)
    write_profile(folder, weak=WEAK, strong=STRONG)
    run(folder)
    return folder


@pytest.fixture
def folder(template, tmp_path):
    """The runs `weak` and `strong` are finished here."""
    return shutil.copytree(template, tmp_path / "copy")


def is_submitted(folder, name):
    own = outputs(folder).runs / name / "subtask1.zip"
    return outputs(folder).submission(1).read_bytes() == own.read_bytes()


def edit_record(path, **fields):
    (path / "run.json").write_text(json.dumps(json.loads((path / "run.json").read_text()) | fields))


def as_version_1(path, fingerprint):
    record = json.loads((path / "run.json").read_text())
    kept = {name: record[name] for name in FIELDS[: FIELDS.index("restored_for") + 1]}
    (path / "run.json").write_text(json.dumps(kept | {"format_version": 1, "fingerprint": fingerprint}))


def test_a_run_whose_rerun_failed_is_named_and_kept_but_not_submitted(folder):
    write_profile(folder, weak=WEAK, strong='parameters = { cue = "have", trouble = "raise" }')
    closing = run(folder, status=1).partition("do not compete")[2]
    assert "strong is outdated: its parameters have changed" in closing
    assert is_submitted(folder, "weak") and outputs(folder).folder("strong")


def test_a_run_that_left_the_profile_is_out_of_the_submission_and_the_report(folder):
    write_profile(folder, weak=WEAK, report='notebook = "12_report"')
    assert "strong is outdated: it is no longer in the profile" in run(folder)
    assert is_submitted(folder, "weak") and outputs(folder).folder("strong")
    page = outputs(folder).report.read_text(encoding="utf-8")
    assert "The worst errors of weak" in page
    assert page.count("strong") == page.count("Left out, as outdated or damaged: strong") == 1


def test_without_a_current_run_there_is_no_submission(folder):
    good = outputs(folder).submission(1).read_bytes()
    write_profile(folder, weak='parameters = { trouble = "raise" }')
    assert "Subtask 1 has no current run" in run(folder, status=1)
    [moved] = outputs(folder).submission(1).parent.iterdir()
    assert (moved.name, moved.read_bytes()) == ("subtask1.outdated.zip", good)


def test_a_forced_run_that_fails_leaves_its_current_result_in_place(folder, monkeypatch):
    monkeypatch.setattr("ifonly.runs.current.Run.save", None)
    assert "still counts" in run(folder, "--only", "strong", "--force", status=1)
    assert is_submitted(folder, "strong")


def test_runs_made_by_set_compete_until_their_code_changes(folder):
    write_profile(folder, weak=WEAK, a_vote='notebook = "06_ensemble"\nneeds = ["weak"]')
    shutil.rmtree(outputs(folder).runs / "strong")
    run(folder, "--set", "cue=have")
    assert "outdated" not in run(folder, "--only", "weak")
    assert is_submitted(folder, "weak+cue=have")
    write_notebook(folder, OTHER_RECIPE)
    screen = run(folder, "--only", "weak")
    assert "weak+cue=have is outdated: its code has changed" in screen
    assert "a_vote+cue=have is outdated: a run that it needs" in screen
    assert is_submitted(folder, "weak")


def test_a_value_that_left_a_grid_is_not_taken_for_a_setting(tmp_path):
    write_profile(tmp_path, toy='grid = { cue = ["have"] }')
    run(tmp_path)
    write_profile(tmp_path, toy=WEAK)
    assert "toy+cue=have is outdated" in run(tmp_path)


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("test.csv", lambda content: content.replace(b",1,", b",0,")),
        ("test.csv", lambda content: content[:100]),
        ("test.csv", lambda content: b""),
        ("dev.csv", lambda content: b"\xff" + content),
        ("subtask1.zip", lambda content: content[:100]),
        ("run.json", lambda content: content.replace(b'"f1"', b'"f2"')),
        ("weights/encoder/model.safetensors", lambda content: content[:2]),
        ("weights/encoder/model.safetensors", None),
    ],
)
def test_a_damaged_run_is_named_never_submitted_and_made_again(folder, file, change):
    path = outputs(folder).runs / "strong" / file
    good, good_zip = path.read_bytes(), outputs(folder).submission(1).read_bytes()
    path.write_bytes(change(good)) if change else path.unlink()
    assert "strong is damaged" in run(folder, "--only", "weak")
    assert is_submitted(folder, "weak")
    screen = run(folder)
    assert "strong is damaged" in screen and "strong: done" in screen
    assert outputs(folder).submission(1).read_bytes() == good_zip


def test_every_field_of_the_record_is_typed_and_all_but_preferred_are_needed(folder):
    path = outputs(folder).runs / "strong"
    record = json.loads((path / "run.json").read_text())

    def opened(content):
        (path / "run.json").write_text(json.dumps(content))
        return whole_run(path)

    for field in record:
        assert opened(record | {field: [[]]}) is None, field
        without_it = opened({name: record[name] for name in record if name != field})
        if field == "preferred":  # some records of the same format version lack it
            assert without_it.record.preferred is False
        else:
            assert without_it is None, field


def test_a_run_on_other_data_is_set_aside_and_comes_back(folder, sample_copy):
    trained = (outputs(folder).runs / "strong" / "run.json").read_bytes()
    with (sample_copy / "Subtask-1" / "subtask1_test.csv").open("a") as file:
        file.write("1,0,One more sentence.\n")
    screen = run(folder, "--only", "strong", "--data", sample_copy)
    [aside] = outputs(folder).other_data.glob("*/strong")
    assert str(aside) in screen and (aside / "weights").is_dir()
    assert "0 of 2 runs would run" in run(folder, "--dry-run")
    assert run(folder).count(": up to date") == 2
    assert (outputs(folder).runs / "strong" / "run.json").read_bytes() == trained
    assert is_submitted(folder, "strong")
    assert "strong: up to date" in run(folder, "--only", "strong", "--data", sample_copy)


def test_folders_of_version_1_are_judged_by_their_own_fingerprint(folder, sample):
    run(folder, "--only", "weak", "--set", "cue=would")
    weak = load_profile(str(folder / "mine.toml")).runs[0]
    as_version_1(outputs(folder).runs / "weak", version_1_fingerprint(weak, sample.hash, []))
    as_version_1(outputs(folder).runs / "strong", "of older code")
    as_version_1(outputs(folder).runs / "weak+cue=would", "of older code")
    screen = run(folder, "--only", "weak")
    assert "weak: up to date" in screen and "strong is outdated: its code has changed" in screen
    assert is_submitted(folder, "weak+cue=would") and not is_submitted(folder, "weak")


def with_backbone(folder, backbone, recipe=RECIPE):
    write_notebook(folder, recipe, parameters=f"{PARAMETERS}backbone = {str(backbone)!r}")
    write_profile(folder, toy="")
    run(folder)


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


@pytest.mark.parametrize("uses_spacy", [True, False])
def test_another_spacy_model_outdates_the_runs_that_parse(tmp_path, monkeypatch, uses_spacy):
    monkeypatch.setattr(spacy_model, "NAME", "en_toy")
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path))
    (model := tmp_path / f"en_toy-{spacy_model.VERSION}").mkdir()
    (model / "meta.json").write_text('{"version": "1"}')
    with_backbone(
        tmp_path, "", RECIPE + "from ifonly.models.parses import parse\nreader = parse" * uses_spacy
    )
    (model / "meta.json").write_text('{"version": "2"}')
    assert ("its spaCy model has changed" in run(tmp_path, "--dry-run")) == uses_spacy


def test_restore_says_when_the_code_has_changed_since_the_recorded_commit(folder):
    edit_record(outputs(folder).runs / "weak", commit="abc123")
    assert reference("save", folder, "--only", "weak").returncode == 0
    assert "changed" not in reference("restore", folder, out="fresh").stdout
    write_notebook(folder, OTHER_RECIPE)
    assert "weak is out of date: its code has changed" in reference("save", folder).stderr
    assert "nothing, as the runs are there" in reference("restore", folder).stdout  # they were trained here
    restored = reference("restore", folder, out="fresh").stdout
    assert "The code has changed since these were made, at commit abc123: weak" in restored


def test_a_run_records_its_commit_and_whether_the_code_was_edited(tmp_path, monkeypatch):
    monkeypatch.setattr(places, "checkout", lambda: tmp_path)
    assert machine.commit() == ""
    git = ["git", "-C", tmp_path, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for arguments in (["init", "-q"], ["commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "Start"]):
        subprocess.run([*git, *arguments], check=True)
    head = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    write_profile(tmp_path, toy="")
    run(tmp_path)
    assert outputs(tmp_path).folder("toy").record.commit == head
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "new.py").touch()
    assert machine.commit() == f"{head}+edits"
