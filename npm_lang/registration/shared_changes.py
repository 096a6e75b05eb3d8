"""Says what changed in that which all claims share: the model, the rules, the maps and the lock."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from npm_lang.diagnostics import quoted
from npm_lang.evidence.lock import Context, Entry
from npm_lang.registration.changes import Change, Direction, arrow, presence


def context_changes(old: Context, new: Context) -> Iterator[Change]:
    if old.model != new.model:
        yield Change(f"model {arrow(old.model, new.model)}", "unclear")
    elif old.model_files != new.model_files:
        yield Change("the model's weights or other files changed", "unclear")
    removed, added = _clauses_only_in(old, new), _clauses_only_in(new, old)
    for name in sorted(removed | added):
        clauses = removed.get(name, []) + added.get(name, [])
        if name in removed and name in added:
            had, has = (any('"blocking")' in c for c in side[name]) for side in (removed, added))
            yield Change(f"rule {name} changed", "weakening" if had and not has else "unclear")
        else:
            change = presence(f"rule {name}", is_added=name in added)
            # A helper may stand under `not`, where more of it means fewer findings.
            is_direct = all(map(_derives_finding, clauses))
            yield change if is_direct else Change(change.text, "unclear")
    if list(old.architectures) != list(new.architectures):
        yield Change("an architecture map changed", "unclear")


def entry_changes(old: Entry, new: Entry) -> Iterator[Change]:
    yield from context_changes(old.context, new.context)
    yield from _moved_model(old, new)


def lock_changes(old: tuple[Entry, ...], new: tuple[Entry, ...]) -> Iterator[Change]:
    if new[: len(old)] != old:
        yield Change(f"the lock was {'rewritten' if new else 'deleted'}", "weakening")
        return
    for place, entry in enumerate(new[len(old) :], len(old)):
        known = {name for earlier in new[:place] for name in earlier.claims}
        names = {
            "registers": [name for name in entry.claims if name not in known],
            "amends": [name for name in entry.claims if name in known],
            "withdraws": list(entry.withdrawn),
        }
        done = " and ".join(f"{verb} {quoted(found)}" for verb, found in names.items() if found)
        reason = f": {entry.reason}" * bool(entry.reason)
        direction: Direction = "unclear" if names["amends"] else "neutral"
        yield Change(
            f"lock entry {place + 1} {done}{reason}", "weakening" if entry.withdrawn else direction
        )
        yield from _moved_model(new[place - 1], entry) if place else ()


def model_identity(entry: Entry) -> str:
    return entry.model_digest[:8] + f", revision {entry.model_revision}" * bool(
        entry.model_revision
    )


def _moved_model(old: Entry, new: Entry) -> Iterator[Change]:
    is_declared_alike = old.context.model_files == new.context.model_files
    if is_declared_alike and old.model_digest and new.model_digest not in ("", old.model_digest):
        yield Change(f"the model moved: {model_identity(old)} → {model_identity(new)}", "unclear")


def _clauses_only_in(one: Context, other: Context) -> dict[str, list[str]]:
    """By the name of their rule, or of their library."""
    found = defaultdict(list)
    for key, text in one.rules.items():
        if key not in other.rules:
            found["".join(text.split()[1:2])].append(text)
    return dict(found)


def _derives_finding(clause: str) -> bool:
    # A message has its own quotes escaped and its braces doubled, so it cannot pass for a head.
    return clause.startswith("use ") or '" { finding(' in clause
