"""The grammar's LALR tables.

Importing Lark and deriving them would be a third of `npml check`, so they are stored beside the
grammar. They count only while they bear its digest.
"""

from __future__ import annotations

import json
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from npm_lang.syntax.lalr import Production, Tables

GRAMMAR = Path(__file__).parents[1] / "grammar" / "npm.lark"
STORED_TABLES = GRAMMAR.with_suffix(".tables.json")


def grammar_digest(grammar: str) -> str:
    return sha256(grammar.encode()).hexdigest()


@cache
def load_tables(grammar_path: Path = GRAMMAR) -> Tables:
    grammar = grammar_path.read_text(encoding="utf-8")
    stored: dict[str, Any] = json.loads(STORED_TABLES.read_bytes())
    if stored["grammar_sha256"] != grammar_digest(grammar):
        from npm_lang.syntax.derive_tables import derive_tables

        stored = derive_tables(grammar)
    actions = [
        {symbol: int(action) for action, symbols in state.items() for symbol in symbols.split()}
        for state in stored["actions"]
    ]
    productions = [Production(*fields) for fields in stored["productions"]]
    return Tables(stored["terminal_of_text"], productions, actions, stored["final_state"])
