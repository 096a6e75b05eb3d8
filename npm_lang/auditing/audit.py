"""The audit: a pure function of the plan, its data and the evidence."""

from __future__ import annotations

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
from npm_lang.auditing.results import ConceptResult, ExperimentResult, ModelSummary, Report
from npm_lang.auditing.trials import Facts
from npm_lang.compiler.plan import Experiment, Plan, origin_of
from npm_lang.data.tables import Tables
from npm_lang.diagnostics import Collector, error
from npm_lang.evidence.store import Store
from npm_lang.graph.build import Graph
from npm_lang.rules.comparisons import ComparisonError
from npm_lang.rules.database import Database
from npm_lang.rules.evaluate import TooManyFacts, evaluate
from npm_lang.rules.proof import derivation, substitute, text


@frozen
class Audit:
    plan: Plan
    report: Report
    base: FactBase
    database: Database
    graph: Graph | None


def audit(plan: Plan, tables: Tables, graph: Graph | None, store: Store) -> Audit:
    """With no graph, the declared model has never run on this evidence folder."""
    # NaN and infinity are looked for and reported, so NumPy need not warn of them.
    with np.errstate(all="ignore"):
        base = FactBase(plan, tables, graph, store)
        measured = [_measured(experiment, graph, store, base) for experiment in plan.experiments]
        database = _derive(plan, base.facts)
        _check_findings(plan, database)
        claims = {
            claim.name: claim_result(claim, base, database, findings_of(claim, base, database))
            for claim in plan.claims
        }
    results = {
        result.name: evolve(result, findings=findings_of(experiment, base, database))
        for experiment, result in zip(plan.experiments, measured, strict=True)
    }
    concepts = {
        concept.name: ConceptResult(
            concept.name,
            concept.statement,
            str(database.matching("status", (concept.name, None))[0][1]),
            findings_of(concept, base, database),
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
        databases=tuple(databases),
    )
    return Audit(plan, report, base, database, graph)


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


def _check_findings(plan: Plan, database: Database) -> None:
    studies = {study.name for study in plan.studies} | {concept.name for concept in plan.concepts}
    for row in database.rows("finding"):
        if row[0] not in studies and (step := derivation(database, "finding", row)):
            message = f"this rule gives a finding to `{row[0]}`, which is no claim or experiment"
            hint = "get the claim from `configuration(Claim, Config, _)` or `trial(Claim, …)`"
            raise error("bad-rule", message, origin_of(step.clause).span, hint)
