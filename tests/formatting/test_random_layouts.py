from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npm_lang.diagnostics import Source
from npm_lang.syntax.formatting import format_source
from npm_lang.syntax.parser import parse
from tests.formatting.relayout import ROOT, SCRIPTS, relayouts

LAYOUTS = sorted(Path(__file__).parent.glob("layouts/*.before"))
each_script = pytest.mark.parametrize(
    "script", SCRIPTS + LAYOUTS, ids=lambda path: path.relative_to(ROOT).as_posix()
)


def formatted(text):
    return format_source(Source(Path("study.npm"), text))


def content(text):
    script, problems = parse(Source(Path("study.npm"), text))
    assert not problems
    return repr(script.declarations), [comment.text.rstrip() for comment in script.comments]


@each_script
@settings(max_examples=4)
@given(data=st.data())
def test_any_layout_keeps_its_tree_and_comments_and_settles_at_once(script, data):
    text = script.read_text(encoding="utf-8")
    relaid = data.draw(relayouts(text))
    once = formatted(relaid)
    assert content(once) == (content(text)[0], content(relaid)[1])
    assert formatted(once) == once
    assert all(line == line.rstrip() for line in once.split("\n"))
    assert "\n\n\n" not in once


@each_script
@settings(max_examples=3)
@given(data=st.data())
def test_spacing_does_not_reach_the_output(script, data):
    text = script.read_text(encoding="utf-8")
    assert formatted(data.draw(relayouts(text, free=False))) == formatted(text)
