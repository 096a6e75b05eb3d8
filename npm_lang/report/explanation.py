"""Renders why a claim has its standing."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text
from rich.tree import Tree

from npm_lang.auditing.exhibits import Exhibit
from npm_lang.auditing.explain import Explanation, Step
from npm_lang.report.layout import indented, plain, table
from npm_lang.report.summary import claim_summary
from npm_lang.report.text import number, place


def explanation(found: Explanation) -> Iterator[RenderableType]:
    yield from claim_summary(found.claim)
    yield from _exhibits(found)
    subject = "it" if found.row is None else f"row {found.row}"
    sections = {
        f"Why {subject} is {found.standing}": [found.proof],
        f"Why {subject} is not supported": [found.not_supported] if found.not_supported else [],
        "Why it has its findings": found.findings,
    }
    for title, steps in sections.items():
        if steps:
            yield from _section(title, *map(_tree, steps))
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
    yield from _section("Sensitivity", table(("",) * 3, counts))


def _exhibit(exhibit: Exhibit) -> list[Text]:
    numbers = (plain(f"{name}: {number(value)}") for name, value in exhibit.numbers.items())
    about = [plain(exhibit.source), plain(exhibit.status, "dim"), plain(exhibit.what)]
    return [*about, Text("\n").join(numbers)]


def _section(title: str, *parts: RenderableType) -> Iterator[RenderableType]:
    yield from ("", plain(title, "bold underline"), *parts)


def _tree(step: Step) -> Tree:
    records = [f"record {record[:8]}" for record in step.records]
    sources = [step.reason, place(step.span) if step.span else "", *records]
    note = "  " + ", ".join(filter(None, sources)) if any(sources) else ""
    tree = Tree(Text.assemble(plain(step.text), plain(note, "dim")), guide_style="dim")
    tree.children = [_tree(premise) for premise in step.premises]
    return tree
