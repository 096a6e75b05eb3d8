"""Orders missing measurements into work for the runtime, through the optimisation passes."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import frozen

from npm_lang.evidence.manifest import Model
from npm_lang.evidence.store import Store
from npm_lang.graph.nodes import Measurement
from npm_lang.graph.passes.needed_outputs import needed_outputs
from npm_lang.graph.passes.reuse_evidence import reuse_evidence
from npm_lang.graph.passes.share_runs import Group, one_by_one, share_runs


@frozen
class Schedule:
    measurements: list[Measurement]
    groups: list[Group]
    is_optimized: bool

    @property
    def row_passes(self) -> int:
        """How often a row goes through the model, whole or in part, donors aside."""
        return sum(len(group.tasks) * len(group.rows) for group in self.groups)


def schedule(
    required: Iterable[Measurement], model: Model, store: Store, optimize: bool
) -> Schedule:
    missing = reuse_evidence(required, store)
    if not optimize or model.rows_interact:
        return Schedule(missing, one_by_one(missing), is_optimized=False)
    missing = needed_outputs(missing, model)
    return Schedule(missing, share_runs(missing), is_optimized=True)
