"""Directions and probes, against plain hooks and a fit by Newton's method."""

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

from npm_lang.diagnostics import ScriptError
from tests.audit.adders import adder, claim
from tests.concepts.scripts import concept, encodes
from tests.engine.hooks import assert_close, captured, hooked, intervention

RANDOM = np.random.default_rng(0)
INPUTS, OTHERS = RANDOM.normal(size=(2, 5, 3)).round(2).astype(np.float32)
FIRST, LAST = RANDOM.normal(size=(4, 3)).round(2), RANDOM.normal(size=(2, 4)).round(2)
ALONG = torch.tensor([1.0, -2, 0, 2]) / 3
NET = f"""
model m = sequential(h: linear({FIRST.tolist()}), squash: tanh(), out: linear({LAST.tolist()}))
data d = rows(x: {INPUTS.tolist()}, input: row.x)
data others = rows(x: {OTHERS.tolist()}, input: row.x)
data one = take(others, 1)
breakpoint along = direction(module("h"), [2, -4, 0, 4])
"""


@pytest.fixture(scope="module")
def net():
    net = nn.Sequential(nn.Linear(3, 4, bias=False), nn.Tanh(), nn.Linear(4, 2, bias=False))
    net[0].weight.data, net[2].weight.data = torch.tensor(FIRST).float(), torch.tensor(LAST).float()
    return net


def coordinates(net, inputs):
    return torch.stack([captured(net, row, net[0], "output") @ ALONG for row in inputs])


def moved_to(coordinate):
    return lambda hidden: hidden.add_((coordinate - hidden @ ALONG) * ALONG)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    ("replacement", "written"),
    [
        ("zero", lambda own, others: 0 * own),
        ("constant(1.5)", lambda own, others: 0 * own + 1.5),
        ("constant([3, 3, 9, 6])", lambda own, others: 0 * own + 3),
        ("original", lambda own, others: own),
        ("counterfactual(others)", lambda own, others: others),
        ("mean(over: others)", lambda own, others: 0 * own + others.mean()),
        ("resample(from: one, draws: 1, seed: 0)", lambda own, others: 0 * own + others[0]),
    ],
)
def test_an_edit_sets_the_coordinate_and_nothing_else(run, net, optimize, replacement, written):
    wanted = written(coordinates(net, INPUTS), coordinates(net, OTHERS))
    expected = [
        hooked(net, row, [(net[0], "output", moved_to(coordinate))])
        for row, coordinate in zip(INPUTS, wanted, strict=True)
    ]
    report = run(intervention(NET, f"along <- {replacement}"), optimize=optimize)
    assert_close(report.results["e"].values, expected)
    assert report.notes == ()


@pytest.mark.parametrize("optimize", [True, False])
def test_one_coordinate_is_put_back_after_a_patch(run, net, optimize):
    expected = [
        hooked(net, other, [(net[0], "output", moved_to(own))])
        for other, own in zip(OTHERS, coordinates(net, INPUTS), strict=True)
    ]
    edits = 'module("h") <- counterfactual(others)\nalong <- original'
    assert_close(run(intervention(NET, edits), optimize=optimize).results["e"].values, expected)


@pytest.mark.parametrize("optimize", [True, False])
def test_a_read_gives_the_coordinate(run, net, optimize):
    script = intervention(NET, "input <- counterfactual(others)", "activation(along)")
    found = run(script, optimize=optimize).results["e"]
    assert_close(np.ravel(found.values), coordinates(net, OTHERS))
    assert_close(np.ravel(found.baseline), [coordinates(net, INPUTS).mean()])


def removal(subject, control=""):
    settings = "replacement = zero, min_effect = 1" + control
    return claim(f"{subject} necessary_for y", "finite_sample(d)", settings)


@pytest.mark.parametrize("other", ['direction(module("h"), [0, 1, 1])', "u(0)"])
def test_directions_that_disturb_each_other_are_rejected(run, other):
    with pytest.raises(ScriptError, match="right angles"):
        run(
            adder([3, 1, 2], [[1, 2, 4]]) + removal(f'[direction(module("h"), [1, 1, 0]), {other}]')
        )


@pytest.mark.parametrize(
    ("other", "effect"), [('direction(module("h"), [1, -1, 0])', -5), ("u(2)", -14)]
)
def test_directions_at_right_angles_are_removed_together(run, other, effect):
    script = adder([3, 1, 2], [[1, 2, 4]]) + removal(
        f'[direction(module("h"), [1, 1, 0]), {other}]'
    )
    assert run(script).claims["c"].primary.effect == pytest.approx(effect)


@pytest.mark.parametrize("subject", ["u(0)", 'direction(module("h"), [1, 0])'])
def test_random_directions_are_uniform(run, subject):
    # Removing the direction at angle a from (1, 1) lowers x0 by cos²a + sin a cos a. That is at
    # least the subject's 1 from 0° to 45°, a quarter of all directions.
    control = ", control = random_directions(draws: 399, seed: 0, alpha: 5%)"
    result = run(adder([1, 0], [[1, 1]]) + removal(subject, control)).claims["c"]
    assert result.standing == "contradicted"
    assert stats.binomtest(result.primary.controls[0].as_good, 399, 0.25).pvalue > 0.01


@pytest.mark.parametrize(("shift", "standing"), [(0, "supported"), (30, "contradicted")])
def test_a_label_that_most_directions_show_is_no_feature_s_own(run, shift, standing):
    # Shifted so far in every unit, the classes are apart along any direction.
    inputs = np.random.default_rng(0).normal(size=(60, 12))
    labels = inputs[:, 0] > 0
    inputs = (inputs + shift * labels[:, None]).round(3).tolist()
    model = adder([1] * 12, inputs, columns=f"y: {labels.astype(int).tolist()},")
    control = "random_directions(draws: 39, seed: 0, alpha: 5%)"
    report = run(model + concept("u(0)") + encodes(control=control))
    assert report.claims["read"].standing == standing


def newton_fit(inputs, labels, penalty):
    design = np.column_stack([inputs, np.ones(len(inputs))])
    ridge, weights = np.diag([penalty] * inputs.shape[1] + [0]), np.zeros(design.shape[1])
    for _ in range(50):
        chances = 1 / (1 + np.exp(-design @ weights))
        slope = design.T @ (chances - labels) / len(labels) + ridge @ weights
        curvature = design.T * (chances * (1 - chances)) @ design / len(labels) + ridge
        weights -= np.linalg.solve(curvature, slope)
    return weights[:-1]


@pytest.mark.parametrize("penalty", [0.001, 1])
def test_a_probe_is_the_penalised_logistic_fit(run, penalty):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(80, 3))
    labels = inputs @ [1, -2, 0.5] + random.normal(size=80) > 1
    inputs = (inputs * [1, 10, 0.1] + [5, 0, -3]).round(3)
    model = adder([1, 1, 1], inputs.tolist(), columns=f"y: {labels.astype(int).tolist()},")
    # On the axes, the coordinate along a direction spells out the direction.
    script = f"""{model}
data axes = rows(x: {np.eye(3).tolist()}, input: row.x)
intervene e on axes {{
  input <- original
  evaluate: activation(probe(module("h"), label: row.y == 1, on: d, penalty: {penalty}))
}}
"""
    weights = newton_fit(inputs, labels, penalty)
    assert_close(np.ravel(run(script).results["e"].values), weights / np.linalg.norm(weights))
