"""`encodes`, against SciPy and the textbook formulas."""

import numpy as np
import pytest
from scipy import stats

from npm_lang.auditing.statistics import auroc_by_row
from tests.audit.adders import adder, codes
from tests.concepts.scripts import concept, encodes


def tied_sample(seed, size=200):
    random = np.random.default_rng(seed)
    labels = random.random(size) < 0.3
    return np.round(labels + random.normal(size=size)), labels


def study(values, labels, columns="", **options):
    """The second input keeps the rows distinct."""
    inputs = [[float(value), number] for number, value in enumerate(values)]
    model = adder([1, 0], inputs, columns=f"y: {[int(label) for label in labels]}, {columns}")
    return model + concept("u(0)") + encodes(**options)


@pytest.mark.parametrize("seed", range(3))
def test_the_score_is_mann_whitney_s_u_with_ties(run, seed):
    values, labels = tied_sample(seed)
    u = stats.mannwhitneyu(values[labels], values[~labels]).statistic
    score = run(study(values, labels)).claims["read"].primary.score
    assert score == pytest.approx(u / labels.sum() / (~labels).sum(), rel=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_the_standard_error_is_delong_s(seed):
    values, labels = tied_sample(seed)
    wins = (np.sign(values[labels, None] - values[~labels]) + 1) / 2
    parts = wins.mean(1), wins.mean(0)
    # DeLong gives each class its own degree of freedom, and the t interval one to all the rows.
    variance = sum(part.var() / len(part) for part in parts) * len(values) / (len(values) - 1)
    by_row = auroc_by_row(values, labels)
    assert stats.sem(by_row) == pytest.approx(np.sqrt(variance), rel=1e-12)
    delong = np.sqrt(sum(part.var(ddof=1) / len(part) for part in parts))
    assert stats.sem(by_row) == pytest.approx(delong, rel=0.5 / (labels.sum() - 1))


def test_counterexamples_and_error_rates_are_those_of_the_best_cut(run):
    # From 4 up: the negative at 6 is in, the positive at 1 is out. Every other cut does worse.
    result = run(study([1, 2, 3, 4, 5, 6, 7, 8, 0], [1, 0, 0, 1, 1, 0, 1, 1, 0])).claims["read"]
    assert result.counterexamples == [0, 5]
    errors = result.errors
    assert (errors.cut, errors.false_positive_rate, errors.false_negative_rate) == (4, 0.25, 0.2)


@pytest.mark.parametrize(("values", "score"), [([7] * 40, 0.5), (range(40, 0, -1), 0)])
def test_a_constant_or_reversed_feature_encodes_nothing(run, values, score):
    result = run(study(values, np.arange(40) >= 20)).claims["read"]
    assert (result.standing, result.primary.score) == ("contradicted", score)


@pytest.mark.parametrize(("min_auroc", "standing"), [(0.8, "supported"), (0.9, "inconclusive")])
def test_a_perfect_sample_does_not_prove_a_perfect_population(run, min_auroc, standing):
    # Twenty pairs in order are plausible down to an AUROC of 0.025 ** (1 / 20), which is 0.83.
    scope = "population(d, confidence: 95%)"
    script = study(range(40), np.arange(40) >= 20, scope=scope, min_auroc=min_auroc)
    assert run(script).claims["read"].standing == standing


def test_shuffled_labels_give_the_exact_test_s_p_value(run):
    values, labels = np.arange(12.0), np.array([0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1], bool)
    exact = stats.mannwhitneyu(values[labels], values[~labels], alternative="greater").pvalue
    shuffled = "label_permutation(draws: 999, seed: 0, alpha: 5%)"
    (found,) = run(study(values, labels, control=shuffled)).claims["read"].primary.controls
    assert stats.binomtest(found.as_good, 999, exact).pvalue > 0.01


def test_the_order_of_the_rows_changes_no_shuffle(run):
    rows = [([n, 0], int(n % 3 == 0 or n > 9)) for n in range(14)]
    found = []
    for inputs, labels in (zip(*order, strict=True) for order in (rows, rows[::-1])):
        model = adder([1, 0], list(inputs), columns=f"y: {list(labels)},")
        found += run(model + concept("u(0)") + encodes()).claims["read"].primary.controls
    assert found[0] == found[1]
    assert 0 < found[0].as_good < 99


def test_repeating_rows_does_not_beat_shuffled_labels(run):
    # One in six ways to label four inputs is as good, however often each is listed.
    columns = f"y: {[0, 0, 1, 1] * 20}, n: 1..80,"
    model = adder([1], [[1], [2], [3], [4]] * 20, columns=columns)
    result = run(model + concept("u(0)") + encodes()).claims["read"]
    assert "effect_without_competitive_advantage" in codes(result)
    assert stats.binomtest(result.primary.controls[0].as_good, 99, 1 / 6).pvalue > 0.01


def test_the_rows_of_a_cluster_are_shuffled_together(run):
    groups = np.arange(80) // 20
    scope = "population(d, confidence: 95%, cluster: row.g)"
    script = study(range(80), groups > 1, f"g: {groups.tolist()},", scope=scope)
    as_good = run(script).claims["read"].primary.controls[0].as_good
    assert stats.binomtest(as_good, 99, 1 / 6).pvalue > 0.01
