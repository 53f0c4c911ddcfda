"""Planning: --only, --set and --folds."""

import pytest
from helpers.plans import plan
from helpers.toy import write_fold_profile, write_profile

from ifonly.errors import IfonlyError
from ifonly.runs.profiles import load_profile


@pytest.fixture
def profile(tmp_path):
    vote = 'notebook = "06_ensemble"\nneeds = ["first", "second"]'
    return load_profile(write_profile(tmp_path, vote=vote, first="", second="parameters = { rate = 1 }"))


def names(planned):
    return [run.name for run in planned.runs]


def test_a_value_and_its_negative_make_two_runs(tmp_path):
    profile = load_profile(write_profile(tmp_path, a="grid = { rate = [-0.5, 0.5] }", b=""))
    assert names(profile) == ["a+rate=-0.5", "a+rate=0.5", "b"]
    assert names(plan(profile, ["b"], ["rate=-1"])) == ["b+rate=-1.0"]


def test_only_brings_in_what_its_runs_need(profile):
    assert names(plan(profile, ["v*"])) == ["first", "second", "vote"]
    assert plan(profile, ["v*"]).chosen == ["vote"]
    assert names(plan(profile, ["toy"])) == ["first", "second"]
    with pytest.raises(IfonlyError, match="matches no run"):
        plan(profile, ["first", "third"])


def test_a_run_on_request_waits_for_only_or_for_a_run_that_needs_it(tmp_path):
    spare = "on_request = true"
    profile = load_profile(write_profile(tmp_path, spare=spare, member=spare, vote='needs = ["member"]'))
    assert names(plan(profile)) == ["member", "vote"]
    assert names(plan(profile, ["spare"])) == ["spare"]
    with pytest.raises(IfonlyError, match="Every run of mine is on request"):
        plan(load_profile(write_profile(tmp_path, spare=spare)))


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
        ("words=[1,2]", [1, 2]),
        ("words=[]", []),
        ('cue="if, only"', "if, only"),
    ],
)
def test_set_keeps_the_type(profile, setting, value):
    [run] = plan(profile, ["first"], [setting]).runs
    changed = run.parameters[setting.partition("=")[0]]
    assert (changed, type(changed)) == (value, type(value))


def test_set_renames_the_runs_that_it_changes_and_those_that_read_them(profile):
    planned = plan(profile, [], ["rate=1"])
    assert names(planned) == ["first+rate=1.0", "second", "vote+rate=1"]
    assert planned.runs[-1].needs == ("first+rate=1.0", "second")


def test_several_values_make_a_run_for_each_combination(profile):
    planned = plan(profile, ["first"], ["rate=1e-4,3e-4", "words=[a,b],[c]"])
    assert [(run.parameters["rate"], run.parameters["words"]) for run in planned.runs] == [
        (rate, words) for rate in (1e-4, 3e-4) for words in (["a", "b"], ["c"])
    ]
    assert planned.chosen == names(planned) and len(set(planned.chosen)) == 4


def test_a_sweep_keeps_the_name_of_a_run_that_has_the_value_already(profile):
    assert names(plan(profile, ["first"], ["rate=0.5,2,2"])) == ["first", "first+rate=2.0"]


def test_values_that_end_alike_get_different_names(profile):
    first, second = (names(plan(profile, ["first"], [f"cue={owner}/model"])) for owner in "ab")
    assert first != second
    assert "/" not in first[0]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("vote=hard", "not a parameter"),
        ("rate", "KEY=VALUE"),
        ("rate=fast", "a number"),
        ("rate=1,", "empty value"),
    ],
)
def test_a_faulty_setting_is_refused(profile, setting, message):
    with pytest.raises(IfonlyError, match=message):
        plan(profile, ["first"], [setting])


def test_how_the_runs_of_a_real_profile_are_folded():
    smoke, best = load_profile("smoke"), load_profile("best")
    planned = plan(smoke, folds=True)
    runs = {run.name: run for run in planned.runs}
    assert runs["leaders+fold=2"].needs == ("svm+fold=2", "joint+fold=2")
    assert all(
        need.endswith("+cv") for name in ("ensemble+cv", "ensemble-spans+cv") for need in runs[name].needs
    )
    assert not runs["minilm+fold=1"].parameters["keep_weights"]
    assert {"eda", "report"} < set(runs) and "own-text is left out" in " ".join(planned.notices)
    # A fold that the profile lists is not made a second time.
    [listed] = plan(best, ["large-joint*"]).runs
    first, *_, average = plan(best, ["large-joint*"], folds=True).runs
    assert first == listed and average.name == "large-joint+cv"


def test_a_fold_never_reads_a_vote_of_models_that_saw_it(tmp_path):
    path = write_fold_profile(
        tmp_path, vote='notebook = "06_ensemble"\nneeds = ["toy"]', pupil='needs = ["vote"]'
    )
    runs = {run.name: run for run in plan(load_profile(path), folds=True).runs}
    assert runs["pupil+fold=2"].needs == ("vote+cv",)


def test_a_listed_fold_needs_the_same_fold_of_a_cross_validated_run(tmp_path):
    path = write_fold_profile(tmp_path, teacher="folds = true", pupil='folds = true\nneeds = ["teacher"]')
    assert {run.name: run for run in plan(load_profile(path)).runs}["pupil+fold=2"].needs == (
        "teacher+fold=2",
    )
