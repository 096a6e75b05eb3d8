"""Finds the stored records that would bear on a study, were it not for their model or rows."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from npm_lang.compiler.plan import Claim, Plan
from npm_lang.evidence.records import Key
from npm_lang.evidence.store import Store
from npm_lang.graph.build import Graph
from npm_lang.rules.program import Row


def exclusions(plan: Plan, graph: Graph | None, store: Store) -> Iterator[Row]:
    if graph is None:
        # The declared model never ran here, so whatever is stored comes from another.
        if count := sum(map(len, store.by_key.values())):
            yield from ((study.name, "model", count) for study in plan.studies)
        return
    current = {measurement.key for measurement in graph.measurements}
    unused: dict[tuple[str, str], list[Key]] = defaultdict(list)
    for key in store.by_key.keys() - current:
        unused[_test_of(key)].append(key)
    pools = {(m.key, m.cell) for m in graph.measurements if m.attribution}
    for study in plan.studies:
        found: dict[str, set[str]] = {"model": set(), "rows": set(), "pool": set()}
        for key in {m.key for m in graph.prerequisites[study.name] if m.attribution}:
            records = store.by_key.get(key, {}).items()
            found["pool"].update(
                n for n, r in records if all((key, c) not in pools for c in r.cells)
            )
        for key in {measurement.key for measurement in graph.measurements_of(study)}:
            for other in unused[_test_of(key)]:
                found["rows" if other.model == key.model else "model"].update(store.by_key[other])
        yield from ((study.name, reason, len(ids)) for reason, ids in found.items() if ids)


def narrower_evidence(claim: Claim, graph: Graph, store: Store) -> Iterator[Row]:
    """Tables with only some of the claim's rows, on which its first primary was measured."""
    subject = graph.tests[claim.configurations[0].name].arm.value
    if store.readings(subject.key, subject.cell):
        return
    own = set(graph.tables[claim.data].short_ids)
    for key in store.by_key:
        rows = set(graph.manifest.tables.get(key.rows, ()))
        is_alike = (key.model, _test_of(key)) == (subject.key.model, _test_of(subject.key))
        if is_alike and rows and rows < own and store.readings(key, subject.cell):
            yield claim.name, len(rows)


def _test_of(key: Key) -> tuple[str, str]:
    """What was done, apart from the model and the rows that it was done on."""
    return key.target, re.sub(r"rows#\w+", "rows", key.edits)
