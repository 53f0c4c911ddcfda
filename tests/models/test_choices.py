import pandas as pd

from ifonly import models, task


def test_a_weak_member_that_was_asked_for_stays_and_brings_back_no_other():
    quality = pd.Series({"svm": 0.75, "best": 0.94, "mine": 0.6})
    assert models.keep_near_best(quality, 0.03, always=["mine"]) == ["best", "mine"]
    assert models.keep_near_best(quality, 0.03, always=["best"]) == ["svm", "best"]


def test_weak_members_are_left_out():
    assert models.keep_near_best(pd.Series({"svm": 0.75, "first": 0.93, "second": 0.94}), 0.03) == [
        "first",
        "second",
    ]


def test_rows_are_numbered_by_the_fold_that_holds_them_out(sample):
    train = sample.splits[1].train
    numbers = models.fold_numbers(train)
    assert set(numbers) == {1, 2, 3, 4, 5}
    assert train[numbers == 4].reset_index(drop=True).equals(task.without_fold(train, 4)[1])


def test_a_small_gain_on_dev_does_not_change_a_setting():
    assert models.choose_setting({"plain": 0.700, "rival": 0.704}, 0.005) == "plain"
    assert models.choose_setting({"plain": 0.700, "rival": 0.704, "better": 0.71}, 0.005) == "better"
