"""Each relation's statistic, per row, signed so that more is better."""

from __future__ import annotations

import numpy as np
from attrs import frozen

from npm_lang.compiler.terms import Percentage, Term
from npm_lang.evidence.records import Array


@frozen(eq=False)
class Scorer:
    relation: str
    settings: dict[str, Term]
    baseline: Array
    damaged: Array | None

    def sides(self, value: Array) -> list[Array]:
        """The score is the least of these. A two-sided test has two, each averaged on its own."""
        effect = value - self.baseline
        if "max_effect" in self.settings:
            return [0 - np.abs(effect)]
        if "min_recovered" in self.settings:
            return [self.whole + effect, self.whole - effect]
        if self.relation == "restores":
            return [self.whole + effect]
        return [effect if self.relation == "increases" else self.baseline - value]

    @property
    def whole(self) -> Array:
        """What a percentage is taken of: the baseline, or what the damage loses of it."""
        return self.baseline if self.damaged is None else self.baseline - self.damaged

    @property
    def needs_positive_whole(self) -> bool:
        return self.damaged is not None or isinstance(self._written, Percentage)

    @property
    def threshold(self) -> Array:
        size = self.whole if isinstance(self._written, Percentage) else np.ones_like(self.whole)
        return size * (-self._written if "max_effect" in self.settings else self._written)

    @property
    def _written(self) -> float:
        names = ("min_effect", "max_effect", "min_recovered")
        written: float = next(self.settings[name].value for name in names if name in self.settings)
        return written
