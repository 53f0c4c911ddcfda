import pytest

from ifonly import models


def test_class_weights_are_inverse_to_the_shares():
    weighted = models.with_class_weights([{"label": label} for label in (1, 0, 0, 0)])
    assert [example["weight"] for example in weighted] == pytest.approx([2, 2 / 3, 2 / 3, 2 / 3])
