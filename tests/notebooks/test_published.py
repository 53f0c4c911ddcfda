"""The notebooks' committed outputs, the script that writes them, and the answers that they end in."""

import json
import re
import runpy
import shutil
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest
from helpers import paths

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.inference.explanation import explain
from ifonly.inference.highlights import highlight
from ifonly.runs import answers
from ifonly.runs.folders import RunFolder, RunRecord
from ifonly.task.dataset import load_dataset
from ifonly.task.scores import score

NOTEBOOKS = sorted(places.notebooks_dir().glob("*.ipynb"))
SECRET = "If the ferry's engine had started, we would have crossed by noon."
LOCAL_PATH = re.compile(r"(?<![\w.:/<])/(home|Users|root|tmp|var|work|content|kaggle)/|\b[A-Z]:\\")


@pytest.fixture(scope="module")
def script():
    return SimpleNamespace(**runpy.run_path(places.home() / "scripts" / "publish_notebooks.py"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_published_without_an_error_or_a_local_path(script, path):
    notebook = json.loads(path.read_bytes())
    assert script.why_outdated(notebook) != "has no outputs"
    for cell in notebook["cells"]:
        assert "error" not in [output["output_type"] for output in cell.get("outputs", [])]
        assert not LOCAL_PATH.search(script.output_text(cell))


def test_committed_outputs_hold_no_sentence_of_the_task(script, task_data):
    keys = script.keys_of(script.task_sentences(load_dataset(task_data)))
    assert [
        path.name for path in NOTEBOOKS if script.cells_that_quote(json.loads(path.read_bytes()), keys)
    ] == []


def test_the_notebooks_stay_small():
    assert sum(path.stat().st_size for path in NOTEBOOKS) < 6e6


@pytest.mark.notebooks
def test_publishing_takes_out_sentences_paths_and_progress_and_notices_an_edit(script, tmp_path):
    cells = [
        f"from ifonly.inference.highlights import highlight\nhighlight({SECRET!r}, (0, 32, 35, 63))",
        "print('Going on from a checkpoint, after step 3 of 9.')",
        "import os, sys\nprint('Saved in', os.getcwd() + '/runs')\nprint('50%|#', file=sys.stderr)",
    ]
    path = tmp_path.resolve() / "toy.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), path)
    assert script.why_outdated(json.loads(path.read_bytes())) == "has no outputs"
    script.write(path, script.execute(path), script.keys_of([SECRET]), path.parent)
    notebook = json.loads(path.read_bytes())
    nbformat.validate(notebook)
    shown = [script.output_text(cell).strip() for cell in notebook["cells"]]
    assert shown == [script.NOTE.strip(), "", "Saved in outputs/runs"]
    assert script.why_outdated(notebook) == ""
    notebook["cells"][1]["source"] = ["print(1)"]
    assert "changed" in script.why_outdated(notebook)


def code_cell(source, *tags, printed=()):
    outputs = [nbformat.v4.new_output("stream", text=text) for text in printed]
    return nbformat.v4.new_code_cell(
        source, metadata={"tags": list(tags)}, outputs=outputs, execution_count=1
    )


def test_outputs_are_taken_from_a_run_only_if_its_code_is_the_same(script, tmp_path):
    path, folder = tmp_path / "toy.ipynb", tmp_path / "out" / "mine" / "runs" / "long"
    parameters = code_cell("epochs = 1\nseed = 0", "parameters")
    executed = [
        parameters,
        code_cell("epochs = 9", "injected-parameters"),
        code_cell("train()", printed=["1 of 2\r2 of 2\nSaved in ", f"{folder}\n"]),
        code_cell("show()", printed=[SECRET[:30], SECRET[30:]]),
    ]
    folder.mkdir(parents=True)
    run = RunFolder(folder, RunRecord("toy", parameters={"epochs": 9, "seed": 0}))

    def write_notebook(target, cells):
        nbformat.write(nbformat.v4.new_notebook(cells=cells), target)

    write_notebook(path, [parameters, code_cell("train()  # a new comment"), code_cell("show()")])
    with pytest.raises(IfonlyError, match=r"has no notebook\.ipynb"):
        script.with_outputs_of_run(path, run)
    write_notebook(folder / "notebook.ipynb", executed)
    script.write(path, script.with_outputs_of_run(path, run), script.keys_of([SECRET]), tmp_path / "out")
    notebook = json.loads(path.read_bytes())
    nbformat.validate(notebook)
    assert [script.output_text(cell).strip() for cell in notebook["cells"]] == [
        "The outputs below are those of the run `long` of `mine`. It sets:\n    epochs = 9",
        "2 of 2\nSaved in outputs/mine/runs/long",
        script.NOTE.strip(),
    ]
    assert script.why_outdated(notebook) == ""
    write_notebook(path, [parameters, code_cell("train(twice=True)"), code_cell("show()")])
    with pytest.raises(IfonlyError, match="differ"):
        script.with_outputs_of_run(path, run)


def test_prose_is_read_only_for_a_notebook_that_can_show_it(script, tmp_path, monkeypatch):
    monkeypatch.setenv("IFONLY_PROSE", str(tmp_path))
    reader, other = ({"cells": [code_cell(source)]} for source in ("task.training_prose()", "train()"))
    assert list(script.prose_sentences(reader, ran_here=True)) == []
    (tmp_path / "addresses").mkdir()
    (tmp_path / "addresses" / "1900.txt").write_text(SECRET)
    assert list(script.prose_sentences(reader, ran_here=True)) == [SECRET]
    assert list(script.prose_sentences(other, ran_here=True)) == []


def test_a_table_is_outdated_once_the_reference_run_that_it_quotes_changes(
    script, sample, tmp_path, monkeypatch
):
    run = shutil.copytree(paths.RELEASED / "runs" / "svm+c=0.01", tmp_path / "quick" / "svm")
    monkeypatch.setattr(places, "reference_dir", lambda: tmp_path)
    perfect = pd.DataFrame({"pred_label": sample.splits[1].dev["gold_label"]})
    page = answers.beside_reference(sample.splits[1], "this", perfect, {"the organisers' SVM": "quick/svm"})
    notebook = {"cells": [{"outputs": [{"data": {"text/html": str(page)}}]}]}
    assert list(script.stale_quotes(notebook)) == []
    record = json.loads((run / "run.json").read_bytes())
    record["dev_scores"]["recall"] -= 0.01
    (run / "run.json").write_text(json.dumps(record))
    assert list(script.stale_quotes(notebook)) == ["quick/svm"]
    shutil.rmtree(run)
    assert list(script.stale_quotes(notebook)) == ["quick/svm"]


def test_spans_and_explanations_can_be_read_where_styles_are_dropped():
    marked = re.sub(r' style="[^"]*"|</?span[^>]*>', "", highlight("Had I known, I'd go.", (0, 10, 13, 18)))
    assert marked == "<strong>Had I known</strong>, <em>I&#39;d go</em>."
    explanation = explain("Had I known", lambda texts: [0.9 if "Had" in text else 0.1 for text in texts])
    assert "It rests most on: Had." in explanation._repr_html_()


def test_a_verdict_follows_the_paired_interval(sample):
    split = sample.splits[1]
    perfect = pd.DataFrame({"pred_label": split.dev["gold_label"]})
    one_wrong, all_yes = perfect.copy(), perfect.assign(pred_label=1)
    one_wrong.iloc[0] = 1 - one_wrong.iloc[0]
    assert answers.describe_difference(split, perfect, all_yes, "yes").startswith(
        "It beats yes: F1 is 100.0 against"
    )
    assert answers.describe_difference(split, all_yes, perfect, "gold").startswith("It trails gold")
    assert answers.describe_difference(split, perfect, one_wrong, "it").startswith("Dev cannot tell")


def test_the_reference_is_set_only_beside_a_run_on_the_same_split(sample):
    split = sample.splits[1]
    perfect = pd.DataFrame({"pred_label": split.dev["gold_label"]})
    page = answers.beside_reference(split, "this", perfect, {"the SVM": "quick/svm", "gone": "quick/none"})
    assert "reaches an F1 of 100.0" in page and "SVM" not in page and "gone" not in page


def test_every_rival_that_a_notebook_names_is_in_the_reference():
    named = {
        name
        for path in NOTEBOOKS
        for name in re.findall(r'"((?:quick|survey|best|ingredients)/[^\\]+)', path.read_text())
    }
    assert named and [name for name in named if not (places.reference_dir() / name).is_dir()] == []


def test_on_the_task_the_answer_names_its_rival_and_where_that_came_from(task_data):
    split = load_dataset(task_data).splits[1]
    [svm] = answers.open_reference_runs(split, {"svm": "quick/svm"}).values()
    assert score(1, split.dev, svm.predictions("dev")) == pytest.approx(svm.record.dev_scores)
    page = answers.beside_reference(split, "it", svm.predictions("dev"), {"RoBERTa": "quick/roberta"})
    assert "It trails RoBERTa" in page and "was not run here: it is quick/roberta" in page
