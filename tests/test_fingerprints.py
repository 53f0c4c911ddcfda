"""Which edits to the code count as a change, in a small stand-in for the package."""

import pytest
from helpers.toy import write_notebook
from ifonly.moved import MOVED

from ifonly import places
from ifonly.runs.deciding_code import code_of
from ifonly.runs.notebooks import read_notebook

LOOP = '''"""A module."""
import warnings
from dataclasses import dataclass
from math import floor as rounded

from ifonly.models import checkpoints
from ifonly.models.memory import release
from ifonly.training.steps import step

RATE = 0.1
HINT = "Try again."
EVERY = 20
LABELS = HERE / "labels"


@dataclass
class Recipe:
    size: int
    seed: int = 0

    def check(self):
        if not self.size:
            raise ValueError(self._why())

    def _why(self):
        return "No size."


def train(rows: list[str]) -> float:
    """Train."""
    if not rows:
        advice = _advice(rows)
        raise ValueError(f"No rows. {advice} {HINT}")
    print(f"Training on {len(rows)} rows.")
    warnings.warn("Slow.")
    if len(rows) % EVERY == 0:
        release()
    total: float = rounded(step(RATE, Recipe(1), checkpoints.load(), LABELS))
    return total


def _advice(rows):
    return "Add a few."


def unused():
    return 1
'''
FILES = {
    "training/loop.py": LOOP,
    "training/steps.py": "def step(*values):\n    return 2\n",
    "models/memory.py": "def release():\n    trim(3)\n",
    "models/checkpoints.py": "def load():\n    return 4\n",
    "training/labels/rows.csv": "a,5\n",
}
CELL = "from ifonly.training import loop\nloop.train([])"


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setattr(places, "PACKAGE", tmp_path / "ifonly")
    for name, text in FILES.items():
        (places.PACKAGE / name).parent.mkdir(parents=True, exist_ok=True)
        (places.PACKAGE / name).write_text(text)
    return places.PACKAGE


def code_hash(package, cell=CELL):
    return code_of(read_notebook(write_notebook(package.parent, cell))).hash


def edit(package, old, new):
    [name] = [name for name, text in FILES.items() if old in text]
    (package / name).write_text(FILES[name].replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("No rows.", "There are no rows.", False),
        ("Try again.", "Retry.", False),
        ("Add a few.", "Add more.", False),
        ("No size.", "Give a size.", False),
        ("Training on", "Learning from", False),
        ('    warnings.warn("Slow.")\n', "", False),
        ("list[str]) -> float", "Rows)", False),
        ("total: float", "total", False),
        ("size: int", "size: float", False),
        ("EVERY = 20", "EVERY = 50", False),
        ("trim(3)", "trim(9)", False),
        ("return 4", "return 9", False),
        ("return 1", "return 9", False),
        ("import warnings", "import warnings, os", False),
        ("RATE = 0.1", "RATE = 0.2", True),
        ("return 2", "return 9", True),
        ("seed: int = 0", "seed: int = 1", True),
        ("    size: int\n", "", True),
        ("floor as", "ceil as", True),
        ("if not rows", "if rows", True),
        ("EVERY = 20", "EVERY = 20\nseed_everything(1)", True),
        ("a,5", "a,6", True),
    ],
)
def test_only_what_decides_predictions_counts(package, old, new, counts):
    before = code_hash(package)
    edit(package, old, new)
    assert (code_hash(package) != before) == counts


@pytest.mark.parametrize(
    "cell",
    [
        "import ifonly.training.loop\nifonly.training.loop.train([])",
        "from ifonly.training.loop import train as fit\nprint(f'Loss {round(fit([]))}')",
        "from ifonly.training.loop import *\ntrain([])",
        "from ifonly.training import loop\ngetattr(loop, 'train')([])",
        "from ifonly.training.loop import step\nstep()",
        "%%time\n" + CELL,
        "from ifonly.old import loop\nloop.train([])",
        "from ifonly.older import fit\nfit([])",
    ],
)
def test_every_way_to_reach_a_function_is_followed(package, monkeypatch, cell):
    monkeypatch.setitem(MOVED, "ifonly.old.loop", "ifonly.training.loop")
    monkeypatch.setitem(MOVED, "ifonly.older:fit", "ifonly.training.loop:train")
    before = code_hash(package, cell)
    edit(package, "return 2", "return 9")
    assert code_hash(package, cell) != before


def test_a_notebooks_message_does_not_count_but_the_work_in_it_does(package):
    first = code_hash(package, "print(f'Loss: {model.fit(1):.1f} on {len(rows)}')")
    assert first == code_hash(package, "print('The loss is', model.fit(1))")
    assert first != code_hash(package, "print(f'Loss: {model.fit(2):.1f} on {len(rows)}')")


def test_moving_a_function_changes_nothing(package):
    before = code_hash(package)
    (package / "training" / "steps.py").rename(package / "moves.py")
    edit(package, "ifonly.training.steps", "ifonly.moves")
    assert code_hash(package) == before
