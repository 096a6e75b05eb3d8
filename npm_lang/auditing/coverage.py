"""Finds the clauses of rules that no test made fire."""

from __future__ import annotations

from collections.abc import Iterable

from npm_lang.auditing.results import Report
from npm_lang.compiler.files import STDLIB
from npm_lang.compiler.plan import RuleOrigin


def idle_clauses(reports: Iterable[Report], *, of_library: bool = False) -> list[RuleOrigin]:
    """Those of the scripts' own rules, or else those of the library's."""
    origins: dict[object, RuleOrigin] = {}
    fired = set()
    for report in reports:
        for origin, has_fired in report.rule_coverage():
            path = origin.span.source.path
            if path.is_relative_to(STDLIB) == of_library:
                # Each script parses a shared file for itself.
                place = (path.resolve(), origin.span.start)
                origins[place] = origin
                fired |= {place} if has_fired else set()
    return [origin for place, origin in origins.items() if place not in fired]
