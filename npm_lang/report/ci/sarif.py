"""Renders results as a SARIF 2.1.0 log."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import orjson

from npm_lang.report.ci.results import Place, Result

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def render(results: Sequence[Result], verb: str) -> str:
    # A viewer shows each result as an alert, so what passed is left out.
    alerts = [result for result in results if result.level != "pass"]
    rules = [{"id": rule} for rule in dict.fromkeys(map(_rule, alerts))]
    run = {
        "tool": {"driver": {"name": "npml", "version": version("npm-lang"), "rules": rules}},
        "automationDetails": {"id": f"npml/{verb}/"},
        "columnKind": "unicodeCodePoints",
        "results": [_result(alert) for alert in alerts],
    }
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return orjson.dumps(log, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def _rule(result: Result) -> str:
    return f"{result.kind}/{result.code}"


def _result(result: Result) -> dict[str, Any]:
    # Even in SARIF's plain text, `{0}` is a placeholder and `[text](target)` is a link.
    text = result.sentence.replace("{", "{{").replace("}", "}}").replace("](", "] (")
    return {
        "ruleId": _rule(result),
        "level": result.level,
        "message": {"text": text},
        "locations": [{"physicalLocation": _location(result.place)}] if result.place else [],
    }


def _location(place: Place) -> dict[str, Any]:
    region = {"startLine": place.line or 1, "startColumn": place.column}
    region["endColumn"] = place.end_column
    return {
        "artifactLocation": {"uri": quote(os.fsencode(place.path))},
        "region": {name: number for name, number in region.items() if number is not None},
    }
