"""A model's files: fetching its backbone, mending its cache, and sharing its folder with the user's files."""

import hashlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from helpers import paths
from huggingface_hub import constants, hf_hub_download

import ifonly
from ifonly.errors import IfonlyError
from ifonly.inference import graphs
from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.backbones import Backbone
from ifonly.inference.record import Part, Vote, copy_model, read_model_record, write_model, write_speed_record

RELEASED = paths.RELEASED / "model"
YES = "If we had left earlier, we would have caught the train."
FIRST, SECOND = "1" * 40, "2" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A local hub with one backbone. Its main branch is at the commit FIRST, and can be moved on."""
    files = {FIRST: b'{"layers": 1}', SECOND: b'{"layers": 2}'}
    state = SimpleNamespace(main=FIRST, downloads=0)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            commit = self.path.replace("main", state.main).split("/")[-2]
            self.send_response(200 if commit in files else 404)
            content = files.get(commit, b"")
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            state.downloads += "/resolve/" in self.path
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        try:
            hf_hub_download("us/tiny", "config.json")
            state.backbone = Backbone.as_loaded("us/tiny")
            yield state
        finally:
            server.shutdown()


def test_a_backbone_is_fetched_at_its_revision_though_its_branch_has_moved_on(hub, tmp_path):
    without_revision = Backbone("us/tiny", hub.backbone.sha256)
    assert hub.backbone.revision == without_revision.fetch().name == FIRST
    shutil.rmtree(tmp_path / "hub")
    hub.main = SECOND
    assert (hub.backbone.fetch() / "config.json").read_bytes() == b'{"layers": 1}'
    with pytest.raises(IfonlyError, match=r"is not the file of us/tiny .* IFONLY_BACKBONES"):
        without_revision.fetch()


@pytest.mark.parametrize("damage", [b"{", b'{"layers": 7}', None], ids=["cut off", "changed", "deleted"])
def test_a_damaged_download_is_fetched_again_once(hub, damage):
    blob = (hub.backbone.fetch() / "config.json").resolve()
    if damage:
        blob.write_bytes(damage)
    else:
        blob.unlink()
    for _ in range(2):
        assert (hub.backbone.fetch() / "config.json").read_bytes() == b'{"layers": 1}'
    assert hub.downloads == 2


@pytest.fixture(scope="module")
def adapter(tmp_path_factory, tiny_backbone):
    """A tiny joint adapter that flags every sentence, and runs in int8."""
    from ifonly.models.encoder import Encoder
    from ifonly.models.joint import Joint
    from ifonly.training.export import export

    root = tmp_path_factory.mktemp("adapter")
    Joint(Encoder(tiny_backbone("bert"), lora_rank=2), {"threshold": 0.01}, {}).save(root / "part")
    export(root / "part")
    write_model(root / "model", dict.fromkeys(["detector", "spans"], as_part(root / "part")), "own")
    check = {"sentences": 1, "changed": 0, "exact_f1": 1, "fast_f1": 1, "int8": True}
    write_speed_record(root / "model", check)
    return root / "model"


def as_part(folder):
    return Part(folder, "run", {}, {}, "")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("IFONLY_DEVICE", "cpu")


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


def write_vote(folder, members):
    settings = {
        "detector": {"vote": "hard", "threshold": 0.5},
        "spans": {"no_consequent_threshold": 0.5, "clean_up": "none"},
    }
    write_model(folder, {part: Vote(members, settings[part], "run", {}, {}, "") for part in settings}, "task")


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


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def keep_own_files(folder, *more):
    own = dict.fromkeys(["labels.csv", "spans/notes.txt", "old/head.json", *more], b"mine")
    for name, content in own.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return own


@pytest.mark.parametrize("more", [[], ["README.md"]])
def test_writing_a_model_replaces_the_earlier_one_and_nothing_else(adapter, tmp_path, more):
    folder, parts = tmp_path / "mine", {"detector": as_part(RELEASED / "detector")}
    copy_model(adapter, folder)
    own = keep_own_files(folder, *more)
    for target in (folder, tmp_path / "fresh"):
        write_model(target, parts, "own")
        write_speed_record(target, None)
    assert contents(folder) == contents(tmp_path / "fresh") | own and not (folder / "joint").exists()


def test_a_file_in_the_way_is_refused_and_kept(adapter, tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "mine")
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
        folder = shutil.copytree(RELEASED, tmp_path / str(step))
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
    folder = shutil.copytree(RELEASED, tmp_path / "model")
    (folder / ".incoming-model").mkdir()
    (folder / ".incoming-model" / "outdated.json").write_text(json.dumps(["../labels.csv"]))
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(IfonlyError, match="leads out of the model's folder"):
        ifonly.load(folder)
    assert (tmp_path / "labels.csv").is_file()


def test_spacy_neither_copies_nor_removes_the_users_files(tmp_path):
    import spacy

    model = shutil.copytree(RELEASED, tmp_path / "model")
    (model / "private.csv").write_text("mine")
    own, nlp = keep_own_files(tmp_path / "pipeline" / "ifonly"), spacy.blank("en")
    nlp.add_pipe("ifonly", config={"model": str(model)})
    nlp.to_disk(tmp_path / "pipeline")
    spacy.load(tmp_path / "pipeline").to_disk(tmp_path / "pipeline")
    saved = contents(tmp_path / "pipeline" / "ifonly")
    assert own.items() < saved.items() and "private.csv" not in saved
    assert ifonly.load(tmp_path / "pipeline" / "ifonly")(YES) == ifonly.load(model)(YES)


def test_the_version_follows_the_weights_and_not_the_place(tmp_path):
    first, second = (shutil.copytree(RELEASED, tmp_path / place / "mine") for place in "ab")
    assert ifonly.load(first).version == ifonly.load(second).version
    weights = second / "spans" / "encoder" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\0\0\0\1")
    assert ifonly.load(first).version != ifonly.load(second).version
    assert ifonly.load(first).version.startswith("mine@")
