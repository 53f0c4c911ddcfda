"""The command line itself."""

from ifonly.cli import spread_lists


def test_options_take_several_values():
    spread = spread_lists(["run", "--only", "a", "b", "--force", "--set", "x=1", "y=2", "smoke"])
    assert " ".join(spread) == "run --only a --only b --force --set x=1 --set y=2 smoke"
