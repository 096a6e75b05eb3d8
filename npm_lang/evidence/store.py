"""An evidence folder. Records are named by their content, and are never changed or removed."""

from __future__ import annotations

import uuid
from collections import defaultdict
from pathlib import Path
from typing import Any, TypeVar

import orjson
from attrs import frozen
from cattrs import BaseValidationError

from npm_lang.diagnostics import Diagnostic, RunError, ScriptError, error
from npm_lang.evidence.codec import FORMAT, from_json, to_json
from npm_lang.evidence.digests import digest
from npm_lang.evidence.manifest import Manifest
from npm_lang.evidence.records import Cell, Key, Record

T = TypeVar("T")


@frozen
class Reading:
    """One stored value of a cell."""

    record_id: str
    record: Record
    cell: Cell


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.by_key: dict[Key, dict[str, Record]] = defaultdict(dict)
        for path in sorted(folder.glob("records/*.json")):
            content = _read(path)
            if digest(content) != path.stem:
                raise _damaged(path, "its content does not match its name")
            record = _structure(content, Record, path)
            self.by_key[record.key][path.stem] = record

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

    def add(self, record: Record) -> None:
        content = to_json(record)
        record_id = digest(content)
        _write(self.record_path(record_id), content)
        self.by_key[record.key][record_id] = record

    def record_path(self, record_id: str) -> Path:
        return self.folder / "records" / f"{record_id}.json"

    def manifest(self, declaration: str) -> Manifest | None:
        """The latest run's view of the model that a script declares in this way."""
        path = self._manifest_path(declaration)
        return _structure(_read(path), Manifest, path) if path.exists() else None

    def save_manifest(self, manifest: Manifest) -> None:
        merged = manifest.extending(self.manifest(manifest.declaration))
        _write(self._manifest_path(manifest.declaration), to_json(merged))

    def _manifest_path(self, declaration: str) -> Path:
        return self.folder / "manifests" / f"{declaration}.json"


def _write(path: Path, content: dict[str, Any]) -> None:
    """Writes beside the file and renames, so that no reader meets half of one."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as failure:
        message = f"cannot write evidence to {path.parent}: {failure.strerror}"
        hint = "free some space, or choose another folder with `--evidence`"
        raise RunError(Diagnostic("cannot-write", message, hint=hint)) from failure


def _read(path: Path) -> dict[str, Any]:
    try:
        content = orjson.loads(path.read_bytes())
    except (OSError, orjson.JSONDecodeError) as failure:
        raise _damaged(path, str(failure)) from None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise _damaged(path, "it names no format version")
    if content["format"] > FORMAT:
        message = f"{path} has format {content['format']}, and this release reads up to {FORMAT}"
        raise error("newer-evidence", message, None, "upgrade npm-lang")
    return content


def _structure(content: dict[str, Any], kind: type[T], path: Path) -> T:
    try:
        return from_json(content, kind)
    except BaseValidationError:
        raise _damaged(path, "its fields are not those of its format") from None


def _damaged(path: Path, reason: str) -> ScriptError:
    hint = "restore it from version control, or move it away and run again"
    return error("damaged-evidence", f"{path} is not as it was written: {reason}", None, hint)
