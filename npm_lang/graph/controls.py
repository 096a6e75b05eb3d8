"""Draws the sets of units that a subject is compared with."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from npm_lang.compiler.terms import Term
from npm_lang.diagnostics import error
from npm_lang.evidence.draws import Draws
from npm_lang.evidence.records import Array
from npm_lang.graph.rows import Cells, Rows
from npm_lang.graph.units import Region, Unit

_Identity = tuple[object, ...]


@frozen(eq=False)
class Drawn:
    sets: list[list[Unit]]
    # For each row: how many of the sets are its own, and whether they are all that exist.
    counts: Array
    is_exhaustive: Array
    is_per_row: bool


def random_units(
    control: Term, subject: Sequence[Unit], pool: Sequence[Unit], rows: Rows, *, judges_rows: bool
) -> Drawn:
    _require_like_units(control, subject, pool)
    # Sorted, so that the order in which a script lists the units changes no draw.
    subject, pool = (sorted(units, key=_sort_key) for units in (subject, pool))
    seed, wanted = control.option("seed"), control.option("draws")
    if not _draws_per_row(subject, pool, judges_rows):
        # A unit that some rows lack would be a weaker rival than the subject.
        common = list(filter(_is_in_every_row, pool))
        sets, is_all = _draw(Draws("units", seed), wanted, subject, common, slice(None))
        placed = [[_in_place_of(*pair) for pair in zip(s, subject, strict=True)] for s in sets]
        return Drawn(placed, np.full(len(rows), len(sets)), np.full(len(rows), is_all), False)
    presence = [np.array([unit.mask.any(1) for unit in units]).T for units in (subject, pool)]
    members: list[dict[tuple[Unit, Unit], list[int]]] = [defaultdict(list) for _ in range(wanted)]
    counts, exhaustive = [], []
    for number, row in enumerate(rows.table.rows):
        own, eligible = (
            [units[index] for index in np.flatnonzero(present[number])]
            for units, present in zip((subject, pool), presence, strict=True)
        )
        sets, is_all = _draw(Draws("units", seed, row.input_id), wanted, own, eligible, number)
        for by_pair, drawn in zip(members, sets, strict=False):
            for pair in zip(drawn, own, strict=True):
                by_pair[pair].append(number)
        counts.append(len(sets))
        exhaustive.append(is_all)
    placed = [_on_rows(by_pair) for by_pair in members[: max(counts)]]
    return Drawn(placed, np.array(counts), np.array(exhaustive), True)


def _draws_per_row(subject: Sequence[Unit], pool: Sequence[Unit], judges_rows: bool) -> bool:
    """A mean over per-row draws is the pool's average, which any better fixed unit would beat."""
    if judges_rows:
        return any(map(_varies_by_row, (*subject, *pool)))
    shared = {unit.token for unit in pool if _is_in_every_row(unit)}
    return any(
        not _is_in_every_row(unit) or (_varies_by_row(unit) and unit.token not in shared)
        for unit in subject
    )


def _draw(
    draws: Draws, wanted: int, subject: Sequence[Unit], pool: Sequence[Unit], row: int | slice
) -> tuple[list[list[Unit]], bool]:
    distinct = {_identity(unit, row): unit for unit in pool}
    own = {_identity(unit, row) for unit in subject}
    never = frozenset(index for index, identity in enumerate(distinct) if identity in own)
    units, size = list(distinct.values()), len(subject)
    if not size:
        return [], True
    sets = draws.subsets(len(units), size, wanted, never)
    is_all = len(sets) == math.comb(len(units), size) - (len(never) == size)
    return [[units[index] for index in drawn] for drawn in sets], is_all


def _identity(unit: Unit, row: int | slice) -> _Identity:
    """`token(b, last)` is `token(b, 7)` in a row of eight tokens."""
    return unit.site, unit.box, None if unit.token is None else unit.mask[row].argmax(-1).tobytes()


def _is_in_every_row(unit: Unit) -> bool:
    return bool(unit.mask.any(1).all())


def _varies_by_row(unit: Unit) -> bool:
    mask = unit.mask
    return not _is_in_every_row(unit) or (unit.token is not None and bool((mask != mask[0]).any()))


def _sort_key(unit: Unit) -> tuple[object, ...]:
    token = unit.token.text if unit.token else ""
    return unit.site.key, [side.start for side in unit.box], len(token), token


def _in_place_of(drawn: Unit, replaced: Unit) -> Unit:
    """A drawn unit takes over the positions of one of the subject's, unless it is a token."""
    if drawn.token is not None or None in (drawn.site.token_axis, replaced.site.token_axis):
        return drawn
    elements = 0
    for region in drawn.regions:
        elements |= region.elements
    regions = (Region(drawn.site, elements, r.cells, r.at, r.anchor) for r in replaced.regions)
    return evolve(drawn, regions=tuple(regions))


def _on_rows(members: dict[tuple[Unit, Unit], list[int]]) -> list[Unit]:
    """Each drawn unit in the rows that drew it, as few regions as there can be."""
    masks: dict[Region, Array] = {}
    units: dict[Region, Unit] = {}
    for pair, numbers in members.items():
        unit = _in_place_of(*pair)
        for region in unit.regions:
            mask = masks.setdefault(region, np.zeros_like(region.cells.mask))
            mask[numbers] = region.cells.mask[numbers]
            units[region] = unit
    return [
        evolve(units[region], regions=(evolve(region, cells=Cells.listed(mask)),))
        for region, mask in masks.items()
    ]


def _require_like_units(control: Term, subject: Sequence[Unit], pool: Sequence[Unit]) -> None:
    """Against smaller units than its own, any subject would look special."""
    own, others = ({frozenset(u.kind): u.label for u in units} for units in (subject, pool))
    for kind, label in own.items():
        if unlike := next((other for key, other in others.items() if key != kind), None):
            message = f"`{unlike}` in this pool is not the same kind of unit as `{label}`"
            hint = "draw heads for heads, neurons for neurons and `token(b, p)` units for tokens"
            raise error("unlike-control", message, control.options["from"].span, hint)
