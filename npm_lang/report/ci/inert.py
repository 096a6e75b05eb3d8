"""Writes a line of untrusted text into a cell of a Markdown table.

Backslashes do not stop GitHub from finding mentions, issues, commits, addresses and emoji in the
rendered text. A code span does, so all but plain words and numbers goes into one.
"""

from __future__ import annotations

import re

_PIECE = re.compile(r"`(?P<quoted>[^`]+)`(?P<stop>[,.;:]?)(?= |$)|[^ ]+")
_WORD = r"[^\W\d_]+(?:['_-][^\W\d_]+)*"
_NUMBER = r"[+-]?\d{1,6}(?:[,.-]\d{1,6})*%?"
_PLAIN = re.compile(rf"\(?(?:{_WORD}|{_NUMBER}|[→…])[,.;:?)]*")
_LINKED = re.compile(r"www\.|[0-9a-f]{7}", re.IGNORECASE)


def prose(text: str) -> str:
    return _PIECE.sub(_piece, text)


def code(text: str) -> str:
    if not text.strip():
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text or text.endswith("\\"))
    return fence + padding + text.replace("|", r"\|") + padding + fence


def _piece(match: re.Match[str]) -> str:
    if match["quoted"]:
        return code(match["quoted"]) + match["stop"]
    is_plain = _PLAIN.fullmatch(match[0]) and not _LINKED.search(match[0])
    return match[0] if is_plain else code(match[0])
