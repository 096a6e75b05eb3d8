"""The audit: a pure function of the plan, its data and the evidence."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from attrs import evolve, frozen

from npm_lang.auditing import scenarios
from npm_lang.auditing.claim_results import claim_result
from npm_lang.auditing.expectations import Expectations
from npm_lang.auditing.experiment_results import non_finite_rows, summarise
from npm_lang.auditing.facts import FactBase
from npm_lang.auditing.findings import findings_of
from npm_lang.auditing.readings import Missing, Reader
from npm_lang.auditing.registration import add_registration
from npm_lang.auditing.results import (
    AbsentClaim,
    ConceptResult,
    ExperimentResult,
    ModelSummary,
    Report,
)
from npm_lang.auditing.trials import Facts
from npm_lang.compiler.plan import Experiment, Plan, origin_of
from npm_lang.data.tables import Tables
from npm_lang.diagnostics import Collector, error
from npm_lang.evidence.store import Store
from npm_lang.graph.build import Graph
from npm_lang.registration.history import History
from npm_lang.rules.comparisons import ComparisonError
from npm_lang.rules.database import Database
from npm_lang.rules.evaluate import TooManyFacts, evaluate
from npm_lang.rules.program import Row
from npm_lang.rules.proof import derivation, substitute, text


@frozen
class Audit:
    plan: Plan
    report: Report
    base: FactBase
    database: Database
    graph: Graph | None


def audit(
    plan: Plan,
    tables: Tables,
    graph: Graph | None,
    store: Store,
    history: History,
    failed_rederivations: Sequence[Row] = (),
    *,
    is_locked: bool = True,
) -> Audit:
    """With no graph, the declared model has never run on this evidence folder.

    An earlier version of a claim is not `is_locked`: it is judged on the evidence alone.
    """
    # NaN and infinity are looked for and reported, so NumPy need not warn of them.
    with np.errstate(all="ignore"):
        base = FactBase(plan, tables, graph, store, history.families)
        base.facts["rederivation_differs"] += failed_rederivations
        if is_locked:
            add_registration(base.facts, history, graph, store)
        else:
            base.facts["registered"] += [(claim.name,) for claim in plan.claims]
        measured = [_measured(experiment, graph, store, base) for experiment in plan.experiments]
        database = _derive(plan, base.facts)
        _check_findings(plan, history, database)
        claims = {
            claim.name: claim_result(
                claim,
                base,
                database,
                findings_of(claim.name, claim.span, base, database),
                history.digests[claim.name],
            )
            for claim in plan.claims
        }
    results = {
        result.name: evolve(
            result, findings=findings_of(experiment.name, experiment.span, base, database)
        )
        for experiment, result in zip(plan.experiments, measured, strict=True)
    }
    concepts = {
        concept.name: ConceptResult(
            concept.name,
            concept.statement,
            str(database.matching("status", (concept.name, None))[0][1]),
            findings_of(concept.name, concept.span, base, database),
        )
        for concept in plan.concepts
    }
    judge = Expectations(plan, graph, {**claims, **concepts, **results}).judge
    model = graph.manifest.model if graph else None
    summary = ModelSummary(model.description, model.digest, model.dtype) if model else None
    expectations = [judge(expectation) for expectation in plan.expectations]
    databases = [database]
    for scenario in plan.scenarios:
        databases.append(_derive(plan, scenarios.facts_of(scenario)))
        expectations += scenarios.checked(scenario, databases[-1])
    report = Report(
        plan.source.path,
        summary,
        claims,
        results,
        concepts,
        expectations,
        plan.warnings,
        absent_claims={
            name: _absent(name, history, base, database)
            for name in history.versions
            if name not in claims
        },
        databases=tuple(databases),
    )
    return Audit(plan, report, base, database, graph)


def _absent(name: str, history: History, base: FactBase, database: Database) -> AbsentClaim:
    headings = [version.claim.heading for version in history.versions[name] if version.claim]
    statement = headings[-1].get("statement", "")[1:-1] if headings else ""
    ((_, standing),) = database.matching("standing", (name, None))
    # From the fact, because a script's own rule can derive a finding of any code.
    is_withdrawn = bool(database.matching("withdrawn", (name, None)))
    findings = findings_of(name, None, base, database)
    return AbsentClaim(name, statement, str(standing), findings, is_withdrawn)


def check_expectations(plan: Plan, graph: Graph) -> None:
    faults, expectations = Collector(), Expectations(plan, graph, {})
    for expectation in plan.expectations:
        with faults:
            expectations.check_keys(expectation)
    faults.raise_any()


def _measured(
    experiment: Experiment, graph: Graph | None, store: Store, base: FactBase
) -> ExperimentResult:
    with suppress(Missing):
        if graph is not None and (lowered := graph.experiments.get(experiment.name)):
            reader = Reader(store)
            targets = summarise(lowered, graph.manifest.model, reader)
            if row := next(non_finite_rows(lowered, reader), None):
                base.facts["non_finite"].append((experiment.name, row))
            return ExperimentResult(experiment.name, experiment.kind, targets)
    return ExperimentResult(experiment.name, experiment.kind, {})


def _derive(plan: Plan, facts: Facts) -> Database:
    """A rule that cannot be applied stops the audit: to skip it could raise a standing."""
    try:
        return evaluate(plan.clauses, facts)
    except ComparisonError as failure:
        message = f"`{text(substitute(failure.comparison, failure.bindings))}` cannot be evaluated"
        hint = "add a condition that rules out text here, or a zero divisor"
        raise error("bad-rule", message, origin_of(failure.clause).span, hint) from None
    except TooManyFacts as failure:
        message = (
            f"the rules derive over {failure.limit:,} facts, the last of `{failure.predicate}`"
        )
        raise error("too-large", message, None, "narrow that rule's conditions") from None


def _check_findings(plan: Plan, history: History, database: Database) -> None:
    studies = {study.name for study in plan.studies} | {concept.name for concept in plan.concepts}
    studies |= history.versions.keys()
    for row in database.rows("finding"):
        if row[0] not in studies and (step := derivation(database, "finding", row)):
            message = f"this rule gives a finding to `{row[0]}`, which is no claim or experiment"
            hint = "get the claim from `configuration(Claim, Config, _)` or `trial(Claim, …)`"
            raise error("bad-rule", message, origin_of(step.clause).span, hint)
