"""Keeps a script in a repository from reading, and so from quoting, files outside it."""

from __future__ import annotations

import os
from pathlib import Path

from npm_lang.diagnostics import Span, error

ALLOWED_FOLDERS = "NPML_ALLOW_PATHS"


def require_inside(path: Path, span: Span | None) -> None:
    """`span` is where a script names the path. With none, the path is the script itself."""
    namer = Path(os.path.normpath((span.source.path if span else path).absolute()))
    # A branch cannot add a `.git` of its own, so it cannot move this boundary.
    root = next((folder for folder in namer.parents if (folder / ".git").exists()), None)
    if root is None or "\0" in str(path):
        return
    real, root = Path(os.path.realpath(path)), root.resolve()
    if real.is_relative_to(root) and ".git" not in real.relative_to(root).parts:
        return
    allowed = filter(None, os.environ.get(ALLOWED_FOLDERS, "").split(os.pathsep))
    if not any(real.is_relative_to(Path(folder).resolve()) for folder in allowed):
        message = f"{path} lies outside the repository's own files"
        hint = f"move it in, or name its folder in the environment variable `{ALLOWED_FOLDERS}`"
        raise error("outside-repository", message, span, hint)
