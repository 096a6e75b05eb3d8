"""Reads CSV and TSV files. A cell stays the text that the file spells."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from pathlib import Path

from npm_lang.compiler.terms import Term
from npm_lang.data.table import Row, Table
from npm_lang.diagnostics import ScriptError, counted, error, suggest

_DELIMITERS = ",;\t|"


def read_table(term: Term) -> Table:
    path = Path(term.arguments[0].value)
    lines = _lines(term, path)
    if len(lines) < 2:
        raise _fault(term, f"{path} has no rows", "it needs a line of column names, then the rows")
    (header_line, header), *body = lines
    names = [name.strip() for name in header]
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise _fault(term, f"{path} has two columns called `{repeated[0]}`", "rename one of them")
    rows: list[Row] = []
    for line, cells in body:
        if len(cells) < len(_trimmed(names)) or len(_trimmed(cells)) > len(names):
            message = (
                f"line {line} of {path} has {counted(len(cells), 'cell')}, and line {header_line}"
                f" names {counted(len(names), 'column')}"
            )
            hint = "the first line must name the columns; quote any cell that holds the delimiter"
            raise _fault(term, message, hint)
        if cells == header and len(names) > 1:
            raise _fault(term, f"line {line} of {path} repeats the column names", "remove it")
        columns = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        rows.append(Row(columns, len(rows), f"{path.name}, line {line}"))
    return Table(tuple(rows), tuple(filter(None, names)), term.options["input"], term)


def _lines(term: Term, path: Path) -> list[tuple[int, list[str]]]:
    """The number and cells of each line that is not empty."""
    text = _text(term, path)
    header = text.lstrip().partition("\n")[0]
    usual = "\t" if path.suffix.casefold() == ".tsv" else ","
    # Spreadsheets quote names that hold their delimiter, and commas are common in other names.
    bare = re.sub(r'"[^"]*"', "", header)
    candidates = "\t" if "\t" in bare.strip() else usual + _DELIMITERS
    delimiter = term.option("delimiter") or max(candidates, key=bare.count)
    # `a, b` in the header shows that the spaces belong to the delimiter and not to the cells.
    is_spaced = 0 < header.count(delimiter) == header.count(delimiter + " ")
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=is_spaced, strict=True
    )
    try:
        return [(reader.line_num, cells) for cells in reader if _trimmed(cells)]
    except csv.Error as failure:
        message = f"line {reader.line_num} of {path} cannot be read: {failure}"
        hint = 'a cell that starts with `"` must end with one, and doubles any inside it'
        raise _fault(term, message, hint) from None


def _text(term: Term, path: Path) -> str:
    encoding = term.option("encoding", "utf-8-sig")
    try:
        return path.read_text(encoding=encoding).removeprefix("\ufeff")
    except UnicodeError:
        hint = 'save it as UTF-8, or name its encoding: `encoding: "utf-16"` or `"cp1252"`'
        raise _fault(term, f"{path} is not {encoding.removesuffix('-sig')} text", hint) from None
    except LookupError:
        hint = 'for example "utf-8", "utf-16" or "cp1252"'
        span = term.options["encoding"].span
        raise error("bad-table", f"there is no encoding `{encoding}`", span, hint) from None
    except (OSError, ValueError) as failure:
        beside = [other.name for other in path.parent.glob("*.[ct]sv")]
        hint = suggest(path.name, beside, "a path is relative to the file that names it")
        message = f"cannot read {path}: {getattr(failure, 'strerror', failure)}"
        raise error("missing-file", message, term.arguments[0].span, hint) from None


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that spreadsheets leave at the end."""
    last = max((number for number, cell in enumerate(cells) if cell.strip()), default=-1)
    return cells[: last + 1]


def _fault(term: Term, message: str, hint: str) -> ScriptError:
    return error("bad-table", message, term.arguments[0].span, hint)
