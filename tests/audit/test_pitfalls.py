"""Scripts that look right, and could get a wrong `supported` or a wrong number."""

import pytest
import torch
from torch import nn

from npm_lang.diagnostics import RunError, ScriptError
from tests.audit.adders import adder, claim, codes, control


def refusal(run, script, **options):
    with pytest.raises(ScriptError) as failure:
        run(script, **options)
    return [diagnostic.code for diagnostic in failure.value.diagnostics]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("output[-1] * -1", -10),
        ('output[-1] - activation(module("h"))[-1]', 10 - 5),
        ('activation(module("h"))[0] + distance(module("h"))', 2),
        ('distance(module("h")) + activation(module("h"))[1]', 3),
        ("activation(input)[0] - activation(input except neuron(input, 0))[0]", 2 - 3),
    ],
)
def test_parts_of_a_target_that_read_alike_are_kept_apart(run, target, expected):
    experiment = f"intervene e on d {{\nu(0) <- zero\nevaluate: {target}\n}}"
    assert run(adder([1, 1, 1], [[2, 3, 5]]) + experiment).results["e"].baseline == expected


def test_a_layer_of_one_neuron_and_that_neuron_keep_their_own_shapes(run):
    traces = """
trace layer on d { at: module("out") }
trace single on d { at: neuron(module("out"), 0) }
expect layer[module("out")] == [[5]]
expect single[neuron(module("out"), 0)] == [5]
"""
    assert [e.passed for e in run(adder([1, 1], [[2, 3]]) + traces).expectations] == [True, True]


@pytest.mark.parametrize(
    ("replacement", "value"),
    [
        ("mean(by: row.g, over: other)", 10),
        ("mean(over: other, by: row.g)", 10),
        ("resample(seed: 0, draws: 2, from: other)", 15),
    ],
)
def test_the_order_of_named_arguments_does_not_matter(run, replacement, value):
    script = adder([1], [[1]], columns="g: [0],") + (
        "data other = rows(x: [[10], [20]], g: [0, 1], input: row.x)\n"
        f"intervene e on d {{\nu(0) <- {replacement}\nevaluate: y\n}}"
    )
    assert run(script).results["e"].value == value


CLASSIFIER = """
model m = sequential(h: identity(), out: linear([[1, 0], [0, 1]]))
data d = rows(x: [[2, 1], [1, 2], [5, 1]], label: [0, 0, 0], input: row.x)
breakpoint units = neuron(module("h"), all)
"""


def test_a_target_that_no_edit_can_move_is_refused(run):
    # `predicted` is of the unedited run, so anything at all would be sufficient for it.
    sentence = 'neuron(module("h"), 1) sufficient_for predicted == row.label'
    settings = "within = units, replacement = zero, max_effect = 0"
    script = CLASSIFIER + claim(sentence, "finite_sample(d)", settings)
    assert refusal(run, script) == ["constant-target"]


def test_a_filter_on_the_output_keeps_the_rows_that_the_unedited_model_gets_right(run):
    sentence = 'neuron(module("h"), 0) necessary_for output[0]'
    scope = "finite_sample(d where predicted == row.label)"
    result = run(CLASSIFIER + claim(sentence, scope, "replacement = zero, min_effect = 1"))
    assert (result.claims["c"].rows, result.claims["c"].primary.effect) == (2, -3.5)


def test_a_filter_that_leaves_nothing_is_refused(run):
    script = adder([1], [[1], [2]]) + claim(
        "u(0) necessary_for y", "instance(d where y > 5)", "replacement = zero, min_effect = 1"
    )
    assert refusal(run, script) == ["no-rows"]


def test_a_filter_cannot_drop_rows_for_being_nan(run):
    scope = "instance(d where y / y > 0)"
    script = adder([1], [[0], [2]]) + claim(
        "u(0) necessary_for y", scope, "replacement = zero, min_effect = 1"
    )
    with pytest.raises(RunError):
        run(script)


def test_keeping_all_of_within_shows_nothing(run):
    settings = "within = units, replacement = zero, max_effect = 1%"
    script = adder([1, 1], [[1, 1]]) + claim("units sufficient_for y", "instance(d)", settings)
    result = run(script).claims["c"]
    assert result.standing == "inconclusive"
    assert "edit_changed_nothing" in codes(result)


@pytest.mark.parametrize("replacement", ["original", "counterfactual(d)", "mean(over: d)"])
def test_replacing_a_value_by_itself_shows_nothing(run, replacement):
    settings = f"within = units, replacement = {replacement}, max_effect = 1%"
    script = adder([1, 1], [[1, 0.1], [2, 0.1], [3, 0.1]])
    result = run(script + claim("u(0) sufficient_for y", "finite_sample(d)", settings)).claims["c"]
    assert result.standing == "inconclusive"


def test_a_subject_outside_within_is_refused(run):
    settings = "within = u([1, 2]), replacement = zero, max_effect = 1"
    script = adder([1, 0, 0], [[1, 1, 1]]) + claim("u(0) sufficient_for y", "instance(d)", settings)
    assert refusal(run, script) == ["outside-within"]


