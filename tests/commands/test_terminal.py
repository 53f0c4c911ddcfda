import warnings

import pytest

from ifonly.commands.terminal import plain_warnings
from ifonly.errors import InputWarning


def test_warnings_of_one_kind_are_capped_and_others_pass_through(capsys):
    with pytest.warns(RuntimeWarning, match="not ours"), plain_warnings():
        for number in range(25):
            warnings.warn(f"Row {number}.", InputWarning, stacklevel=1)
        warnings.warn("not ours", RuntimeWarning, stacklevel=1)
    *shown, last = capsys.readouterr().err.splitlines()
    assert shown == [f"Warning: Row {number}." for number in range(10)] and "15 more" in last
