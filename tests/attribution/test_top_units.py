"""`top`, on weighted sums whose every attribution and effect is known by hand."""

import pytest

from npm_lang.diagnostics import ScriptError
from tests.attribution.subjects import (
    PROMPTS,
    by_autograd,
    claim,
    downstream,
    intervention,
    weighted_sum,
)
from tests.engine.hooks import assert_close, hooked, put

# Each unit adds [1, -8, 4, 2] to the first row, and [16, -2, 4, 6] to the second.
TOY = weighted_sum([1, -2, 4, 2], [[1, 4, 1, 1], [16, 1, 1, 3]]) + "target t = output[0]\n"
TOY += "sweep s on d {\neach units <- zero\nevaluate: t\n}\n"
TOTALS = [-1, 24]
BEST = "top(1, of: units, by: input_x_gradient)"


@pytest.mark.parametrize(
    ("selection", "removed"),
    [
        (BEST, [-8, 16]),
        ('top(1, of: units, by: input_x_gradient, rank: "highest")', [4, 16]),
        ('top(1, of: units, by: input_x_gradient, rank: "lowest")', [-8, -2]),
        ("top(2, of: units, by: gradient)", [-4, 2]),
        ("top(2, of: [neuron(hidden, 3), neuron(hidden, 1..2)], by: gradient)", [-4, 2]),
        ("top(50%, of: units, by: input_x_gradient)", [-4, 22]),
        ("top(51%, of: units, by: input_x_gradient)", [-2, 26]),
        ("top(9, of: units, by: input_x_gradient)", TOTALS),
        ("top(1, of: units except neuron(hidden, 0..1), by: input_x_gradient)", [4, 6]),
        (f"units except {BEST}", [7, 8]),
        (f"top(2, of: units, by: input_x_gradient) except {BEST}", [4, 6]),
        ("top(1, of: top(2, of: units, by: input_x_gradient), by: gradient)", [4, 6]),
        ("top(1, of: units, by: input_x_gradient, on: d)", [1, 16]),
        ("top(1, of: units, by: input_x_gradient, on: take(d, 1))", [-8, -2]),
        ("top(1, of: units, by: s.effect)", [-8, -2]),
        ('top(1, of: units, by: s.effect, rank: "lowest")', [1, 16]),
        ('top(50%, of: units, by: s.share, rank: "absolute")', [-7, 14]),
    ],
)
def test_what_a_selection_holds(run, optimize, selection, removed):
    script = TOY + 'breakpoint hidden = module("hidden")\n' + intervention(f"{selection} <- zero")
    found = run(script, optimize=optimize).results["e"].values
    assert found == [total - lost for total, lost in zip(TOTALS, removed, strict=True)]


@pytest.mark.parametrize(("rank", "left"), [("absolute", 8), ("l1", 11), ("l2", 9)])
def test_a_norm_joins_a_units_elements(run, rank, left):
    # Of the total of 14, these triples add 6, 3 and 5. The second has the largest L1 norm.
    script = weighted_sum([1] * 9, [[2, 2, 2, 4, -4, 3, 7, -1, -1]])
    pool = 'chunk(module("hidden"), all, of: 3)'
    edit = f'top(1, of: {pool}, by: input_x_gradient, rank: "{rank}") <- zero'
    assert run(script + intervention(edit, "output[0]")).results["e"].value == left


@pytest.mark.parametrize(("amount", "counts"), [("3", [3, 2, 3, 3]), ("50%", [3, 1, 2, 2])])
def test_only_eligible_tokens_of_ragged_texts_are_selected(run, reader, optimize, amount, counts):
    edit = f"top({amount}, of: words, by: input_x_gradient) <- zero"
    found = run(reader.script + intervention(edit), optimize=optimize, **reader.options)
    expected = []
    for ids, count in zip(PROMPTS, counts, strict=True):
        site = (reader.embedding, "output")
        ends = downstream(reader.model, ids, *site, reader.score)
        chosen = 1 + by_autograd("input_x_gradient", *ends)[1:].sum(1).abs().topk(count).indices
        expected.append(reader.score(hooked(reader.model, ids, [(*site, put(chosen, 0))])))
    assert_close(found.results["e"].values, expected, 1e-9)


@pytest.mark.parametrize(
    ("selection", "ranked"),
    [
        ("top(1, of: head(0, all), by: gradient) at 1", slice(None)),
        ("top(1, of: head(0, all) at 1, by: gradient)", 1),
    ],
)
def test_at_narrows_the_edit_or_the_ranking_too(run, reader, optimize, selection, ranked):
    script = reader.script + intervention(f"{selection} <- zero")
    found, expected = run(script, optimize=optimize, **reader.options), []
    for ids in PROMPTS:
        site = (reader.heads, "input")
        slopes = by_autograd("gradient", *downstream(reader.model, ids, *site, reader.score))
        head = slopes[ranked].reshape(-1, 2, 4).sum((0, 2)).abs().argmax()
        change = (*site, put((1, slice(4 * head, 4 * head + 4)), 0))
        expected.append(reader.score(hooked(reader.model, ids, [change])))
    assert_close(found.results["e"].values, expected, 1e-9)


def test_gradients_that_a_layer_norm_cancels_rank_nothing(run, reader):
    with pytest.raises(ScriptError, match="sums to zero"):
        script = reader.script + intervention("top(1, of: words, by: gradient) <- zero")
        run(script, **reader.options)


# The rows' best units add 8 and 6, of totals of 12 and 10.
PEAKS = weighted_sum([1] * 4, [[8, 2, 1, 1], [1, 1, 6, 2]]) + "target t = output[0]\n"


@pytest.mark.parametrize("scope", ["instance(d)", "finite_sample(d)"])
@pytest.mark.parametrize(
    ("sentence", "settings", "score"),
    [
        (f"{BEST} necessary_for t", "replacement = zero, min_effect = 50%", 7),
        (f"replacing {BEST} decreases t", "replacement = zero, min_effect = 6", 7),
        (f"replacing {BEST} increases -t", "replacement = zero, min_effect = 6", 7),
        (f"{BEST} sufficient_for t", "within = units, replacement = zero, max_effect = 4", -4),
        (f"{BEST} sufficient_for t", "within = units, replacement = zero, min_recovered = 60%", 7),
        (f"{BEST} restores t", "corruption = [units <- zero], min_effect = 60%", 7),
        (f"t attributed_to {BEST}", "method = input_x_gradient, min_effect = 6", 7),
    ],
)
def test_a_selection_as_the_subject_of_each_relation(run, scope, sentence, settings, score):
    control = "control = random_units(from: units, draws: 3, seed: 0, alpha: 25%)"
    found = run(PEAKS + claim(sentence, f"{settings}, {control}", scope)).claims["c"]
    (primary,) = found.configurations
    assert primary.score == pytest.approx(score)
    assert (primary.controls[0].draws, primary.controls[0].as_good) == (3, 0)
    assert found.standing == "supported"


def test_attributed_to_adds_the_absolute_values_of_units(run):
    settings = "method = input_x_gradient, min_effect = 20"
    script = TOY + claim("t attributed_to units", settings, name="apart")
    script += claim('t attributed_to module("hidden")', settings, name="whole")
    found = run(script).claims
    assert found["apart"].configurations[0].score == (15 + 28) / 2
    assert found["whole"].configurations[0].score == (1 + 24) / 2
    assert found["apart"].counterexamples == [0]
