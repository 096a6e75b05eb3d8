"""Gives the data, sweeps and concepts of two versions of a claim the same names.

Canonical text numbers them in order of use, so that one more shifts all that follow.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from attrs import evolve

from npm_lang.evidence.digests import digest
from npm_lang.evidence.lock import ResolvedClaim

# Strings are matched so that they are skipped. After a dot is a column, before a colon an option.
_REFERENCE = re.compile(r'"(?:[^"\\]|\\.)*"|(?<![.\w])((?:data|sweep|concept)_\d+)\b(?!:)')


def aligned(old: ResolvedClaim, new: ResolvedClaim) -> tuple[ResolvedClaim, ResolvedClaim]:
    """Both, under the script's own names for data where those are known."""
    twins: dict[str, str] = {}
    for identity in (_meaning, _declared_name, _kind):
        for name in (name for name in new.definitions if name not in twins):
            if wanted := identity(new, name):
                free = (other for other in old.definitions if other not in twins.values())
                if twin := next((other for other in free if identity(old, other) == wanted), None):
                    twins[name] = twin
    old_labels: dict[str, str] = {}
    new_labels: dict[str, str] = {}

    def unused(label: str) -> str:
        is_taken = label in old_labels.values() or label in new_labels.values()
        return unused(f"{label}'") if is_taken else label

    for name in new.definitions:
        declared = _declared_name(new, name) or _declared_name(old, twins.get(name, ""))
        new_labels[name] = unused(declared or name)
        if name in twins:
            old_labels[twins[name]] = new_labels[name]
    for name in (name for name in old.definitions if name not in old_labels):
        old_labels[name] = unused(_declared_name(old, name) or name)
    return _relabelled(old, old_labels), _relabelled(new, new_labels)


def _meaning(claim: ResolvedClaim, name: str, inside: tuple[str, ...] = ()) -> str:
    if name in inside or name not in claim.definitions:
        return name
    text = claim.definitions[name]
    return digest(_replaced(text, lambda other: _meaning(claim, other, (*inside, name))))


def _declared_name(claim: ResolvedClaim, name: str) -> str:
    return claim.rows[name].name if name in claim.rows else ""


def _kind(_: ResolvedClaim, name: str) -> str:
    return name.partition("_")[0]


def _relabelled(claim: ResolvedClaim, labels: dict[str, str]) -> ResolvedClaim:
    def inside(texts: dict[str, str]) -> dict[str, str]:
        return {key: _replaced(text, lambda n: labels.get(n, n)) for key, text in texts.items()}

    return evolve(
        claim,
        heading=inside(claim.heading),
        roles=tuple(map(inside, claim.roles)),
        definitions={labels[name]: text for name, text in inside(claim.definitions).items()},
        rows={labels.get(name, name): rows for name, rows in claim.rows.items()},
    )


def _replaced(text: str, replace: Callable[[str], str]) -> str:
    return _REFERENCE.sub(lambda found: replace(found[1]) if found[1] else found[0], text)
