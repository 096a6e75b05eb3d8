"""Renders what `register`, `diff` and `verify` found, and a claim's history."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rich.console import RenderableType
from rich.text import Text

from npm_lang.auditing.results import ClaimVersion, Registration
from npm_lang.diagnostics import counted
from npm_lang.registration.changes import Change
from npm_lang.registration.outcomes import Diff, Registered, Verification
from npm_lang.report.layout import indented, line, plain, table, verdict


def registered(done: Registered) -> Iterator[RenderableType]:
    for name in done.added:
        yield line(plain("registered", "green"), plain(name))
    for name, changes in done.amended.items():
        yield line(plain("amended", "yellow"), plain(name))
        yield _changes(changes)
    for name in done.withdrawn:
        yield line(plain("withdrawn", "yellow"), plain(name))
    if done.added or done.amended or done.withdrawn:
        yield plain(f"Commit {done.lock} before you run the script.")
    else:
        yield plain(f"{done.lock} has this plan already.")


def differences(diff: Diff) -> Iterator[RenderableType]:
    for difference in diff.differences:
        parts = [plain(difference.script, "dim"), plain(difference.name or "every claim", "bold")]
        if difference.standings is not None:
            old, new = (verdict(standing or "absent") for standing in difference.standings)
            parts.append(Text.assemble(old, " → ", new))
        yield line(*parts)
        if difference.changes:
            yield _changes(difference.changes)


def verified(result: Verification) -> Iterator[RenderableType]:
    mark = plain("verified", "green") if result.passed else plain("FAILED", "red bold")
    yield line(mark, plain(result.script))
    yield from (indented(plain(text, "dim")) for text in result.checked)
    if result.passed and result.standings:
        yield table(("", ""), ([plain(n), verdict(s)] for n, s in result.standings.items()))


def registration(lock: Registration) -> Iterator[RenderableType]:
    origin = f"added in commit {lock.commit[:12]}" if lock.commit else "in no commit that git knows"
    yield plain(f"{lock.lock}: {counted(lock.entries, 'registration')}, {origin}", "dim")
    if not lock.is_same_library:
        yield plain("It was last registered under another release's rules.", "yellow")


def versions(found: list[ClaimVersion], standing: str) -> Iterator[RenderableType]:
    """Says nothing of a claim that was registered once and has not changed."""
    if len(found) == 1 and found[0].standing == standing:
        return
    for version in found:
        parts = [plain(f"{version.action} {version.date[:10]}"), plain(version.reason, "italic")]
        if version.action != "withdrawn":
            then = verdict(version.standing) if version.standing else plain("beyond re-deriving")
            parts.append(Text.assemble("that version is ", then))
        yield indented(line(*filter(None, parts)))
        if version.changes:
            yield indented(_changes(version.changes))


def _changes(changes: Iterable[Change]) -> RenderableType:
    return table(("", ""), ([verdict(change.direction), plain(change.text)] for change in changes))
