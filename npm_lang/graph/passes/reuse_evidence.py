"""Leaves out the measurements that are stored already, or that are asked for twice."""

from __future__ import annotations

from collections.abc import Iterable

from npm_lang.evidence.records import Key
from npm_lang.evidence.store import Store
from npm_lang.graph.nodes import Measurement


def reuse_evidence(required: Iterable[Measurement], store: Store | None) -> list[Measurement]:
    distinct: dict[tuple[Key, str], Measurement] = {}
    for measurement in required:
        if measurement.is_subject or (measurement.key, measurement.cell) not in distinct:
            distinct[measurement.key, measurement.cell] = measurement
    return [
        measurement
        for place, measurement in distinct.items()
        if not (store and store.readings(*place))
    ]
