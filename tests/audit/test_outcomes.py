"""The outcome of one configuration, on sums whose effects are worked out by hand."""

import pytest

from tests.audit.adders import adder, claim, codes, control

SCOPES = ["instance(d)", "finite_sample(d)", "population(d, confidence: 95%)"]
# y = 3 + 1 in every row. The third input only makes the rows differ.
THREE_AND_ONE = adder([3, 1, 0], [[1, 1, n] for n in range(30)])
KEEPING = "within = u([0, 1]), replacement = zero"
ABSOLUTE, RELATIVE = ("3", "2.999", "3.001"), ("75%", "74.99%", "75.01%")
MOVES = [
    ("u(0) necessary_for y", "replacement = zero, min_effect"),
    ("replacing u(0) decreases y", "replacement = zero, min_effect"),
    ("replacing u(0) increases y", "replacement = constant(2), min_effect"),
    ("u(0) restores y", "corruption = [u([0, 1]) <- zero], min_effect"),
]
BOUNDARIES = [(*move, limits) for move in MOVES for limits in (ABSOLUTE, RELATIVE)] + [
    ("u(0) sufficient_for y", f"{KEEPING}, max_effect", ("1", "1.001", "0.999")),
    ("u(0) sufficient_for y", f"{KEEPING}, max_effect", ("25%", "25.01%", "24.99%")),
    ("u(0) sufficient_for y", f"{KEEPING}, min_recovered", RELATIVE),
]


@pytest.fixture
def judge(run):
    return lambda model, *parts: run(model + claim(*parts)).claims["c"]


@pytest.mark.parametrize(("sentence", "settings", "limits"), BOUNDARIES)
def test_thresholds_are_inclusive_and_sharp_in_every_scope(run, sentence, settings, limits):
    claims = [
        claim(sentence, scope, f"{settings} = {limit}", name=f"c{s}{n}")
        for s, scope in enumerate(SCOPES)
        for n, limit in enumerate(limits)
    ]
    found = run(THREE_AND_ONE + "".join(claims)).claims
    assert [c.standing for c in found.values()] == ["supported", "supported", "contradicted"] * 3


def test_a_threshold_missed_by_rounding_alone_is_met(judge):
    # In float32, 0.7 is a little less than 0.7.
    settings = "replacement = zero, min_effect = 0.7"
    result = judge(adder([1], [[0.7]]), "u(0) necessary_for y", "instance(d)", settings)
    assert result.standing == "supported"


def test_rounding_cannot_make_no_effect_meet_a_tiny_threshold(judge):
    settings = "replacement = zero, min_effect = 0.0000001"
    result = judge(adder([1, 0], [[1, 1]]), "u(1) necessary_for y", "instance(d)", settings)
    assert result.standing == "inconclusive"


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize(("relation", "value"), [("increases", 0), ("decreases", 2)])
def test_an_effect_the_wrong_way_contradicts(judge, scope, relation, value):
    settings = f"replacement = constant({value}), min_effect = 1"
    result = judge(THREE_AND_ONE, f"replacing u(0) {relation} y", scope, settings)
    assert result.standing == "contradicted"


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("threshold", ["max_effect = 1", "min_recovered = 50%"])
def test_overshooting_is_not_sufficiency(judge, scope, threshold):
    # Unit 0 alone gives 5 where the whole gives 2.
    model = adder([5, -3, 0], [[1, 1, n] for n in range(30)])
    result = judge(model, "u(0) sufficient_for y", scope, f"{KEEPING}, {threshold}")
    assert (result.standing, result.primary.effect) == ("contradicted", 3)


def test_opposite_effects_do_not_cancel_under_max_effect(judge):
    model, settings = adder([1, 1], [[9, 2], [9, -2]]), f"{KEEPING}, max_effect = 1"
    result = judge(model, "u(0) sufficient_for y", "finite_sample(d)", settings)
    assert (result.standing, result.primary.effect) == ("contradicted", 0)


def test_a_share_is_the_ratio_of_the_means(judge):
    # The rows' own shares are 90% and 10%; 10.9 of 101 is lost.
    model, settings = adder([1, 1], [[0.9, 0.1], [10, 90]]), "replacement = zero, min_effect = 40%"
    result = judge(model, "u(0) necessary_for y", "finite_sample(d)", settings)
    assert result.standing == "contradicted"
    assert result.primary.share == pytest.approx(-10.9 / 101)


