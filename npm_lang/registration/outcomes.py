"""What `register`, `diff` and `verify` return."""

from __future__ import annotations

from pathlib import Path

from attrs import frozen

from npm_lang.diagnostics import Diagnostic, Span
from npm_lang.registration.changes import Change


@frozen
class Registered:
    """All three are empty if the lock had the plan already."""

    lock: Path
    added: list[str]
    amended: dict[str, list[Change]]
    withdrawn: list[str]


@frozen
class Difference:
    """In one claim, experiment or concept, or with the name "" in what all of them share."""

    script: str
    name: str
    changes: list[Change]
    # Only where it changed. None on the side that lacks the claim.
    standings: tuple[str | None, str | None] | None = None
    # In the new version, if that is a file at hand.
    span: Span | None = None


@frozen
class Diff:
    differences: list[Difference]


@frozen
class Verification:
    script: Path
    # What was checked and held, in words.
    checked: list[str]
    failures: list[Diagnostic]
    standings: dict[str, str]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def shortcuts(self) -> dict[str, bool]:
        return {"passed": self.passed}
