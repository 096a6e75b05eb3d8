"""Words for the mistakes that people make, guessed from where the grammar stopped."""

from __future__ import annotations

from npm_lang.diagnostics import Diagnostic
from npm_lang.syntax.bad_tokens import explain_bad_token
from npm_lang.syntax.stumble import Stumble
from npm_lang.syntax.tokens import CLOSER_OF, CLOSERS, INFIX_WORDS, RESERVED_WORDS, Token

_COMPARATORS = ("==", "!=", "<", "<=", ">", ">=", "is", "has")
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
        or _unbalanced(at)
        or _reserved_word(at)
        or _in_header(at)
        or _in_rule(at)
        or _misplaced_operator(at)
        or _wrong_separator(at)
        or _missing_separator(at)
        or _unexpected(at)
    )


def _unbalanced(at: Stumble) -> Diagnostic | None:
    opener = at.opener
    if at.found.text in CLOSERS and at.found.text != CLOSER_OF.get(at.inside):
        if opener is None or opener.text == "{":
            hint = "remove it, or add the bracket that it should close"
            return at.report(
                f"this `{at.found.text}` closes nothing", hint, code="unopened-bracket"
            )
    else:
        opener = _never_closed(at)
    if opener is None:
        return None
    hint = f"add the `{CLOSER_OF[opener.text]}` that closes it"
    return Diagnostic(
        "unclosed-bracket", f"this `{opener.text}` is never closed", opener.span, hint
    )


def _never_closed(at: Stumble) -> Token | None:
    """The last opener before the stumble that has no closer in the whole declaration."""
    waiting: dict[str, list[int]] = {closer: [] for closer in CLOSERS}
    for index, token in enumerate(at.tokens):
        if token.text in CLOSER_OF:
            waiting[CLOSER_OF[token.text]].append(index)
        elif waiting.get(token.text):
            waiting[token.text].pop()
    earlier = [index for indices in waiting.values() for index in indices if index < at.position]
    return at.tokens[max(earlier)] if earlier else None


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


def _misplaced_operator(at: Stumble) -> Diagnostic | None:
    operator = at.found.text
    if operator == "<-":
        hint = (
            "to compare with a negative number, write `< -`; "
            "an edit is a line of a block, a setting, or an item of a list: `[a <- b]`"
        )
        return at.report("`<-` makes an edit, which cannot stand here", hint)
    # These operators follow any finished value, unless an earlier one forbids it.
    after_value = at.expected & {",", ")", "]", "}", "{", "or", "and", "where"}
    if at.wants_value or not after_value or at.keyword == "use" or at.text_at(1) == ":":
        return None
    if not any(token.text in (*_COMPARATORS, "at", "except", "..", "with") for token in at.line):
        return None
    if "where" in at.expected and _follows_with(at):
        if operator in (*_COMPARATORS, *INFIX_WORDS, "+", "-", "*", "/", ".", ".."):
            message = f"`{operator}` cannot follow `with (…)`"
            return at.report(message, f"add parentheses: `(a with (…)) {operator} b`")
    elif operator in ("at", "except"):
        hint = "write `(a except b) at p` or `a except (b at p)`"
        if operator == "except":
            hint = "write `(a at p) except b` or `a at (p except b)`"
        return at.report("`at` and `except` need parentheses to be used together", hint)
    elif operator in _COMPARATORS:
        return at.report("comparisons do not chain", "join them with `and`: `a < b and b < c`")
    elif operator == "..":
        return at.report("a range has only two ends", "write `first..last`, or list the values")
    return None


def _follows_with(at: Stumble) -> bool:
    depth = 0
    for back in range(1, at.position):
        depth += {")": 1, "(": -1}.get(at.text_at(-back), 0)
        if depth == 0:
            return at.text_at(-back) == "(" and at.text_at(-back - 1) == "with"
    return False


