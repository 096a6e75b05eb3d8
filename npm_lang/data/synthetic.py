"""Draws the rows of `synthetic(…)`."""

from __future__ import annotations

import struct
from statistics import NormalDist

from npm_lang.compiler.terms import Term, Type
from npm_lang.data.table import Row, Table
from npm_lang.diagnostics import error
from npm_lang.evidence.draws import Draws

MAX_NUMBERS = 10_000_000
# Fewer than a float has, so that no platform's logarithm changes a row's digest.
_DECIMALS = 6


def draw_table(term: Term) -> Table:
    columns = {name: t for name, t in term.options.items() if t.type is Type.DISTRIBUTION}
    count = term.option("count")
    if count * sum(column.option("size", 1) for column in columns.values()) > MAX_NUMBERS:
        hint = f"the limit is {MAX_NUMBERS:,} numbers"
        raise error("too-large", "this is too much synthetic data", term.span, hint)
    streams = {name: Draws("synthetic", term.option("seed"), name) for name in columns}
    rows = tuple(
        Row({name: _cell(column, streams[name]) for name, column in columns.items()}, number)
        for number in range(count)
    )
    return Table(rows, tuple(columns), term.options["input"], term)


def _cell(distribution: Term, draws: Draws) -> float | tuple[float, ...]:
    size = distribution.option("size", 1)
    shares = [(n + 0.5) / 2**32 for n in struct.unpack(f"<{size}I", draws.take_bytes(4 * size))]
    numbers = map(NormalDist().inv_cdf, shares) if distribution.op == "normal" else shares
    rounded = tuple(round(number, _DECIMALS) for number in numbers)
    return rounded if "size" in distribution.options else rounded[0]
