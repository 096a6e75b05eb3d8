"""Runs the grammar over the tokens of one declaration."""

from __future__ import annotations

from collections.abc import Container, Sequence

from npm_lang.diagnostics import ScriptError
from npm_lang.syntax.lalr import Branch, Parser
from npm_lang.syntax.tables import load_tables
from npm_lang.syntax.tokens import RESERVED_WORDS, Token

_TERMINAL_OF_KIND = {"word": "NAME", "number": "NUMBER", "string": "STRING", "newline": "_NEWLINE"}


def recognize(tokens: Sequence[Token]) -> Branch:
    """The parse tree of a declaration. Raises `ScriptError` at the first token that cannot fit."""
    parser = Parser(load_tables())
    for position, token in enumerate(tokens):
        if not parser.feed(_terminal(tokens, position, parser.choices), token):
            raise _syntax_error(tokens, position, parser)
    if (tree := parser.finish()) is None:
        raise _syntax_error(tokens, len(tokens), parser)
    return tree


def _syntax_error(tokens: Sequence[Token], position: int, parser: Parser) -> ScriptError:
    # A sound script does not wait for these imports.
    from npm_lang.syntax.mistakes.guesses import explain
    from npm_lang.syntax.mistakes.stumble import Stumble

    terminals = load_tables().terminal_of_text | _TERMINAL_OF_KIND
    expected = frozenset(text for text, terminal in terminals.items() if parser.accepts(terminal))
    return ScriptError(explain(Stumble(tokens, position, expected)))


def _terminal(tokens: Sequence[Token], position: int, choices: Container[str]) -> str:
    """What a token is to the grammar, given its neighbours and what the parser can take next."""
    token = tokens[position]
    previous = tokens[position - 1] if position else None
    literal = load_tables().terminal_of_text.get(token.text)
    if literal is None:
        return _TERMINAL_OF_KIND.get(token.kind, token.kind)
    if token.kind == "word":
        is_field = previous is not None and previous.text == "."
        is_key = position + 1 < len(tokens) and tokens[position + 1].text == ":"
        is_keyword = token.text in RESERVED_WORDS or literal in choices
        return literal if is_keyword and not (is_field or is_key) else "NAME"
    touches = previous is not None and previous.span.end == token.span.start
    return "_INDEX" if token.text == "[" and touches and "_INDEX" in choices else literal
