"""`survey`, `best` and `paper` take hours: their entries are checked, and run with tiny models."""

import shutil
import time
from contextlib import nullcontext

import numpy as np
import pytest
from helpers.commands import in_process
from helpers.in_process_runs import load_dataset_once
from helpers.notebook_cells import definitions
from helpers.plans import plan
from helpers.vectors import write_vectors
from safetensors.numpy import load_file
from scipy.special import logit

import ifonly
from ifonly.columns import OFFSETS
from ifonly.inference.record import write_model
from ifonly.models import label_predictions
from ifonly.models.heads import build_head
from ifonly.runs.assignment import Assignment
from ifonly.runs.current import start_run
from ifonly.runs.model_parts import as_part_or_vote
from ifonly.runs.notebooks import recorded
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import load_profile
from ifonly.task.published import PAPER_ROWS
from ifonly.task.splits import without_fold

PAPER, SURVEY, BEST = map(load_profile, ("paper", "survey", "best"))


def with_backbones(runs):
    return [run for run in runs if run.parameters.get("backbone")]


@pytest.mark.parametrize("profile", [PAPER, SURVEY], ids=lambda profile: profile.name)
def test_every_row_of_both_papers_has_a_run(profile):
    assert {run.paper_row for run in profile.runs} - {""} == {row.system for row in PAPER_ROWS}


def test_the_survey_names_its_substitutes():
    needing_one = [
        run for run in SURVEY.runs if run.paper_row and (run.needs or run.parameters.get("backbone"))
    ]
    assert all("fast recipe" in run.substitute for run in needing_one)
    assert all("ModernBERT" in run.substitute for run in needing_one if "XLNet" in run.paper_row)


def test_paper_uses_no_part_of_the_fast_recipe():
    assert not any(run.substitute for run in PAPER.runs)
    for run in with_backbones(PAPER.runs):
        assert run.parameters["frozen_layers"] == 0
        assert not any(run.parameters.get(name) for name in ("negatives", "skip_below"))
        assert run.parameters.get("gate_share", 1.0) == 1.0


def test_only_picks_one_paper_with_its_settings():
    iitk, iscas = plan(PAPER, ["iitk-*"]).runs, plan(PAPER, ["iscas-*"]).runs
    assert len(iitk) + len(iscas) + 1 == len(PAPER.runs)  # and the report
    spans = [run for run in with_backbones(PAPER.runs) if "spans" in run.notebook.name]
    settings = {
        (
            run.notebook.name,
            *map(run.parameters.get, ("epochs", "learning_rate", "batch_size", "check_every")),
        )
        for run in spans
    }
    assert settings == {("07_spans_ner", 5, 4e-5, 16, None), ("09_spans_qa", 5, 1e-5, 16, 250)}
    assert {run.parameters["decoding"] for run in iscas if run in spans} == {"best_span"}
    assert all(run.parameters["tag_words"] for run in iitk if run in spans)
    assert {run.parameters["split"] for run in iitk} == {"75/25"}
    iitk, iscas = ([run for run in runs if "spans" not in run.notebook.name] for runs in (iitk, iscas))
    for run in with_backbones(iitk):
        assert not run.parameters["dense_layer"]
        assert [run.parameters[name] for name in ("epochs", "learning_rate", "weighted_loss")] == [
            20,
            1e-5,
            True,
        ]
    assert len(with_backbones(iscas)) == 6 * 3 * 5
    for run in with_backbones(iscas):
        assert (run.parameters["split"], run.parameters["max_length"]) == ("frozen", 128)
        assert run.parameters["batch_size"] == (8 if "albert" in run.name else 24)


@pytest.mark.parametrize(
    ("control", "variant", "difference"),
    [
        ("iitk-bert-base", "iitk-bert-base-cnn", "head"),
        ("iitk-bert-base", "iitk-bert-large", "backbone"),
        ("iitk-roberta-base", "iitk-roberta-base-ngrams", "head"),
        ("iitk-roberta-base", "iitk-roberta-large", "backbone"),
    ],
)
def test_a_control_differs_in_one_parameter(control, variant, difference):
    parameters = {run.name: run.parameters for run in PAPER.runs}
    differing = [name for name, value in parameters[control].items() if value != parameters[variant][name]]
    assert differing == [difference]


@pytest.mark.parametrize(
    ("head", "weights"), [("cls", 8 + 1), ("ngrams", 8 + 5 + 1), ("cnn", 100 * 8 * 12 + 300 + 301)]
)
def test_without_the_dense_layer_a_head_has_only_the_papers_weights(head, weights):
    module = build_head(head, width=8, depth=2, trigram_count=5)
    definitions("04_transformer").remove_dense_layer(module)
    assert sum(tensor.numel() for tensor in module.parameters()) == weights


