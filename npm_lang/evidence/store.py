"""An evidence folder. Records are named by their content, and are never changed or removed."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any, TypeVar

import orjson
from attrs import frozen
from cattrs import BaseValidationError

from npm_lang.diagnostics import ScriptError, counted, error
from npm_lang.evidence.codec import FORMAT, from_json, to_json
from npm_lang.evidence.digests import digest
from npm_lang.evidence.files import check_format, write_whole
from npm_lang.evidence.manifest import Manifest
from npm_lang.evidence.records import Cell, Key, Record
from npm_lang.evidence.stored_report import StoredReport

T = TypeVar("T")


@frozen
class Reading:
    """One stored value of a cell."""

    record_id: str
    record: Record
    cell: Cell


class Store:
    """Reads any number of folders as one, and writes to the first."""

    def __init__(self, folder: Path, *others: Path) -> None:
        self.folder = folder
        self.folders = [folder, *others]
        self.records: dict[str, Record] = {}
        self.by_key: dict[Key, dict[str, Record]] = defaultdict(dict)
        for path in (p for f in self.folders for p in sorted(f.glob("records/*.json"))):
            content = _read(path)
            if digest(content) != path.stem:
                raise _damaged(path, "its content does not match its name")
            record = _structure(content, Record, path)
            if not record.is_well_formed:
                raise _damaged(path, "no run gives such rows or such noise")
            self._enter(path.stem, record)

    def readings(self, key: Key, cell: str) -> list[Reading]:
        """Ordered by environment, so that the n-th readings of different cells belong together."""
        found = [
            Reading(record_id, record, record.cells[cell])
            for record_id, record in self.by_key.get(key, {}).items()
            if cell in record.cells
        ]
        if len(found) > 1:
            found.sort(key=lambda reading: (repr(reading.record.environment), reading.record_id))
        return found

    def check_rows(self, key: Key, cell: str, count: int) -> None:
        """A record cannot leave out the rows that speak against a claim."""
        for reading in self.readings(key, cell):
            if (found := reading.cell.values.shape[1]) != count:
                reason = f"it has {counted(found, 'row')}, and its data has {count}"
                raise _damaged(self.record_path(reading.record_id), reason)

    def add(self, record: Record) -> None:
        content = to_json(record)
        record_id = digest(content)
        _write(self.record_path(record_id), content)
        self._enter(record_id, record)

    def record_path(self, record_id: str) -> Path:
        return self.folder / "records" / f"{record_id}.json"

    def manifest(self, declaration: str) -> Manifest | None:
        """The latest run's view of the model that a script declares in this way.

        Where folders disagree on the model, the first one's counts.
        """
        merged = None
        for folder in self.folders:
            if (path := _manifest_path(folder, declaration)).exists():
                found = _structure(_read(path), Manifest, path)
                merged = found if merged is None else merged.extending(found)
        return merged

    def manifest_digests(self) -> dict[str, str]:
        return {p.stem: digest(_read(p)) for p in sorted(self.folder.glob("manifests/*.json"))}

    def save_manifest(self, manifest: Manifest) -> None:
        _write(_manifest_path(self.folder, manifest.declaration), to_json(manifest))

    def report(self) -> StoredReport | None:
        path = self.folder / "report.json"
        return _structure(_read(path), StoredReport, path) if path.exists() else None

    def save_report(self, report: StoredReport) -> None:
        _write(self.folder / "report.json", to_json(report), orjson.OPT_INDENT_2)

    def _enter(self, record_id: str, record: Record) -> None:
        self.records[record_id] = self.by_key[record.key][record_id] = record


def _manifest_path(folder: Path, declaration: str) -> Path:
    return folder / "manifests" / f"{declaration}.json"


def _write(path: Path, content: dict[str, Any], option: int = 0) -> None:
    write_whole(path, orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE | option))


def _read(path: Path) -> dict[str, Any]:
    try:
        content = orjson.loads(path.read_bytes())
    except (OSError, orjson.JSONDecodeError) as failure:
        raise _damaged(path, str(failure)) from None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise _damaged(path, "it names no format version")
    check_format(path, content["format"], FORMAT)
    return content


def _structure(content: dict[str, Any], kind: type[T], path: Path) -> T:
    try:
        return from_json(content, kind)
    except BaseValidationError:
        raise _damaged(path, "its fields are not those of its format") from None


def _damaged(path: Path, reason: str) -> ScriptError:
    hint = "restore it from version control, or move it away and run again"
    return error("damaged-evidence", f"{path} is not as it was written: {reason}", None, hint)
