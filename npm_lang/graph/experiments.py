"""Derives every run that an experiment requires."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from attrs import frozen

from npm_lang.compiler.plan import Experiment
from npm_lang.compiler.terms import Term, Type
from npm_lang.evidence.records import Array
from npm_lang.graph import diagnoses
from npm_lang.graph.bench import Bench
from npm_lang.graph.diagnoses import Attributions, Comparison, Curves
from npm_lang.graph.nodes import Measurement
from npm_lang.graph.trajectories import Divergences, Repairs, lower_compare, lower_repair
from npm_lang.graph.units import Unit

_DISTANCE = Term("distance", Type.TARGET)


@frozen(eq=False)
class Trace:
    units: dict[Unit, Measurement]

    @property
    def measurements(self) -> Iterator[Measurement]:
        yield from self.units.values()


@frozen(eq=False)
class Intervention:
    # By the target's name: its unedited and its edited value.
    targets: dict[str, tuple[Measurement, Measurement]]
    distance: Measurement

    @property
    def measurements(self) -> Iterator[Measurement]:
        yield from (measurement for pair in self.targets.values() for measurement in pair)
        yield self.distance


@frozen(eq=False)
class SweptTarget:
    baseline: Measurement
    reference: Measurement
    cells: dict[Unit, Measurement]


@frozen(eq=False)
class Sweep:
    targets: dict[str, SweptTarget]

    @property
    def units(self) -> Iterable[Unit]:
        return next(iter(self.targets.values())).cells

    @property
    def measurements(self) -> Iterator[Measurement]:
        for swept in self.targets.values():
            yield from (swept.baseline, swept.reference, *swept.cells.values())


@frozen(eq=False)
class Survey:
    """A sweep whose `each` line edits nothing: each unit without and with the other lines."""

    units: dict[Unit, tuple[Measurement, Measurement]]

    @property
    def measurements(self) -> Iterator[Measurement]:
        yield from (measurement for pair in self.units.values() for measurement in pair)


Diagnosis = Attributions | Curves | Comparison
LoweredExperiment = Trace | Intervention | Sweep | Survey | Diagnosis | Divergences | Repairs

_LOWERED_ELSEWHERE: dict[str, Callable[[Bench, Experiment], LoweredExperiment]] = {
    "attribute": diagnoses.lower_attribute,
    "curve": diagnoses.lower_curve,
    "stability": diagnoses.lower_stability,
    "agreement": diagnoses.lower_agreement,
    "compare": lower_compare,
    "repair": lower_repair,
}


def cell_quotient(
    name: str, baseline: Array, reference: Array, value: Array
) -> tuple[Array, Array]:
    """A field of a sweep's cell, as its numerator and denominator."""
    effect, one = value - reference, np.ones_like(value)
    return {
        "value": (value, one),
        "effect": (effect, one),
        "share": (effect, np.abs(reference)),
        "recovered": (effect, baseline - reference),
    }[name]


def lower_experiment(bench: Bench, experiment: Experiment) -> LoweredExperiment:
    if experiment.kind in _LOWERED_ELSEWHERE:
        return _LOWERED_ELSEWHERE[experiment.kind](bench, experiment)
    if experiment.kind == "trace":
        return Trace({unit: bench.measure_unit(unit) for unit in _traced(bench, experiment)})
    targets = {name: bench.targets.tensor(term) for name, term in experiment.targets.items()}
    if experiment.each is None:
        lines = bench.edits.lines(experiment.edits)
        return Intervention(
            {n: (bench.measure(t), bench.measure_edited(t, lines)) for n, t in targets.items()},
            bench.measure_edited(bench.targets.tensor(_DISTANCE), lines),
        )
    swept = experiment.edits[experiment.each]
    before = bench.edits.lines(experiment.edits[: experiment.each])
    after = bench.edits.lines(experiment.edits[experiment.each + 1 :])
    if swept.type is Type.BREAKPOINT:
        units = bench.breakpoints.units(swept)
        return Survey(
            {u: (bench.measure_unit(u), bench.measure_unit(u, before + after)) for u in units}
        )
    place, replacement = swept.arguments
    own = {unit: bench.edits.line([unit], replacement) for unit in bench.breakpoints.units(place)}
    return Sweep(
        {
            name: SweptTarget(
                bench.measure(target),
                bench.measure(target, before + after),
                {u: bench.measure_variant(target, before, line, after) for u, line in own.items()},
            )
            for name, target in targets.items()
        }
    )


def _traced(bench: Bench, experiment: Experiment) -> list[Unit]:
    if "at" in experiment.keys:
        return bench.breakpoints.units(experiment.keys["at"])
    outputs = [s for s in bench.model.sites if s.side == "output" and s.shape is not None]
    # The model's own output repeats its last module's, unless it has no modules.
    return [bench.breakpoints.whole(site) for site in outputs[:-1] or outputs]
