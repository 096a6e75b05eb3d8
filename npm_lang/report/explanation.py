"""Renders why a claim has its standing."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text
from rich.tree import Tree

from npm_lang.auditing.explain import Explanation, Step
from npm_lang.report.layout import plain
from npm_lang.report.summary import claim_summary
from npm_lang.report.text import place


def explanation(found: Explanation) -> Iterator[RenderableType]:
    yield from claim_summary(found.claim)
    subject = "it" if found.row is None else f"row {found.row}"
    sections = {
        f"Why {subject} is {found.standing}": [found.proof],
        f"Why {subject} is not supported": [found.not_supported] if found.not_supported else [],
        "Why it has its findings": found.findings,
    }
    for title, steps in sections.items():
        if steps:
            yield ""
            yield plain(title, "bold underline")
            yield from map(_tree, steps)


def _tree(step: Step) -> Tree:
    records = [f"record {record[:8]}" for record in step.records]
    sources = [step.reason, place(step.span) if step.span else "", *records]
    note = "  " + ", ".join(filter(None, sources)) if any(sources) else ""
    tree = Tree(Text.assemble(plain(step.text), plain(note, "dim")), guide_style="dim")
    tree.children = [_tree(premise) for premise in step.premises]
    return tree
