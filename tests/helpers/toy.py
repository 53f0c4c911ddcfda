"""A notebook that runs in a moment, for tests of the runner."""

import nbformat

PARAMETERS = """data_dir = None
cue = "if"
rate = 0.5
loud = False
words = ["a"]
trouble = ""
"""
RECIPE = """import os
import signal
import sys
import time
from pathlib import Path

import pandas as pd

from ifonly.runs import start_run

run = start_run("toy", globals(), subtask=1)
if trouble == "raise":
    raise ValueError("the toy broke")
if trouble == "exit":
    sys.exit(0)
if trouble == "die":
    os.kill(os.getpid(), signal.SIGKILL)
if trouble == "meet":
    # Ends only once another run is under way at the same time.
    meeting = Path(os.environ["TOY_MEETING"])
    (meeting / os.getenv("CUDA_VISIBLE_DEVICES", cue)).write_text(os.environ["OMP_NUM_THREADS"])
    deadline = time.time() + 120
    while len(list(meeting.iterdir())) < 2:
        assert time.time() < deadline
        time.sleep(0.1)
if trouble == "full":
    raise RuntimeError("Error while serializing: No space left on device (os error 28)")
if trouble == "train":
    # Trains a line, and hangs at its second check until TOY_PID_FILE exists.
    import torch

    from ifonly.training import loop

    class Line(torch.nn.Linear):
        def forward(self, batch):
            return super().forward(batch["input_ids"].float()).squeeze(-1)

        def loss(self, logits, batch):
            return (logits - 1).square().mean()

    def check(calls=[]):
        calls.append(1)
        if len(calls) == 2 and not (pid_file := Path(os.environ["TOY_PID_FILE"])).exists():
            pid_file.write_text(str(os.getpid()))
            time.sleep(300)
        return 0

    loop.seed_everything(0)
    loop.train(Line(1, 1), [[{"input_ids": [1]}]] * 3, check, loop.Recipe(0.1))
if trouble == "hang":
    open(os.environ["TOY_PID_FILE"], "w").write(str(os.getpid()))
    time.sleep(300)


def predict(rows):
    flags = rows["sentence"].str.contains(cue).astype(int)
    return pd.DataFrame({"pred_label": flags, "probability": flags * rate})


run.save(predict(run.split.dev), predict(run.split.test))
"""
OTHER_RECIPE = RECIPE.replace("* rate", "* rate / 2")
WITH_WEIGHTS = RECIPE.replace(
    "run.split.test))", "run.split.test), None if os.getenv('TOY_WITHOUT_WEIGHTS') else Model())"
).replace(
    "def predict",
    "class Model:\n"
    "    def save(self, folder):\n"
    "        (folder / 'encoder').mkdir(parents=True)\n"
    "        (folder / 'encoder' / 'model.safetensors').write_text('weights')\n\n\n"
    "def predict",
)
WEAK, STRONG = 'parameters = { cue = "the" }', 'parameters = { cue = "have" }'
# It remembers the sentences that it has trained on, and is sure of their labels. It serves both subtasks.
FOLD_PARAMETERS = 'data_dir = None\nrun_name = ""\nfold = 0\ncue = "have"\nloud = False\n'
FOLD_RECIPE = """import pandas as pd

from ifonly import runs, task

run = runs.start_run("toy", globals(), subtask=1)


def detect(rows, train):
    guess = rows["sentence"].str.contains(cue) * 0.6 + 0.01 * fold + 0.2 * loud
    probabilities = rows["sentence"].map(dict(zip(train["sentence"], train["gold_label"]))).fillna(guess)
    return pd.DataFrame({"pred_label": (probabilities >= 0.5).astype(int), "probability": probabilities})


def point(rows, train):
    return pd.DataFrame([[0, 5 if fold < 3 else 7, -1, -1]] * len(rows), columns=task.OFFSETS)


def predictions(split, predict, choices=None):
    train, held_out = task.without_fold(split.train, fold) if fold else (split.train, None)
    out_of_fold = (held_out, predict(held_out, train)) if fold else None
    return runs.Predictions(predict(split.dev, train), predict(split.test, train), choices, out_of_fold)


detection = predictions(run.split, detect, {"threshold": 0.5})
if 2 in run.dataset.splits:
    saved = run.save_joint(detection, predictions(run.dataset.split(2), point))
else:
    saved = run.save(**vars(detection))
"""


def write_notebook(
    folder,
    recipe=RECIPE,
    prose="A toy.",
    plot="print('a plot')",
    parameters=PARAMETERS,
    definitions="",
    name="toy",
):
    cells = [
        nbformat.v4.new_markdown_cell(prose),
        nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell(definitions, metadata={"tags": ["definitions"]}),
        nbformat.v4.new_code_cell(recipe),
        nbformat.v4.new_code_cell(plot, metadata={"tags": ["display"]}),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), folder / f"{name}.ipynb"
    )
    return folder / f"{name}.ipynb"


def write_profile(folder, top="", **runs):
    """Each keyword is a run's name, and its value is the rest of its TOML."""
    if not (folder / "toy.ipynb").exists():
        write_notebook(folder)
    text = f'data = "sample"\n{top}\n'
    for name, rest in runs.items():
        notebook = "" if "notebook" in rest else 'notebook = "toy"\n'
        text += f'[[run]]\nname = "{name}"\n{notebook}{rest}\n'
    (folder / "mine.toml").write_text(text)
    return str(folder / "mine.toml")


def write_fold_profile(folder, recipe=FOLD_RECIPE, **runs):
    write_notebook(folder, recipe, parameters=FOLD_PARAMETERS)
    return write_profile(folder, toy="", **runs)
