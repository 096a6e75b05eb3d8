"""The built-in methods, against hand calculation, plain autograd and Captum."""

import pytest
import torch
from captum.attr import LayerIntegratedGradients
from torch import nn

from npm_lang.diagnostics import ScriptError
from tests.attribution.subjects import (
    MASK,
    POINT_DATA,
    POINTS,
    PROMPTS,
    attribution,
    by_autograd,
    by_row,
    downstream,
    perceptron,
    weighted_sum,
)
from tests.engine.hooks import assert_close

METHODS = {
    "gradient": "gradient",
    "input_x_gradient": "input_x_gradient",
    "integrated_gradients": "integrated_gradients(baseline: constant(0.25), steps: 4)",
    "attribution_patching": "attribution_patching(baseline: constant(0.25))",
}


class Cube(nn.Module):
    def forward(self, x):
        return x**3


def test_a_path_is_sampled_at_its_midpoints(run):
    script = "data d = rows(x: [[2], [1]], input: row.x)\n"
    by = "integrated_gradients(baseline: zero, steps: 2)"
    found = run(script + attribution("input", by, "output[0]"), model=Cube()).results["a"]
    # x * 3 * ((x / 4)² + (3x / 4)²) / 2 = 15/16 of x³.
    assert_close(by_row(found), [[7.5], [0.9375]])
    assert found.completeness_error == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [
        ("zero", [[2, -6], [6, -12], [16, 0]]),
        ("constant([1, -1])", [[0, -9], [4, -15], [14, -3]]),
        ("mean(over: d)", [[-6, 0], [-2, -6], [8, 6]]),
        # Two draws are the two other rows.
        ("resample(from: d, draws: 2, seed: 0)", [[-9, 0], [-3, -9], [12, 9]]),
    ],
)
def test_each_baseline_on_a_weighted_sum(run, optimize, baseline, expected):
    script = weighted_sum([2, -3], [[1, 2], [3, 4], [8, 0]])
    by = f"integrated_gradients(baseline: {baseline}, steps: 3)"
    script += attribution("units", by, "output[0]", "path")
    script += attribution("units", f"attribution_patching(baseline: {baseline})", "output[0]")
    found = run(script, optimize=optimize).results
    assert_close(by_row(found["path"]), expected)
    assert_close(by_row(found["a"]), -torch.tensor(expected))
    assert found["path"].completeness_error < 1e-5


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_several_sites_at_once(run, optimize, method, inplace):
    model = perceptron(inplace=inplace)
    of = '[neuron(input, all), module("first"), neuron(module("act"), all), module("second")]'
    script = POINT_DATA + attribution(of, METHODS[method], "probability(predicted)")
    found = run(script, model=model, optimize=optimize).results["a"]
    sites = [(model, "input"), *((m, "output") for m in (model.first, model.act, model.second))]
    expected = []
    for point in POINTS:
        best = model(torch.tensor(point)).argmax()
        ends = (downstream(model, point, *s, lambda y, n=best: y.softmax(0)[n]) for s in sites)
        inputs, first, act, second = (by_autograd(method, *end, 0.25) for end in ends)
        expected.append([*inputs, first.sum(), *act, second.sum()])
    assert_close(by_row(found), expected)


@pytest.mark.parametrize("method", METHODS)
def test_tokens_heads_and_neurons_of_ragged_texts(run, reader, optimize, method):
    script = reader.script + attribution("words", METHODS[method], name="tokens")
    script += attribution("[head(0, all), neuron(mlp(0), 3) at 1]", METHODS[method])
    found = run(script, optimize=optimize, **reader.options).results
    sites = [(reader.embedding, "output"), (reader.heads, "input"), (reader.mlp, "output")]
    for ids, tokens, inner in zip(PROMPTS, *map(by_row, found.values()), strict=True):
        ends = (downstream(reader.model, ids, *site, reader.score) for site in sites)
        embedding, heads, mlp = (by_autograd(method, *end, 0.25) for end in ends)
        assert_close(tokens, embedding[1:].sum(1), 1e-9)
        assert_close(inner, [heads[:, :4].sum(), heads[:, 4:].sum(), mlp[1, 3]], 1e-9)


@pytest.mark.parametrize("memory", [2**30, 1], ids=["together", "row by row"])
def test_integrated_gradients_and_their_error_equal_captums(run, reader, memory):
    by = 'integrated_gradients(baseline: token_embedding("[MASK]"), steps: 5)'
    script = reader.script + attribution("token(embedding, all)", by)
    found = run(script, memory=memory, **reader.options).results["a"]
    peer = LayerIntegratedGradients(
        lambda x: reader.score(reader.model(x).logits), reader.embedding
    )
    errors = []
    for ids, values in zip(PROMPTS, by_row(found), strict=True):
        expected, error = peer.attribute(
            torch.tensor([ids]),
            MASK,
            n_steps=5,
            method="riemann_middle",
            return_convergence_delta=True,
        )
        assert_close(values, expected[0].sum(1).detach())
        errors.append(abs(error.item()))
    assert found.completeness_error == pytest.approx(max(errors), abs=1e-5)


def test_each_direction_is_estimated_as_if_edited_alone(run):
    script = weighted_sum([2, -3], [[1, 2]])
    script += 'breakpoint slanted = direction(module("hidden"), [3, 4])\n'
    script += attribution("[slanted, units]", "attribution_patching(baseline: zero)", "output[0]")
    cells = run(script).results["a"].cells
    # Along (0.6, 0.8) the row is at 2.2, and the slope is -1.2.
    assert sorted(cell.value for cell in cells.values()) == pytest.approx([-2, 2.64, 6])


@pytest.mark.parametrize("target", ["kl", "distance", "margin(0) > 0"])
@pytest.mark.parametrize("method", ["gradient", "attribution_patching"])
def test_a_target_without_a_slope_is_refused(run, method, target):
    with pytest.raises(ScriptError) as failure:
        run(POINT_DATA + attribution("input", METHODS[method], target), model=perceptron())
    assert failure.value.diagnostics[0].code == "wrong-method"


@pytest.mark.parametrize("by", [*METHODS.values(), 'captum("DeepLift", baseline: zero)'])
def test_the_model_is_left_as_found(run, by):
    model = perceptron().train()
    model.first.bias.requires_grad_(False)
    model.out.weight.grad = torch.ones(3, 4)
    with torch.inference_mode():
        run(POINT_DATA + attribution('module("first")', by, "logit(predicted)"), model=model)
    assert [n for n, p in model.named_parameters() if not p.requires_grad] == ["first.bias"]
    assert [n for n, p in model.named_parameters() if p.grad is not None] == ["out.weight"]
    assert torch.equal(model.out.weight.grad, torch.ones(3, 4))
    for module in model.modules():
        assert module.training
        assert not (module._forward_hooks or module._forward_pre_hooks or module._backward_hooks)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2**-5)])
def test_the_channels_of_a_convolution(run, dtype, tolerance):
    layers = nn.Conv2d(1, 3, 2), nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(12, 2)
    model, images = nn.Sequential(*layers).to(dtype), torch.randint(-3, 4, (2, 1, 3, 3))
    script = f"data d = rows(x: {(images / 2).tolist()}, input: row.x)\n"
    script += attribution('channel(module("0"), all)', METHODS["integrated_gradients"], "logit(1)")
    found, expected = run(script, model=model).results["a"], []
    for image in (images / 2).to(dtype):
        ends = downstream(model, image, model[0], "output", lambda y: y[1])
        expected.append(by_autograd("integrated_gradients", *ends, 0.25).float().sum((1, 2)))
    assert_close(by_row(found), expected, tolerance)
