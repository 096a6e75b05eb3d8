"""Fixtures for the engine's tests."""

import pytest
import torch


@pytest.fixture(autouse=True)
def seeded_weights():
    torch.manual_seed(0)


@pytest.fixture(params=[True, False], ids=["optimised", "plain"])
def optimize(request):
    return request.param
