"""A change in meaning, with its direction."""

from __future__ import annotations

from itertools import zip_longest
from typing import Literal

from attrs import frozen

# A weakening makes `supported` easier to reach, or makes it say less.
Direction = Literal["weakening", "strengthening", "neutral", "unclear"]

_LONGEST_TEXT = 160


@frozen
class Change:
    text: str
    direction: Direction


def presence(what: str, *, is_added: bool) -> Change:
    """For something that a claim must satisfy."""
    if is_added:
        return Change(f"{what} added", "strengthening")
    return Change(f"{what} removed", "weakening")


def arrow(before: str, after: str) -> str:
    """Long texts are shown from just before their first difference."""
    pairs = enumerate(zip_longest(before, after))
    first = next((n for n, (one, other) in pairs if one != other), 0)
    start = first - _LONGEST_TEXT // 4 if first > _LONGEST_TEXT // 2 else 0
    return " → ".join("…" * bool(start) + shortened(text[start:]) for text in (before, after))


def shortened(text: str) -> str:
    text = text.replace("\n", "  ")
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
