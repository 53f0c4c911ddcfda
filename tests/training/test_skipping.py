import copy

import pytest
import torch

from ifonly.training.skipping import drop_small_rows, use_skipping_linears


@pytest.mark.parametrize("live_rows", [[0, 1, 2], [1], []])
def test_skipping_changes_no_gradient(live_rows):
    torch.manual_seed(0)
    plain = torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.GELU(), torch.nn.Linear(6, 2, bias=False))
    skipping = copy.deepcopy(plain)
    use_skipping_linears(skipping)
    inputs = torch.randn(3, 5, 4)
    for model in (plain, skipping):
        model(inputs)[live_rows, 0].square().sum().backward()
    for ours, theirs in zip(skipping.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)


def test_thinning_keeps_the_mean_and_drops_most_small_rows():
    torch.manual_seed(0)
    draws = drop_small_rows(torch.tensor([0.0, 0.05, -0.9]).repeat(20_000), 0.25).reshape(-1, 3)
    assert draws.mean(dim=0).tolist() == pytest.approx([0.0, 0.05, -0.9], abs=0.003)
    assert (draws != 0).float().mean(dim=0).tolist() == pytest.approx([0.0, 0.2, 1.0], abs=0.01)
