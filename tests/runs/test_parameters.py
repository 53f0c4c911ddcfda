"""The parameters' types and bounds, and how values appear in a run's name."""

import pytest
from helpers.plans import plan
from helpers.toy import write_notebook, write_profile

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.runs.notebooks import read_notebook
from ifonly.runs.parameters import check_parameters, slug
from ifonly.runs.profiles import load_profile


@pytest.mark.parametrize(
    ("name", "setting", "message"),
    [
        ("minilm", "epochs=0", "epochs is 0, but must be 1 or more"),
        ("minilm", "epochs=true", "must be a whole number"),
        ("minilm", "learning_rate=nan", "learning_rate is nan, but must be a number"),
        ("minilm", "learning_rate=inf", "must be a finite number"),
        ("minilm", "learning_rate=true", "must be a number"),
        ("minilm", "dropout=1", "must be below 1"),
        ("minilm", "fold=6", "must be at most 5"),
        ("minilm", "negatives=[5,-1]", "each of its items must be 0 or more"),
        ("svm", "c=-1", "c is -1, but must be above 0"),
    ],
)
def test_an_impossible_value_is_refused_in_a_profile_a_grid_and_a_setting(tmp_path, name, setting, message):
    smoke = load_profile("smoke")
    with pytest.raises(IfonlyError, match=message):
        plan(smoke, [name], [setting])
    notebook = plan(smoke, [name]).runs[0].notebook.name
    for entry in (f"parameters = {{ {setting} }}", f"grid = {{ {setting.replace('=', '=[')}] }}"):
        with pytest.raises(IfonlyError, match=message):
            load_profile(write_profile(tmp_path, a=f'notebook = "{notebook}"\n{entry}'))


def test_a_users_notebook_gives_its_parameters_its_own_meaning(tmp_path):
    write_notebook(tmp_path, parameters="epochs = 3\nc = 1.0\nseed = None")
    [run] = load_profile(write_profile(tmp_path, a='parameters = { epochs = 0, c = -inf, seed = "x" }')).runs
    assert run.parameters == {"epochs": 0, "c": float("-inf"), "seed": "x"}


@pytest.mark.parametrize("path", sorted(places.notebooks_dir().glob("*.ipynb")), ids=lambda path: path.stem)
def test_every_default_is_within_its_bounds(path):
    notebook = read_notebook(path)
    assert notebook.is_bundled
    assert check_parameters(notebook, notebook.defaults) == notebook.defaults


@pytest.mark.parametrize(
    ("value", "name"),
    [
        *[(-1, "-1"), (-2e-5, "-2e-05"), ("-0.5", "-0.5"), ([-1, 2], "-1-2"), ([1, -2], "1--2")],
        *[(1, "1"), (2e-5, "2e-05"), (1e20, "1e-20"), ([1, 2], "1-2"), ("75/25", "75-25"), ("-x", "x")],
    ],
)
def test_a_name_keeps_a_minus_sign_and_is_otherwise_as_it_always_was(value, name):
    assert slug(value) == name


def test_a_users_notebook_has_no_bounds_even_with_a_name_and_a_place_like_ours(tmp_path, monkeypatch):
    monkeypatch.setattr(places, "notebooks_dir", lambda: tmp_path)
    notebook = read_notebook(write_notebook(tmp_path, parameters="epochs = 3", name="01_mine"))
    assert check_parameters(notebook, {"epochs": 0}) == {"epochs": 0}
