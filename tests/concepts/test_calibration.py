"""A small run of the calibration benchmark, and the guards that keep its rates down."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from npm_lang.auditing.statistics import guarded_intervals
from tests.audit.adders import adder, claim


@pytest.fixture
def experiments(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return {e.name: e for e in importlib.import_module("calibration").experiments()}


@pytest.mark.parametrize(
    "name",
    [
        "population: normal, 48 rows",
        "population: exponential, tail down, 48 rows",
        "random units: 1 of 20, 19 draws",
        "concept: label is independent",
        "concept: used like other units",
    ],
)
def test_false_claims_are_seldom_supported_and_true_ones_often(experiments, name):
    experiment = experiments[name]
    false, true = experiment.verdicts(50, is_true=False), experiment.verdicts(10, is_true=True)
    assert sum(false) <= stats.binom.ppf(0.99, 50, experiment.nominal)
    assert sum(true) > stats.binom.ppf(0.999, 10, experiment.nominal)


def test_the_benchmark_sees_a_broken_assumption(experiments):
    verdicts = experiments["population: 1 row in 100 reverses, 48 rows"].verdicts(20, is_true=False)
    assert sum(verdicts) > stats.binom.ppf(0.999, 20, 0.025)


def test_each_bound_allows_for_one_value_beyond_the_sample():
    sample = np.arange(30.0) ** 2  # from 0 and 1 to 784 and 841
    low, high = (stats.ttest_1samp([*sample, x], 0).confidence_interval() for x in (-1, 898))
    assert guarded_intervals(sample, 0.025)["t"] == pytest.approx((low.low, high.high))


def test_a_long_tail_against_the_claim_keeps_the_nominal_rate():
    # The plain bootstrap-t interval lies above this mean in about 6% of samples.
    samples = -np.random.default_rng(0).lognormal(size=(500, 30))
    lows = [min(low for low, _ in guarded_intervals(s, 0.025).values()) for s in samples]
    assert np.sum(np.array(lows) > -np.exp(0.5)) <= stats.binom.ppf(0.99, 500, 0.025)


@pytest.mark.parametrize(
    ("target", "size"), [("y > 0", 1), ("100 * (y > 0)", 100), ("((y > 0) - (y < 0)) / 2", 1)]
)
@pytest.mark.parametrize(("share", "standing"), [(0.8, "supported"), (0.95, "inconclusive")])
def test_forty_flips_of_forty_do_not_prove_that_nearly_all_flip(run, target, size, share, standing):
    # They are plausible down to 0.025 ** (1 / 40), or 91%. If the rest go the other way, to 82%.
    settings = f"replacement = constant(-1), min_effect = {share * size}"
    flips = claim(f"replacing u(0) decreases {target}", "population(d, confidence: 95%)", settings)
    assert run(adder([1], [[n] for n in range(1, 41)]) + flips).claims["c"].standing == standing
