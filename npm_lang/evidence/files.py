"""What writing and opening any stored file have in common."""

from __future__ import annotations

import uuid
from pathlib import Path

from npm_lang.diagnostics import Diagnostic, RunError, error


def write_whole(path: Path, content: bytes) -> None:
    """Writes beside the file and renames, so that no reader meets half of one."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as failure:
        message = f"cannot write to {path.parent}: {failure.strerror}"
        hint = "free some space, or choose another folder with `--evidence`"
        raise RunError(Diagnostic("cannot-write", message, hint=hint)) from failure


def check_format(name: object, found: int, newest: int) -> None:
    if found > newest:
        message = f"{name} has format {found}, and this release reads up to {newest}"
        raise error("newer-evidence", message, None, "upgrade npm-lang")
