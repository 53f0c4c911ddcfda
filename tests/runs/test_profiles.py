import pytest
from helpers.toy import write_notebook, write_profile

from ifonly import places
from ifonly.cli import spread_lists
from ifonly.errors import IfonlyError
from ifonly.runs.notebooks import read_notebook
from ifonly.runs.parameters import check_parameters, slug
from ifonly.runs.profiles import load_profile
from ifonly.runs.selection import select


@pytest.fixture
def profile(tmp_path):
    vote = 'notebook = "06_ensemble"\nneeds = ["first", "second"]'
    return load_profile(write_profile(tmp_path, vote=vote, first="", second="parameters = { rate = 1 }"))


def names(selection):
    return [run.name for run in selection.runs]


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        (
            {"a": "parameters = { rte = 1.0 }"},
            "run 'a': 'rte' is not a parameter of toy. Did you mean 'rate'",
        ),
        ({"a": 'parameters = { rate = "2e-5" }'}, "rate is '2e-5', but must be a number"),
        ({"a": 'parameters = { loud = "false" }'}, "must be true or false"),
        ({"a": 'parameters = { data_dir = "x" }'}, "set it with --data"),
        ({"a": 'need = ["b"]'}, "Did you mean 'needs'"),
        ({"a": 'needs = ["b"]'}, "'b' is not a run of this profile"),
        ({"a": 'needs = ["b"]', "b": 'needs = ["a"]'}, "need each other"),
        ({"a": "", "A": ""}, "two runs are named"),
        ({"../a": ""}, "the name becomes a folder"),
        ({"a": 'notebook = "99_none"'}, "no notebook '99_none'"),
        ({"a": 'paper_row = "ISCAS"'}, "not a row of either paper"),
        ({"a": "= 1"}, "not valid TOML"),
        ({}, "lists no"),
        ({"a": "minutes = -1"}, "minutes is -1, but must be 0 or more"),
        ({"a": 'needs = "b"'}, "needs is 'b', but must be a list"),
        ({"a": "parameters = 1"}, "must be a table"),
        ({"a": "grid = { rate = 0.1 }"}, "must be a list of values"),
        ({"a": 'grid = { rate = ["fast"] }'}, "must be a number"),
        ({"a": "folds = true"}, "takes a notebook with the parameter `fold`"),
        ({"a": 'notebook = "14_joint"\nfolds = true\ngrid = { fold = [1] }'}, "left at 0"),
        (
            {
                "top": 'model = { detector = "a+cv", spans = "a+cv" }',
                "a": 'notebook = "14_joint"\nfolds = true',
            },
            "a pool, which has no weights",
        ),
        ({"a": 'preset = "none"'}, "not a preset"),
        ({"top": "format_version = 2", "a": ""}, "Upgrade ifonly"),
        ({"top": 'model = { detector = "a", spans = "a" }', "a": ""}, "no weights to keep"),
    ],
)
def test_a_faulty_profile_is_refused_with_the_cause(tmp_path, runs, message):
    with pytest.raises(IfonlyError, match=message):
        select(load_profile(write_profile(tmp_path, **runs)))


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
        select(smoke, [name], [setting])
    notebook = select(smoke, [name]).runs[0].notebook.name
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


def test_a_value_and_its_negative_make_two_runs(tmp_path):
    profile = load_profile(write_profile(tmp_path, a="grid = { rate = [-0.5, 0.5] }", b=""))
    assert names(profile) == ["a+rate=-0.5", "a+rate=0.5", "b"]
    assert names(select(profile, ["b"], ["rate=-1"])) == ["b+rate=-1.0"]


def test_an_unknown_profile_suggests_the_nearest():
    with pytest.raises(IfonlyError, match="Did you mean 'quick'"):
        load_profile("quik")


def test_only_brings_in_what_its_runs_need(profile):
    assert names(select(profile, ["v*"])) == ["first", "second", "vote"]
    assert select(profile, ["v*"]).chosen == {"vote"}
    assert names(select(profile, ["toy"])) == ["first", "second"]
    with pytest.raises(IfonlyError, match="matches no run"):
        select(profile, ["first", "third"])


def test_a_run_on_request_waits_for_only_or_for_a_run_that_needs_it(tmp_path):
    spare = "on_request = true"
    profile = load_profile(write_profile(tmp_path, spare=spare, member=spare, vote='needs = ["member"]'))
    assert names(select(profile)) == ["member", "vote"]
    assert names(select(profile, ["spare"])) == ["spare"]
    with pytest.raises(IfonlyError, match="Every run of mine is on request"):
        select(load_profile(write_profile(tmp_path, spare=spare)))


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("rate=2e-5", 2e-5),
        ("rate=3", 3.0),
        ("loud=true", True),
        ("loud=True", True),
        ("cue=12", "12"),
        ("cue=org/some-model", "org/some-model"),
        ('words=["x", "y"]', ["x", "y"]),
        ("words=[x,y]", ["x", "y"]),
        ("words=1,2", [1, 2]),
        ("words=[]", []),
    ],
)
def test_set_keeps_the_type(profile, setting, value):
    [run] = select(profile, ["first"], [setting]).runs
    changed = run.parameters[setting.partition("=")[0]]
    assert (changed, type(changed)) == (value, type(value))


def test_set_renames_the_runs_that_it_changes_and_those_that_read_them(profile):
    selection = select(profile, [], ["rate=1"])
    assert names(selection) == ["first+rate=1.0", "second", "vote+rate=1"]
    assert selection.runs[-1].needs == ("first+rate=1.0", "second")


def test_values_that_end_alike_get_different_names(profile):
    first, second = (names(select(profile, ["first"], [f"cue={owner}/model"])) for owner in "ab")
    assert first != second
    assert "/" not in first[0]


@pytest.mark.parametrize(
    ("setting", "message"),
    [("vote=hard", "not a parameter"), ("rate", "KEY=VALUE"), ("rate=fast", "a number")],
)
def test_a_faulty_setting_is_refused(profile, setting, message):
    with pytest.raises(IfonlyError, match=message):
        select(profile, ["first"], [setting])


def test_options_take_several_values():
    spread = spread_lists(["run", "--only", "a", "b", "--force", "--set", "x=1", "y=2", "smoke"])
    assert " ".join(spread) == "run --only a --only b --force --set x=1 --set y=2 smoke"


def test_a_grid_makes_a_run_for_each_combination_and_a_preset_fills_the_gaps(tmp_path):
    preset = '[preset.loud]\nminutes = 9\nparameters = { loud = true, cue = "preset" }'
    many = 'preset = "loud"\ngrid = { rate = [0.1, 0.2], trouble = ["x"] }\nparameters = { cue = "own" }'
    first, second, last = load_profile(
        write_profile(tmp_path, preset, many=many, last='needs = ["many"]')
    ).runs
    assert last.needs == (first.name, second.name) == ("many+rate=0.1+trouble=x", "many+rate=0.2+trouble=x")
    assert [second.minutes, *(second.parameters[name] for name in ("rate", "loud", "cue"))] == [
        9,
        0.2,
        True,
        "own",
    ]
