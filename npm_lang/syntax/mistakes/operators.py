"""Words for an operator that cannot stand where it does."""

from __future__ import annotations

from npm_lang.diagnostics import Diagnostic
from npm_lang.syntax.mistakes.stumble import Stumble
from npm_lang.syntax.tokens import INFIX_WORDS

_COMPARATORS = frozenset({"==", "!=", "<", "<=", ">", ">=", "is", "has"})
_OPERATORS = _COMPARATORS | INFIX_WORDS | {"+", "-", "*", "/", ".", ".."}


def explain_operator(at: Stumble) -> Diagnostic | None:
    operator = at.found.text
    if operator == "<-":
        hint = (
            "to compare with a negative number, write `< -`; "
            "an edit is a line of a block, a setting, or an item of a list: `[a <- b]`"
        )
        return at.report("`<-` makes an edit, which cannot stand here", hint)
    if operator not in _OPERATORS or not at.after_value or at.text_at(1) == ":":
        return None
    if _follows_with(at):
        message = f"`{operator}` cannot follow `with (…)`"
        return at.report(message, f"add parentheses: `(a with (…)) {operator} b`")

    earlier = {token.text for token in at.line}
    mixed = "`at` and `except` need parentheses to be used together"
    if operator == "at" and "except" in earlier:
        return at.report(mixed, "write `(a except b) at p` or `a except (b at p)`")
    if operator == "except" and "at" in earlier:
        return at.report(mixed, "write `(a at p) except b` or `a at (p except b)`")
    if operator in _COMPARATORS and earlier & _COMPARATORS:
        return at.report("comparisons do not chain", "join them with `and`: `a < b and b < c`")
    if operator == ".." and ".." in earlier:
        return at.report("a range has only two ends", "write `first..last`, or list the values")
    return None


def _follows_with(at: Stumble) -> bool:
    depth = 0
    for back in range(1, at.position):
        depth += {")": 1, "(": -1}.get(at.text_at(-back), 0)
        if depth <= 0:
            return at.text_at(-back) == "(" and at.text_at(-back - 1) == "with"
    return False
