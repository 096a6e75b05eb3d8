"""Derives every run that a configuration of a claim requires."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from attrs import frozen

from npm_lang.compiler.plan import Claim, Configuration
from npm_lang.compiler.terms import Term, Type
from npm_lang.diagnostics import error
from npm_lang.evidence.digests import digest
from npm_lang.graph.bench import Bench
from npm_lang.graph.controls import Drawn, random_units
from npm_lang.graph.nodes import Expression, Measurement
from npm_lang.graph.units import Unit, difference, merged, regions_digest


@frozen(eq=False)
class Control:
    drawn: Drawn
    measurements: tuple[Measurement, ...]


@frozen(eq=False)
class Test:
    # With only the `given` edits.
    baseline: Measurement
    # What is lost: the corrupted run of `restores`, or all of `within` replaced.
    damaged: Measurement | None
    subject: Measurement
    controls: dict[Term, Control]
    # Equal for claims about the same units, target, rows and `given` edits.
    question: str

    @property
    def measurements(self) -> Iterator[Measurement]:
        yield from filter(None, (self.baseline, self.damaged, self.subject))
        for control in self.controls.values():
            yield from control.measurements


def lower_configuration(bench: Bench, claim: Claim, configuration: Configuration) -> Test:
    settings = configuration.settings
    target = bench.targets.scalar(configuration.target)
    _require_movable(target, configuration.target)
    subject = bench.breakpoints.units(configuration.subject)
    before = bench.edits.lines(settings["given"].arguments if "given" in settings else ())
    baseline, damaged = bench.measure(target, before), None
    within = bench.breakpoints.units(settings["within"]) if "within" in settings else None
    if claim.relation == "restores":
        options = {"under": settings["given"]} if before else {}
        replacement = Term("original", Type.REPLACEMENT, options=options)
        before += bench.edits.lines(settings["corruption"].arguments)
        damaged = bench.measure(target, before)
    else:
        replacement = settings["replacement"]

    def measure(units: Sequence[Unit], *, is_subject: bool = False) -> Measurement:
        replaced = units if within is None else difference(within, units)
        line = bench.edits.line(replaced, replacement)
        return bench.measure_variant(target, before, line, is_subject=is_subject)

    if "min_recovered" in settings:
        damaged = measure([])
    controls, judges_rows = {}, claim.scope.op == "instance"
    _require_inside(within, subject, configuration.subject)
    for control in configuration.controls:
        pool = bench.breakpoints.units(control.options["from"])
        drawn = random_units(control, subject, pool, bench.rows, judges_rows=judges_rows)
        for units in drawn.sets:
            _require_inside(within, units, control.options["from"])
        controls[control] = Control(drawn, tuple(map(measure, drawn.sets)))
    question = digest([repr(baseline.key), regions_digest(merged(subject))])
    return Test(baseline, damaged, measure(subject, is_subject=True), controls, question)


def _require_movable(target: Expression, term: Term) -> None:
    """Any units at all would be sufficient for a target that ignores the edited run."""
    if not target.reads:
        message = f"no edit can change `{term.text}`"
        hint = "`predicted` is of the unedited run; to test the decision, use `margin(x) > 0`"
        raise error("constant-target", message, term.span, hint)


def _require_inside(within: Sequence[Unit] | None, units: Sequence[Unit], term: Term) -> None:
    """A unit outside `within` is never replaced, so keeping it shows nothing about it."""
    if within is None:
        return
    outside = {unit: unit for unit in difference(units, within)}
    for unit in units:
        if unit in outside and outside[unit].regions == unit.regions:
            message = f"`{unit.label}` lies outside `within`"
            hint = "`within` must hold the subject and the pool of each control, at the same sites"
            raise error("outside-within", message, term.span, hint)
