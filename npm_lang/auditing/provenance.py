"""Facts about where a claim's units came from, and about what its edits can show."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from npm_lang.compiler.methods import sweeps_behind
from npm_lang.compiler.plan import Claim, Plan
from npm_lang.compiler.terms import Type
from npm_lang.data.table import Table
from npm_lang.graph.build import Graph
from npm_lang.graph.experiments import Sweep
from npm_lang.graph.nodes import Donor, Measurement
from npm_lang.graph.sites import Sites
from npm_lang.graph.units import elements_of, merged
from npm_lang.rules.program import Row


def shared_rows(table: Table, other: Table) -> int:
    """The rows that are in `other` too, or that derive from the same row as one of its own."""
    inputs = {row.input_id for row in other.rows}
    origins = {row.origin for row in other.rows} if table.root == other.root else set()
    return sum(row.input_id in inputs or row.origin in origins for row in table.rows)


def fitted_on_scope(claim: Claim, plan: Plan, graph: Graph) -> Iterator[Row]:
    terms = [t for c in claim.configurations if c.role == "primary" for t in c.terms]
    sweeps = sweeps_behind(terms, {experiment.name: experiment for experiment in plan.experiments})
    fitted = {(f"the sweep {name}", sweep.data) for name, sweep in sweeps.items()}
    for term in (*terms, *(term for sweep in sweeps.values() for term in sweep.terms)):
        fitted |= {
            ("a probe" if part.op == "probe" else "a selection", part.options["on"])
            for part in term.walk()
            if part.type is Type.BREAKPOINT and "on" in part.options
        }
    for what, data in sorted(fitted, key=lambda pair: (pair[0], pair[1].text)):
        if count := shared_rows(graph.tables[claim.data], graph.tables[data]):
            yield claim.name, what, count


def sweeps_of(claim: Claim, plan: Plan, graph: Graph) -> Iterator[Row]:
    subject = merged(graph.tests[claim.configurations[0].name].units)
    for experiment in plan.experiments:
        if isinstance(sweep := graph.experiments.get(experiment.name), Sweep):
            is_covered = any(
                own.site == swept.site and own.elements & swept.elements
                for swept in merged(sweep.units)
                for own in subject
            )
            count = is_covered and shared_rows(
                graph.tables[claim.data], graph.tables[experiment.data]
            )
            if count:
                yield claim.name, experiment.name, count


def total_patches(name: str, measurements: Iterable[Measurement], graph: Graph) -> Iterator[Row]:
    for measurement in measurements:
        run = measurement.runs[0]
        for edit in run.own if measurement.status == "interventional" else ():
            site = edit.site
            if site.is_cut and isinstance(edit.value, Donor) and edit.direction is None:
                every = elements_of(tuple(map(range, site.features)), site.features)
                if edit.elements == every and not run.rows.everywhere(site) - edit.cells:
                    yield name, Sites(graph.manifest.model).label(site)
                    return
