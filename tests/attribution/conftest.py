"""Fixtures for the tests of attribution."""

import pytest
import torch

from tests.attribution import subjects


@pytest.fixture(params=[True, False], ids=["optimised", "plain"])
def optimize(request):
    return request.param


@pytest.fixture(autouse=True)
def seeded_weights():
    torch.manual_seed(0)


@pytest.fixture(params=["gpt2", "distilbert"])
def reader(request):
    return subjects.reader(request.param)
