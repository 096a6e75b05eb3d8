"""Controls matched by magnitude, and controls with random weights."""

import copy

import numpy as np
import pytest
import torch

import npm_lang
from npm_lang.diagnostics import ScriptError
from npm_lang.evidence.draws import Draws
from tests.attribution import subjects
from tests.attribution.subjects import POINT_DATA, POINTS, claim, perceptron, weighted_sum
from tests.engine.hooks import captured, hooked, put

REMOVED = "replacement = zero, min_effect = 0.001"


def drawn_from(pool, options=""):
    return f"control = random_units(from: {pool}, draws: 99, seed: 0, alpha: 25%{options})"


def control_of(report):
    control = report.claims["c"].configurations[0].controls[0]
    return control.draws, control.as_good


@pytest.mark.parametrize(
    ("options", "rank", "standing"),
    [("", (15, 2), "supported"), (", match: magnitude", (3, 2), "contradicted")],
)
def test_a_unit_that_is_only_large_fails_a_matched_control(run, options, rank, standing):
    row = [1, 1, 9, 1, 1, 10, 1, 1, 8, 1, 1, 1, 11, 1, 1, 1]
    settings = f"{REMOVED}, {drawn_from('units', options)}"
    sentence = 'neuron(module("hidden"), 2) necessary_for output[0]'
    report = run(weighted_sum([1] * 16, [row]) + claim(sentence, settings))
    assert control_of(report) == rank
    assert report.claims["c"].standing == standing


def test_each_unit_is_drawn_from_its_own_stratum(run):
    # The large units add 10, 20 and 30, and the small ones 1, 2 and 3. The subject adds 22.
    script = weighted_sum([1] * 6, [[10, 1, 20, 2, 30, 3]])
    settings = f"{REMOVED}, {drawn_from('units', ', match: magnitude, strata: 2')}"
    sentence = 'neuron(module("hidden"), 2..3) necessary_for output[0]'
    assert control_of(run(script + claim(sentence, settings))) == (8, 4)


def test_magnitude_is_the_distance_to_the_replacement(run):
    # Units 0 and 3 are moved furthest, by 9 and 8.
    script = weighted_sum([-1, 1, 1, -2], [[1, 10, 11, 2]])
    control = drawn_from("units", ", match: magnitude, strata: 2")
    settings = f"replacement = constant(10), min_effect = 1, {control}"
    sentence = 'neuron(module("hidden"), 0) necessary_for output[0]'
    assert control_of(run(script + claim(sentence, settings))) == (1, 1)


def test_a_selection_is_matched_at_its_own_positions(run):
    # At the last token, each row's best unit has a peer that the output weighs more.
    table = [[0, 0, 0, 0], [5, 4, 1, 2], [0, 0, 99, 0], [1, 2, 5, 4], [99, 0, 0, 0]]
    script = (
        f"model m = sequential(table: embed({table}), out: linear([[1, 2, 1, 2]]))\n"
        "data d = rows(x: [[2, 1], [4, 3]], input: row.x)\n"
        'breakpoint units = neuron(module("table"), all)\n'
    )
    target = " + ".join(f'activation(neuron(module("table"), {n}) at last)' for n in range(4))
    subject = f"top(1, of: units at last, by: input_x_gradient(target: {target}))"
    settings = f"{REMOVED}, {drawn_from('units', ', match: magnitude, strata: 2')}"
    report = run(script + claim(f"{subject} necessary_for output[0] at last", settings))
    assert report.claims["c"].configurations[0].score == 5
    assert control_of(report) == (1, 1)


def test_token_ids_have_no_magnitude(run):
    reader, control = subjects.reader("gpt2"), drawn_from("token(input, all)", ", match: magnitude")
    settings = f'replacement = token_embedding("[MASK]"), min_effect = 1, {control}'
    with pytest.raises(ScriptError, match="no magnitude"):
        run(reader.script + claim("token(input, 1) necessary_for t", settings), **reader.options)


def shuffled_copy(model, seed, draw):
    other = copy.deepcopy(model)
    for name, parameter in other.named_parameters():
        number = Draws(f"shuffled {seed} {draw}", name).below(2**63)
        order = torch.randperm(parameter.numel(), generator=torch.Generator().manual_seed(number))
        parameter.data = parameter.data.flatten()[order].view(parameter.shape)
    return other


def drops(model):
    """In each row, what replacing its best unit with that unit's mean takes from the output."""
    site, found = (model.second, "output"), []
    means = torch.stack([captured(model, point, *site) for point in POINTS]).mean(0)
    for point in POINTS:
        ends = subjects.downstream(model, point, *site, lambda y: y[0])
        best = subjects.by_autograd("input_x_gradient", *ends).abs().argmax()
        edited = hooked(model, point, [(*site, put(best, means[best]))])
        found.append((hooked(model, point) - edited)[0].item())
    return np.array(found)


RANDOM_WEIGHTS = POINT_DATA + claim(
    'top(1, of: neuron(module("second"), all), by: input_x_gradient) necessary_for output[0]',
    "replacement = mean(over: d), min_effect = 0.001,"
    " control = random_weights(draws: 19, seed: 3, alpha: 5%)",
)


def test_random_weights_repeat_the_selection_and_the_mean(write, optimize):
    model, script = perceptron(), write(RANDOM_WEIGHTS)
    before = copy.deepcopy(model.state_dict())
    npm_lang.run(script, model=model, optimize=optimize)
    others = np.array([drops(shuffled_copy(model, 3, draw)) for draw in range(19)])
    for row, expected in enumerate((others >= drops(model)).sum(0)):
        (control,) = npm_lang.why(script, "c", row=row).exhibits.controls
        assert control.numbers["as good"] == expected
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_the_weights_are_restored_after_an_interruption(run):
    model = perceptron()
    before = copy.deepcopy(model.state_dict())

    def interrupt(*_):
        if not torch.equal(model.first.weight, before["first.weight"]):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(RANDOM_WEIGHTS, model=model, progress=interrupt)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert all(parameter.requires_grad for parameter in model.parameters())
    assert torch.is_grad_enabled()
