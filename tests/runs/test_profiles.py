import pytest
from helpers.plans import plan
from helpers.toy import write_profile

from ifonly.errors import IfonlyError
from ifonly.runs.profiles import load_profile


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
            "a cross-validated run, which has no weights",
        ),
        ({"a": 'preset = "none"'}, "not a preset"),
        ({"top": "format_version = 2", "a": ""}, "Upgrade ifonly"),
        ({"top": 'model = { detector = "a", spans = "a" }', "a": ""}, "no weights to keep"),
    ],
)
def test_a_faulty_profile_is_refused_with_the_cause(tmp_path, runs, message):
    with pytest.raises(IfonlyError, match=message):
        plan(load_profile(write_profile(tmp_path, **runs)))


def test_an_unknown_profile_suggests_the_nearest():
    with pytest.raises(IfonlyError, match="Did you mean 'quick'"):
        load_profile("quik")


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
