"""Words for the mistakes that people make, guessed from where the grammar stopped."""

from __future__ import annotations

from npm_lang.diagnostics import Diagnostic
from npm_lang.syntax.mistakes.bad_tokens import explain_bad_token
from npm_lang.syntax.mistakes.brackets import explain_brackets
from npm_lang.syntax.mistakes.operators import explain_operator
from npm_lang.syntax.mistakes.separators import explain_separator
from npm_lang.syntax.mistakes.stumble import Stumble
from npm_lang.syntax.tokens import INFIX_WORDS, RESERVED_WORDS

_CONTINUE = "to continue an expression on the next line, put all of it in parentheses"
_BLOCK_LINES = "a line is `key: value`, `breakpoint <- replacement`, or `a necessary_for b`"
_CLAUSE = "a clause reads `head(X) if condition and condition`"
_DECLARATION = "a declaration reads `let name = value` or `trace name on data { … }`"
_FORM_OF = {
    "use": 'write `use std.circuits` or `use "./team.npm"`',
    "define": "a definition reads `define f(a, b) = value`",
    "expect": "write `expect c is supported` or `expect x == 1 within 0.01`",
    "rule": 'a rule reads `rule name "message" { head(X) if condition }`',
}


def explain(at: Stumble) -> Diagnostic:
    """The most specific guess comes first."""
    return (
        explain_bad_token(at.found)
        or explain_brackets(at)
        or _reserved_word(at)
        or _in_header(at)
        or _in_rule(at)
        or explain_operator(at)
        or explain_separator(at)
        or _unexpected(at)
    )


def _reserved_word(at: Stumble) -> Diagnostic | None:
    word = at.found.text
    if word in RESERVED_WORDS and "word" in at.expected and "<-" not in at.expected:
        hint = "choose another name"
        if word in ("each", "replacing"):
            hint += f"; `{word}` only starts a line of a block"
        elif at.wants_value:
            hint = "put `not` and what it negates in parentheses"
        return at.report(f"`{word}` is a reserved word, and cannot stand here", hint)
    return None


def _in_header(at: Stumble) -> Diagnostic | None:
    found = at.found_in_words
    if at.keyword in INFIX_WORDS or (at.position == 0 and at.found.text in ("+", "-", "*", "/")):
        return at.report(f"a line cannot start with `{at.keyword}`", _CONTINUE, back=at.position)
    if at.position == 0:
        return at.report(f"a declaration cannot start with {found}", _DECLARATION)
    if at.keyword == "rule" and at.position == 2:
        hint = f'write `rule {at.text_at(-1)} "what the rule requires" {{ … }}`'
        return at.report(f"expected the rule's message, found {found}", hint)
    if at.keyword in _FORM_OF:
        return None
    if at.position == 1 and at.found.text == "=":
        hint = f"write `let {at.keyword} = …`, or another kind such as `data` or `breakpoint`"
        return at.report(f"`{at.keyword}` is declared without a kind", hint, back=1)
    if at.position == 1:
        return at.report(f"expected a name after `{at.keyword}`, found {found}", _DECLARATION)
    if at.position == 2:
        header = f"{at.keyword} {at.text_at(-1)}"
        hint = _DECLARATION
        if at.found.text == "(":
            hint = f"a function is declared as `define {at.text_at(-1)}(a, b) = value`"
        elif at.found.text in ("-", "."):
            hint = "a name holds only letters, digits and `_`"
        elif at.found.kind == "word" and any(token.text == "{" for token in at.tokens):
            hint = f'a statement goes in quotes, as in `{header} "…"`, and data after `on`'
        return at.report(f"expected `=` or a block after `{header}`, found {found}", hint)
    return None


def _in_rule(at: Stumble) -> Diagnostic | None:
    if at.keyword != "rule" or at.inside != "{":
        return None
    if at.found.text == "or":
        return at.report("a rule has no `or`", "write a second clause with the same head")
    if at.found.text == ",":
        return at.report("a comma cannot join conditions", "write `and`")
    if at.found.text == "}" and at.text_at(-1) == "{":
        return at.report("this rule has no clause", _CLAUSE)
    if at.found.text == ":" or at.found_value:
        return at.report(f"{at.found_in_words} does not fit in this clause", _CLAUSE)
    return None


def _unexpected(at: Stumble) -> Diagnostic:
    found, previous = at.found_in_words, at.text_at(-1)
    if at.keyword in _FORM_OF:
        hint = _CLAUSE if at.keyword == "rule" and at.inside else _FORM_OF[at.keyword]
    elif at.inside == "{":
        hint = _BLOCK_LINES
    else:
        hint = _DECLARATION
    if not at.line:
        return at.report(f"a line cannot start with {found}", f"{hint}; {_CONTINUE}")
    if at.wants_value:
        hint = "write a name, a number, a string or a list"
        if at.at_line_end:
            hint = f"finish it on this line; {_CONTINUE}"
        return at.report(f"expected a value after `{previous}`, found {found}", hint)
    if at.expected == {"word"}:
        return at.report(f"expected a name after `{previous}`, found {found}", hint)
    if at.expected == {"in"}:
        hint = f"write `for {previous} in 0..3`"
    elif at.expected == {"("} and previous == "with":
        hint = "write `with (name: value)`"
    elif at.inside == "(":
        hint = "parentheses hold one value, or a call's arguments as in `f(x, name: y)`"
    elif at.inside == "[":
        hint = "a list is written `[a, b]`, and an index `x[0][1]`"
    elif "{" in at.expected:
        hint = 'a block reads `kind name "statement" on data for i in values { … }`'
    for wanted in ("{", ")", "]", "=", "in", "("):
        if wanted in at.expected and (wanted in ("{", ")", "]") or len(at.expected) == 1):
            return at.report(f"expected `{wanted}` after `{previous}`, found {found}", hint)
    if at.at_line_end:
        return at.report(f"this line stops short after `{previous}`", hint)
    return at.report(f"{found} cannot follow `{previous}`", hint)
