"""Each `captum("…")` method, against Captum called directly."""

import pytest
import torch
from captum import attr
from torch import nn

from npm_lang.compiler.methods import CAPTUM_METHODS
from tests.attribution.subjects import (
    POINT_DATA,
    POINTS,
    PROMPTS,
    attribution,
    by_row,
    downstream,
    perceptron,
    weighted_sum,
)
from tests.engine.hooks import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:captum")

FROM_HALF = ", baseline: constant(0.5)", {"baselines": 0.5}
EXACT = {
    "Saliency": ("", {"abs": False}),
    "InputXGradient": ("", {}),
    "GuidedBackprop": ("", {}),
    "Deconvolution": ("", {}),
    "IntegratedGradients": (", baseline: zero, n_steps: 7", {"n_steps": 7}),
    "DeepLift": FROM_HALF,
    "FeatureAblation": FROM_HALF,
    "ShapleyValues": FROM_HALF,
    "Occlusion": (", baseline: zero, sliding_window_shapes: [2]", {"sliding_window_shapes": (2,)}),
}
RANDOM = ["GradientShap", "ShapleyValueSampling"]


def test_every_method_is_covered():
    assert {*EXACT, *RANDOM} == CAPTUM_METHODS.keys()


@pytest.mark.parametrize("name", EXACT)
def test_a_method_equals_captum_at_the_input_and_inside(run, optimize, name):
    model, (written, options) = perceptron(), EXACT[name]
    of = 'neuron([input, module_input("act"), module("second")], all)'
    script = POINT_DATA + attribution(of, f'captum("{name}"{written})', "logit(predicted)")
    found = run(script, model=model, optimize=optimize).results["a"]
    points = torch.tensor(POINTS)
    best = model(points).argmax(1)
    starts = {layer: model[:layer](points).detach().requires_grad_() for layer in (0, 1, 3)}
    expected = [
        getattr(attr, name)(model[layer:]).attribute(start, target=best, **options)
        for layer, start in starts.items()
    ]
    assert_close(by_row(found), torch.cat(expected, 1).detach())


@pytest.mark.parametrize("name", ["GuidedBackprop", "DeepLift"])
def test_a_relu_in_place_changes_nothing(run, name):
    model, (written, options) = perceptron(inplace=True), EXACT[name]
    script = POINT_DATA + attribution(
        "neuron(input, all)", f'captum("{name}"{written})', "logit(0)"
    )
    found = run(script, model=model).results["a"]
    model.act.inplace = False
    expected = getattr(attr, name)(model).attribute(torch.tensor(POINTS), target=0, **options)
    assert_close(by_row(found), expected.detach())


def test_ragged_texts(run, reader):
    by = 'captum("IntegratedGradients", baseline: zero, n_steps: 3)'
    found = run(reader.script + attribution("words", by), **reader.options).results["a"]
    peer = attr.IntegratedGradients(lambda x: reader.score(reader.model(inputs_embeds=x).logits))
    for ids, values in zip(PROMPTS, by_row(found), strict=True):
        value, _ = downstream(reader.model, ids, reader.embedding, "output", reader.score)
        assert_close(values, peer.attribute(value[None], n_steps=3)[0, 1:].sum(1).detach())


class Centred(nn.Module):
    def forward(self, x):
        return x**2 + (x - x.mean(0))


def test_perturbations_run_apart_if_rows_interact(run):
    by = 'captum("FeatureAblation", baseline: zero, perturbations_per_eval: 2)'
    script = "data d = rows(x: [[2, 1], [3, 5]], input: row.x)\n"
    found = run(script + attribution("neuron(input, all)", by, "output[0]"), model=Centred())
    assert_close(by_row(found.results["a"]), [[4, 0], [9, 0]])


@pytest.mark.parametrize("name", RANDOM)
def test_a_random_method_is_exact_on_a_weighted_sum(run, name):
    by = f'captum("{name}", baseline: constant(1), seed: 0)'
    found = run(weighted_sum([2, -3], [[3, 2]]) + attribution("units", by, "output[0]"))
    assert_close(by_row(found.results["a"]), [[4, -3]])


@pytest.mark.parametrize("name", RANDOM)
def test_a_random_method_depends_on_its_seed_and_row_alone(run, name):
    model = perceptron()

    def values(points, seed):
        by = f'captum("{name}", baseline: zero, seed: {seed}, n_samples: 3)'
        script = f"data d = rows(x: {points}, input: row.x)\n"
        script += attribution("neuron(input, all)", by, "logit(0)")
        return by_row(run(script, model=model).results["a"])

    state, first = torch.random.get_rng_state(), values(POINTS, 1)
    assert torch.equal(state, torch.random.get_rng_state())
    assert_close(values(POINTS[:0:-1], 1), first[:0:-1], 1e-6)
    assert values(POINTS, 2) != first
