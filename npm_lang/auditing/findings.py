"""Words each derived finding, and traces it back to records."""

from __future__ import annotations

from collections.abc import Iterator

from npm_lang.auditing.facts import FactBase
from npm_lang.auditing.results import Finding
from npm_lang.compiler.plan import origin_of
from npm_lang.compiler.predicates import SEVERITIES
from npm_lang.compiler.values import evaluate
from npm_lang.diagnostics import Span
from npm_lang.rules.database import Database
from npm_lang.rules.program import Row
from npm_lang.rules.proof import Derivation, derivation


def findings_of(name: str, span: Span | None, base: FactBase, database: Database) -> list[Finding]:
    found = []
    for row in database.matching("finding", (name, None, None)):
        step = derivation(database, "finding", row)
        assert step is not None
        records = sorted(set(_records(base, database, step)))
        found.append(Finding(str(row[1]), str(row[2]), message_of(step), span, tuple(records)))
    return sorted(found, key=lambda finding: (SEVERITIES.index(finding.severity), finding.code))


def message_of(step: Derivation) -> str:
    def shown(name: str) -> str:
        value = step.bindings.get(name, name)
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    return str(evaluate(origin_of(step.clause).message, lambda term: shown(term.value)))


def records_behind(base: FactBase, predicate: str, row: Row) -> list[str]:
    """The records that a supplied fact about a trial was computed from."""
    return list(base.records.get(row[3] if predicate == "trial" else row[0], ()))


def _records(base: FactBase, database: Database, step: Derivation) -> Iterator[str]:
    pending, seen = list(step.premises), set(step.premises)
    while pending:
        premise = pending.pop()
        if (inner := derivation(database, *premise)) is None:
            yield from records_behind(base, *premise)
        else:
            pending += [other for other in inner.premises if other not in seen]
            seen.update(inner.premises)
