"""The few shapes that terminal output is made of. No user's text is ever read as markup."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from npm_lang.report.text import printable

COLOURS = {
    "supported": "green",
    "supports": "green",
    "validated_concept": "green",
    "contradicted": "red",
    "contradicts": "red",
    "unsupported": "red",
    "blocking": "red",
    "informational": "dim",
    "weakening": "red",
    "strengthening": "green",
    "neutral": "dim",
}


def plain(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def verdict(word: str, style: str = "") -> Text:
    return plain(word, f"{COLOURS.get(word, 'yellow')} {style}")


def line(*parts: Text) -> Text:
    return Text("  ").join(parts)


def indented(content: RenderableType) -> RenderableType:
    return Padding(content, (0, 0, 0, 2), expand=False)


def table(headers: Sequence[str], rows: Iterable[Sequence[Text | str]]) -> RenderableType:
    """Columns that no row fills are left out, and so are the headers if all are empty."""
    body = [[cell if isinstance(cell, Text) else plain(cell) for cell in row] for row in rows]
    used = [n for n in range(len(headers)) if any(row[n].plain for row in body)]
    columns = (Column(plain(headers[n]), overflow="fold") for n in used)
    grid = Table(*columns, box=None, pad_edge=False, header_style="dim", show_header=any(headers))
    for row in body:
        grid.add_row(*(row[n] for n in used))
    return indented(grid)
