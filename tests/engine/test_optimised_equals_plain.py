"""On random nets, edits, targets and budgets, the optimiser changes no stored number."""

import tempfile
from pathlib import Path
from random import Random

import pytest
import torch
from hypothesis import given, note, settings
from hypothesis import strategies as st
from torch import nn

from npm_lang.api import steps
from tests.engine.comparison import assert_equals_plain
from tests.engine.random_nets import Function, attend, random_net
from tests.engine.random_scripts import Studies, random_data
from tests.engine.words import letter_tokenizer

KINDS = ["vector", "image", "ids", "text"]
TOLERANCES = {torch.float64: 1e-10, torch.float32: 1e-4}


def random_case(random, kind):
    """A script, and the options to run it with."""
    dtype = random.choice(list(TOLERANCES))
    net, data = random_net(random, kind).to(dtype), random_data(random, kind)
    tokenizer = letter_tokenizer() if kind == "text" else None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.npm")
        path.write_text(data)
        model = steps.bind(*steps.read(path), net, tokenizer).manifest.model
    memory = random.choice([2**30, 2**30, 100_000, 20_000, 3_000, 1])
    options = {"model": net, "tokenizer": tokenizer, "memory": memory}
    return data + Studies(random, model).text(), options | {"tolerance": TOLERANCES[dtype]}


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=25)
@given(random=st.randoms(use_true_random=True))
def test_optimised_equals_plain_with_no_fallback(kind, random):
    text, options = random_case(random, kind)
    note(f"{text}\n{options}")
    assert assert_equals_plain(text, **options) == ()


@pytest.mark.parametrize(
    ("sentence", "setting"),
    [
        ("necessary_for", "replacement = counterfactual(other), given = [late <- original]"),
        ("sufficient_for", "replacement = mean(over: pool), within = units"),
        ("restores", "corruption = [input <- counterfactual(other)]"),
    ],
)
def test_claims_and_their_controls_equal_plain(sentence, setting):
    threshold = "max_effect" if sentence == "sufficient_for" else "min_effect"
    text = f"""{random_data(Random(3), "ids")}
breakpoint units = neuron(module("0"), all)
breakpoint late = module("1") at first
control chance = random_units(from: units, draws: 19, seed: 0, alpha: 5%)
claim c "Two features carry the answer." {{
  neuron(module("0"), [1, 4]) {sentence} (margin(0) at last)
  scope: finite_sample(d)
  primary: {setting}, {threshold} = 0.1, control = chance
}}"""
    model = nn.Sequential(nn.Embedding(12, 8), Function(attend), nn.Linear(8, 3))
    assert assert_equals_plain(text, model=model) == ()
