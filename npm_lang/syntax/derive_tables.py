"""Has Lark derive the LALR tables. `python -m npm_lang.syntax.derive_tables` stores them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import lark
from lark.parsers.lalr_analysis import Shift

from npm_lang.syntax.lalr import Production
from npm_lang.syntax.tables import GRAMMAR, STORED_TABLES, grammar_digest


class _NoLexer(lark.lexer.Lexer):
    """Tokens are fed by hand. Lark's lexers need the slow `interegular` package to be strict."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, *state: object) -> Iterator[lark.Token]:
        return iter(())


def build_parser(grammar: str) -> lark.Lark:
    """A conflict in the grammar is an error."""
    return lark.Lark(grammar, parser="lalr", lexer=_NoLexer, propagate_positions=True, strict=True)


def derive_tables(grammar: str) -> dict[str, Any]:
    """As JSON values. Lark's own numbering varies from run to run, so this one is by discovery."""
    parser = build_parser(grammar)
    table = parser.parse_interactive("").parser_state.parse_conf
    states, rules = [table.start_state], list[Any]()
    actions = []
    for state in states:  # grows
        symbols_of_action: dict[int, list[str]] = {}
        for symbol, (kind, target) in sorted(table.states[state].items()):
            action = _number(target, states) if kind is Shift else ~_number(target, rules)
            symbols_of_action.setdefault(action, []).append(symbol)
        actions.append({str(action): " ".join(on) for action, on in symbols_of_action.items()})
    return {
        "grammar_sha256": grammar_digest(grammar),
        "terminal_of_text": dict(sorted((t.pattern.value, t.name) for t in parser.terminals)),
        "final_state": states.index(table.end_state),
        "productions": [_production(rule) for rule in rules],
        "actions": actions,
    }


def render_tables(tables: dict[str, Any]) -> str:
    """One line for each production and state."""

    def render(value: object) -> str:
        if isinstance(value, list):
            return "[\n" + ",\n".join(map(json.dumps, value)) + "\n]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'"{key}": {render(tables[key])}' for key in tables) + "\n}\n"


def _number(item: Any, seen: list[Any]) -> int:
    if item not in seen:
        seen.append(item)
    return seen.index(item)


def _production(rule: Any) -> Production:
    options, symbols = rule.options, iter(enumerate(rule.expansion))
    kept: list[int | None] = []
    for is_absent in options.empty_indices or [False] * len(rule.expansion):
        if is_absent:
            kept.append(None)
            continue
        position, symbol = next(symbols)
        if options.keep_all_tokens or not (symbol.is_term and symbol.filter_out):
            kept.append(position)
    origin = str(rule.origin.name)
    label = None if origin.startswith("_") else str(rule.alias or origin)
    return Production(origin, len(rule.expansion), label, kept, options.expand1 and not rule.alias)


if __name__ == "__main__":
    derived = derive_tables(GRAMMAR.read_text(encoding="utf-8"))
    STORED_TABLES.write_text(render_tables(derived), encoding="utf-8", newline="\n")
