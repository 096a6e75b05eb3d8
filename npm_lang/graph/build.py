"""Builds the graph of a plan, as far as the evidence so far allows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from npm_lang.compiler.plan import Claim, Experiment, Plan
from npm_lang.compiler.terms import Term
from npm_lang.data.table import Table
from npm_lang.data.tables import Tables
from npm_lang.diagnostics import Collector, Diagnostic, RunError
from npm_lang.evidence.manifest import Manifest
from npm_lang.evidence.store import Store
from npm_lang.graph.bench import Bench
from npm_lang.graph.claims import Test, lower_configuration
from npm_lang.graph.experiments import LoweredExperiment, lower_experiment
from npm_lang.graph.nodes import Measurement
from npm_lang.graph.rows import NotYet, Rows


class Graph:
    """A study whose rows depend on a missing measurement is absent, and `is_complete` is false."""

    def __init__(self, plan: Plan, manifest: Manifest, tables: Tables, store: Store) -> None:
        self.tests: dict[str, Test] = {}
        self.experiments: dict[str, LoweredExperiment] = {}
        self.filters: list[Measurement] = []
        self.tables = tables.judged_by(self._judge)
        self.manifest = manifest
        self._plan = plan
        self._store = store
        self._rows: dict[Table, Rows] = {}
        self._benches: dict[Table, Bench] = {}
        faults = Collector()
        for claim in plan.claims:
            for configuration in claim.configurations:
                with faults, suppress(NotYet):
                    test = lower_configuration(self.bench(claim.data), claim, configuration)
                    self.tests[configuration.name] = test
        for experiment in plan.experiments:
            with faults, suppress(NotYet):
                lowered = lower_experiment(self.bench(experiment.data), experiment)
                self.experiments[experiment.name] = lowered
        faults.raise_any()

    @property
    def is_complete(self) -> bool:
        configurations = sum(len(claim.configurations) for claim in self._plan.claims)
        counts = (len(self.tests), len(self.experiments))
        return counts == (configurations, len(self._plan.experiments))

    @property
    def measurements(self) -> Iterator[Measurement]:
        yield from self.filters
        for study in self._plan.studies:
            yield from self.measurements_of(study)

    def measurements_of(self, study: Claim | Experiment) -> Iterator[Measurement]:
        if isinstance(study, Claim):
            for configuration in study.configurations:
                if configuration.name in self.tests:
                    yield from self.tests[configuration.name].measurements
        elif study.name in self.experiments:
            yield from self.experiments[study.name].measurements

    def bench(self, data: Term) -> Bench:
        return self._bench_of(self.tables[data])

    def _bench_of(self, table: Table) -> Bench:
        if table not in self._benches:
            self._benches[table] = Bench(
                self.manifest.model,
                self._plan.architectures,
                self._rows_of(table),
                lambda data: self._rows_of(self.tables[data]),
            )
        return self._benches[table]

    def _rows_of(self, table: Table) -> Rows:
        if table not in self._rows:
            self._rows[table] = Rows(table, self.manifest)
        return self._rows[table]

    def _judge(self, table: Table, condition: Term) -> list[bool]:
        bench = self._bench_of(table)
        measurement = bench.measure(bench.targets.scalar(condition))
        self.filters.append(measurement)
        readings = self._store.readings(measurement.key, measurement.cell)
        if not readings:
            raise NotYet
        values = readings[0].cell.values.reshape(-1)
        if len(faulty := np.flatnonzero(~np.isfinite(values))):
            message = f"the model gives NaN or infinity on {table.rows[faulty[0]]}"
            hint = "the filter can neither keep nor drop such a row"
            raise RunError(Diagnostic("non-finite-filter", message, condition.span, hint))
        return [bool(value) for value in values]
