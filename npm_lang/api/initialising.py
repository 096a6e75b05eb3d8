"""Starting a study: a script, its data, and a workflow that reviews it."""

from __future__ import annotations

import json
import os
import re
from importlib.resources import files
from pathlib import Path
from textwrap import indent

from attrs import frozen

from npm_lang.api.steps import AnyPath
from npm_lang.diagnostics import error

# None of these characters means anything to YAML's quotes, a workflow expression or a shell.
_PINNED = re.compile(r"git\+(https|ssh|file)://[A-Za-z0-9._~:/@%+-]+@[0-9a-f]{40}")
# In `ssh://git@`, the name is the protocol's and no secret.
_CREDENTIALS = re.compile(r"(?<=://)(?!(?<=ssh://)git@[^/@]*/)[^/]*@")
_WORKFLOW = ".github/workflows/npml.yml"


@frozen
class Initialised:
    written: list[Path]
    kept: list[Path]
    workflow: Path
    # None if the workflow reads the repository variable NPML_SOURCE.
    source: str | None


def init(folder: AnyPath = ".", *, source: str | None = None) -> Initialised:
    """Writes a working study and its GitHub workflow. A file that exists is kept as it is.

    The workflow installs `source`, `git+URL@COMMIT`, or else the commit that this copy came from.
    """
    folder = Path(folder)
    pinned = _own_source() if source is None else _pinned(source)
    if source is not None and pinned is None:
        hint = "write `git+URL@COMMIT`, with an https or ssh URL and all 40 digits of the commit"
        raise error("unpinned-source", "the source is not one commit of a repository", None, hint)
    contents = {name: _template(name) for name in ("study.npm", "points.csv")}
    contents |= {".gitattributes": _template("gitattributes"), _WORKFLOW: _workflow(pinned)}
    if os.path.lexists(folder / "study.npm"):
        del contents["points.csv"]
    elif os.path.lexists(data := folder / "points.csv"):
        message = f"`{data}` exists, and the new study would take it for its own data"
        raise error("file-exists", message, None, "name another folder")
    done = Initialised([], [], folder / _WORKFLOW, pinned)
    for name, text in contents.items():
        (done.written if _create(folder / name, text) else done.kept).append(folder / name)
    return done


def _own_source() -> str | None:
    """From the record of PEP 610. A folder of this computer is of no use to a CI runner."""
    from importlib import metadata

    try:
        origin = json.loads(metadata.distribution("npm-lang").read_text("direct_url.json") or "")
        vcs, url = origin["vcs_info"], origin["url"]
        if url.startswith("file:") or "subdirectory" in origin:
            return None
        return _pinned(f"{vcs['vcs']}+{url}@{vcs['commit_id']}")
    except (metadata.PackageNotFoundError, ValueError, KeyError):
        return None


def _pinned(source: str) -> str | None:
    public = _CREDENTIALS.sub("", source, count=1)
    return public if _PINNED.fullmatch(public) else None


def _template(name: str) -> str:
    return (files("npm_lang") / "templates" / name).read_text(encoding="utf-8")


def _workflow(source: str | None) -> str:
    """The action's own scripts are written out in it, so that it calls no file of the branch."""
    text = _template("workflow.yml")
    for name in ("install.sh", "review.sh"):
        text = text.replace(f"{' ' * 10}# {name}\n", indent(_template(name), " " * 10))
    return text.replace("${{ vars.NPML_SOURCE }}", f"'{source}'") if source else text


def _create(path: Path, text: str) -> bool:
    if os.path.lexists(path):
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except OSError as problem:
        message = f"cannot write `{path}`: {problem.strerror}"
        raise error("unwritable-file", message, None, "name another folder") from None
    return True
