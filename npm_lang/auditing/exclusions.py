"""Finds the stored records that would bear on a study, were it not for their model or rows."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from npm_lang.compiler.plan import Plan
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
    for study in plan.studies if unused else ():
        found: dict[str, set[str]] = {"model": set(), "rows": set()}
        for key in {measurement.key for measurement in graph.measurements_of(study)}:
            for other in unused[_test_of(key)]:
                found["rows" if other.model == key.model else "model"].update(store.by_key[other])
        yield from ((study.name, reason, len(ids)) for reason, ids in found.items() if ids)


def _test_of(key: Key) -> tuple[str, str]:
    """What was done, apart from the model and the rows that it was done on."""
    return key.target, re.sub(r"rows#\w+", "rows", key.edits)
