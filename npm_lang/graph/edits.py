"""Lowers edits, and makes measurements out of edits and targets."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen

from npm_lang.compiler.terms import Term
from npm_lang.diagnostics import error
from npm_lang.evidence.digests import digest
from npm_lang.evidence.records import Array
from npm_lang.graph import donors
from npm_lang.graph.breakpoints import Breakpoints
from npm_lang.graph.nodes import Donor, Edit, Fill, Mean, Run, Value
from npm_lang.graph.rows import Rows
from npm_lang.graph.units import Region, Unit, merged, regions_digest


@frozen
class Line:
    """One `breakpoint <- replacement`, resolved."""

    units: str
    replacement: str
    # One tuple of edits, or one for each draw.
    draws: tuple[tuple[Edit, ...], ...]

    @property
    def text(self) -> str:
        return f"units#{self.units} <- {self.replacement}"


@frozen
class _Replacement:
    text: str
    # For a region, its value in each draw.
    values: Callable[[Region], Sequence[Value]]


class Edits:
    def __init__(self, breakpoints: Breakpoints, rows_of: Callable[[Term], Rows]) -> None:
        self._breakpoints = breakpoints
        self._rows = breakpoints.rows
        self._rows_of = rows_of
        self._replacements: dict[Term, _Replacement] = {}
        self._values: dict[tuple[object, ...], Sequence[Value]] = {}

    def lines(self, edits: Sequence[Term]) -> tuple[Line, ...]:
        return tuple(
            self.line(self._breakpoints.units(edit.arguments[0]), edit.arguments[1])
            for edit in edits
        )

    def line(self, units: Sequence[Unit], term: Term) -> Line:
        if term not in self._replacements:
            self._replacements[term] = self._replacement(term)
        replacement, regions = self._replacements[term], merged(units)
        by_region = []
        for region in regions:
            key = (term, region.site, region.at, region.anchor)
            if key not in self._values:
                self._values[key] = replacement.values(region)
            edits = (Edit(region.site, region.elements, region.cells, v) for v in self._values[key])
            by_region.append(tuple(edits))
        draws = tuple(zip(*by_region, strict=True)) or ((),)
        return Line(regions_digest(regions), replacement.text, draws)

    def runs(
        self, before: Sequence[Line], own: Sequence[Line] = (), after: Sequence[Line] = ()
    ) -> tuple[Run, ...]:
        counts = {len(line.draws) for line in (*before, *own, *after)} - {1}
        if len(counts) > 1:
            message = f"edits of one run ask for {' and '.join(map(str, sorted(counts)))} draws"
            span = next(
                term.span for term in reversed(self._replacements) if "draws" in term.options
            )
            raise error("conflicting-draws", message, span, "give them the same `draws:`")

        def edits(lines: Sequence[Line], draw: int) -> tuple[Edit, ...]:
            return tuple(edit for line in lines for edit in line.draws[draw % len(line.draws)])

        return tuple(
            Run(self._rows, edits(before, draw), edits(own, draw), edits(after, draw))
            for draw in range(max(counts, default=1))
        )

    def _replacement(self, term: Term) -> _Replacement:
        if term.op in {"zero", "constant"}:
            return _Replacement(term.text, lambda region: [_fill(term, region)])
        if term.op == "original":
            return self._original(term)
        source = self._rows_of(term.parts[0])
        if term.op == "counterfactual":
            pairs = donors.matching_rows(self._rows, source, term)[None]
            named = source.table.keeping(pairs[0].tolist())
        else:
            named = source.table
        text = term.write(lambda part: f"rows#{named.digest}" if part is term.parts[0] else None)
        if term.op == "mean":
            return _Replacement(text, lambda region: [self._mean(text, source, region, term)])
        if term.op == "resample":
            pairs = donors.resampled_rows(self._rows, source, term)
        return self._donated(text, [(Run(source), rows) for rows in pairs], term)

    def _original(self, term: Term) -> _Replacement:
        lines = self.lines(term.options["under"].arguments if term.options else ())
        text = f"original(under: [{', '.join(line.text for line in lines)}])"
        own_rows = np.arange(len(self._rows))
        sources = [(run, own_rows) for run in self.runs(lines)]
        return self._donated(text if lines else "original", sources, term)

    def _donated(self, text: str, sources: list[tuple[Run, Array]], term: Term) -> _Replacement:
        def values(region: Region) -> list[Value]:
            return [
                Donor(
                    f"{text} {draw} {region.anchor.text}",
                    run,
                    pairs,
                    donors.aligned_tokens(self._rows, run.rows, pairs, region, term),
                )
                for draw, (run, pairs) in enumerate(sources)
            ]

        return _Replacement(text, values)

    def _mean(self, text: str, source: Rows, region: Region, term: Term) -> Mean:
        _require_numbers(term, region)
        groups = donors.mean_groups(self._rows, source, region, term)
        return Mean(f"{text} {region.at.text}", source, *groups)


def _fill(term: Term, region: Region) -> Fill:
    numbers = np.array(term.arguments[0].value if term.arguments else 0, np.float64)
    if term.op == "zero" or (numbers % 1).any():
        _require_numbers(term, region)
    try:
        if numbers.ndim:
            numbers = np.broadcast_to(numbers, region.site.features).flatten()
    except ValueError:
        message = (
            f"these numbers are {list(numbers.shape)}, and the site is {list(region.site.features)}"
        )
        hint = "give one number, or one for each element of the whole site"
        raise error("wrong-shape", message, term.span, hint) from None
    return Fill(digest(term.text), numbers)


def _require_numbers(term: Term, region: Region) -> None:
    if region.site.is_integer:
        message = f"this site holds token ids, which `{term.op}` does not give"
        hint = "edit the embeddings, or use `counterfactual` or `resample`"
        raise error("wrong-replacement", message, term.span, hint)
