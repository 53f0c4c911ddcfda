"""The model in the package, on sentences of every kind. The first test fetches its backbone."""

import io
import os
import re
import subprocess
import sys

import pandas as pd
import pytest

import ifonly
from ifonly import places
from ifonly.task.prose import written_sentences
from ifonly.task.splits import sentence_key

COUNTERFACTUAL = {
    "if, then": "If the bank had opened on time, I would have paid the rent.",
    "then, if": "The harvest would have been saved if the frost had come a week later.",
    "inversion": "Had the guard looked up, he would have seen us.",
    "present": "If I were taller, I could reach that shelf.",
    "wish": "I wish I had kept my grandfather's watch.",
    "if only": "If only the museum had stayed open another hour!",
    "should have": "We should have booked the ferry in March.",
    "without": "Without the night nurse, my father would have died.",
    "but for": "But for the fog, the fleet would have sailed at dawn.",
    "no condition": "A second zip would have been useful.",
    "informal": "ugh i shoulda charged my phone before the gig",
}
PLAIN = {
    "fact": "The library closes at five on Saturdays.",
    "open condition": "If the bank opens on time, I will pay the rent.",
    "unless": "Unless the Congress acts this year, the fund will run dry.",
    "without": "Without clean water, no village can prosper.",
    "wish to": "I wish to thank the members of this committee.",
    "greeting": "We wish you a pleasant flight.",
    "guess": "She must have taken the earlier bus.",
    "have to": "A new bridge would have to be approved by the council.",
    "rather": "I would rather walk than queue for a taxi.",
    "imagine": "imagine paying that much for a sandwich lol",
    "recommendation": "I would buy this kettle again.",
}


@pytest.fixture(scope="module")
def base():
    return ifonly.load("base")


def test_base_judges_sentences_of_every_kind(base):
    sentences = pd.Series(
        [*COUNTERFACTUAL.values(), *PLAIN.values()], [*COUNTERFACTUAL, *map("not {}".format, PLAIN)]
    )
    assert not set(sentences.map(sentence_key)) & set(written_sentences()["sentence"].map(sentence_key))
    found = base(sentences).to_frame()
    assert list(found.index[found["is_counterfactual"]]) == list(COUNTERFACTUAL)
    spans = found.loc[["then, if", "inversion"], ["antecedent", "consequent"]]
    assert spans.values.tolist() == [
        ["if the frost had come a week later", "The harvest would have been saved"],
        ["Had the guard looked up", "he would have seen us"],
    ]


def test_with_no_model_of_its_own_predict_answers_offline_and_without_torch(base, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "ifonly", "predict"]
    environment = os.environ | {"IFONLY_OUT": str(tmp_path), "HF_HUB_OFFLINE": "1", "IFONLY_DEVICE": "cpu"}
    text = "If we had left earlier, we would have caught the train."
    result = subprocess.run(
        command, input=text, capture_output=True, text=True, env=environment, cwd=tmp_path
    )
    [found] = pd.read_csv(io.StringIO(result.stdout)).itertuples()
    assert (found.antecedent, found.consequent) == (
        "If we had left earlier",
        "we would have caught the train",
    )
    assert not re.search(r"\| +(torch|transformers|huggingface_hub|pandas)$", result.stderr, re.MULTILINE)


def test_a_folder_named_base_wins_over_the_shipped_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base").symlink_to(places.home() / "tests" / "released" / "model")
    assert ifonly.load("base").record["data"] == "own"


def test_the_shipped_models_stay_small():
    assert 1e6 < sum(path.stat().st_size for path in places.SHIPPED.rglob("*")) < 20e6


@pytest.mark.parametrize(("name", "column"), [("base", 1), ("large", 2)])
def test_each_card_gives_the_scores_in_the_docs(name, column):
    def rows(path):
        lines = re.findall(r"^\| ((?:Subtask|Check set|Reviews).*)\|$", path.read_text("utf-8"), re.MULTILINE)
        return [[cell.strip() for cell in line.split("|")] for line in lines]

    published = [[row[0], row[column]] for row in rows(places.home() / "docs" / "models.md")]
    assert len(published) == 6 and rows(places.SHIPPED / name / "README.md") == published
