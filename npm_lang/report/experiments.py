"""The readable summary of an experiment."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from rich.console import RenderableType

from npm_lang.auditing.results import (
    Attributed,
    CurveResult,
    Effect,
    ExperimentResult,
    RankingsCompared,
    Swept,
    Traced,
)
from npm_lang.diagnostics import counted
from npm_lang.report.layout import indented, line, plain, table
from npm_lang.report.text import number, percentage

_STRONGEST_CELLS = 8
_TRACED_SITES = 20


def experiment_summary(result: ExperimentResult) -> Iterator[RenderableType]:
    rows = counted(result.rows, "row") if result.targets else "not measured"
    yield line(plain(result.name, "bold"), plain(f"{result.kind}, {rows}", "dim"))
    effects = {name: found for name, found in result.targets.items() if isinstance(found, Effect)}
    if effects:
        headers = ("target", "baseline", "value", "effect", "share", "distance")
        yield table(headers, (_effect(name, effect) for name, effect in effects.items()))
    for name, found in result.targets.items():
        if isinstance(found, Swept):
            yield from _sweep(name, found)
        elif isinstance(found, Traced):
            yield from _trace(found)
        elif isinstance(found, Attributed):
            yield from _attributed(found)
        elif isinstance(found, CurveResult):
            yield from _curves(found)
        elif isinstance(found, RankingsCompared):
            numbers = (found.overlap, found.rank_correlation, found.target_change)
            cells = [number(value) * (value is not None) for value in numbers]
            yield table(("overlap", "rank correlation", "target change"), [cells])


def _effect(name: str, effect: Effect) -> list[str]:
    values = (number(effect.baseline), number(effect.value), number(effect.effect, signed=True))
    return [name, *values, percentage(effect.share), number(effect.distance)]


def _sweep(name: str, swept: Swept) -> Iterator[RenderableType]:
    def strength(label: str) -> float:
        cell = swept.cells[label]
        return float(np.linalg.norm(cell.value if swept.baseline is None else cell.effect))

    labels = sorted(swept.cells, key=strength, reverse=True)[:_STRONGEST_CELLS]
    about = f"baseline {number(swept.baseline)}, reference {number(swept.reference)}; "
    shown = f"the {len(labels)} strongest of " * (len(labels) < len(swept.cells))
    cells = counted(len(swept.cells), "cell")
    yield indented(plain(f"{name}: {about * (swept.baseline is not None)}{shown}{cells}"))
    yield table(
        ("unit", "value", "effect", "share", "recovered"),
        (
            [
                label,
                number(cell.value),
                number(cell.effect, signed=True),
                percentage(cell.share),
                percentage(cell.recovered) * (cell.recovered is not None),
            ]
            for label, cell in ((label, swept.cells[label]) for label in labels)
        ),
    )


def _trace(traced: Traced) -> Iterator[RenderableType]:
    cells = list(traced.cells.items())
    yield table(
        ("site", "shape", "parameters", "first row"),
        (
            [label, str(a.shape), f"{a.parameters:,}", number(a.values[0].ravel()[:7].tolist())]
            for label, a in cells[:_TRACED_SITES]
        ),
    )
    if len(cells) > _TRACED_SITES:
        yield indented(plain(f"{len(cells) - _TRACED_SITES} more sites are in `--format json`"))


def _attributed(found: Attributed) -> Iterator[RenderableType]:
    cells = sorted(found.cells.items(), key=lambda cell: -cell[1].magnitude)[:_STRONGEST_CELLS]
    rows = (
        [label, number(cell.value, signed=True), number(cell.magnitude)] for label, cell in cells
    )
    yield table((f"strongest of {counted(len(found.cells), 'unit')}", "mean", "mean size"), rows)
    if found.completeness_error is not None:
        yield indented(plain(f"completeness error: at most {number(found.completeness_error)}"))


def _curves(found: CurveResult) -> Iterator[RenderableType]:
    yield indented(plain(f"baseline {number(found.baseline)}, sizes {number(found.sizes)}"))
    yield table(
        ("curve", "values", "area", "random area", "p"),
        (
            [
                name,
                number(curve.values),
                *(
                    number(x) * (x is not None)
                    for x in (curve.area, curve.random_area, curve.p_value)
                ),
            ]
            for name, curve in (("removal", found.removal), ("retention", found.retention))
        ),
    )
