"""A finding whose antecedent is only implied has a lone consequent. The task's rows never do."""

import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import spacy
import torch
from helpers.commands import in_process

import ifonly
from ifonly import models, task, training
from ifonly.errors import IfonlyError
from ifonly.inference import Candidates, average, finding_offsets, span_predictions, windows
from ifonly.inference.alignment import IGNORED, merged_candidates
from ifonly.inference.record import Part, write_model
from ifonly.inference.saved_model import load_model
from ifonly.models.batching import collate
from ifonly.tables import with_empty_antecedents
from ifonly.tables.labels import read_labelled_rows

STATED, LONE = "If we had left, we would have won.", "By then a taxi would have been cheaper."
CONSEQUENT = "a taxi would have been cheaper"
IN_TASK = {STATED: (0, 13, 16, 32), LONE: (8, 13, 15, 37)}
AS_FINDING = {STATED: IN_TASK[STATED], LONE: (-1, -1, 8, 37)}
ROWS = pd.DataFrame(
    [[STATED, *IN_TASK[STATED], -1, -1], [LONE, *IN_TASK[LONE], 8, 37]],
    columns=["sentence", *task.OFFSETS, *task.LONE_OFFSETS],
)


@pytest.fixture(scope="module")
def joint(tiny_backbone):
    """A joint model that knows the two sentences by heart."""
    training.seed_everything(0)
    model = models.Joint(models.Encoder(tiny_backbone()), {"head": "mean"}, {"marks_implied": True})
    examples = model.pointers.examples(ROWS) + model.detector.examples(ROWS["sentence"], [1, 1])
    training.train(model, [examples * 40], recipe=training.Recipe(5e-3, 2e-2, 2))
    return model


@pytest.fixture(scope="module")
def saved(joint, tmp_path_factory):
    """That model, saved with its graph."""
    root = tmp_path_factory.mktemp("implied")
    joint.save(root / "weights")
    part = Part(root / "weights", "joint", {}, {}, "")
    write_model(root / "model", {"detector": part, "spans": part}, "own")
    assert in_process("accelerate", root / "model").returncode == 0
    assert (root / "model" / "joint" / "graph.onnx").is_file()
    return root / "model"


def offsets_found(model):
    return {result.sentence: result.offsets for result in ifonly.load(model)(list(IN_TASK))}


def beliefs(is_stated):
    return Candidates(Candidates.certain(IN_TASK[LONE]).boundaries, 0.0, ({8: 1.0}, {37: 1.0}, is_stated))


def test_findings_leave_out_an_implied_antecedent_and_the_tasks_rows_keep_one(joint):
    candidates = joint.pointers.candidates(IN_TASK)
    assert list(map(finding_offsets, IN_TASK, candidates)) == list(AS_FINDING.values())
    rows = span_predictions(IN_TASK, candidates)[task.OFFSETS]
    assert list(rows.itertuples(index=False)) == list(IN_TASK.values())


@pytest.mark.parametrize(
    ("offsets", "known"),
    [
        ([8, 13, 15, 37, -1, -1], [1, 1, 1, 1, 1, 1]),
        ([8, 13, 15, 37, None, None], [1, 1, 1, 1, 0, 0]),
        ([8, 13, 15, 37], [1, 1, 1, 1, 0, 0]),
        ([None, None, None, None, 8, 37], [0, 0, 0, 0, 1, 1]),
        ([-1, -1, 8, 37], [0, 0, 0, 0, 1, 1]),
        ([None] * 6, [0] * 6),
    ],
)
@pytest.mark.parametrize("dtype", [float, "Int64"])
def test_only_known_offsets_are_learnt(joint, offsets, known, dtype):
    row = pd.DataFrame([offsets], columns=ROWS.columns[1 : len(offsets) + 1], dtype=dtype)
    batch = collate(joint.pointers.examples(row.assign(sentence=LONE)), torch.device("cpu"))
    assert (batch["targets"][0] != IGNORED).tolist() == known
    assert joint.loss(joint(batch), batch).isfinite()


def test_models_that_do_not_mark_implied_antecedents_have_no_say_on_them():
    silent = Candidates.certain(IN_TASK[LONE])
    assert finding_offsets(LONE, average([silent, silent])) == IN_TASK[LONE]
    assert finding_offsets(LONE, average([silent, silent, beliefs(0.2)])) == AS_FINDING[LONE]
    assert finding_offsets(LONE, average([silent, beliefs(0.9), beliefs(0.2)])) == IN_TASK[LONE]
    assert finding_offsets(LONE, average([beliefs(0.9), beliefs(0.2)], [1, 3])) == AS_FINDING[LONE]


@pytest.mark.parametrize("is_stated", [True, False])
def test_the_window_that_holds_the_antecedent_says_whether_it_is_stated(joint, is_stated):
    sentence = "If we had left, as all of them had told us to do on that day, we would have won."
    first, *_, last = parts = windows(joint.encoder, [sentence], 12)[0]
    logits = [np.zeros((6, len(window.example["input_ids"]))) for window in parts]
    logits[-1][4, 1] = logits[-1][5, max(last.characters)] = 20  # the last window sees a lone consequent
    for others in logits[:-1]:
        others[4:, 0] = 20
    logits[0 if is_stated else -1][0, min(first.characters)] = 20
    assert (finding_offsets(sentence, merged_candidates(parts, logits))[0] >= 0) == is_stated