def _wrong_separator(at: Stumble) -> Diagnostic | None:
    found, previous = at.found.text, at.text_at(-1)
    if at.wants_value:
        return None
    if found == "=" and at.inside == "(" and at.text_at(-2) in ("(", ",") and "," in at.expected:
        hint = f"write `{previous}: …`, or `==` to compare"
        return at.report("an argument is named with `:`, not `=`", hint)
    if found == "=" and at.inside == "{" and len(at.line) == 2:
        first = at.line[0].text
        return at.report(f"`{first}` needs a colon", f"write `{first}: {previous} = …`", back=2)
    if found == "=" and at.inside == "{" and at.line and at.line[0].text == "each":
        return at.report("an edit is written with `<-`, not `=`", "write `each a <- b`")
    if found == "=" and "==" in at.expected | {"==" if "where" in at.expected else ""}:
        return at.report("`=` does not compare", "write `==`")
    if at.inside == "{" and _comma_ends_line(at):
        back = {",": 0, "}": 1, ":": 2}[found]
        hint = "remove it: only a key's settings continue after a comma"
        return at.report("a line of a block does not end with a comma", hint, back=back)
    if found == ":" and at.inside == "{" and at.text_at(-2) in (":", ","):
        return at.report("a setting is given with `=`, not `:`", f"write `{previous} = …`")
    if found == "," and at.inside == "{":
        hint = "put several values in a list, `[a, b]`, and each key on its own line"
        return at.report("a comma here only separates settings such as `a = 1, b = 2`", hint)
    if found == ":" and at.inside == "[":
        return at.report("`:` cannot stand in square brackets", "a range is written `0..3`")
    return None


def _comma_ends_line(at: Stumble) -> bool:
    """Whether the stumble is a comma before a new key or the block's end, or comes of one."""
    back = {",": 0, "}": 1, ":": 2}.get(at.found.text)
    if back is None or at.text_at(-back) != ",":
        return False
    comma = at.position - back
    following = at.tokens[min(comma + 1, len(at.tokens) - 1)]
    gap = following.span.source.text[at.tokens[comma].span.end : following.span.start]
    # `b: 2` on a continued line is more likely a mistyped setting than a key; `key: b = 2` is not.
    is_setting = back == 2 and following.span.column > at.line[0].span.column
    return following.text == "}" or ("\n" in gap and not is_setting)


def _missing_separator(at: Stumble) -> Diagnostic | None:
    found = at.found_in_words
    if at.found.kind == "end" and at.inside == "{" and len(at.line) == 2 and at.wants_value:
        first, second = at.line
        if first.kind == second.kind == "word" and first.text not in RESERVED_WORDS:
            hint = f"write `{first.text}: {second.text}`, or finish the sentence"
            return at.report(f"expected a value after `{second.text}`", hint)
    if not at.found_value or at.wants_value or at.keyword == "use":
        return None
    if at.found.text == "[" and not (at.inside == "[" and at.text_at(-1) == "]"):
        hint = "remove the space to index, or add a comma between two values"
        return at.report("an index cannot have a space before its `[`", hint)
    if at.found.text == "(" and at.text_at(-2) == ".":
        hint = f"write `{at.text_at(-1)}(…)`, and pass the value as an argument"
        return at.report("a field cannot be called", hint)
    if at.inside == "{" and at.text_at(1) == ":":
        return at.report(f"the key {found} does not start its line", "put it on a line of its own")
    if "," in at.expected and at.inside:
        return at.report(f"expected a comma before {found}", f"add `,` after `{at.text_at(-1)}`")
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
        if at.found.kind == "end":
            hint = f"finish it on this line; {_CONTINUE}"
        return at.report(f"expected a value after `{previous}`, found {found}", hint)
    if at.expected == {"word"}:
        return at.report(f"expected a name after `{previous}`, found {found}", hint)
    if at.expected == {"in"}:
        hint = f"write `for {previous} in 0..3`"
    elif at.expected == {"("} and previous == "with":
        hint = "write `with (name: value)`"
    elif "{" in at.expected:
        hint = 'a block reads `kind name "statement" on data for i in values { … }`'
    for wanted in ("{", ")", "]", *(at.expected if len(at.expected) == 1 else ())):
        if wanted in at.expected:
            return at.report(f"expected `{wanted}` after `{previous}`, found {found}", hint)
    if at.found.kind == "end":
        return at.report(f"this line stops short after `{previous}`", hint)
    return at.report(f"{found} cannot follow `{previous}`", hint)
