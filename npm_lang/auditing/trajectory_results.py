"""Summarises the experiments that set each row beside a reference row."""

from __future__ import annotations

import numpy as np

from npm_lang.auditing.readings import Reader
from npm_lang.auditing.summaries import Diverged, LayerDivergence, LayerRepair, Repaired
from npm_lang.evidence.records import Array
from npm_lang.graph.nodes import Measurement
from npm_lang.graph.trajectories import Divergences, Repairs

NO_BIFURCATION = "none"


def diverged(lowered: Divergences, reader: Reader) -> Diverged:
    values = {unit: reader.numbers(measurement) for unit, measurement in lowered.units.items()}
    points: list[str | None] = [NO_BIFURCATION] * len(next(iter(values.values())))
    # Backwards, so that the earliest layer has the last word.
    for unit, measurement in reversed(lowered.units.items()):
        exceeds = values[unit] > lowered.epsilon + reader.rounding(values[unit])
        # Equal activations that come from different batches are apart by rounding alone.
        exceeds[list(reader.reading(measurement).cell.unchanged)] = False
        for row in np.flatnonzero(exceeds):
            points[row] = unit.label
        for row in np.flatnonzero(~np.isfinite(values[unit])):
            points[row] = None
    totals = np.sum([lowered.weights[unit] * found for unit, found in values.items()], axis=0)
    cells = {
        unit.label: LayerDivergence(
            float(found.mean()), found.tolist(), lowered.weights[unit], points.count(unit.label)
        )
        for unit, found in values.items()
    }
    return Diverged(
        len(points),
        lowered.norm,
        float(lowered.epsilon),
        float(totals.mean()),
        totals.tolist(),
        points,
        points.count(NO_BIFURCATION),
        cells,
    )


def repaired(lowered: Repairs, reader: Reader) -> Repaired:
    wanted = reader.numbers(lowered.reference)

    def agreement(measurement: Measurement) -> Array:
        """1 or 0 for each row, or NaN where a run made no decision."""
        found = reader.numbers(measurement)
        return np.where(np.isfinite(found + wanted), found == wanted, np.nan)

    agrees = {unit.label: agreement(measurement) for unit, measurement in lowered.units.items()}
    by_row = np.column_stack(list(agrees.values()))
    layers = [
        None if np.isnan(row).any() else [name for name, ok in zip(agrees, row, strict=True) if ok]
        for row in by_row
    ]
    return Repaired(
        len(wanted),
        float(agreement(lowered.unedited).mean()),
        float(by_row.max(1).mean()),
        layers,
        {label: LayerRepair(float(found.mean())) for label, found in agrees.items()},
    )
