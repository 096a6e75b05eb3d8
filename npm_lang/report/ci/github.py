"""Renders results as the workflow commands that GitHub shows as annotations."""

from __future__ import annotations

from collections.abc import Sequence

from npm_lang.report.ci.results import Result, worst_first
from npm_lang.report.text import printable

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice", "pass": "notice"}
_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def render(results: Sequence[Result], verb: str) -> str:
    # GitHub shows only a step's first few annotations, so passed checks would crowd out the rest.
    return "".join(_annotation(one) for one in worst_first(results) if one.kind != "check")


def _annotation(result: Result) -> str:
    properties: dict[str, object] = {}
    if place := result.place:
        properties = {"file": place.path, "line": place.line, "col": place.column}
        properties["endColumn"] = place.end_column
    written = ",".join(
        f"{name}={printable(value).translate(_PROPERTY_ESCAPES)}"
        for name, value in (properties | {"title": result.title}).items()
        if value is not None
    )
    return f"::{_COMMANDS[result.level]} {written}::{result.sentence.replace('%', '%25')}\n"
