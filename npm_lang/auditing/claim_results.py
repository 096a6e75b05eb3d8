"""Reads a claim's standing, findings and outcomes out of the derived facts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from npm_lang.auditing.experiment_results import ratio
from npm_lang.auditing.facts import FactBase
from npm_lang.auditing.results import ClaimResult, ConfigurationResult, ControlResult, Finding
from npm_lang.auditing.trials import Trials
from npm_lang.compiler.plan import Claim, Configuration
from npm_lang.compiler.predicates import STANDINGS
from npm_lang.rules.database import Database


def claim_result(
    claim: Claim, base: FactBase, database: Database, findings: list[Finding]
) -> ClaimResult:
    ((_, standing),) = database.matching("standing", (claim.name, None))
    cases = {
        case: str(s) for _, case, s in database.matching("case_standing", (claim.name, None, None))
    }
    by_row = {case: s for case, s in cases.items() if isinstance(case, int)}
    against = database.matching("vote", (claim.name, None, "contradicts"))
    return ClaimResult(
        claim.name,
        claim.statement,
        claim.relation,
        claim.scope.op,
        str(standing),
        findings,
        [_configuration(claim, c, base, database) for c in claim.configurations],
        next((int(count) for _, count in database.matching("rows", (claim.name, None))), None),
        dict.fromkeys(STANDINGS, 0) | Counter(cases.values()),
        [by_row[row] for row in sorted(by_row)],
        sorted(case for _, case, _ in against if isinstance(case, int)),
    )


def _configuration(
    claim: Claim, configuration: Configuration, base: FactBase, database: Database
) -> ConfigurationResult:
    name = configuration.name
    outcomes = Counter(str(row[2]) for row in database.matching("outcome", (name, None, None)))
    trials = next(iter(base.trials[name]), None)
    return ConfigurationResult(
        name,
        configuration.role,
        configuration.written,
        next(iter(outcomes)) if len(outcomes) == 1 else "mixed",
        dict(outcomes),
        list(_controls(configuration, trials, database)),
        **(_means(claim, trials, database) if trials else {}),
    )


def _means(claim: Claim, trials: Trials, database: Database) -> dict[str, Any]:
    scorer, value = trials.scorer, trials.value.mean()
    baseline = scorer.baseline.mean()
    damaged = None if scorer.damaged is None else scorer.damaged.mean()
    # `restores` starts from the corrupted run, as a sweep's cell starts from its reference.
    start = damaged if damaged is not None and claim.relation == "restores" else baseline
    means = {
        "rows": len(trials.value),
        "baseline": float(baseline),
        "value": float(value),
        "effect": float(value - start),
        "share": ratio(value - start, np.abs(start)),
    }
    if damaged is not None:
        rounding = trials.reader.rounding(baseline, damaged)
        means["reference"] = float(damaged)
        means["recovered"] = ratio(value - damaged, baseline - damaged, rounding)
    if bounds := database.matching("interval", (trials.names[0], "all", None, None, None)):
        means["interval"] = [min(row[3] for row in bounds), max(row[4] for row in bounds)]
    return means


def _controls(
    configuration: Configuration, trials: Trials | None, database: Database
) -> Iterator[ControlResult]:
    for control in configuration.controls:
        ranks = [
            (int(row[2]), int(row[3]))
            for name in (trials.names if trials else ())
            for row in database.matching("rank", (name, control.text, None, None, None, None))
        ]
        if not ranks:
            yield ControlResult(control.op, None, None, None)
            continue
        p_value, as_good, draws = max(((1 + hits) / (1 + n), hits, n) for hits, n in ranks)
        yield ControlResult(control.op, draws, as_good, p_value)
