"""Summarises an experiment's records."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from npm_lang.auditing import diagnosis_results, trajectory_results
from npm_lang.auditing.readings import Reader
from npm_lang.auditing.summaries import Activation, Effect, Summary, SweepCell, Swept, Traced, Value
from npm_lang.evidence.manifest import Model
from npm_lang.evidence.records import Array
from npm_lang.graph.diagnoses import Attributions, Comparison, Curves
from npm_lang.graph.experiments import (
    Intervention,
    LoweredExperiment,
    Survey,
    SweptTarget,
    Trace,
    cell_quotient,
)
from npm_lang.graph.nodes import Measurement
from npm_lang.graph.targets import has_token_axis
from npm_lang.graph.trajectories import Divergences, Repairs
from npm_lang.graph.units import Unit


def summarise(experiment: LoweredExperiment, model: Model, reader: Reader) -> dict[str, Summary]:
    """By target. Raises `Missing` unless every cell was measured."""
    if isinstance(experiment, Attributions):
        return {"attribution": diagnosis_results.attributed(experiment, reader)}
    if isinstance(experiment, Curves):
        return {"curve": diagnosis_results.curves(experiment, reader)}
    if isinstance(experiment, Comparison):
        return {"rankings": diagnosis_results.compared(experiment, reader)}
    if isinstance(experiment, Divergences):
        return {"divergence": trajectory_results.diverged(experiment, reader)}
    if isinstance(experiment, Repairs):
        return {"repair": trajectory_results.repaired(experiment, reader)}
    if isinstance(experiment, Trace):
        return {"activation": _traced(experiment, model, reader)}
    if isinstance(experiment, Survey):
        return {"activation": _surveyed(experiment, reader)}
    if isinstance(experiment, Intervention):
        distance = reader.values(experiment.distance).mean().item()
        return {n: _effect(reader, *pair, distance) for n, pair in experiment.targets.items()}
    return {name: _swept(swept, reader) for name, swept in experiment.targets.items()}


def non_finite_rows(experiment: LoweredExperiment, reader: Reader) -> Iterator[str]:
    for measurement in experiment.measurements:
        values = reader.reading(measurement).cell.values
        is_finite = np.isfinite(values).reshape(*values.shape[:2], -1).all((0, 2))
        if not is_finite.all():
            yield str(measurement.runs[0].rows.table.rows[is_finite.argmin()])


def ratio(numerator: Array, denominator: Array, rounding: Array | float = 0) -> Value:
    quotient = np.asarray(numerator / denominator).astype(object)
    quotient[np.abs(denominator) <= rounding] = None
    return quotient.tolist()


def _effect(reader: Reader, unedited: Measurement, edited: Measurement, distance: float) -> Effect:
    values = reader.values(edited)
    baseline, value = reader.values(unedited).mean(0), values.mean(0)
    effect = value - baseline
    share = ratio(effect, np.abs(baseline))
    return Effect(
        baseline.tolist(),
        value.tolist(),
        effect.tolist(),
        share,
        values.tolist(),
        distance,
        len(values),
    )


def _swept(swept: SweptTarget, reader: Reader) -> Swept:
    baseline, reference = reader.values(swept.baseline), reader.values(swept.reference)
    cells = {}
    for unit, measurement in swept.cells.items():
        rows = unit.rows
        value = reader.values(measurement)[rows].mean(0)
        cells[unit.label] = _cell(
            reader, baseline[rows].mean(0), reference[rows].mean(0), value, int(rows.sum())
        )
    return Swept(baseline.mean(0).tolist(), reference.mean(0).tolist(), len(baseline), cells)


def _cell(reader: Reader, baseline: Array, reference: Array, value: Array, rows: int) -> SweepCell:
    def field(name: str, rounding: Array | float = 0) -> Value:
        return ratio(*cell_quotient(name, baseline, reference, value), rounding)

    recovered = field("recovered", reader.rounding(baseline, reference))
    return SweepCell(field("value"), field("effect"), field("share"), recovered, rows)


def _surveyed(survey: Survey, reader: Reader) -> Swept:
    cells = {}
    for unit, pair in survey.units.items():
        # Padding is stored as zeros, so sums need no mask.
        axes = (0, 1) if has_token_axis(unit) else (0,)
        unedited, value = (reader.values(side).sum(axes) / unit.mask.sum() for side in pair)
        cells[unit.label] = _cell(reader, unedited, unedited, value, int(unit.rows.sum()))
    return Swept(None, None, len(unit.mask), cells)


def _traced(trace: Trace, model: Model, reader: Reader) -> Traced:
    cells = {}
    for unit, measurement in trace.units.items():
        values = _by_row(unit, reader.reading(measurement).cell.values[0])
        module = model.modules[unit.site.module]
        shapes = [list(shape) for shape in module.parameter_shapes]
        cells[unit.label] = Activation(values, list(values[0].shape), module.parameters, shapes)
    return Traced(len(values), model.modules[""].parameters, cells)


def _by_row(unit: Unit, padded: Array) -> list[Array]:
    counts = unit.mask.sum(1)
    if has_token_axis(unit):
        return [row[:count] for row, count in zip(padded, counts, strict=True)]
    return [row if count else np.empty(0) for row, count in zip(padded, counts, strict=True)]
