"""Whatever a branch writes stays text, and cannot flood a comment."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npm_lang.report.ci import github, junit, markdown, sarif
from npm_lang.report.ci.results import Place, Result
from npm_lang.report.text import printable
from tests.formats.readers import annotations, edit, headings, outside_code, page, rows

PIECES = [
    *["@octocat", "@a/b", "#12", "GH-12", "a/b#1", "deadbeef", "1234567", ":smile:", "$x$"],
    *["[a](b)", "![a](b)", "https://example.org", "www.example.org", "a@example.org", "[^1]"],
    *["<img src=x>", "<!--", "]]>", "&amp;", "**", "_a_", "~~", "`", "``", "`a`", "|", "\\", "\\|"],
    *["\n::error::x", "\r", "%0A", "%", "::", ",line=1", "##[error]", "\n# a", " ", "a", "a_b"],
    *["\x00", "\x1b[2J", "\x85", "\u2028", "\u202e", "\uffff", "\udc80"],
]
TAGS = {"page", "h2", "h3", "p", "table", "thead", "tbody", "tr", "th", "td", "code"}
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), min_size=1, max_size=6).map("".join)


def result_of(text):
    return [Result("finding", "warning", text, f"c{text}", text, Place(f"f{text}", 3, 1))]


def assert_inert(document):
    assert {element.tag for element in page(document).iter()} <= TAGS
    live = r"[@#$<&]|:\w|GH-\d|www\.|\b[0-9a-f]{7}"
    assert not re.search(live, outside_code(page(document)))


def letters(text):
    return re.sub(r"[`\s]", "", text)


@settings(max_examples=500)
@given(texts)
def test_markdown_shows_the_text_and_nothing_else(text):
    document = markdown.render(result_of(text), "audit")
    assert_inert(document)
    ((_, *cells),) = rows(document)
    shown = printable(text)
    assert list(map(letters, cells)) == list(
        map(letters, [f"c{shown}", shown, shown, f"f{shown}:3"])
    )


@given(texts)
def test_an_annotation_is_one_command_with_the_text(text):
    (found,) = annotations(github.render(result_of(text), "audit"))
    assert (found["file"], found["line"]) == (printable(f"f{text}"), "3")
    assert found["message"].endswith(printable(text))


@given(texts)
def test_junit_parses_and_has_the_text(text):
    (case,) = ElementTree.fromstring(junit.render(result_of(text), "audit").encode())[0]
    assert case.get("name") == printable(f"c{text}")


@given(texts)
def test_sarif_has_no_link_and_a_relative_address(text):
    (found,) = json.loads(sarif.render(result_of(text), "audit"))["runs"][0]["results"]
    assert "](" not in found["message"]["text"]
    uri = found["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w.~/%-]+", uri, re.ASCII)
    assert unquote(uri, errors="surrogateescape") == f"f{text}"


@pytest.mark.parametrize("name", ["a\n::error::@b [c](d),e%0A.npm", os.fsdecode(b"\xff.npm")])
def test_a_file_name_statement_reason_and_cell_stay_text(npml, study, write, valid_sarif, name):
    script = Path(study.rename(name).name)
    hostile = r"@octocat <b>|</b> \n::error::x \u001b %0A [a](b)"
    npml("register", script)
    edit(script, "are necessary", hostile)
    assert npml("register", script, "--amend", "\n::error::@octocat\x00 <b>").exit_code == 0
    write("<b>@octocat\x1b ##[error]\n1\n", "t.csv")
    write('data d = table("t.csv", input: row.x)', "cells.npm")
    outputs = {}
    for kind in ("github", "sarif", "junit", "markdown"):
        result = npml("audit", ".", "--format", kind)
        assert (result.exit_code, result.stderr) == (2, f"1 error; see the {kind} output\n")
        assert result.stdout.count("@octocat") >= 3
        outputs[kind] = result.stdout
    assert_inert(outputs["markdown"])
    assert [one["command"] for one in annotations(outputs["github"])].count("error") == 1
    assert ElementTree.fromstring(outputs["junit"]).get("failures") == "1"
    assert len(valid_sarif(outputs["sarif"])) == len(annotations(outputs["github"]))


def test_fmt_spells_out_a_newline_in_a_file_name(npml, write):
    result = npml("fmt", "--check", write("let  a=1", "a\n::error::b.npm"))
    assert r"a\n::error::b.npm" in result.stdout


@pytest.mark.parametrize("text", ["fine", "😀😀|`😀 " * 200], ids=["many", "long"])
def test_a_flood_is_cut_and_hides_no_failure_or_amendment(text):
    flood = [Result("standing", "pass", "supported", f"c{n}", text, None) for n in range(3000)]
    flood += [Result("standing", "error", "contradicted", "worst", "No.", None)]
    flood += [Result("history", "warning", "amended", "c1", "A reason.", None)]
    document = markdown.render(flood, "audit")
    assert len(document.encode()) < 65_536
    assert headings(document) == ["Standings", "Amendments and withdrawn claims"]
    shown = rows(document)
    assert (shown[0][1], shown[-1][2]) == ("worst", "amended")
    cut = len(flood) - len(shown)
    assert f"**Cut to fit: {cut:,} more rows** ({cut:,} supported)" in document
    assert ("characters cut" in document) == (text != "fine")
