"""The readable summary of a report."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from npm_lang.auditing.results import (
    ClaimResult,
    ConfigurationResult,
    Effect,
    ExperimentResult,
    Finding,
    Report,
    Swept,
    Traced,
)
from npm_lang.diagnostics import counted
from npm_lang.report.layout import indented, line, plain, table, verdict
from npm_lang.report.text import number, percentage, place

_STRONGEST_CELLS = 8
_TRACED_SITES = 20
_COUNTEREXAMPLES = 10


def summary(report: Report) -> Iterator[RenderableType]:
    model = report.model
    about = f"{model.description}, {model.dtype}, {model.digest[:8]}" if model else "no evidence"
    yield line(plain(report.script, "bold"), plain(about, "dim"))
    for result in report.results.values():
        yield ""
        yield from _experiment(result)
    for claim in report.claims.values():
        yield ""
        yield from claim_summary(claim)
    if report.notes or report.expectations:
        yield ""
    yield from (plain(f"note: {note}", "yellow") for note in report.notes)
    yield from _failed_expectations(report)
    if report.expectations:
        yield plain(_tally(report), "green" if report.passed else "red")


def test_outcome(report: Report) -> Iterator[RenderableType]:
    mark = plain("pass", "green") if report.passed else plain("FAIL", "red bold")
    yield line(mark, plain(report.script), plain(_tally(report), "dim"))
    yield from (indented(plain(f"note: {note}", "yellow")) for note in report.notes)
    yield from map(indented, _failed_expectations(report))


def test_error(script: Path) -> RenderableType:
    return line(plain("FAIL", "red bold"), plain(script), plain("did not run to the end", "dim"))


def _tally(report: Report) -> str:
    passed = sum(expectation.passed for expectation in report.expectations)
    return f"{passed} of {counted(len(report.expectations), 'expectation')} met"


def _failed_expectations(report: Report) -> Iterator[RenderableType]:
    for expectation in report.expectations:
        if not expectation.passed:
            span = expectation.span
            yield line(plain("failed", "red bold"), plain(place(span)), plain(span.one_line))
            yield indented(plain(expectation.detail))


def claim_summary(claim: ClaimResult) -> Iterator[RenderableType]:
    scope = claim.scope + (f", {counted(claim.rows, 'row')}" if claim.rows else "")
    yield line(plain(claim.name, "bold"), verdict(claim.standing, "bold"), plain(scope, "dim"))
    yield indented(plain(claim.statement, "italic"))
    headers = ("role", "outcome", "baseline", "effect", "share", "recovered", "control p")
    yield table(headers, (_configuration(claim, result) for result in claim.configurations))
    # Apart from the numbers, which would leave the settings no room in 80 columns.
    yield table(("", ""), (_settings(claim, result) for result in claim.configurations))
    if interval := claim.primary.interval:
        bounds = " to ".join(number(bound, signed=True) for bound in interval)
        yield indented(plain(f"the primary's score minus its threshold: {bounds}"))
    if len(claim.row_standings) > 1:
        counts = ", ".join(f"{n:,} {standing}" for standing, n in claim.distribution.items() if n)
        against = ", ".join(map(str, claim.counterexamples[:_COUNTEREXAMPLES]))
        more = ", …" * (len(claim.counterexamples) > _COUNTEREXAMPLES)
        yield indented(
            plain(f"rows: {counts}" + f"; counterexamples: {against}{more}" * bool(against))
        )
    yield from _findings(claim.findings)


def _settings(claim: ClaimResult, result: ConfigurationResult) -> list[Text]:
    inherited = {} if result is claim.primary else claim.primary.settings
    own = [
        f"{name} = {text}" for name, text in result.settings.items() if inherited.get(name) != text
    ]
    role = result.name.removeprefix(f"{claim.name}.")
    return [plain(role, "dim"), plain(", ".join(own) or "as the primary", "dim")]


def _configuration(claim: ClaimResult, result: ConfigurationResult) -> list[Text | str]:
    is_measured = result.rows is not None
    return [
        result.name.removeprefix(f"{claim.name}."),
        verdict(result.outcome),
        number(result.baseline) * is_measured,
        number(result.effect, signed=True) * is_measured,
        percentage(result.share) * (is_measured and result.reference is None),
        percentage(result.recovered) * (result.reference is not None),
        ", ".join(number(control.p_value) for control in result.controls) * is_measured,
    ]


def _findings(findings: list[Finding]) -> Iterator[RenderableType]:
    for finding in findings:
        label = Text.assemble(verdict(finding.severity), " ", plain(finding.code, "bold"))
        yield indented(label)
        yield indented(indented(plain(finding.message)))


def _experiment(result: ExperimentResult) -> Iterator[RenderableType]:
    rows = counted(result.rows, "row") if result.targets else "not measured"
    yield line(plain(result.name, "bold"), plain(f"{result.kind}, {rows}", "dim"))
    effects = {name: found for name, found in result.targets.items() if isinstance(found, Effect)}
    if effects:
        headers = ("target", "baseline", "value", "effect", "share", "distance")
        yield table(headers, (_effect(name, effect) for name, effect in effects.items()))
    for name, found in result.targets.items():
        if isinstance(found, Swept):
            yield from _sweep(name, found)
        elif isinstance(found, Traced):
            yield from _trace(found)
    yield from _findings(result.findings)


def _effect(name: str, effect: Effect) -> list[str]:
    values = (number(effect.baseline), number(effect.value), number(effect.effect, signed=True))
    return [name, *values, percentage(effect.share), number(effect.distance)]


def _sweep(name: str, swept: Swept) -> Iterator[RenderableType]:
    def strength(label: str) -> float:
        cell = swept.cells[label]
        return float(np.linalg.norm(cell.value if swept.baseline is None else cell.effect))

    labels = sorted(swept.cells, key=strength, reverse=True)[:_STRONGEST_CELLS]
    about = f"baseline {number(swept.baseline)}, reference {number(swept.reference)}; "
    shown = f"the {len(labels)} strongest of " * (len(labels) < len(swept.cells))
    cells = counted(len(swept.cells), "cell")
    yield indented(plain(f"{name}: {about * (swept.baseline is not None)}{shown}{cells}"))
    yield table(
        ("unit", "value", "effect", "share", "recovered"),
        (
            [
                label,
                number(cell.value),
                number(cell.effect, signed=True),
                percentage(cell.share),
                percentage(cell.recovered) * (cell.recovered is not None),
            ]
            for label, cell in ((label, swept.cells[label]) for label in labels)
        ),
    )


def _trace(traced: Traced) -> Iterator[RenderableType]:
    cells = list(traced.cells.items())
    yield table(
        ("site", "shape", "parameters", "first row"),
        (
            [label, str(a.shape), f"{a.parameters:,}", number(a.values[0].ravel()[:7].tolist())]
            for label, a in cells[:_TRACED_SITES]
        ),
    )
    if len(cells) > _TRACED_SITES:
        yield indented(plain(f"{len(cells) - _TRACED_SITES} more sites are in `--format json`"))
