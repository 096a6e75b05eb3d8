"""Says what changed in meaning between two versions of a claim, and in which direction."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal

from attrs import frozen

from npm_lang.compiler.relations import ROLES
from npm_lang.diagnostics import counted, quoted
from npm_lang.evidence.lock import Context, Entry, ResolvedClaim, RowSet
from npm_lang.registration.canonical import split_role

# A weakening makes `supported` easier to reach, or makes it say less.
Direction = Literal["weakening", "strengthening", "neutral", "unclear"]
Role = dict[str, str]

# 1 where a higher number is stricter.
_STRICTNESS = {
    **dict.fromkeys(("min_effect", "min_recovered", "min_auroc", "confidence", "at_least"), 1),
    **dict.fromkeys(("max_effect", "alpha"), -1),
}
_CONTROL_OPTION = re.compile(r"(?:\(|, )(draws|seed|alpha|strata): ([^,()]+)")
_LONGEST_TEXT = 160


@frozen
class Change:
    text: str
    direction: Direction


def context_changes(old: Context, new: Context) -> Iterator[Change]:
    if old.model != new.model:
        yield Change(f"model {_arrow(old.model, new.model)}", "unclear")
    elif old.model_files != new.model_files:
        yield Change("the model's weights or other files changed", "unclear")
    removed, added = (
        {_rule_name(text) for key, text in one.rules.items() if key not in other.rules}
        for one, other in ((old, new), (new, old))
    )
    for name in sorted(removed | added):
        if name in removed & added:
            yield Change(f"rule {name} changed", "unclear")
        else:
            yield _presence(f"rule {name}", is_added=name in added)
    if list(old.architectures) != list(new.architectures):
        yield Change("an architecture map changed", "unclear")


def lock_changes(old: tuple[Entry, ...], new: tuple[Entry, ...]) -> Iterator[Change]:
    if new[: len(old)] != old:
        yield Change(f"the lock was {'rewritten' if new else 'deleted'}", "weakening")
        return
    for number, entry in enumerate(new[len(old) :], len(old) + 1):
        done = [f"registers {quoted(entry.claims)}"] * bool(entry.claims)
        done += [f"withdraws {quoted(entry.withdrawn)}"] * bool(entry.withdrawn)
        reason = f": {entry.reason}" * bool(entry.reason)
        yield Change(
            f"lock entry {number} {' and '.join(done)}{reason}", "unclear" if old else "neutral"
        )


def claim_changes(old: ResolvedClaim, new: ResolvedClaim) -> list[Change]:
    changes = [
        *_fields(old.heading, new.heading),
        *_roles(old.roles, new.roles),
        *_sources(old, new),
    ]
    if not changes and old != new:
        return [Change("the order of its role lines or controls changed", "neutral")]
    names = {
        key: rows.name for claim in (old, new) for key, rows in claim.rows.items() if rows.name
    }
    return [
        Change(re.sub(r"\bdata_\d+\b", lambda m: names.get(m[0], m[0]), c.text), c.direction)
        for c in changes
    ]


def _fields(old: Role, new: Role) -> Iterator[Change]:
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if before != after:
            text = f"{key} {_arrow(before or 'not set', after or 'not set')}"
            yield Change(text, _direction(key, before, after))


def _direction(key: str, before: str | None, after: str | None) -> Direction:
    if key == "scope" and "population" in (before, after):
        return "strengthening" if after == "population" else "weakening"
    if key == "cluster" and None in (before, after):
        return "strengthening" if after else "weakening"
    if key == "at_least":
        before, after = before or "100%", after or "100%"
    if key not in _STRICTNESS or not before or not after or ("%" in before) != ("%" in after):
        return "unclear"
    try:
        rise = (float(after.rstrip("%")) - float(before.rstrip("%"))) * _STRICTNESS[key]
    except ValueError:
        return "unclear"
    return "strengthening" if rise > 0 else "weakening" if rise < 0 else "neutral"


def _roles(old: tuple[Role, ...], new: tuple[Role, ...]) -> Iterator[Change]:
    before, after = list(old), list(new)
    pairs: list[tuple[Role, Role]] = []
    # Lines that stayed as they were, then those that moved, then those that kept their replacement.
    for identity in (lambda role: role, split_role, _means):
        for role in list(before):
            if twin := next((other for other in after if identity(other) == identity(role)), None):
                before.remove(role)
                after.remove(twin)
                pairs.append((role, twin))
    for name in ROLES:
        lines = ([role for role in side if role["role"] == name] for side in (before, after))
        for one, other in zip_longest(*lines):
            if one and other:
                pairs.append((one, other))
            else:
                yield _presence(f"{name} with {_means(one or other)}", is_added=one is None)
    # An inherited setting changes in every line, and is reported once.
    roles_of: dict[Change, list[str]] = defaultdict(list)
    for one, other in pairs:
        if (shift := ROLES.index(other["role"]) - ROLES.index(one["role"])) != 0:
            text = f"{_means(one)} moved from {one['role']} to {other['role']}"
            yield Change(text, "weakening" if shift > 0 else "strengthening")
        for change in _within_role(one, other):
            roles_of[change].append(other["role"])
    for change, roles in roles_of.items():
        if len(roles) == len(pairs):
            yield change
        else:
            # Only primaries vote, so a change elsewhere cannot move the standing.
            direction = change.direction if "primary" in roles else "neutral"
            yield Change(f"{change.text} ({', '.join(dict.fromkeys(roles))})", direction)


def _within_role(old: Role, new: Role) -> Iterator[Change]:
    (old_settings, old_controls), (new_settings, new_controls) = split_role(old), split_role(new)
    yield from _fields(old_settings, new_settings)
    removed = [control for control in old_controls if control not in new_controls]
    added = [control for control in new_controls if control not in old_controls]
    for control in removed:
        kind = control.partition("(")[0]
        twin = next((other for other in added if other.startswith(f"{kind}(")), None)
        if twin is None:
            yield Change(f"control removed: {kind}", "weakening")
            continue
        added.remove(twin)
        options = [dict(_CONTROL_OPTION.findall(text)) for text in (control, twin)]
        yield from (Change(f"{kind} {c.text}", c.direction) for c in _fields(*options))
        if (
            _CONTROL_OPTION.sub("", control) != _CONTROL_OPTION.sub("", twin)
            or options[0] == options[1]
        ):
            yield Change(f"control {_arrow(control, twin)}", "unclear")
    yield from (Change(f"control added: {c.partition('(')[0]}", "strengthening") for c in added)


def _sources(old: ResolvedClaim, new: ResolvedClaim) -> Iterator[Change]:
    redefined = [n for n, text in new.definitions.items() if old.definitions.get(n, text) != text]
    for name in redefined:
        yield Change(f"{name}: {_arrow(old.definitions[name], new.definitions[name])}", "unclear")
    told = set()
    for name in (name for name in new.rows if name in old.rows):
        is_scope = name == new.heading.get("data")
        for text, direction in _row_changes(old.rows[name], new.rows[name], bool(redefined)):
            # Data derived from the same file changes with it.
            if text not in told:
                told.add(text)
                yield Change(f"{text} in {name}", direction if is_scope else "unclear")
    for path in (
        path for path in new.files if old.files.get(path, new.files[path]) != new.files[path]
    ):
        yield Change(f"the file {path} changed", "unclear")


def _row_changes(old: RowSet, new: RowSet, is_redefined: bool) -> Iterator[tuple[str, Direction]]:
    if old == new or (is_redefined and old.count == new.count):
        return
    # A lock has only the count, so it cannot say how many rows differ.
    is_known = bool(old.ids and new.ids)
    differing = min((Counter(a.ids) - Counter(b.ids)).total() for a, b in ((old, new), (new, old)))
    if new.count < old.count:
        yield f"{counted(old.count - new.count, 'row')} dropped", "weakening"
    if new.count > old.count:
        yield f"{counted(new.count - old.count, 'row')} added", "unclear"
    if differing:
        yield f"{counted(differing, 'row')} changed", "unclear"
    elif new.count == old.count:
        yield ("rows reordered", "neutral") if is_known else ("rows changed", "unclear")


def _means(role: Role) -> str:
    keys = ("replacement", "method", "corruption", "subject")
    return _short(next(role[key] for key in keys if key in role))


def _presence(what: str, *, is_added: bool) -> Change:
    return (
        Change(f"{what} added", "strengthening")
        if is_added
        else Change(f"{what} removed", "weakening")
    )


def _rule_name(text: str) -> str:
    return "".join(text.split()[1:2])


def _arrow(before: str, after: str) -> str:
    """Long texts are shown from just before their first difference."""
    pairs = enumerate(zip_longest(before, after))
    first = next((n for n, (one, other) in pairs if one != other), 0)
    start = first - _LONGEST_TEXT // 4 if first > _LONGEST_TEXT // 2 else 0
    return " → ".join("…" * bool(start) + _short(text[start:]) for text in (before, after))


def _short(text: str) -> str:
    text = text.replace("\n", "  ")
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
