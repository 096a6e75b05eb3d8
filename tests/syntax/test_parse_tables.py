from pathlib import Path

import lark
import pytest

from npm_lang.syntax.derive_tables import build_parser, derive_tables, render_tables
from npm_lang.syntax.lalr import END, Branch, Parser
from npm_lang.syntax.layout import split_declarations
from npm_lang.syntax.parser import read_source
from npm_lang.syntax.recognizer import recognize
from npm_lang.syntax.tables import GRAMMAR, STORED_TABLES, load_tables
from npm_lang.syntax.tokens import scan

ROOT = Path(__file__).parents[2]
GRAMMAR_TEXT = GRAMMAR.read_text(encoding="utf-8")


def test_the_stored_tables_are_the_grammars():
    is_current = STORED_TABLES.read_text("utf-8") == render_tables(derive_tables(GRAMMAR_TEXT))
    assert is_current, "run `python -m npm_lang.syntax.derive_tables`"


def test_an_edited_grammar_overrides_the_stored_tables(write):
    edited = write(GRAMMAR_TEXT.replace('"within"', '"give_or_take"'), "edited.lark")
    assert load_tables(edited).terminal_of_text.keys() ^ load_tables().terminal_of_text.keys() == {
        "within",
        "give_or_take",
    }


def test_a_conflict_in_the_grammar_is_refused():
    with pytest.raises(lark.GrammarError, match="Shift/Reduce"):
        derive_tables(GRAMMAR_TEXT.replace('| sum ".." sum', '| range ".." range'))


def outline(node):
    if isinstance(node, Branch):
        label, start, end = node.label, node.start, node.end
    elif isinstance(node, lark.Tree):
        label, meta = node.data, node.meta
        start, end = (None, None) if meta.empty else (meta.start_pos, meta.end_pos)
    else:
        return getattr(node, "text", node)
    return label, label != "extent" and (start, end), [outline(child) for child in node.children]


def test_parse_trees_are_those_that_lark_builds(monkeypatch):
    reference, feed = build_parser(GRAMMAR_TEXT), Parser.feed

    def feed_both(parser, terminal, token):
        start, end = token.span.start, token.span.end
        state.feed_token(lark.Token(terminal, token.text, start_pos=start, end_pos=end))
        return feed(parser, terminal, token)

    monkeypatch.setattr(Parser, "feed", feed_both)
    scripts = [*ROOT.glob("specs/*.npm"), *ROOT.glob("stdlib/**/*.npm")]
    assert scripts
    for script in scripts:
        tokens = [token for token in scan(read_source(script)) if token.kind != "comment"]
        for declaration in split_declarations(tokens):
            state = reference.parse_interactive("")
            assert outline(recognize(declaration)) == outline(state.feed_token(lark.Token(END, "")))
