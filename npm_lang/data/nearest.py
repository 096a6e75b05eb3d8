"""Finds the rows of `nearest(…)`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from attrs import evolve

from npm_lang.compiler.terms import Term, literal
from npm_lang.compiler.values import BadValue, with_numbers
from npm_lang.data.arrays import as_array
from npm_lang.data.table import Row, Table
from npm_lang.diagnostics import error
from npm_lang.evidence.records import Array

# A matrix product is fast, but its rounding grows with the inputs' size and differs by machine.
# So it only draws up a shortlist, whose distances are then taken one by one.
_SHORTLIST_MARGIN = 1e-9
# Squared distances this close, relative to their size, are a tie that rounding has parted.
_TIE = 1e-12
_DISTANCES_AT_ONCE = 2**22
# The squares of larger numbers could overflow.
_LARGEST = 1e150


def nearest_rows(sought: Table, pool: Table, term: Term) -> Table:
    """For each row that is sought, the closest one of the pool, with the former as its partner."""
    same = term.options["same"]
    asking, offered = _groups(sought.group_keys(same, pool), pool.values(same))
    found: dict[int, Row] = {}
    for value, numbers in asking.items():
        rows = [sought.rows[number] for number in numbers]
        if value not in offered:
            message = f"{rows[0]} has no candidate in which `{same.text}` is {literal(value)}"
            hint = "leave such rows out of `to:` with `where`, or widen `in:`"
            raise error("no-candidate", message, term.span, hint)
        candidates = [pool.rows[number] for number in offered[value]]
        inputs = _flat_inputs(rows + candidates, term)
        places = _closest(inputs[: len(rows)], inputs[len(rows) :])
        for number, row, place in zip(numbers, rows, places, strict=True):
            found[number] = evolve(candidates[place], partner=row)
    return evolve(pool, rows=tuple(found[number] for number in sorted(found)), partners=sought)


def _groups(*sides: list[Any]) -> Iterator[dict[Any, list[int]]]:
    """Each side's row numbers by value. As with `==`, text is a number only beside a number."""
    is_text = all(isinstance(value, str) for side in sides for value in side)
    for side in sides:
        groups = defaultdict(list)
        for number, value in enumerate(side):
            groups[value if is_text else with_numbers(value)].append(number)
        yield groups


def _flat_inputs(rows: list[Row], term: Term) -> Array:
    arrays: list[Array] = []
    for row in rows:
        try:
            arrays.append(as_array(row.input))
        except BadValue as fault:
            hint = "`nearest` measures the distance between inputs that are numbers"
            raise error("bad-input", f"in the input of {row}, {fault}", term.span, hint) from None
        if arrays[-1].shape != arrays[0].shape:
            shape, expected = list(arrays[-1].shape), list(arrays[0].shape)
            message = f"{row} has an input of shape {shape}, and {rows[0]} {expected}"
            raise error("bad-input", message, term.span, "give all rows the same shape")
    flat = np.stack(arrays).reshape(len(rows), -1)
    if len(huge := np.flatnonzero((flat.max(1) > _LARGEST) | (flat.min(1) < -_LARGEST))):
        message = f"the input of {rows[huge[0]]} is too large to measure a distance from"
        raise error("bad-input", message, term.span, "use smaller numbers")
    return flat


def _closest(points: Array, candidates: Array) -> Iterator[int]:
    squares = np.einsum("ij,ij->i", candidates, candidates)
    step = max(1, _DISTANCES_AT_ONCE // len(candidates))
    for chunk in (points[start : start + step] for start in range(0, len(points), step)):
        for point, rough in zip(chunk, squares - 2 * (chunk @ candidates.T), strict=True):
            margin = _SHORTLIST_MARGIN * (squares.max() + point @ point)
            shortlist = np.flatnonzero(rough <= rough.min() + margin)
            exact = np.square(candidates[shortlist] - point).sum(1)
            yield int(shortlist[np.argmax(exact <= exact.min() * (1 + _TIE))])
