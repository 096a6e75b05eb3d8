"""Words for brackets and braces that do not pair up."""

from __future__ import annotations

from npm_lang.diagnostics import Diagnostic
from npm_lang.syntax.mistakes.stumble import Stumble
from npm_lang.syntax.tokens import CLOSER_OF, CLOSERS, Token


def explain_brackets(at: Stumble) -> Diagnostic | None:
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