def test_given_edits_are_in_both_runs(judge):
    settings = "given = [u(1) <- constant(3)], replacement = zero, min_effect = 50%"
    result = judge(THREE_AND_ONE, "u(0) necessary_for y", "finite_sample(d)", settings)
    assert (result.standing, result.primary.baseline, result.primary.value) == ("supported", 6, 3)


def test_restoring_puts_back_the_value_under_the_given_edits(judge):
    settings = "given = [neuron(input, 0) <- constant(2)], corruption = [units <- zero]"
    primary = judge(
        THREE_AND_ONE, "u(0) restores y", "finite_sample(d)", f"{settings}, min_effect = 1"
    ).primary
    assert (primary.baseline, primary.reference, primary.value) == (7, 0, 6)
    assert primary.recovered == pytest.approx(6 / 7)


def test_resampling_averages_the_other_rows(judge):
    # The drops are 1 - 5.5, 2 - 5 and 9 - 1.5.
    settings = "replacement = resample(from: d, draws: 2, seed: 0), min_effect = 7.5"
    result = judge(adder([1], [[1], [2], [9]]), "u(0) necessary_for y", "instance(d)", settings)
    assert result.row_standings == ["contradicted", "contradicted", "supported"]


@pytest.mark.parametrize(
    ("sentence", "settings", "standing"),
    [
        # The drop is 1 over all four rows, and 4 in the one that the edit changes.
        ("u(0) necessary_for y", "replacement = zero, min_effect = 1", "supported"),
        ("u(0) necessary_for y", "replacement = zero, min_effect = 2", "inconclusive"),
        ("u(0) necessary_for y", "replacement = zero, min_effect = 5", "contradicted"),
        ("u(1) sufficient_for y", f"{KEEPING}, max_effect = 2", "inconclusive"),
    ],
)
def test_rows_that_the_edit_left_alone_cannot_decide(judge, sentence, settings, standing):
    model = adder([1, 1], [[4, 1], [0, 2], [0, 3], [0, 4]])
    result = judge(model, sentence, "finite_sample(d)", settings)
    assert result.standing == standing
    assert ("edit_changed_nothing" in codes(result)) == (standing == "inconclusive")


@pytest.mark.parametrize(
    ("sentence", "settings"),
    [
        ("u(0) necessary_for y", "replacement = zero, min_effect = 50%"),
        ("u(0) restores y", "corruption = [units <- zero], min_effect = 1"),
        ("u(0) sufficient_for y", f"{KEEPING}, min_recovered = 10%"),
    ],
)
@pytest.mark.parametrize("other", [-3, -4])
def test_a_share_of_nothing_or_less_is_inconclusive(judge, sentence, settings, other):
    result = judge(adder([3, other], [[1, 1]]), sentence, "instance(d)", settings)
    assert result.standing == "inconclusive"
    assert "baseline_too_small" in codes(result)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("target", ["1 / y", "-1 / y", "y / y", "(y / y > 0)"])
def test_nan_and_infinity_neither_support_nor_contradict(judge, scope, target):
    model = adder([1, 0], [[1, n] for n in range(30)])
    settings = "replacement = zero, min_effect = 1"
    result = judge(model, f"u(0) necessary_for {target}", scope, settings)
    assert result.standing == "not_evaluated"
    assert "non_finite_result" in codes(result)


def test_one_infinite_row_spoils_a_mean_and_only_itself_as_an_instance(judge):
    model, settings = adder([1, 1], [[1, 1], [1, 0]]), "replacement = zero, min_effect = 0.1"
    sentence = "replacing u(0) increases 1 / y"
    assert judge(model, sentence, "finite_sample(d)", settings).standing == "not_evaluated"
    rows = judge(model, sentence, "instance(d)", settings).row_standings
    assert rows == ["supported", "not_evaluated"]


