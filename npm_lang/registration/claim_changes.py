"""Says what changed in meaning between two versions of a claim, and in which direction."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest

from npm_lang.compiler.relations import ROLES
from npm_lang.diagnostics import counted
from npm_lang.evidence.lock import ResolvedClaim, RowSet
from npm_lang.registration.alignment import aligned
from npm_lang.registration.canonical import split_role
from npm_lang.registration.changes import Change, Direction, arrow, presence, shortened

Role = dict[str, str]

# 1 where a higher number is stricter.
_STRICTNESS = {
    **dict.fromkeys(("min_effect", "min_recovered", "min_auroc", "confidence", "at_least"), 1),
    **dict.fromkeys(("max_effect", "alpha"), -1),
}
_SCOPE_SHIFTS: dict[tuple[str | None, str | None], Direction] = {
    ("finite_sample", "population"): "strengthening",
    ("population", "finite_sample"): "weakening",
    ("instance", "finite_sample"): "weakening",
}
# The control's own, not those of a call inside it.
_CONTROL_OPTION = re.compile(r"(?:\(|, )(draws|seed|alpha|strata): ([^,()]+)(?=[^()]*\)$)")


def claim_changes(old: ResolvedClaim, new: ResolvedClaim) -> list[Change]:
    if old == new:
        return []
    old, new = aligned(old, new)
    changes = [*_fields(old.heading, new.heading), *_roles(old.roles, new.roles)]
    changes += [*_definitions(old, new), *_rows(old, new), *_files(old, new)]
    if changes:
        return changes
    if old.roles != new.roles:
        return [Change("the order of its role lines or controls changed", "neutral")]
    return [Change("its definition changed", "unclear")]


def _fields(old: Role, new: Role) -> Iterator[Change]:
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if before != after:
            text = f"{key} {arrow(before or 'not set', after or 'not set')}"
            # Another scope gives its options another meaning.
            is_comparable = key == "scope" or old.get("scope") == new.get("scope")
            yield Change(text, _direction(key, before, after) if is_comparable else "unclear")


def _direction(key: str, before: str | None, after: str | None) -> Direction:
    if key == "scope":
        return _SCOPE_SHIFTS.get((before, after), "unclear")
    if key in {"cluster", "generated_by"} and None in (before, after):
        return "strengthening" if after else "weakening"
    if key == "at_least":
        before, after = before or "100%", after or "100%"
    if key not in _STRICTNESS or not before or not after:
        return "unclear"
    if key.endswith("_effect") and ("%" in before) != ("%" in after):
        return "unclear"  # one is a share of the baseline, and the other is not
    try:
        rise = (_number(after) - _number(before)) * _STRICTNESS[key]
    except ValueError:
        return "unclear"
    return "strengthening" if rise > 0 else "weakening" if rise < 0 else "neutral"


def _number(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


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
                yield presence(f"{name} with {_means(one or other)}", is_added=one is None)
    # An inherited setting changes in every line, and is reported once.
    roles_of: dict[Change, list[str]] = defaultdict(list)
    for one, other in pairs:
        if (shift := ROLES.index(other["role"]) - ROLES.index(one["role"])) != 0:
            text = f"{_means(one)} moved from {one['role']} to {other['role']}"
            yield Change(text, "weakening" if shift > 0 else "strengthening")
        for change in _within_role(one, other):
            roles_of[change].append(other["role"])
    for change, roles in roles_of.items():
        where = f" ({', '.join(dict.fromkeys(roles))})" * (len(roles) != len(pairs))
        yield Change(change.text + where, change.direction)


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
        if _CONTROL_OPTION.sub("", control) != _CONTROL_OPTION.sub("", twin):
            yield Change(f"control {arrow(control, twin)}", "unclear")
    yield from (Change(f"control added: {c.partition('(')[0]}", "strengthening") for c in added)


def _definitions(old: ResolvedClaim, new: ResolvedClaim) -> Iterator[Change]:
    for name, text in new.definitions.items():
        if name not in old.definitions:
            # How many rows a filter on the model's output drops is not known before a run.
            narrows = name == new.heading.get("data") and text.startswith(
                f"{old.heading.get('data')} where "
            )
            yield Change(f"{name} is {shortened(text)}", "weakening" if narrows else "unclear")
        elif (earlier := old.definitions[name]) != text:
            yield Change(f"{name}: {arrow(earlier, text)}", "unclear")


def _rows(old: ResolvedClaim, new: ResolvedClaim) -> Iterator[Change]:
    scope = (old.heading.get("data", ""), new.heading.get("data", ""))
    pairs = dict.fromkeys([scope, *((name, name) for name in new.rows)])
    told = set()
    for before, after in (pair for pair in pairs if pair[0] in old.rows and pair[1] in new.rows):
        for text, direction in _row_changes(old.rows[before], new.rows[after]):
            # Data derived from the same file changes with it.
            if (text, source := _source(new, after)) not in told:
                told.add((text, source))
                is_scope = (before, after) == scope
                yield Change(f"{text} in {before}", direction if is_scope else "unclear")


def _source(claim: ResolvedClaim, name: str) -> str:
    """The data that is read or written out, and from which this derives."""
    for _ in claim.definitions:
        derived = re.match(r"(?:take\(|split\()?([\w']+)[ ,]", claim.definitions.get(name, ""))
        name = derived[1] if derived else name
    return name


def _row_changes(old: RowSet, new: RowSet) -> Iterator[tuple[str, Direction]]:
    if old == new:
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
        # Not neutral: the order pairs rows with their donors and their draws.
        yield "rows reordered" if is_known and old.ids != new.ids else "rows changed", "unclear"


def _files(old: ResolvedClaim, new: ResolvedClaim) -> Iterator[Change]:
    for path, found in new.files.items():
        if old.files.get(path, found) != found:
            yield Change(f"the file {path} changed", "unclear")


def _means(role: Role) -> str:
    keys = ("replacement", "method", "corruption", "subject")
    return shortened(next(role[key] for key in keys if key in role))
