"""Directions: written out, fitted as a probe, or drawn at random."""

from __future__ import annotations

from functools import partial

import numpy as np
from attrs import evolve

from npm_lang.compiler.terms import Term
from npm_lang.diagnostics import Diagnostic, RunError, error
from npm_lang.evidence.digests import digest_bytes
from npm_lang.evidence.draws import Draws
from npm_lang.evidence.records import Array
from npm_lang.graph import labels
from npm_lang.graph.bench import Bench
from npm_lang.graph.numbers import numbers_of
from npm_lang.graph.targets import has_token_axis
from npm_lang.graph.units import Direction, Unit, elements_of


def written(bench: Bench, term: Term) -> list[Unit]:
    unit, vector = _space(bench, term), numbers_of(term.arguments[1])[1].reshape(-1)
    if len(vector) != (size := unit.regions[0].elements.bit_count()) or not vector.any():
        message = f"`{unit.label}` needs a vector of {size} numbers that are not all zero"
        raise error("wrong-shape", message, term.arguments[1].span, f"this one has {len(vector)}")
    return [_along(unit, vector, digest_bytes(vector.tobytes()), "direction")]


def probed(bench: Bench, term: Term) -> list[Unit]:
    training = bench.on(term.options["on"])
    unit, truth = _space(training, term), labels.read(training.rows.table, term.options["label"])
    if has_token_axis(unit) or not unit.rows.all():
        message = f"a probe reads one vector per row, and `{unit.label}` has one per token"
        raise error("tensor-target", message, term.arguments[0].span, "pick one, as in `… at last`")
    what = f"probe(each, label: {term.options['label'].text}, penalty: {term.option('penalty')})"
    fit = partial(_logistic_weights, truth=truth, penalty=term.option("penalty"))
    vector = bench.workshop.require(training.measure_reduced(what, unit, fit))[0]
    if not np.isfinite(vector).all() or not vector.any():
        message = f"no probe fits `{unit.label}`: it is constant, NaN or infinite on these rows"
        raise RunError(Diagnostic("cannot-fit", message, term.span, "probe another unit"))
    return [_along(_space(bench, term), vector, digest_bytes(vector.tobytes()), "probe")]


def at_random(control: Term, subject: list[Unit]) -> list[Unit]:
    unit, *others = subject
    if others or not (unit.direction or unit.kind[-1:] == ("neuron",)) or len(unit.regions) > 1:
        message = "`random_directions` stand in for one neuron or one direction"
        raise error("unlike-control", message, control.span, "use `random_units` for other sets")
    if unit.direction is None:
        box = (*unit.box[:-1], range(unit.site.features[-1]))
        region = evolve(unit.regions[0], elements=elements_of(box, unit.site.features))
        unit = evolve(unit, box=box, regions=(region,))
    size, seed = unit.regions[0].elements.bit_count(), control.option("seed")
    if size < 2:
        message = f"`{unit.label}` lies in a space with no other direction"
        raise error("unlike-control", message, control.span, "use another control")
    return [
        _along(
            unit, Draws("direction", seed, draw).normals(size), f"random {seed} {draw}", "direction"
        )
        for draw in range(control.option("draws"))
    ]


def _space(bench: Bench, term: Term) -> Unit:
    unit, *others = bench.breakpoints.units(term.arguments[0])
    is_uneven = len({region.elements for region in unit.regions}) > 1
    if others or is_uneven or unit.direction or unit.site.is_integer:
        message = "a direction lies within the activations of one unit"
        hint = 'name one, such as `residual(6)` or `module("hidden")`'
        raise error("tensor-target", message, term.arguments[0].span, hint)
    return unit


def _along(unit: Unit, vector: Array, identity: str, name: str) -> Unit:
    scaled = vector / np.abs(vector).max()
    direction = Direction(identity, scaled / np.linalg.norm(scaled))
    return evolve(
        unit,
        regions=tuple(evolve(region, direction=direction) for region in unit.regions),
        label=f"{name}({unit.label}, #{identity[:6]})",
        kind=(*unit.kind, "direction"),
        direction=direction,
    )


def _logistic_weights(activations: Array, truth: Array, penalty: float) -> Array:
    from scipy.optimize import minimize  # slow to import, and only a run that fits needs it
    from scipy.special import expit

    x = activations.reshape(len(truth), -1).astype(np.float64)
    x -= x.mean(0)
    # The search is the same problem in units that suit the optimiser.
    scale, signs = np.sqrt(x.var(0) + penalty), np.where(truth, 1.0, -1.0)
    x /= scale

    def loss(parameters: Array) -> tuple[float, Array]:
        weights, margins = parameters[:-1], signs * (x @ parameters[:-1] + parameters[-1])
        slopes = -signs * expit(-margins) / len(x)
        value = np.logaddexp(0, -margins).mean() + penalty / 2 * np.sum((weights / scale) ** 2)
        return value, np.append(slopes @ x + penalty * weights / scale**2, slopes.sum())

    start = np.zeros(x.shape[1] + 1)
    if not np.isfinite(x).all():
        return start[:-1] + np.nan
    found = minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-14, "gtol": 1e-9}
    )
    weights: Array = found.x[:-1] / scale
    return weights