def test_an_infinite_control_draw_is_not_beaten(judge):
    # Zeroing unit 1 makes y 0, and the target minus infinity.
    settings = f"replacement = zero, min_effect = 0.1, control = {control(2, '50%')}"
    model = adder([1, 2, -1], [[1, 1, 1]])
    result = judge(model, "u(0) necessary_for -1 / y", "instance(d)", settings)
    assert result.standing == "inconclusive"
    assert "non_finite_result" in codes(result)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize(
    ("rivals", "standing", "as_good"),
    [
        ([1] * 19, "supported", 0),
        ([5] + [1] * 18, "contradicted", 1),
        ([4.999999] + [1] * 18, "contradicted", 1),
        ([4.99] + [1] * 18, "supported", 0),
        ([-9] * 19, "supported", 0),
        ([6] + [1] * 38, "supported", 1),
        ([6, 6] + [1] * 37, "contradicted", 2),
        ([1] * 18, "inconclusive", 0),
        ([], "inconclusive", 0),
    ],
    ids=["best", "tie", "near tie", "no tie", "wrong way", "2/40", "3/40", "too few", "alone"],
)
def test_rank_among_all_rivals(judge, scope, rivals, standing, as_good):
    model = adder([5, *rivals, 0], [[1] * (len(rivals) + 1) + [n] for n in range(30)])
    pool = f"u(0..{len(rivals)})"
    settings = f"replacement = zero, min_effect = 1, control = {control(99, pool=pool)}"
    result = judge(model, "u(0) necessary_for y", scope, settings)
    (rank,) = result.primary.controls
    assert (result.standing, rank.draws, rank.as_good) == (standing, len(rivals), as_good)
    assert rank.p_value == (1 + as_good) / (1 + len(rivals))


@pytest.mark.parametrize(
    ("rivals", "standing", "code"),
    [
        # 19 of 20 rivals are drawn. At 5%, two hits or more have a chance of 25%, four of 1.3%.
        ([6] * 2 + [1] * 18, "inconclusive", "control_undecided"),
        ([6] * 5 + [1] * 15, "contradicted", "effect_without_competitive_advantage"),
    ],
)
def test_a_sampled_control_contradicts_only_beyond_luck(judge, rivals, standing, code):
    settings = f"replacement = zero, min_effect = 1, control = {control(19)}"
    result = judge(adder([5, *rivals], [[1] * 21]), "u(0) necessary_for y", "instance(d)", settings)
    assert result.standing == standing
    assert code in codes(result)


@pytest.mark.parametrize(
    ("sentence", "settings"),
    [
        ("replacing u(i) increases y", "replacement = constant(2), min_effect = 1"),
        ("u(i) restores y", "corruption = [units <- zero], min_effect = 1"),
        ("u(i) sufficient_for y", "within = units, replacement = zero, max_effect = 12"),
        ("u(i) sufficient_for y", "within = units, replacement = zero, min_recovered = 10%"),
    ],
)
def test_draws_are_ranked_by_the_relation_s_own_statistic(judge, sentence, settings):
    roles = f"i = 0, {settings}, control = {control(4, '20%')}", "alternative: i = 2"
    result = judge(adder([5, 4, 3, 2, 1], [[1] * 5]), sentence, "instance(d)", *roles)
    found = [(c.outcome, c.controls[0].as_good) for c in result.configurations]
    assert found == [("supports", 0), ("contradicts", 2)]


def test_the_effect_is_judged_before_an_unattainable_control(judge):
    settings = f"replacement = zero, min_effect = 9, control = {control(19)}"
    result = judge(THREE_AND_ONE, "u(0) necessary_for y", "finite_sample(d)", settings)
    assert result.standing == "contradicted"


@pytest.mark.parametrize(
    ("pool", "standing"),
    [("u([0, 1])", "supported"), ("u([0, 3])", "contradicted"), ("u(0)", "inconclusive")],
)
def test_every_declared_control_must_be_beaten(judge, pool, standing):
    both = f"[{control(1, '50%', 'u([0, 2])')}, {control(1, '50%', pool)}]"
    settings = f"replacement = zero, min_effect = 1, control = {both}"
    result = judge(adder([5, 1, 2, 9], [[1] * 4]), "u(0) necessary_for y", "instance(d)", settings)
    assert result.standing == standing
