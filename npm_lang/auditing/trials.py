"""Turns one reading of a configuration's evidence into facts about each case."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from attrs import frozen

from npm_lang.auditing import statistics
from npm_lang.auditing.readings import Missing, Reader
from npm_lang.auditing.scores import Scorer
from npm_lang.compiler.plan import Claim, Configuration
from npm_lang.compiler.terms import Term
from npm_lang.evidence.records import Array
from npm_lang.graph.claims import Control, Test
from npm_lang.rules.program import Constant, Row

Facts = defaultdict[str, list[Row]]

# Draws are computed in other batches than the subject, so a tie gets more room than a threshold.
_TIE_FACTOR = 16


@frozen
class Population:
    # The independent unit that each row belongs to.
    clusters: Sequence[str]
    tail: float


def cases_of(claim: Claim, rows: int) -> Sequence[Constant]:
    return range(rows) if claim.scope.op == "instance" else ["all"]


class Trials:
    """The trials of all cases at once. Raises `Missing` if the subject was never measured."""

    def __init__(
        self, claim: Claim, configuration: Configuration, test: Test, reader: Reader
    ) -> None:
        self.reader = reader
        self.value = reader.numbers(test.subject)
        damaged = reader.numbers(test.damaged) if test.damaged else None
        self.scorer = Scorer(
            claim.relation, configuration.settings, reader.numbers(test.baseline), damaged
        )
        self.cases = cases_of(claim, len(self.value))
        version = f" #{reader.version + 1}" if reader.version else ""
        self.names = [
            configuration.name + ("" if case == "all" else f" row {case}") + version
            for case in self.cases
        ]
        self._claim = claim
        self._configuration = configuration
        self._test = test
        self._is_instance = claim.scope.op == "instance"
        self._roundings = reader.rounding(self.value, self.scorer.baseline, damaged)
        self._score = self._scored(self.value)
        self._is_usable = np.isfinite(self._score + self._per_case(self._roundings))

    def add_facts(self, facts: Facts, population: Population | None) -> None:
        claim, configuration, scorer = self._claim.name, self._configuration.name, self.scorer
        facts["trial"] += [
            (claim, configuration, case, name)
            for case, name in zip(self.cases, self.names, strict=True)
        ]
        if not self._is_usable.all():
            row = self._test.subject.runs[0].rows.table.rows[np.isfinite(self._roundings).argmin()]
            facts["non_finite"].append((claim, f"{configuration} on {row}"))
        changed = np.ones(len(self.value), bool)
        changed[list(self.reader.reading(self._test.subject).cell.unchanged)] = False
        facts["changed_rows"] += self._rows(changed * 1 if self._is_instance else [changed.sum()])
        self._add_scores(facts, "all", np.ones_like(changed), population)
        if not self._is_instance and changed.any() and not changed.all():
            self._add_scores(facts, "changed", changed, population)
        if scorer.needs_positive_whole:
            least = self._per_case(scorer.whole)
            if population is not None and self._is_usable.all():
                bounds = _intervals(scorer.whole, np.ones_like(changed), population).values()
                least = np.array([min([*least, *(low for low, _ in bounds)])])
            slack = np.maximum(self._per_case(self._roundings), self.reader.noise)
            facts["denominator"] += self._rows(least, slack)
        if self.reader.noise:
            facts["noise"] += self._rows(self.reader.noise)
        for term, control in self._test.controls.items():
            with suppress(Missing):
                self._add_ranks(facts, term, control)

    def _add_scores(
        self, facts: Facts, label: str, rows: Array, population: Population | None
    ) -> None:
        threshold = self.scorer.threshold
        sides = self.scorer.sides(self.value)
        score = np.min([self._per_case(side[rows]) for side in sides], axis=0)
        limits = (self._per_case(values[rows]) for values in (threshold, self._roundings))
        facts["score"] += self._rows(label, score, *limits)
        if population is not None and self._is_usable.all():
            by_side = [_intervals(side - threshold, rows, population) for side in sides]
            for method in by_side[0]:
                low, high = np.min([found[method] for found in by_side], axis=0).tolist()
                facts["interval"] += self._rows(label, method, low, high)

    def _add_ranks(self, facts: Facts, term: Term, control: Control) -> None:
        drawn, alpha = control.drawn, float(term.option("alpha"))
        counts, is_exhaustive = drawn.counts, drawn.is_exhaustive
        if not self._is_instance:
            counts = counts.min(keepdims=True)
            is_exhaustive = is_exhaustive[:1] & (not drawn.is_per_row)
        values = np.array([self.reader.numbers(draw) for draw in control.measurements])
        scores = self._scored(values.reshape(-1, len(self.value)))
        counted = np.arange(len(scores))[:, None] < counts
        tie = np.maximum(_TIE_FACTOR * self._per_case(self._roundings), self.reader.noise)
        as_good = (counted & (scores >= self._score - tie)).sum(0)
        chance = np.where(is_exhaustive, 0, statistics.chance_of_at_least(as_good, counts, alpha))
        is_finite = (np.isfinite(scores) | ~counted).all(0)
        if not is_finite.all():
            what = f"a control draw of {self._configuration.name}"
            facts["non_finite"].append((self._claim.name, what))
        facts["rank"] += self._rows(term.text, as_good, counts, alpha, chance, only=is_finite)

    def _scored(self, value: Array) -> Array:
        scores: Array = np.min([self._per_case(side) for side in self.scorer.sides(value)], axis=0)
        return scores

    def _per_case(self, by_row: Array) -> Array:
        return by_row if self._is_instance else by_row.mean(-1, keepdims=True)

    def _rows(self, *columns: object, only: Array | np.bool | bool = True) -> Iterable[Row]:
        """A fact for each usable case: its trial, then the columns, which broadcast."""
        chosen = np.flatnonzero(self._is_usable & only)
        listed = (
            [column] * len(chosen)
            if isinstance(column, str)
            else np.broadcast_to(np.asarray(column), len(self.names))[chosen].tolist()
            for column in columns
        )
        return zip((self.names[case] for case in chosen), *listed, strict=True)


def _intervals(
    values: Array, rows: Array, population: Population
) -> dict[str, statistics.Interval]:
    clusters = [cluster for cluster, kept in zip(population.clusters, rows, strict=True) if kept]
    return statistics.intervals(statistics.cluster_totals(values[rows], clusters), population.tail)
