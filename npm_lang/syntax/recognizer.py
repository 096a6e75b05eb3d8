"""Runs the grammar over the tokens of one declaration."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import lark

from npm_lang.diagnostics import ScriptError
from npm_lang.syntax.mistakes.guesses import explain
from npm_lang.syntax.mistakes.stumble import Stumble
from npm_lang.syntax.tokens import RESERVED_WORDS, Token

_TERMINAL_OF_KIND = {"word": "NAME", "number": "NUMBER", "string": "STRING", "newline": "_NEWLINE"}


class _NoLexer(lark.lexer.Lexer):
    """Tokens are fed by hand. Lark's lexers need the slow `interegular` package to be strict."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, *state: object) -> Iterator[lark.Token]:
        return iter(())


def build_parser(*, strict: bool = False) -> lark.Lark:
    """With `strict`, a conflict in the grammar is an error."""
    grammar = (files("npm_lang") / "grammar" / "npm.lark").read_text(encoding="utf-8")
    return lark.Lark(
        grammar, parser="lalr", lexer=_NoLexer, propagate_positions=True, strict=strict
    )


@cache
def _parser() -> lark.Lark:
    return build_parser()


@cache
def _terminal_of_text() -> dict[str, str]:
    return {terminal.pattern.value: terminal.name for terminal in _parser().terminals}


def recognize(tokens: Sequence[Token]) -> lark.ParseTree:
    """The parse tree of a declaration. Raises `ScriptError` at the first token that cannot fit."""
    state: Any = _parser().parse_interactive("")  # Lark leaves its methods untyped
    position = 0
    try:
        for token in tokens:
            terminal = _terminal(tokens, position, state.choices())
            start, end = token.span.start, token.span.end
            state.feed_token(lark.Token(terminal, token.text, start_pos=start, end_pos=end))
            position += 1
        tree: lark.ParseTree = state.feed_token(lark.Token("$END", ""))
    except lark.UnexpectedToken:
        accepted = state.accepts()
        expected = {
            spelling
            for spelling, terminal in (_terminal_of_text() | _TERMINAL_OF_KIND).items()
            if terminal in accepted
        }
        raise ScriptError(explain(Stumble(tokens, position, frozenset(expected)))) from None
    return tree


def _terminal(tokens: Sequence[Token], position: int, choices: Container[str]) -> str:
    """What a token is to the grammar, given its neighbours and what the parser can take next."""
    token = tokens[position]
    previous = tokens[position - 1] if position else None
    literal = _terminal_of_text().get(token.text)
    if literal is None:
        return _TERMINAL_OF_KIND.get(token.kind, token.kind)
    if token.kind == "word":
        is_field = previous is not None and previous.text == "."
        is_key = position + 1 < len(tokens) and tokens[position + 1].text == ":"
        is_keyword = token.text in RESERVED_WORDS or literal in choices
        return literal if is_keyword and not (is_field or is_key) else "NAME"
    touches = previous is not None and previous.span.end == token.span.start
    return "_INDEX" if token.text == "[" and touches and "_INDEX" in choices else literal
