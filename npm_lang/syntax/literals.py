"""The values of number and string literals."""

from __future__ import annotations

import math
import re
from decimal import Context, Decimal
from itertools import groupby

from npm_lang.diagnostics import Span, error
from npm_lang.syntax.tree import Name, Number, Percentage, String

_ESCAPES = {"\\n": "\n", "\\t": "\t", '\\"': '"', "\\\\": "\\", "{{": "{", "}}": "}"}
_PIECE = re.compile(
    r"""
      (?P<text> [^\\{}\ud800-\udfff]+ )
    | (?P<escape> \\[nt"\\] | \{\{ | \}\} )
    | (?P<code_units> (?: \\u[0-9a-fA-F]{4} )+ | [\ud800-\udfff] )
    | (?P<placeholder> \{ [^{}]* \} )
    | (?P<mistake> \\. | . )
    """,
    re.VERBOSE,
)


def read_number(span: Span) -> Number | Percentage:
    digits = span.text.removesuffix("%")
    value = float(digits)
    if not math.isfinite(value):
        raise error("number-too-large", "this number is too large", span, "stay below 1e308")
    if span.text.endswith("%"):
        # 0.7 / 100 is not 0.007 in floats. Zero is spared, as its exponent may be beyond Decimal.
        fraction = float(Decimal(digits).scaleb(-2, Context(prec=len(digits)))) if value else 0.0
        return Percentage(fraction, span=span)
    # `int` refuses very long text, even if it is mostly leading zeros.
    return Number(int(Decimal(digits)) if digits.isdigit() else value, span=span)


def read_string(span: Span) -> String:
    pieces = [
        _read_piece(match.lastgroup, Span(span.source, *match.span()))
        for match in _PIECE.finditer(span.source.text, span.start + 1, span.end - 1)
    ]
    parts: list[str | Name] = []
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        neighbours = list(run)
        parts += ["".join(map(str, neighbours))] if is_text else neighbours
    return String(tuple(parts), span=span)


def _read_piece(kind: str | None, span: Span) -> str | Name:
    text = span.text
    if kind == "text":
        return text
    if kind == "escape":
        return _ESCAPES[text]
    if kind == "code_units":
        return _read_code_units(span)
    if kind == "placeholder":
        if not text[1:-1].strip():
            hint = "put a column's name between the braces, or write `{{}}` for the braces alone"
            raise error("bad-placeholder", f"the placeholder `{text}` names nothing", span, hint)
        return Name(text[1:-1], span=Span(span.source, span.start + 1, span.end - 1))
    if text == "{":
        hint = "end the placeholder with `}`, or write `{{` for a brace"
        raise error("bad-placeholder", "this placeholder is never closed", span, hint)
    if text == "}":
        hint = "start the placeholder with `{`, or write `}}` for a brace"
        raise error("bad-placeholder", "this `}` closes no placeholder", span, hint)
    hint = (
        r"write `\\` for a backslash, or `/` in a path; "
        r"the other escapes are `\n`, `\t`, `\"` and `\u` with four hex digits"
    )
    raise error("bad-escape", f"`{text}` is not an escape", span, hint)


def _read_code_units(span: Span) -> str:
    """As in JSON, two `\\u` escapes may make one character."""
    try:
        return bytes.fromhex(span.text.replace("\\u", "")).decode("utf-16-be")
    except ValueError:
        message = "this is half of a surrogate pair, and no character on its own"
        raise error("bad-escape", message, span, "write the character itself") from None
