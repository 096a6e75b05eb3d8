"""Checks that the locks and records of an earlier revision are all still there."""

from __future__ import annotations

import re
from pathlib import Path

from npm_lang.diagnostics import Diagnostic, ScriptError, counted
from npm_lang.evidence.lock import lock_path, parse_lock, read_lock
from npm_lang.registration.git import Repository
from npm_lang.registration.outcomes import Verification

_RECORD = re.compile(r"(.*/)?records/[0-9a-f]{32}\.json")


def check_ancestry(revision: str, result: Verification) -> None:
    """Looks at the whole repository, because a lock can be renamed away with its script."""
    folder = next(path for path in (result.script, *result.script.parents, Path()) if path.is_dir())
    repository = Repository(folder)
    commit, before = repository.commit(revision), len(result.failures)
    names = repository.files(commit)
    locks = [name for name in names if name.endswith(".npm.lock")]
    hint = f"restore it from `{revision}`; a lock only grows, and a record stays"
    for name in locks:
        if fault := _lock_fault(repository, commit, name):
            message = f"the lock {name} {fault} since `{revision}`"
            result.failures.append(Diagnostic("lock-history", message, None, hint))
    for name in filter(_RECORD.fullmatch, names):
        if not (repository.root / name).is_file():
            message = f"the record {name} was removed since `{revision}`"
            result.failures.append(Diagnostic("lock-history", message, None, hint))
    if len(result.failures) == before:
        result.checked.append(
            f"`{revision}` has {counted(len(locks), 'lock')}, and none was cut or rewritten"
        )
    own = lock_path(result.script)
    if own.is_file() and own.resolve() not in {
        (repository.root / name).resolve() for name in locks
    }:
        result.checked.append(
            f"this lock is newer than `{revision}`, so nothing shows that it came first"
        )


def _lock_fault(repository: Repository, commit: str, name: str) -> str | None:
    path = repository.root / name
    if not path.is_file():
        return "was deleted or renamed away"
    if not path.with_suffix("").is_file():
        return "has lost its script"
    earlier = parse_lock(
        repository.read(commit, name).removeprefix("\ufeff"), f"{name} of {commit[:8]}"
    )
    try:
        return None if read_lock(path)[: len(earlier)] == earlier else "was rewritten"
    except ScriptError:
        return "was rewritten"
