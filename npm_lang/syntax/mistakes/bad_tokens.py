"""Words for text that is no token of the language."""

from __future__ import annotations

import unicodedata

from npm_lang.diagnostics import Diagnostic, Span
from npm_lang.syntax.tokens import FOREIGN_QUOTES, Token

_HINT_FOR_SYMBOL = {
    ";": "remove it: the end of the line ends a declaration, and each has its own line",
    "%": "a percent sign touches its number, as in `50%`",
    "\\": "to continue on the next line, put the expression in parentheses",
    "!": "write `not`, or `!=` to compare",
    "&": "write `and`",
    "&&": "write `and`",
    "|": "write `or`, or `[a, b]` for a union",
    "||": "write `or`",
    "^": "write a power as a product, or as a number such as `1e-3`",
    "**": "write a power as a product, or as a number such as `1e-3`",
    "->": "an edit is written `breakpoint <- replacement`",
    "=>": "write `>=` to compare",
    ":=": "write `=`",
    "\u2190": "write `<-`",
    "\u2212": "write `-`",
    "\u2013": "write `-`, or `..` for a range",
    "\u2026": "write `..` for a range",
    "\u2264": "write `<=`",
    "\u2265": "write `>=`",
    "\u2260": "write `!=`",
    "\u00d7": "write `*`",
}


def explain_bad_token(token: Token) -> Diagnostic | None:
    """Nothing if the token itself is sound."""
    text, span = token.text, token.span
    match token.kind:
        case "unclosed_string":
            opener = Span(span.source, span.start, span.start + 1)
            return Diagnostic("unclosed-string", "this string is never closed", opener, _end(text))
        case "foreign_string":
            hint = f'write `"{text.strip(FOREIGN_QUOTES + chr(34))}"`'
            return Diagnostic("wrong-quotes", "a string needs straight double quotes", span, hint)
        case "foreign_comment":
            message = f"`{text[:2]}` does not start a comment"
            return Diagnostic("syntax", message, span, "start a comment with `#`")
        case "malformed_number":
            hint = "write a number like `1000`, `1.0`, `1e-3` or `50%`; a name starts with a letter"
            return Diagnostic("bad-number", f"`{text}` is not a number", span, hint)
        case "foreign_symbol" | "stray":
            hint = _HINT_FOR_SYMBOL.get(text, "remove it, or put it inside a string")
            return Diagnostic(
                "stray-character", f"{_visible(text)} has no meaning here", span, hint
            )
    return None


def _end(unclosed: str) -> str:
    if '\\"' in unclosed:
        return r'`\"` is a quote inside the string; write `\\` for a backslash, and end with `"`'
    if "\u201d" in unclosed:
        return 'end it with a straight `"`, not a curly one'
    return r'end it with `"` on the same line; write `\n` for a line break'


def _visible(text: str) -> str:
    if text.isprintable():
        return f"`{text}`"
    return f"U+{ord(text):04X} ({unicodedata.name(text, 'invisible character').lower()})"
