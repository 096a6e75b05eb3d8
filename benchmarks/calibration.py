"""Measures how often the audit supports a false claim, and how often a true one.

python benchmarks/calibration.py [--claims 1000] [--only lognormal] [--jobs 2]
"""

from __future__ import annotations

import argparse
import math
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import calibration_studies as studies
import numpy as np
from attrs import frozen

import npm_lang

# Power needs less precision than a rate of a few percent.
FALSE_CLAIMS_PER_TRUE = 5
SKEWS = ("exponential", "lognormal")


@frozen
class Experiment:
    name: str
    # Draws a study of false claims, or of true ones.
    study: Callable[[np.random.Generator, bool], studies.Study]
    nominal: float
    meets_assumptions: bool = True

    def verdicts(self, count: int, *, is_true: bool) -> list[bool]:
        """For each of `count` claims or concepts, whether it was supported or validated."""
        random = np.random.default_rng([zlib.crc32(self.name.encode()), is_true])
        found: list[bool] = []
        while len(found) < count:
            with TemporaryDirectory() as folder:
                report = npm_lang.run(self.study(random, is_true).save(Path(folder)), device="cpu")
            validated = [c.status == "validated_concept" for c in report.concepts.values()]
            found += validated or [c.standing == "supported" for c in report.claims.values()]
        return found[:count]

    def rates(self, count: int) -> tuple[float, float]:
        """The false-support rate among `count` false claims, and the power."""
        false = self.verdicts(count, is_true=False)
        true = self.verdicts(math.ceil(count / FALSE_CLAIMS_PER_TRUE), is_true=True)
        return float(np.mean(false)), float(np.mean(true))

    def allowance(self, count: int) -> float:
        """The most that a rate equal to the nominal one shows, within two standard errors."""
        return self.nominal + 2 * standard_error(self.nominal, count)


def standard_error(rate: float, count: int) -> float:
    return math.sqrt(rate * (1 - rate) / count)


def experiments() -> Iterator[Experiment]:
    for effects in ("normal", *(f"{s}, tail {side}" for s in SKEWS for side in ("up", "down"))):
        for rows in (30, 48, 200):
            yield _population(effects, rows)
    study = partial(studies.population, effects="clusters of 10", rows=200, marks_clusters=True)
    yield Experiment("population: clusters of 10, declared, 200 rows", study, 0.025)
    for rows in (48, 200):
        study = partial(studies.flips, rows=rows, is_comparison=True)
        yield Experiment(f"population: comparison true in 95%, {rows} rows", study, 0.025)
    for size, draws in ((1, 19), (3, 39)):
        study = partial(studies.random_units, size=size, draws=draws)
        yield Experiment(f"random units: {size} of {studies.POOL}, {draws} draws", study, 0.05)
    for lacks, null in (("label", "label is independent"), ("use", "used like other units")):
        yield Experiment(f"concept: {null}", partial(studies.concepts, lacks=lacks), 0.05)
    for rows in (48, 200):
        yield _population("1 row in 100 reverses", rows, meets_assumptions=False)
    yield _population("clusters of 10", 200, meets_assumptions=False)
    study = partial(studies.flips, rows=48, is_comparison=False)
    yield Experiment("population: probability near 1 in 95%, 48 rows", study, 0.025, False)


def _population(effects: str, rows: int, *, meets_assumptions: bool = True) -> Experiment:
    study = partial(studies.population, effects=effects, rows=rows)
    return Experiment(f"population: {effects}, {rows} rows", study, 0.025, meets_assumptions)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claims", type=int, default=1000, help="false claims per experiment")
    parser.add_argument("--only", default="", help="run the experiments with this in their name")
    parser.add_argument("--jobs", type=int, default=2, help="processes to run at once")
    arguments = parser.parse_args()
    chosen = [experiment for experiment in experiments() if arguments.only in experiment.name]
    count, exceeded = arguments.claims, False
    print("| experiment | assumptions | nominal | false support | power |\n|---|---|--:|--:|--:|")
    with ProcessPoolExecutor(arguments.jobs) as pool:
        measured = pool.map(partial(Experiment.rates, count=count), chosen)
        for experiment, (rate, power) in zip(chosen, measured, strict=True):
            exceeded |= experiment.meets_assumptions and rate > experiment.allowance(count)
            print(
                f"| {experiment.name} | {'hold' if experiment.meets_assumptions else 'fail'}"
                f" | {experiment.nominal:.1%} | {rate:.1%} ± {standard_error(rate, count):.1%}"
                f" | {power:.0%} |",
                flush=True,
            )
    return int(exceeded)


if __name__ == "__main__":
    raise SystemExit(main())