@pytest.mark.parametrize(
    ("subject", "pool"),
    [
        ('module("h")', "units"),
        ('chunk(module("h"), 0, of: 2)', 'chunk(module("h"), all, of: 20)'),
    ],
)
def test_a_subject_cannot_be_compared_with_smaller_units(run, subject, pool):
    settings = f"replacement = zero, min_effect = 1, control = {control(19, pool=pool)}"
    script = adder([1] * 40, [[1] * 40])
    script += claim(f"{subject} necessary_for y", "instance(d)", settings)
    assert refusal(run, script) == ["unlike-control"]


def test_separately_declared_data_that_was_thinned_differently_is_not_paired(run):
    script = adder([1], [[1], [2], [3]], columns="n: [0, 1, 2],") + (
        "data other = rows(x: [[10], [20], [30]], n: [0, 1, 2], input: row.x)\n"
        "intervene e on d where row.n != 1 {\n"
        "u(0) <- counterfactual(other where row.n != KEPT)\nevaluate: y\n}"
    )
    assert run(script.replace("KEPT", "1")).results["e"].values == [10, 30]
    assert refusal(run, script.replace("KEPT", "0")) == ["misaligned-pair"]


class TokenSum(nn.Module):
    """Token n is n in each of 24 neurons. The output sums them, weighting neuron i by i + 1."""

    def __init__(self):
        super().__init__()
        self.h = nn.Embedding.from_pretrained(torch.arange(100.0)[:, None].repeat(1, 24))

    def forward(self, ids):
        return (self.h(ids) * torch.arange(1, 25)).sum((1, 2))[:, None]


def token_claim(run, inputs, subject, pool, scope="finite_sample(d)"):
    settings = f"replacement = zero, min_effect = 1, control = {control(39, pool=pool)}"
    script = f'data d = rows(x: {inputs}, input: row.x)\nbreakpoint h = module("h")\n'
    script += claim(f"{subject} necessary_for output[0]", scope, settings)
    return run(script, model=TokenSum()).claims["c"]


def test_one_longer_row_does_not_average_a_fixed_token_s_rivals_away(run):
    # Token 17 is above the average, and six of the others beat it in every row.
    inputs = [[30 + row, *range(1, 24)] for row in range(40)]
    inputs[0].append(1)
    result = token_claim(run, inputs, "token(h, 17)", "token(h, all except first)")
    (rank,) = result.primary.controls
    assert (result.standing, rank.draws, rank.as_good) == ("contradicted", 22, 6)


def test_neurons_of_the_last_token_are_drawn_once_for_all_rows(run):
    inputs = [[row + 1, *[1] * (1 + row % 3)] for row in range(40)]
    last = "token(h, last)"
    result = token_claim(run, inputs, f"neuron({last}, 17)", f"neuron({last}, all)")
    (rank,) = result.primary.controls
    assert (result.standing, rank.draws, rank.as_good) == ("contradicted", 23, 6)


@pytest.mark.parametrize(("subject", "standing"), [("last", "supported"), ("first", "mixed")])
def test_under_instance_each_ragged_row_draws_from_its_own_tokens(run, subject, standing):
    # The first token is the largest but one in the long row, and the least in the short one.
    inputs = [list(range(1, 21)), [50, *range(1, 39), 99]]
    result = token_claim(run, inputs, f"token(h, {subject})", "token(h, all)", "instance(d)")
    assert result.standing == standing


def test_a_row_too_short_for_the_control_is_inconclusive(run):
    inputs = [list(range(1, 21)), [1, 2, 3]]
    result = token_claim(run, inputs, "token(h, last)", "token(h, all)", "instance(d)")
    assert result.row_standings == ["supported", "inconclusive"]
    assert "control_criterion_unattainable" in codes(result)


def test_a_subject_that_moves_with_the_row_is_compared_with_per_row_draws(run):
    inputs = [list(range(1, 21 + extra)) for extra in range(4)]
    result = token_claim(run, inputs, "token(h, last)", "token(h, all)")
    (rank,) = result.primary.controls
    assert (result.standing, rank.draws, rank.as_good) == ("supported", 19, 0)


def test_two_constants_are_two_measurements(run):
    claims = (
        claim("u(0) necessary_for y", "instance(d)", settings, name=name)
        for name, settings in [
            ("lowered", "replacement = constant(-5), min_effect = 1"),
            ("raised", "replacement = constant(5), min_effect = 1"),
        ]
    )
    found = run(adder([1], [[2]]) + "".join(claims)).claims
    assert [(c.standing, c.primary.effect) for c in found.values()] == [
        ("supported", -7),
        ("contradicted", 3),
    ]


@pytest.mark.parametrize(
    ("threshold", "standing"), [(0.5, "supported"), (0.999, "inconclusive"), (1.5, "contradicted")]
)
def test_half_precision_cannot_decide_a_close_call(run, threshold, standing):
    # Between 2 and 4, bfloat16 moves in steps of 1/64.
    live = nn.Sequential()
    live.h, live.out = nn.Identity(), nn.Linear(2, 1, bias=False)
    nn.init.ones_(live.out.weight)
    settings = f"replacement = zero, min_effect = {threshold}"
    script = adder([1, 1], [[1, 2]]) + claim("u(0) necessary_for y", "instance(d)", settings)
    assert run(script, model=live.bfloat16()).claims["c"].standing == standing
