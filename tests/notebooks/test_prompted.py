"""18_prompted_baseline, with a tiny untrained language model."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from helpers.by_hand import run_by_hand
from helpers.commands import in_process
from helpers.in_process_runs import outputs, run, without_kernels
from helpers.notebook_cells import definitions
from helpers.plans import plan
from helpers.toy import write_profile

from ifonly import places
from ifonly.runs.notebooks import read_notebook
from ifonly.runs.profiles import load_profile

NAME = "18_prompted_baseline"
CHAT_TEMPLATE = (
    "{% for turn in messages %}<s>{{ turn.role }}\n{{ turn.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant:{% endif %}"
)


def write_chat_model(folder, tiny_backbone, layers):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_backbone("llama"))
    tokenizer.chat_template = CHAT_TEMPLATE
    tokenizer.save_pretrained(folder)
    # With weights as large as these, the answer depends on every part of the prompt.
    shape = {"num_hidden_layers": layers, "num_key_value_heads": 1, "initializer_range": 0.2}
    config = transformers.AutoConfig.from_pretrained(tiny_backbone("llama"), **shape)
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def chat_model(tmp_path_factory, tiny_backbone):
    return write_chat_model(tmp_path_factory.mktemp("chat"), tiny_backbone, layers=2)


@pytest.mark.parametrize("count", [0, 3])
def test_the_cache_and_the_batches_give_the_probabilities_of_whole_prompts(
    chat_model, sample, count, predictions_in_float32
):
    notebook, split = definitions(NAME), sample.splits[1]
    tokenizer = transformers.AutoTokenizer.from_pretrained(chat_model)
    model = transformers.AutoModelForCausalLM.from_pretrained(chat_model)
    prefix, suffix = notebook.prefix_and_suffix(tokenizer, notebook.draw_examples(split.train, count, 0))
    detector = notebook.PromptedDetector(model, tokenizer, prefix, suffix)
    sentences, answers = split.dev["sentence"].head(6), tokenizer.convert_tokens_to_ids(["No", "Yes"])
    expected = []
    for sentence in sentences:
        ids = [token for text in (prefix, sentence, suffix) for token in tokenizer.encode(text)]
        logits = model(torch.tensor([ids], device=model.device)).logits[0, -1]
        expected.append(logits[answers].softmax(dim=0)[1].item())
    assert np.std(expected) > 0.01
    for _ in range(2):  # The first call must leave the cache as it was.
        assert detector.probabilities(sentences) == pytest.approx(expected, abs=1e-4)


def test_the_prompt_has_examples_of_both_classes_with_their_answers(chat_model, sample):
    notebook, train = definitions(NAME), sample.splits[1].train
    drawn = notebook.draw_examples(train, 5, seed=0)
    assert sorted(drawn["gold_label"]) == [0, 0, 1, 1, 1]
    assert set(drawn["sentence"]) != set(notebook.draw_examples(train, 5, seed=1)["sentence"])
    prefix, suffix = notebook.prefix_and_suffix(transformers.AutoTokenizer.from_pretrained(chat_model), drawn)
    for sentence, answer in zip(drawn["sentence"], drawn["gold_label"].map({0: "No", 1: "Yes"}), strict=True):
        assert f"{notebook.QUESTION.format(sentence)}</s><s>assistant\n{answer}</s>" in prefix
    assert prefix.endswith("<s>user\n") and suffix.endswith("?</s><s>assistant:")


@pytest.mark.notebooks
def test_a_long_run_is_saved_and_predicts_a_new_test_file(chat_model, sample, tmp_path, monkeypatch):
    entry = f"notebook = '{NAME}'\nparameters = {{ backbone = '{chat_model}', examples = 2 }}"
    profile = write_profile(tmp_path, prompted=entry)
    run(tmp_path)
    saved = outputs(tmp_path).folder("prompted")
    predicted = saved.predictions("test")
    assert predicted["pred_label"].nunique() == 2
    assert predicted["pred_label"].eq(predicted["probability"] >= saved.record.choices["threshold"]).all()

    monkeypatch.setattr("ifonly.runs.new_test._LONGEST_REFIT_SECONDS", 0)  # so it counts as a long run
    sample.splits[1].test[::-1].to_csv(tmp_path / "new.csv", index=False)
    files = ["--test", tmp_path / "new.csv", "--output", tmp_path / "new.zip", "--out", tmp_path / "out"]
    with without_kernels():
        result = in_process("submit", "--profile", profile, *files)
    assert result.returncode == 0, result.stdout + result.stderr
    labels = pd.read_csv(tmp_path / "new.zip")["pred_label"].to_numpy()
    assert (labels[::-1] == predicted["pred_label"]).mean() > 0.97  # Other batches round differently.


@pytest.mark.notebooks
def test_the_command_that_it_shows_trains_an_adapter_on_a_decoder(tiny_backbone, tmp_path, monkeypatch):
    text = read_notebook(places.notebooks_dir() / f"{NAME}.ipynb").text
    [(name, settings)] = re.findall(r"ifonly run --only (\S+) --set ([^`]+)```", text)
    settings = shlex.split(re.sub(r'\\n|[\\",]', " ", settings))
    [planned] = plan(load_profile("quick"), [name], settings).runs
    assert planned.parameters["backbone"] == definitions(NAME).backbone

    monkeypatch.setenv("IFONLY_OUT", str(tmp_path))
    backbone = write_chat_model(tmp_path / "chat", tiny_backbone, planned.parameters["frozen_layers"] + 2)
    brief = {"backbone": str(backbone), "data_dir": "sample", "negatives": [20, 10, 10], "curve_points": 0}
    trained = run_by_hand(planned.notebook.name, **planned.parameters | brief | {"epochs": 1})
    learnt = {key: value for key, value in trained.detector.encoder.named_parameters() if value.requires_grad}
    assert learnt and all(re.search(r"layers\.1[67]\..*lora_", key) for key in learnt)
    assert all(value.any() for key, value in learnt.items() if "lora_B" in key)  # They start at zero.
    assert trained.saved.submission.is_file()
