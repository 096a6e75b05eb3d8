"""Renders why a claim has its standing."""

from __future__ import annotations

from collections.abc import Iterator

from attrs import frozen
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from npm_lang.auditing.exhibits import Exhibit
from npm_lang.auditing.explain import Explanation, Step
from npm_lang.report.layout import indented, plain, table
from npm_lang.report.summary import claim_summary
from npm_lang.report.text import number, place

_LEAST_WIDTH = 20


def explanation(found: Explanation) -> Iterator[RenderableType]:
    yield from claim_summary(found.claim)
    yield from _exhibits(found)
    subject = "it" if found.row is None else f"row {found.row}"
    sections = {
        f"Why {subject} is {found.standing}": [found.proof],
        f"Why {subject} is not supported": [found.not_supported] if found.not_supported else [],
        "Why the claim has its findings": found.findings,
    }
    for title, steps in sections.items():
        if steps:
            yield from _section(title, *(indented(_Proof(step)) for step in steps))
    if omissions := found.exhibits.not_evaluated:
        yield from _section("Not evaluated", *(indented(plain(text)) for text in omissions))


def _exhibits(found: Explanation) -> Iterator[RenderableType]:
    exhibits, of = found.exhibits, "" if found.row is None else f" of row {found.row}"
    for title, section in (
        (f"Measurements{of}", exhibits.measurements),
        (f"Attributions{of}", exhibits.attributions),
        (f"Interventions{of}", exhibits.interventions),
        (f"Controls{of}", exhibits.controls),
        ("Concepts", exhibits.concepts),
    ):
        if section:
            yield from _section(title, table(("",) * 4, map(_exhibit, section)))
    counts = (
        [axis, value, ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())]
        for axis, values in found.claim.profile.items()
        for value, outcomes in values.items()
    )
    yield from _section("Sensitivity" + ", over all rows" * bool(of), table(("",) * 3, counts))


def _exhibit(exhibit: Exhibit) -> list[Text]:
    numbers = (plain(f"{name}: {number(value)}") for name, value in exhibit.numbers.items())
    about = [plain(exhibit.source), plain(exhibit.status, "dim"), plain(exhibit.what)]
    return [*about, Text("\n").join(numbers)]


def _section(title: str, *parts: RenderableType) -> Iterator[RenderableType]:
    yield from ("", plain(title, "bold underline"), *parts)


@frozen
class _Proof:
    """A tree with narrow guides, since proofs run a dozen levels deep."""

    step: Step

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        for first, rest, step in _outline(self.step, "", ""):
            width = max(options.max_width - len(first), _LEAST_WIDTH)
            fact, note = plain(step.text), plain(_sources(step), "dim")
            joined = Text("  ").join([fact, note] if note else [fact])
            lines = [joined]
            if joined.cell_len > width:  # the note then starts a line of its own
                lines = [*fact.wrap(console, width - 2), *note.wrap(console, width - 2)]
            yield Text.assemble((first, "dim"), lines[0])
            guide = rest + ("│ " if step.premises else "  ")
            yield from (Text.assemble((guide, "dim"), line) for line in lines[1:] if line)


def _outline(step: Step, first: str, rest: str) -> Iterator[tuple[str, str, Step]]:
    """Each step, after the guides of its first line and of the lines below it."""
    yield first, rest, step
    for count, premise in enumerate(step.premises, 1):
        branch, below = ("└ ", "  ") if count == len(step.premises) else ("├ ", "│ ")
        yield from _outline(premise, rest + branch, rest + below)


def _sources(step: Step) -> str:
    records = [f"record {record[:8]}" for record in step.records]
    return ", ".join(filter(None, [step.reason, place(step.span) if step.span else "", *records]))
