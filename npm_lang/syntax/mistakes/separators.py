"""Words for a comma, colon or equals sign that is wrong or missing."""

from __future__ import annotations

from npm_lang.diagnostics import Diagnostic
from npm_lang.syntax.mistakes.stumble import Stumble
from npm_lang.syntax.tokens import RESERVED_WORDS


def explain_separator(at: Stumble) -> Diagnostic | None:
    return _missing_colon(at) or _wrong_equals(at) or _wrong_in_block(at) or _missing_comma(at)


def _missing_colon(at: Stumble) -> Diagnostic | None:
    """`evaluate y` and `primary a = 1` look like the start of a sentence."""
    if at.inside != "{" or not at.wants_value or not (at.at_line_end or at.found.text == "="):
        return None
    if [token.kind for token in at.line] != ["word", "word"]:
        return None
    key, value = (token.text for token in at.line)
    if key in RESERVED_WORDS or "not" not in at.expected:
        return None
    if at.at_line_end:
        hint = f"write `{key}: {value}`, or finish the sentence"
        return at.report(f"expected a value after `{value}`", hint)
    return at.report(f"the key `{key}` needs a colon", f"write `{key}: {value} = …`", back=2)


def _wrong_equals(at: Stumble) -> Diagnostic | None:
    if at.found.text != "=" or not at.after_value:
        return None
    if at.inside == "(" and ":" in at.expected:
        hint = f"write `{at.text_at(-1)}: …`, or `==` to compare"
        return at.report("an argument is named with `:`, not `=`", hint)
    if at.inside == "{" and at.line[0].text == "each":
        return at.report("an edit is written with `<-`, not `=`", "write `each a <- b`")
    return at.report("`=` does not compare", "write `==`")


def _wrong_in_block(at: Stumble) -> Diagnostic | None:
    if at.inside != "{" or at.wants_value:
        return None
    # How far back a comma that ended the line before would be.
    back = {",": 0, "}": 1, ":": 2}.get(at.found.text)
    if back is not None and at.text_at(-back) == "," and _ends_line(at, at.position - back):
        hint = "remove it: only a key's settings continue after a comma"
        return at.report("a line of a block does not end with a comma", hint, back=back)
    if at.found.text == ":" and at.text_at(-2) in (":", ","):
        return at.report("a setting is given with `=`, not `:`", f"write `{at.text_at(-1)} = …`")
    if at.found.text == ",":
        hint = "put several values in a list, `[a, b]`, and each key on its own line"
        return at.report("a comma here only separates settings: `key: a = 1, b = 2`", hint)
    return None


def _ends_line(at: Stumble, comma: int) -> bool:
    """A comma continues its line only if what follows is set further in."""
    if not at.line or comma + 1 == len(at.tokens):
        return False
    following = at.tokens[comma + 1]
    return following.text == "}" or following.span.column <= at.line[0].span.column


def _missing_comma(at: Stumble) -> Diagnostic | None:
    found, previous = at.found_in_words, at.text_at(-1)
    if not at.after_value:
        return None
    if at.found.text == ":" and at.inside == "[":
        return at.report("`:` cannot stand in square brackets", "a range is written `0..3`")
    if not at.found_value:
        return None
    if at.found.text == "[" and not (at.inside == "[" and previous == "]"):
        hint = "remove the space to index, or add a comma between two values"
        return at.report("an index cannot have a space before its `[`", hint)
    if at.found.text == "(" and at.text_at(-2) == ".":
        hint = f"write `{previous}(…)`, and pass the value as an argument"
        return at.report("a field cannot be called", hint)
    if at.inside == "{" and at.text_at(1) == ":":
        return at.report(f"the key {found} does not start its line", "put it on a line of its own")
    if "," in at.expected and at.inside:
        return at.report(f"expected a comma before {found}", f"add `,` after `{previous}`")
    return None