def test_best_fits_an_evening_and_every_model_of_it_votes():
    runs = plan(BEST).runs
    assert runs == BEST.runs and sum(run.minutes for run in runs) <= 2 * 210  # two at a time
    assert {need for run in runs for need in run.needs} == {run.name for run in with_backbones(runs)}
    assert all("fast recipe" in run.substitute for run in runs if run.paper_row)


def test_best_needs_no_labelled_prose():
    assert not any(run.parameters.get(name) for run in BEST.runs for name in ("ordinary_text", "prose_share"))


def test_the_saved_model_of_best_is_adapters_over_one_backbone():
    members = with_backbones(plan(BEST, list(BEST.model.values())).runs)
    assert {run.parameters["backbone"] for run in members} == {"FacebookAI/roberta-large"}
    assert all(run.parameters["lora_rank"] and run.parameters["keep_weights"] for run in members)


def test_without_a_gpu_paper_warns_with_an_estimate(tmp_path, monkeypatch):
    monkeypatch.setenv("IFONLY_DEVICE", "cpu")
    result = in_process(
        "run", "paper", "--data", "sample", "--out", tmp_path, "--only", "iscas-*", "--dry-run"
    )
    assert "meant for an NVIDIA GPU" in result.stdout
    assert " days" in result.stdout


def assign(run, parameters, needs, outputs, monkeypatch):
    folder, needs = outputs.runs / run.name, {need: [] for need in needs}
    assignment = Assignment(str(run.notebook.path), str(folder), time.time(), recorded(parameters), needs)
    for variable, value in assignment.as_environment().items():
        monkeypatch.setenv(variable, value)


def run_in_this_process(run, parameters, needs, outputs, monkeypatch):
    """Run the notebook's own cells here, which spares starting a kernel for each of some sixty runs."""
    assign(run, parameters, needs, outputs, monkeypatch)
    monkeypatch.setattr("ifonly.runs.current.load_dataset", load_dataset_once)
    namespace = dict(parameters)
    for cell in run.notebook.code:
        if cell.computes:
            exec(cell.source, namespace)


@pytest.mark.notebooks
def test_every_code_path_of_paper_runs(tmp_path, monkeypatch, tiny_backbone, sample):
    write_vectors(tmp_path / "glove.txt", header=False)
    write_vectors(tmp_path / "word2vec.bin", binary=True)
    monkeypatch.setenv("IFONLY_VECTORS", str(tmp_path))
    outputs, done, trained = Outputs(tmp_path / "paper"), [], {}
    for run in PAPER.runs:
        parameters = run.parameters | {"data_dir": "sample", "epochs": 1, "curve_points": 1}
        if parameters.get("fold") and (parameters["fold"], parameters["learning_rate"]) not in (
            (1, 5e-6),
            (5, 3e-5),
        ):
            continue
        if backbone := parameters.get("backbone"):
            family = next(name for name in ("albert", "roberta", "xlnet", "bert") if name in backbone)
            parameters["backbone"] = str(tiny_backbone(family))
        # With tiny backbones, a base and a large run of one recipe are the same training.
        twin = trained.setdefault(repr([run.notebook.name, parameters, run.needs]), run.name)
        if twin != run.name:
            shutil.copytree(outputs.runs / twin, outputs.runs / run.name)
        else:
            needs = [need for need in run.needs if need in done]
            run_in_this_process(run, parameters, needs, outputs, monkeypatch)
        done.append(run.name)

    assert [folder.name for folder in outputs.folders()] == sorted(done)
    fold = outputs.folder("iscas-bert-cnn-folds+fold=1+learning_rate=5e-06").predictions("oof")
    assert len(fold) == round(len(sample.splits[1].train) / 5)
    assert set(fold["sentenceID"]) < set(sample.splits[1].train["sentenceID"])
    assert len(outputs.folder("iscas-bert-cnn").record.choices["members"]) == 1  # one rate of the two
    answers = outputs.folder("iscas-qa-bert-cased-name").record
    assert answers.choices["clean_up"] == "none"
    assert answers.dev_scores["f1"] == answers.choices["best_span_dev_f1"]
    assert answers.dev_scores["f1"] != answers.choices["expected_f1_dev_f1"]
    second = outputs.folder("iitk-vote-second")
    yeses = sum(outputs.folder(name).predictions("test")["pred_label"] for name in second.record.needs)
    assert len(second.record.needs) == 6
    assert second.predictions("test")["pred_label"].tolist() == (yeses >= 2).tolist()
    tagger, overruled = (
        outputs.folder(f"iitk-tagger-{name}").predictions("test") for name in ("roberta", "and-rule")
    )
    assert tagger["consequent_endid"].equals(overruled["consequent_endid"])
    assert not tagger["antecedent_endid"].equals(overruled["antecedent_endid"])
    assert outputs.publish_submissions(sample, outputs.folders())[1].name.startswith(
        "iscas"
    )  # the frozen split comes first
    assert "SVM, wish sentences only" in (outputs.runs / "report" / "report.html").read_text(encoding="utf-8")


