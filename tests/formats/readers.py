"""Reads each format back as GitHub would."""

import re
from urllib.parse import unquote
from xml.etree import ElementTree

import cmarkgfm
from cmarkgfm.cmark import Options


def annotations(output):
    found = []
    for line in output.splitlines():
        command, properties, message = re.fullmatch(r"::(\w+) ([^:]*)::(.*)", line).groups()
        pairs = (pair.split("=", 1) for pair in properties.split(","))
        fields = {name: unquote(value) for name, value in pairs}
        found.append(fields | {"command": command, "message": unquote(message)})
    return found


def page(markdown):
    """With raw HTML let through, so that any would be seen."""
    html = cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)
    return ElementTree.fromstring(f"<page>{html}</page>")


def rows(markdown):
    found = page(markdown).findall("table/tbody/tr")
    return [["".join(cell.itertext()) for cell in row] for row in found]


def headings(markdown):
    return [heading.text for heading in page(markdown).iter("h3")]


def outside_code(element):
    """The text in which GitHub looks for mentions, issues, emoji and formulas."""
    inner = [outside_code(child) + (child.tail or "") for child in element]
    return " " if element.tag == "code" else (element.text or "") + "".join(inner)


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")
