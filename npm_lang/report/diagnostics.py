"""Renders a diagnostic with its source line, a caret and a hint."""

from __future__ import annotations

import unicodedata
from typing import Any

from click import style

from npm_lang.diagnostics import Diagnostic, Span
from npm_lang.report.text import path_text, printable

# Characters of a long line that are shown on either side of where a span starts.
_CONTEXT = 100


def render(diagnostic: Diagnostic) -> str:
    """With colours, which `click.echo` drops when it writes to a pipe."""
    colour = "red" if diagnostic.severity == "error" else "yellow"
    title = style(f"{diagnostic.severity}[{diagnostic.code}]", fg=colour, bold=True)
    lines = [f"{title}: {printable(diagnostic.message)}"]
    if diagnostic.span is not None:
        lines += _excerpt(diagnostic.span, colour)
    if diagnostic.hint:
        lines.append(f"{style('hint', bold=True)}: {printable(diagnostic.hint)}")
    return "\n".join(lines)


def as_json(diagnostic: Diagnostic) -> dict[str, Any]:
    fields = {name: getattr(diagnostic, name) for name in ("code", "severity", "message", "hint")}
    return fields | (span_json(diagnostic.span) if diagnostic.span else {})


def span_json(span: Span) -> dict[str, Any]:
    return {"file": path_text(span.source.path), "line": span.line, "column": span.column}


def _excerpt(span: Span, colour: str) -> list[str]:
    text = span.source.text
    before = text[span.start - span.column + 1 : span.start]
    if len(before) > _CONTEXT:
        before = "…" + before[-_CONTEXT:]
    rest = text[span.start : span.start + 2 * _CONTEXT].partition("\n")[0]
    before, marked, after = (
        printable(part.replace("\t", "    "))
        for part in (before, rest[: span.end - span.start], rest[span.end - span.start :])
    )
    gutter = " " * len(str(span.line))
    carets = style("^" * max(1, _width(marked)), fg=colour, bold=True)
    return [
        f"{gutter} ┌─ {printable(path_text(span.source.path))}:{span.line}:{span.column}",
        f"{span.line} │ {before}{marked}{after}",
        f"{gutter} │ {' ' * _width(before)}{carets}",
    ]


def _width(text: str) -> int:
    visible = (character for character in text if not unicodedata.combining(character))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in visible)
