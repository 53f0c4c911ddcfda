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
from ifonly.runs.folders import RunRecord, find_whole_run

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


def as_version(version, path):
    record = json.loads((path / "run.json").read_text())
    last = FIELDS.index({1: "restored_for", 2: "weight_files"}[version])
    kept = {name: record[name] for name in FIELDS[: last + 1]}
    (path / "run.json").write_text(json.dumps(kept | {"format_version": version}))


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


def test_a_run_made_by_set_follows_the_profile_in_its_other_parameters(folder):
    run(folder, "--only", "weak", "--set", "cue=would")
    write_profile(folder, weak='parameters = { cue = "a" }', strong=STRONG)
    assert "weak+cue=would is outdated" not in run(folder)
    write_profile(folder, weak='parameters = { cue = "a", rate = 0.7 }', strong=STRONG)
    assert "weak+cue=would is outdated: its parameters have changed" in run(folder)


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


def test_every_field_of_the_record_is_typed_and_needed(folder):
    path = outputs(folder).runs / "strong"
    record = json.loads((path / "run.json").read_text())

    def opened(content):
        (path / "run.json").write_text(json.dumps(content))
        return find_whole_run(path)

    for field in record:
        assert opened(record | {field: [[]]}) is None, field
        assert opened({name: record[name] for name in record if name != field}) is None, field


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


@pytest.mark.parametrize("version", [1, 2])
def test_folders_of_earlier_releases_are_kept_and_can_be_accepted(folder, version):
    run(folder, "--only", "weak", "--set", "cue=would")
    for name in outputs(folder).names():
        as_version(version, outputs(folder).runs / name)
    write_notebook(folder, WITH_WEIGHTS, parameters=f"{PARAMETERS}fold = 0\nrun_name = ''")
    screen = run(folder, "--dry-run")
    assert "strong is outdated: it was made by an earlier version" in screen and "--accept" in screen
    assert run(folder, "--accept").count(": up to date") == 2
    assert "outdated" not in run(folder)
    assert all(run.weights.is_dir() and run.record.accepted for run in outputs(folder).folders())


def test_accept_keeps_the_chosen_runs_until_the_next_change_and_records_it(folder):
    before = outputs(folder).folder("strong").record
    write_notebook(folder, OTHER_RECIPE)
    assert "0 of 2 runs" in run(folder, "--accept", "--dry-run")
    assert outputs(folder).folder("strong").record == before
    screen = run(folder, "--only", "strong", "--accept")
    assert "strong: up to date" in screen and "weak is outdated" in screen
    after = outputs(folder).folder("strong").record
    assert after.accepted[0].endswith("its code has changed") and after.code == before.code
    assert "1 of 2 runs" in run(folder, "--dry-run")
    write_notebook(folder, OTHER_RECIPE + "pass")
    assert "2 of 2 runs" in run(folder, "--dry-run")


def test_accepting_an_ensemble_trains_none_of_its_members(folder):
    write_profile(folder, weak=WEAK, strong=STRONG, last='needs = ["weak"]')
    run(folder)
    write_notebook(folder, OTHER_RECIPE)
    assert run(folder, "--only", "last", "--accept").count(": up to date") == 2


def test_a_run_on_other_data_cannot_be_accepted(folder, sample_copy):
    with (sample_copy / "Subtask-1" / "subtask1_test.csv").open("a") as file:
        file.write("1,0,One more sentence.\n")
    assert "strong: done" in run(folder, "--only", "strong", "--accept", "--data", sample_copy)


def test_a_run_that_a_different_one_replaces_is_kept_with_its_weights(folder):
    earlier = outputs(folder).folder("strong").csv("test")
    write_notebook(folder, OTHER_RECIPE)
    assert str(outputs(folder).replaced) in run(folder, "--only", "strong")
    [kept] = outputs(folder).replaced.glob("*/strong")
    assert find_whole_run(kept).csv("test") == earlier and (kept / "weights").is_dir()


def test_a_repeat_without_weights_keeps_those_of_the_first_time(folder):
    write_notebook(folder, RECIPE)
    assert "strong: done" in run(folder)
    assert outputs(folder).folder("strong").weights.is_dir() and not outputs(folder).replaced.exists()


def test_the_checkpoints_of_another_version_are_neither_used_nor_deleted(tmp_path):
    checkpoint = "from ifonly import resuming\nresuming.folder().mkdir(parents=True)\nif trouble =="
    for cue in ("the", "have"):
        write_notebook(tmp_path, RECIPE.replace("if trouble ==", checkpoint, 1))
        write_profile(tmp_path, toy=f'parameters = {{ cue = "{cue}", trouble = "raise" }}')
        assert "the toy broke" in run(tmp_path, status=1)
    assert len(list(outputs(tmp_path).unfinished.glob("*.checkpoints"))) == 2


def test_saving_the_reference_keeps_what_it_replaces_and_what_left_the_profile(folder):
    assert reference("save", folder).returncode == 0
    write_profile(folder, weak=STRONG)
    run(folder)
    assert reference("save", folder).returncode == 0
    assert [path.name for path in (folder / "reference" / "mine").glob("*/")] == ["weak"]
    kept = outputs(folder).replaced.glob("*/*/test.csv.gz")
    assert sorted(path.parent.name for path in kept) == ["strong", "weak"]


def test_saving_an_unfinished_run_names_it_and_not_the_finished_ones(folder):
    shutil.rmtree(outputs(folder).runs / "weak")
    assert "has no finished run of 'weak'." in reference("save", folder, "--only", "weak").stderr
    assert "has no finished run of the profile mine." in reference("save", folder, out="empty").stderr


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


def test_another_spacy_model_outdates_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr(spacy_model, "NAME", "en_toy")
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path))
    (model := tmp_path / f"en_toy-{spacy_model.VERSION}").mkdir()
    (model / "meta.json").write_text('{"version": "1"}')
    with_backbone(tmp_path, "")
    (model / "meta.json").write_text('{"version": "2"}')
    assert "its spaCy model has changed" in run(tmp_path, "--dry-run")


def test_restore_says_when_the_code_has_changed_since_the_recorded_commit(folder):
    edit_record(outputs(folder).runs / "weak", commit="abc123")
    assert reference("save", folder, "--only", "weak").returncode == 0
    assert "changed" not in reference("restore", folder, out="fresh").stdout
    write_notebook(folder, OTHER_RECIPE)
    assert "weak is outdated: its code has changed" in reference("save", folder).stderr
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
