"""Cuts text into tokens. It never fails: text that is not the language becomes a token too."""

from __future__ import annotations

import re
from collections.abc import Iterator

from attrs import frozen

from npm_lang.diagnostics import Source, Span

RESERVED_WORDS = frozenset({"not", "each", "replacing", "true", "false"})
INFIX_WORDS = frozenset({"where", "with", "or", "and", "is", "has", "at", "except"})
CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
CLOSERS = frozenset(CLOSER_OF.values())
FOREIGN_QUOTES = "'`\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"

_NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# The first pattern that matches wins.
_PATTERNS = {
    "space": r"(?:[^\S\n]|\ufeff)+",
    "newline": r"\n",
    "comment": r"#[^\r\n]*",
    "word": r"[^\W\d][\w\u0300-\u036f]*",
    "malformed_number": rf"(?>{_NUMBER})(?:\w|\.(?!\.))[\w.]*",
    "number": rf"{_NUMBER}%?",
    "string": r'"(?:[^"\\\r\n]|\\[^\r\n])*+"',
    "unclosed_string": r'"[^\r\n]*',
    "foreign_string": rf'[{FOREIGN_QUOTES}][^{FOREIGN_QUOTES}"\r\n]*[{FOREIGN_QUOTES}"]?',
    "foreign_comment": r"/[/*][^\r\n]*",
    "foreign_symbol": r"&&|\|\||\*\*|->|=>|:=",
    "symbol": r"<-|\.\.|[=!<>]=|[-+*/<>=.,:()\[\]{}]",
    "stray": r".",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))


@frozen
class Token:
    kind: str
    text: str
    span: Span


def scan(source: Source) -> Iterator[Token]:
    """Every token but spaces, with the name of its pattern as its kind."""
    for match in _TOKEN.finditer(source.text):
        if (kind := str(match.lastgroup)) != "space":
            yield Token(kind, match.group(), Span(source, *match.span()))