def test_the_graph_torch_and_spacy_agree_on_a_lone_consequent(saved):
    assert offsets_found(saved) == AS_FINDING
    on_torch = load_model(saved).predict(IN_TASK)[task.OFFSETS]
    assert list(on_torch.itertuples(index=False)) == list(AS_FINDING.values())
    nlp = spacy.blank("en")
    nlp.add_pipe("ifonly", config={"model": str(saved)})
    doc = nlp(LONE)
    marks = [(span.label_, span.text) for span in doc.spans["ifonly"]]
    assert marks == [("COUNTERFACTUAL", LONE), ("CONSEQUENT", CONSEQUENT)]


def test_the_short_cut_in_int8_keeps_a_lone_consequent(saved, tmp_path):
    model = shutil.copytree(saved, tmp_path / "model")
    speed = json.loads((model / "speed.json").read_text())
    (model / "speed.json").write_text(json.dumps(speed | {"shortcuts": {"int8": True}}))
    assert ifonly.load(model).uses_shortcuts and offsets_found(model) == AS_FINDING


def test_each_format_shows_the_consequent_alone(saved):
    def predict(kind):
        return in_process("predict", "--model", saved, "--format", kind, input=LONE.encode()).stdout

    table = pd.read_csv(io.StringIO(predict("csv")), keep_default_na=False)
    for row in (json.loads(predict("jsonl")), table.iloc[0]):
        found = [row[column] for column in (*task.ROLES, *task.OFFSETS)]
        assert found == ["", CONSEQUENT, *AS_FINDING[LONE]]
    assert [line.strip() for line in predict("text").splitlines()[1:]] == [f"consequent: {CONSEQUENT}"]
    for page in (predict("html"), ifonly.load(saved)(LONE)._repr_html_()):
        assert re.search(f'By then <em [^>]+><span title="consequent"[^>]+>{CONSEQUENT}</span></em>[.]', page)


def test_findings_and_their_samples_are_read_back(saved, tmp_path):
    found, text = tmp_path / "found.csv", "\n".join(IN_TASK).encode()
    in_process("predict", "--model", saved, "--output", found, input=text)
    assert read_labelled_rows(found).rows[task.OFFSETS].values.tolist() == [*map(list, AS_FINDING.values())]
    assert in_process("sample", found, "--size", "20", "--output", tmp_path / "sample.xlsx").returncode == 0
    assert in_process("rates", found).returncode == 0
    assert json.loads(in_process("evaluate", found, "--model", saved, "--json").stdout)["recall"] == 1


@pytest.mark.parametrize(
    "marks",
    [
        {"antecedent": "", "consequent": CONSEQUENT},
        dict(zip(task.OFFSETS, AS_FINDING[LONE], strict=True)),
        {"label": [[8, 38, "consequent"]]},
    ],
)
def test_a_row_with_a_consequent_alone_is_a_counterfactual(tmp_path, marks):
    (path := tmp_path / "labels.jsonl").write_text(json.dumps({"text": LONE} | marks))
    assert read_labelled_rows(path).rows.values.tolist() == [[LONE, *AS_FINDING[LONE], 1]]


def test_half_an_antecedent_is_refused_and_so_is_a_lone_consequent_in_the_tasks_files(tmp_path):
    path, row = tmp_path / "rows.csv", ROWS[1:].drop(columns=task.LONE_OFFSETS).assign(sentenceID=1)
    row.assign(antecedent_startid=-1).to_csv(path, index=False)
    with pytest.raises(IfonlyError, match="an implied one is written -1,-1"):
        read_labelled_rows(path)
    row.assign(antecedent_startid=-1, antecedent_endid=-1).to_csv(path, index=False)
    assert "in the task every sentence has one" in in_process("score", path, path).stderr


def test_an_implied_antecedent_scores_as_a_span_without_words():
    gold = pd.DataFrame([AS_FINDING[LONE]] * 2, columns=task.OFFSETS).assign(sentence=LONE)
    found = pd.DataFrame([AS_FINDING[LONE], (0, 6, 8, 37)], columns=task.OFFSETS)
    scores = task.span_scores_by_row(with_empty_antecedents(gold), with_empty_antecedents(found))
    assert scores[["precision", "recall", "exact_match"]].values.tolist() == [[1, 1, 1], [6 / 8, 1, 0]]


def train(folder, spans, *options):
    """Train on variants of the sentences in `spans`."""
    rows = [
        [f"{sentence} {ending}", *offsets]
        for sentence, offsets in spans.items()
        for ending in ("", "So it goes.", "Ah well.", "Who knew?", "That is all.", "Never mind.")
    ]
    pd.DataFrame(rows, columns=["text", *task.OFFSETS]).to_csv(folder / "labels.csv", index=False)
    result = in_process("train", folder / "labels.csv", "--out", folder / "new", *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_train_learns_implied_antecedents_from_a_table(tiny_backbone, tmp_path):
    rows = AS_FINDING | {"It rains.": [-1] * 4}
    train(tmp_path, rows, "--backbone", tiny_backbone(), "--learning-rate", "5e-3", "--epochs", "20")
    assert offsets_found(tmp_path / "new") == AS_FINDING
    assert ifonly.load(tmp_path / "new").record["spans"]["dev_scores"]["exact_match"] == 1


def test_a_table_in_the_tasks_convention_is_scored_so_and_unteaches_nothing(saved, tmp_path):
    train(tmp_path, IN_TASK, "--from", saved, "--learning-rate", "2e-3", "--epochs", "15")
    assert offsets_found(tmp_path / "new") == AS_FINDING
    assert ifonly.load(tmp_path / "new").record["spans"]["dev_scores"]["exact_match"] == 1


def test_a_model_with_four_pointers_goes_on_marking_antecedents(own_model, tmp_path):
    assert "always marks an antecedent" in train(tmp_path, AS_FINDING, "--from", own_model, "--epochs", "1")
    assert ifonly.load(tmp_path / "new", threshold=1e-6)(LONE)[0].antecedent
