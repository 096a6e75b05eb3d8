"""Lowers the experiments that set each row's activations beside those of a reference row."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from attrs import evolve, frozen

from npm_lang.compiler.plan import Experiment
from npm_lang.compiler.terms import Percentage, Term, Type
from npm_lang.diagnostics import counted, error
from npm_lang.graph.bench import Bench
from npm_lang.graph.donors import matching_rows
from npm_lang.graph.edits import Line
from npm_lang.graph.nodes import Donor, Expression, Measurement, MostDifferent, Run
from npm_lang.graph.targets import combine
from npm_lang.graph.units import Unit

# 29% of 100 is 28.999… in floats, and must not be rounded down to 28.
_ROUNDING = 1e-9


@frozen(eq=False)
class Divergences:
    # In execution order.
    units: dict[Unit, Measurement]
    weights: dict[Unit, float]
    norm: str
    epsilon: float

    @property
    def measurements(self) -> Iterator[Measurement]:
        yield from self.units.values()


@frozen(eq=False)
class Repairs:
    """Each measurement is the class that a run ranks first."""

    unedited: Measurement
    reference: Measurement
    # In execution order.
    units: dict[Unit, Measurement]

    @property
    def measurements(self) -> Iterator[Measurement]:
        yield from (self.unedited, self.reference, *self.units.values())


def lower_compare(bench: Bench, experiment: Experiment) -> Divergences:
    keys = experiment.keys
    norm = keys["norm"].value if "norm" in keys else "l2"

    def divergence(unit: Unit) -> Measurement:
        _require_distances(unit, keys["at"])
        # Writing the reference's value into the unit aligns the two rows' tokens, and lets one
        # number per row be stored in place of both activations. Nothing after the unit is read.
        written = bench.targets.activation(unit)
        own = combine("unedited", written.shape, written)
        target = combine(f"{norm}_divergence", (), own, written)
        line = _from_reference(bench, unit, keys["reference"])
        return evolve(bench.measure_variant(target, (), line), status="measured")

    units = {unit: divergence(unit) for unit in bench.breakpoints.in_order(keys["at"])}
    return Divergences(units, _weights(bench, keys), norm, keys["epsilon"].value)


def lower_repair(bench: Bench, experiment: Experiment) -> Repairs:
    keys, reference = experiment.keys, experiment.keys["reference"]

    def decision(side: Bench) -> Expression:
        return side.targets.decision(experiment.span)

    def repair(unit: Unit) -> Measurement:
        line = _from_reference(bench, unit, reference)
        if "most_different" in keys:
            line = _most_different(bench, unit, line, keys["most_different"])
        return bench.measure_variant(decision(bench), (), line)

    donors = bench.on(reference).rows
    pairs = matching_rows(bench.rows, donors, reference)
    paired = bench.workshop.bench(donors.table.keeping(pairs.tolist()))
    return Repairs(
        bench.measure(decision(bench)),
        paired.measure(decision(paired)),
        {unit: repair(unit) for unit in bench.breakpoints.in_order(keys["at"])},
    )


def _from_reference(bench: Bench, unit: Unit, reference: Term) -> Line:
    if len(lacking := np.flatnonzero(~unit.rows)):
        message = f"{bench.rows.table.rows[lacking[0]]} has no `{unit.label}`"
        hint = "every row must have each unit of `at:`"
        raise error("position-out-of-range", message, reference.span, hint)
    copy = Term("counterfactual", Type.REPLACEMENT, (reference,), span=reference.span)
    return bench.edits.line([unit], copy)


def _require_distances(unit: Unit, term: Term) -> None:
    if unit.site.is_integer:
        message = f"`{unit.label}` holds token ids, whose differences mean nothing"
        raise error("wrong-type", message, term.span, "use the embeddings")


def _weights(bench: Bench, keys: dict[str, Term]) -> dict[Unit, float]:
    """They follow the order in which `at` is written."""
    units = bench.breakpoints.units(keys["at"])
    weights = keys["weights"].value if "weights" in keys else (1,) * len(units)
    if len(weights) != len(units):
        message = f"this gives {counted(len(weights), 'weight')} to {counted(len(units), 'unit')}"
        raise error("wrong-shape", message, keys["weights"].span, "give one to each unit of `at:`")
    return dict(zip(units, map(float, weights), strict=True))


def _most_different(bench: Bench, unit: Unit, whole: Line, amount: Term) -> Line:
    _require_distances(unit, amount)
    ((edit, *others),) = whole.draws
    if others or unit.direction:
        message = f"`{unit.label}` is not one block of elements to choose from"
        hint = "name a module, or a slice of one at some positions"
        raise error("wrong-type", message, amount.span, hint)
    sizes = edit.cells.mask.sum(1) * edit.elements.bit_count()
    if isinstance(amount.value, Percentage):
        counts = np.floor(sizes * amount.value + _ROUNDING).astype(int)
    else:
        counts = np.minimum(sizes, min(amount.value, sizes.max()))
    if not counts.all():
        elements = counted(int(sizes.min()), "element")
        message = f"{amount.text} of the {elements} of `{unit.label}` rounds down to none"
        raise error("empty-breakpoint", message, amount.span, "give a larger share, or a count")
    if (counts == sizes).all():
        return whole
    assert isinstance(edit.value, Donor)
    which = f"the {amount.text} most different of"
    value = MostDifferent(f"{which} {edit.value.text}", edit.value, Run(bench.rows), counts)
    return Line(whole.units, f"{which} {whole.replacement}", ((evolve(edit, value=value),),))
