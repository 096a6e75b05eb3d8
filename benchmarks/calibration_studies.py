"""Simulated studies whose truth is known by construction.

Each study is one script of several independent claims, or concepts, and its rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from attrs import frozen
from numpy.random import Generator

Sampler = Callable[[Generator, tuple[int, int]], np.ndarray]

CLAIMS_PER_SCRIPT = 10
# Ten claims share 50%, which leaves each the 2.5% tail that a lone claim has at 95%.
CONFIDENCE = "50%"
THRESHOLD = 10
CLUSTER_SIZE = 10
POOL = 20
CONCEPT_ROWS = 40


@frozen
class Study:
    script: str
    columns: dict[str, np.ndarray]

    def save(self, folder: Path) -> Path:
        """Returns the script's path."""
        cells, header = np.column_stack(list(self.columns.values())), ",".join(self.columns)
        np.savetxt(folder / "rows.csv", cells, "%.6f", ",", header=header, comments="")
        path = folder / "study.npm"
        path.write_text(self.script, encoding="utf-8")
        return path


def _rare_reversals(random: Generator, shape: tuple[int, int]) -> np.ndarray:
    drops = 1 - 100 * (random.random(shape) < 0.01) + random.normal(size=shape)
    return drops / 10


def _clustered(random: Generator, shape: tuple[int, int]) -> np.ndarray:
    shared = random.normal(size=(shape[0] // CLUSTER_SIZE, shape[1])).repeat(CLUSTER_SIZE, 0)
    return (shared + random.normal(size=shape)) / math.sqrt(2)


def _lognormal(random: Generator, shape: tuple[int, int]) -> np.ndarray:
    return (random.lognormal(size=shape) - math.sqrt(math.e)) / math.sqrt(math.e * (math.e - 1))


# Each has mean 0 and variance 1.
EFFECTS: dict[str, Sampler] = {
    "normal": lambda random, shape: random.normal(size=shape),
    "exponential, tail up": lambda random, shape: random.exponential(size=shape) - 1,
    "exponential, tail down": lambda random, shape: 1 - random.exponential(size=shape),
    "lognormal, tail up": _lognormal,
    "lognormal, tail down": lambda random, shape: -_lognormal(random, shape),
    "1 row in 100 reverses": _rare_reversals,
    "clusters of 10": _clustered,
}


def population(
    random: Generator, is_true: bool, *, effects: str, rows: int, marks_clusters: bool = False
) -> Study:
    """A false claim's true mean is the threshold itself; a true claim's is half an SD above."""
    drops = THRESHOLD + 0.5 * is_true + EFFECTS[effects](random, (rows, CLAIMS_PER_SCRIPT))
    claims = f"""
        claim c "Zeroing the unit lowers the sum." for k in 0..{CLAIMS_PER_SCRIPT - 1} {{
          replacing unit(k) decreases output[0]
          scope: population(d, confidence: {CONFIDENCE}{", cluster: row.group" * marks_clusters})
          primary: replacement = zero, min_effect = {THRESHOLD}
        }}"""
    groups = np.arange(rows) // CLUSTER_SIZE
    return _study(_weighted_sum(np.ones(CLAIMS_PER_SCRIPT)), drops, claims, group=groups)


def flips(random: Generator, is_true: bool, *, rows: int, is_comparison: bool) -> Study:
    """The claim is that an edit turns 95% of rows off. It turns just that many, or else 99.5%."""
    is_on = random.random((rows, CLAIMS_PER_SCRIPT)) < (0.995 if is_true else 0.95)
    # So far from zero that each sigmoid is 0 or 1.
    units = np.where(is_on, 30, -30) + random.random(is_on.shape)
    claims = f"""
        claim c "The edit turns the output off." for k in 0..{CLAIMS_PER_SCRIPT - 1} {{
          replacing unit(k) decreases output[k]{" > 0.5" * is_comparison}
          scope: population(d, confidence: {CONFIDENCE})
          primary: replacement = constant(-40), min_effect = 0.95
        }}"""
    return _study("sigmoid()", units, claims)


def random_units(random: Generator, is_true: bool, *, size: int, draws: int) -> Study:
    """Every unit clears the threshold. In a true claim the subject's are 3 SD above the rest."""
    units = THRESHOLD + random.normal(size=(CLAIMS_PER_SCRIPT, POOL))
    units[:, :size] += 3 * is_true
    seed = random.integers(1_000_000)
    claims = f"""
        claim c "These units matter more than others." for k in 0..{CLAIMS_PER_SCRIPT - 1} {{
          unit(0..{size - 1}) necessary_for output[0]
          scope: finite_sample(d where row.number == k)
          primary: replacement = zero, min_effect = 1,
            control = random_units(from: unit(all), draws: {draws}, seed: {seed} + k, alpha: 5%)
        }}"""
    return _study(_weighted_sum(np.ones(POOL)), units, claims, number=np.arange(len(units)))


def concepts(random: Generator, is_true: bool, *, lacks: str) -> Study:
    """A false concept lacks only its `label` or its `use`. No threshold helps the controls."""
    weights = THRESHOLD + random.normal(size=CLAIMS_PER_SCRIPT * POOL)
    units = random.normal(size=(CONCEPT_ROWS, CLAIMS_PER_SCRIPT * POOL))
    signal = units[:, ::POOL] * (is_true or lacks != "label")
    labels = signal + random.normal(size=signal.shape) > 0
    weights[::POOL] += THRESHOLD * (is_true or lacks != "use")
    seed, each = random.integers(1_000_000), f"for k in 0..{CLAIMS_PER_SCRIPT - 1}"
    declared = "".join(
        f"""
        concept c{k} "A label." {{
          feature: unit({POOL * k})
          label: row.label{k} == 1
        }}
        claim decodable{k} "The unit encodes the label." {{
          c{k}.feature encodes c{k}
          scope: finite_sample(d)
          primary: min_auroc = 0.501,
            control = [others({k}), label_permutation(draws: 19, seed: {seed + k}, alpha: 5%)]
        }}"""
        for k in range(CLAIMS_PER_SCRIPT)
    )
    claims = f"""
        define pool(k) = unit({POOL} * k..{POOL} * k + {POOL - 1})
        define others(k) = random_units(from: pool(k), draws: {POOL - 1}, seed: 0, alpha: 5%)
        {declared}
        claim used "The sum uses the unit." {each} {{
          replacing unit({POOL} * k) decreases output[0]
          scope: finite_sample(d)
          primary: replacement = constant(-1), min_effect = 0.001, control = others(k)
        }}"""
    columns = {f"label{number}": column for number, column in enumerate(labels.T)}
    return _study(_weighted_sum(weights), units, claims, **columns)


def _weighted_sum(weights: np.ndarray) -> str:
    return f"linear([{weights.round(4).tolist()}])"


def _study(last_layer: str, units: np.ndarray, claims: str, **columns: np.ndarray) -> Study:
    """`unit(i)` takes the values of column i of `units`."""
    inputs = {f"x{number}": column for number, column in enumerate(units.T)}
    script = f"""
        model m = sequential(hidden: identity(), out: {last_layer})
        data d = table("rows.csv", input: [{", ".join(f"row.{name}" for name in inputs)}])
        define unit(i) = neuron(module("hidden"), i)
        {claims}
    """
    return Study(script, inputs | columns)
