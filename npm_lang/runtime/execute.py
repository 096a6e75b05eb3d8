"""Runs a schedule group by group, and yields each record as soon as its cells are done."""

from __future__ import annotations

import platform
import sys
from collections import defaultdict
from collections.abc import Generator, Iterator
from functools import cache
from importlib.metadata import version

import numpy as np
import torch
from attrs import frozen

from npm_lang.binding.bind import Bound
from npm_lang.evidence.records import Array, Cell, Environment, Key, Record
from npm_lang.graph.nodes import Expression, Measurement, Run
from npm_lang.graph.passes.pack import pack
from npm_lang.graph.passes.share_runs import Group
from npm_lang.graph.rows import Rows
from npm_lang.graph.schedule import Schedule
from npm_lang.runtime.activations import Activations
from npm_lang.runtime.batch import Batch, Engine
from npm_lang.runtime.self_check import SelfCheck


@frozen
class Advanced:
    row_passes: int


@frozen
class Note:
    text: str


Event = Record | Advanced | Note


def execute(schedule: Schedule, bound: Bound, memory: int) -> Generator[Event, None, None]:
    """Raises `Disagreement` if a self-check fails. Records yielded before it passed their own."""
    # A third each for the recorded batch, the donors' activations and the chunk being replayed.
    budget, is_optimized = memory // 3, schedule.is_optimized

    @cache
    def batches(rows: Rows) -> list[Array]:
        singly = [np.array([number]) for number in range(len(rows))]
        return pack(rows, bound.manifest.model, budget) if is_optimized else singly

    activations = Activations(bound, schedule.groups, batches, budget, stop_early=is_optimized)
    engine = Engine(bound, activations, budget, is_optimized)
    ledger, self_check = _Ledger(schedule, engine), SelfCheck()
    with bound.network.borrowed():
        for group in schedule.groups:
            for numbers in batches(group.rows):
                batch, results = Batch(engine, group.rows, numbers), []
                with torch.inference_mode():
                    for result in batch.run(group):
                        ledger.enter(result.task.run, numbers, result.values, result.changed)
                        results.append(result)
                        yield Advanced(len(numbers))
                    if is_optimized:
                        self_check.check(batch, results)
            yield from ledger.records_after(group)
    if engine.unreplayable:
        yield Note(f"each variant took a whole forward pass, because {engine.unreplayable}")


class _Ledger:
    """Gathers the results of runs into records."""

    def __init__(self, schedule: Schedule, engine: Engine) -> None:
        self._engine = engine
        self._values: dict[tuple[Run, Expression], Array] = {}
        self._changed: dict[Run, Array] = {}
        self._environment = _environment(engine)
        places = {t.run: n for n, group in enumerate(schedule.groups) for t in group.tasks}
        by_key: dict[Key, list[Measurement]] = defaultdict(list)
        for measurement in schedule.measurements:
            by_key[measurement.key].append(measurement)
        self._due: dict[Group, list[list[Measurement]]] = defaultdict(list)
        for family in by_key.values():
            last = max(places[run] for measurement in family for run in measurement.runs)
            self._due[schedule.groups[last]].append(family)

    def enter(
        self, run: Run, numbers: Array, values: dict[Expression, Array], changed: Array
    ) -> None:
        if run not in self._changed:
            self._changed[run] = np.zeros(len(run.rows), bool)
            for target, part in values.items():
                self._values[run, target] = np.zeros((len(run.rows), *target.shape), part.dtype)
        self._changed[run][numbers] = changed
        for target, part in values.items():
            self._values[run, target][numbers] = part

    def records_after(self, group: Group) -> Iterator[Record]:
        for family in self._due[group]:
            cells = {measurement.cell: self._cell(measurement) for measurement in family}
            noise = max(self._engine.noise.get(member.target, 0.0) for member in family)
            yield Record(family[0].key, family[0].status, self._environment, cells, noise)

    def _cell(self, measurement: Measurement) -> Cell:
        values = np.stack([self._values[run, measurement.target] for run in measurement.runs])
        if not measurement.cell or measurement.status != "interventional":
            return Cell(values)
        changed = np.any([self._changed[run] for run in measurement.runs], axis=0)
        return Cell(values, tuple(np.flatnonzero(~changed).tolist()))


def _environment(engine: Engine) -> Environment:
    software = {"python": platform.python_version(), "npm-lang": version("npm-lang")}
    software["torch"] = str(torch.__version__)
    if engine.bound.network.reads_text and "transformers" in sys.modules:
        software["transformers"] = sys.modules["transformers"].__version__
    device = engine.bound.network.device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return Environment(software, name, engine.is_optimized)
