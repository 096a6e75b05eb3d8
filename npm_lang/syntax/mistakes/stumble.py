"""The place where a declaration stops making sense, and what surrounds it."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import frozen

from npm_lang.diagnostics import Diagnostic, Span
from npm_lang.syntax.tokens import CLOSER_OF, CLOSERS, Token


@frozen
class Stumble:
    """The grammar took `tokens[:position]`, and wanted one of `expected` next.

    `expected` holds the texts of symbols and keywords, and the kinds of other tokens.
    """

    tokens: Sequence[Token]
    position: int
    expected: frozenset[str]

    @property
    def found(self) -> Token:
        if self.position < len(self.tokens) and self.tokens[self.position].kind != "newline":
            return self.tokens[self.position]
        last = self.tokens[self.position - 1].span
        return Token("end", "", Span(last.source, last.end, last.end))

    @property
    def found_in_words(self) -> str:
        return "the end of the line" if self.found.kind == "end" else f"`{self.found.text}`"

    @property
    def at_line_end(self) -> bool:
        return self.found.kind == "end" or self.found.text == "}"

    @property
    def after_value(self) -> bool:
        """Whether an expression could have ended before the token found."""
        return not self.wants_value and bool(self.expected & {"and", "where", ",", ")", "]", "}"})

    @property
    def found_value(self) -> bool:
        return self.found.kind in ("word", "number", "string") or self.found.text in ("(", "[")

    @property
    def wants_value(self) -> bool:
        return "number" in self.expected

    @property
    def keyword(self) -> str:
        """The first word of the declaration."""
        return self.tokens[0].text

    @property
    def line(self) -> Sequence[Token]:
        """What the grammar took of the current line of a block, or else of the declaration."""
        taken = self.tokens[: self.position]
        breaks = [i for i, token in enumerate(taken) if token.text in ("\n", "{")]
        return taken[breaks[-1] + 1 :] if breaks else taken

    @property
    def opener(self) -> Token | None:
        """The innermost bracket or brace that is open here."""
        stack: list[Token] = []
        for token in self.tokens[: self.position]:
            if token.text in CLOSER_OF:
                stack.append(token)
            elif token.text in CLOSERS:
                stack.pop()
        return stack[-1] if stack else None

    @property
    def inside(self) -> str:
        return opener.text if (opener := self.opener) else ""

    def text_at(self, offset: int) -> str:
        """The text of a neighbour of the token found, or nothing beyond the declaration."""
        index = self.position + offset
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ""

    def report(self, message: str, hint: str, *, code: str = "syntax", back: int = 0) -> Diagnostic:
        """A diagnostic at the token found, or `back` tokens before it."""
        token = self.tokens[self.position - back] if back else self.found
        return Diagnostic(code, message, token.span, hint)