@pytest.mark.notebooks
def test_the_floor_marks_the_whole_sentence_as_both_spans(tmp_path, monkeypatch, sample):
    outputs, [run] = Outputs(tmp_path / "survey"), plan(SURVEY, ["whole-sentence"]).runs
    run_in_this_process(run, run.parameters | {"data_dir": "sample"}, [], outputs, monkeypatch)
    whole = [[0, len(text) - 1] * 2 for text in sample.splits[2].test["sentence"]]
    assert outputs.folder(run.name).predictions("test")[OFFSETS].values.tolist() == whole


@pytest.mark.notebooks
def test_a_span_adapter_of_best_predicts_its_fold_from_weights_in_float16(
    tmp_path, monkeypatch, tiny_backbone, sample
):
    outputs, [run] = Outputs(tmp_path / "best"), plan(BEST, ["questions-roberta-large"]).runs
    tiny = {"data_dir": "sample", "backbone": str(tiny_backbone()), "frozen_layers": 1, "epochs": 1}
    run_in_this_process(run, run.parameters | tiny | {"fold": 2}, [], outputs, monkeypatch)
    fold = outputs.folder(run.name).predictions("oof")
    assert fold["sentenceID"].tolist() == without_fold(sample.splits[2].train, 2)[1]["sentenceID"].tolist()
    [kept] = map(load_file, outputs.folder(run.name).trained_files)
    assert {str(weights.dtype) for name, weights in kept.items() if "weight" in name} == {"float16"}


@pytest.mark.notebooks
def test_best_saves_a_vote_that_answers_as_its_ensembles_did(tmp_path, monkeypatch, tiny_backbone, sample):
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("accelerate.Accelerator.autocast", nullcontext)  # the saved model computes in float32
    outputs = Outputs(tmp_path / "best")
    tiny = {"data_dir": "sample", "backbone": str(tiny_backbone()), "frozen_layers": 1, "epochs": 1}
    tiny |= {"learning_rate": 1e-2, "head_learning_rate": 1e-2, "tolerance": 1.0}
    for run in plan(BEST, list(BEST.model.values())).runs:
        run_in_this_process(run, run.parameters | tiny, list(run.needs), outputs, monkeypatch)

    folders = {folder.name: folder for folder in outputs.folders()}
    parts = {part: as_part_or_vote(folders[name], folders) for part, name in BEST.model.items()}
    write_model(outputs.model, parts, "task")
    assert len(list(outputs.model.glob("members/*/adapter"))) == 4
    found = ifonly.load(outputs.model, exact=True)(sample.splits[1].test["sentence"].tolist())
    expected = folders["ensemble"].predictions("test")["probability"]
    assert [row.probability for row in found] == pytest.approx(expected.tolist(), abs=2e-3)
    assert expected.std() > 0.02
    members = [folders[name].predictions("test")["probability"] for name in folders["ensemble"].record.needs]
    assert logit(expected).tolist() == pytest.approx(logit(members).mean(axis=0).tolist(), abs=1e-3)


@pytest.mark.notebooks
@pytest.mark.parametrize(("use_folds", "lowest", "highest"), [(False, 0.4, 0.6), (True, 0.7, 0.8)])
def test_a_fold_places_the_threshold_where_dev_cannot(
    tmp_path, monkeypatch, sample, use_folds, lowest, highest
):
    """On dev, any cut from 0.1 to 0.9 is right. On the fold, only one from 0.7 to 0.8 is."""
    outputs, split = Outputs(tmp_path / "best"), sample.splits[1]
    runs = {run.name: run for run in BEST.runs}
    member, vote = runs["large-mix-cnn+fold=2"], runs["ensemble"]
    fold = without_fold(split.train, 2)[1]

    def judged(rows, no, yes):
        return label_predictions(np.where(rows["gold_label"], yes, no), 0.5)

    assign(member, member.parameters, [], outputs, monkeypatch)
    start_run(member.notebook.name, member.parameters | {"data_dir": "sample"}, subtask=1).save(
        judged(split.dev, 0.1, 0.9),
        label_predictions(np.zeros(len(split.test)), 0.5),
        out_of_fold=(fold, judged(fold, 0.7, 0.8)),
    )
    parameters = vote.parameters | {"data_dir": "sample", "use_folds": use_folds}
    run_in_this_process(vote, parameters, [member.name], outputs, monkeypatch)
    assert lowest < outputs.folder("ensemble").record.choices["threshold"] < highest
