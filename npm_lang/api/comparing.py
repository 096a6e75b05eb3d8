"""Comparing two versions of a script, or of all scripts in a repository."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from npm_lang.api.steps import AnyPath
from npm_lang.diagnostics import ScriptError, counted, error

if TYPE_CHECKING:
    from npm_lang.api.reviewing import Study
    from npm_lang.registration.changes import Change
    from npm_lang.registration.outcomes import Diff, Difference


def diff(old: AnyPath, new: AnyPath, paths: Sequence[AnyPath] = ()) -> Diff:
    """What changed in meaning. Each side is a script, a folder, a revision or `REVISION:PATH`.

    A bare revision stands for the other side's path in it, or else for the current folder.
    `paths` narrows the comparison to some scripts or folders.
    """
    from npm_lang.api.reviewing import Study
    from npm_lang.registration.changes import Change
    from npm_lang.registration.outcomes import Diff, Difference

    with ExitStack() as scratch:
        at_hand = next((Path(side) for side in (new, old) if Path(side).exists()), Path())
        roots = [_located(str(side), at_hand, scratch) for side in (old, new)]
        found: list[Difference] = []
        for name, pair in _pairs(roots, at_hand, [Path(path).resolve() for path in paths]):
            after = Study.open(pair[1], None) if pair[1].is_file() else None
            try:
                before = Study.open(pair[0], None) if pair[0].is_file() else None
            except ScriptError as failure:
                # Or a change that mends a script could not be reviewed.
                if Path(old).is_file():
                    raise
                text = f"the old version cannot be read: {failure.diagnostics[0].message}"
                found.append(Difference(name, "", [Change(text, "unclear")]))
                before = None
            found += _differences(name, before, after, is_at_hand=Path(new).exists())
        return Diff(found)


def scripts_under(folder: Path) -> list[Path]:
    """Leaves out hidden folders, such as a virtual environment."""
    return [
        script
        for script in sorted(folder.rglob("*.npm"))
        if script.is_file() and not any(p.startswith(".") for p in script.relative_to(folder).parts)
    ]


def _located(side: str, at_hand: Path, scratch: ExitStack) -> Path:
    from npm_lang.registration.git import Repository

    revision, has_path, path = side.partition(":")
    if Path(side).exists():
        # A branch could add a folder called `main`, and be compared with that.
        if _is_revision(revision):
            message = f"`{side}` is both a path and a revision"
            hint = f"write `./{side}` for the path, or the commit's hash"
            raise error("ambiguous-side", message, None, hint)
        return Path(side)
    repository = Repository(at_hand if at_hand.is_dir() else at_hand.parent)
    folder = Path(scratch.enter_context(TemporaryDirectory()))
    tree = repository.export(repository.commit(revision), folder)
    if not has_path:
        return tree / at_hand.resolve().relative_to(repository.root)
    # As in git, the path starts at the repository's root unless it starts with `./`.
    start = Path.cwd() if path.startswith(("./", "../")) else repository.root
    named = (start / path).resolve()
    if (
        not named.is_relative_to(repository.root)
        or not (tree / named.relative_to(repository.root)).exists()
    ):
        raise error("missing-file", f"`{revision}` has no {path}", None, "check the spelling")
    return tree / named.relative_to(repository.root)


def _is_revision(name: str) -> bool:
    from npm_lang.registration.git import Repository

    with suppress(ScriptError):
        return Repository(Path()).has(name)
    return False


def _pairs(
    roots: list[Path], at_hand: Path, wanted: list[Path]
) -> Iterator[tuple[str, list[Path]]]:
    if any(root.is_file() for root in roots):
        if any(root.is_dir() for root in roots):
            raise error(
                "wrong-type", "a script cannot be compared with a folder", None, "name both"
            )
        yield str(at_hand if at_hand.is_file() else roots[1].name), roots
        return
    inside = sorted({script.relative_to(root) for root in roots for script in scripts_under(root)})
    for path in wanted:
        if not any((at_hand / script).resolve().is_relative_to(path) for script in inside):
            raise error(
                "missing-file", f"neither side has a script at {path}", None, "check the spelling"
            )
    for script in inside:
        if not wanted or any((at_hand / script).resolve().is_relative_to(path) for path in wanted):
            yield str(at_hand / script), [root / script for root in roots]


def _differences(
    script: str, before: Study | None, after: Study | None, *, is_at_hand: bool
) -> Iterator[Difference]:
    from npm_lang.registration.changes import Change
    from npm_lang.registration.claim_changes import claim_changes
    from npm_lang.registration.outcomes import Difference

    if shared := list(_shared_changes(before, after)):
        yield Difference(script, "", shared)
    old, new = (side.history.everything() if side else {} for side in (before, after))
    standings = [_standings(side) for side in (before, after)]
    spans = (
        {s.name: s.span for s in (*after.plan.studies, *after.plan.concepts)}
        if after and is_at_hand
        else {}
    )
    for name in old | new:
        if name in old and name in new:
            changes = claim_changes(old[name], new[name])
        else:
            is_claim = bool((old | new)[name].roles)
            # Without a sweep, nothing says that a claim's units were explored on its rows.
            is_sweep = (old | new)[name].heading.get("kind") == "sweep"
            removed = Change("removed", "weakening" if is_claim or is_sweep else "neutral")
            changes = [Change("added", "neutral") if name in new else removed]
        pair = (standings[0].get(name), standings[1].get(name))
        if changes or pair[0] != pair[1]:
            yield Difference(
                script, name, changes, pair if pair[0] != pair[1] else None, spans.get(name)
            )


def _shared_changes(before: Study | None, after: Study | None) -> Iterator[Change]:
    from npm_lang.registration.changes import Change
    from npm_lang.registration.shared_changes import context_changes, lock_changes

    yield from lock_changes(*(side.history.entries if side else () for side in (before, after)))
    if before is None or after is None:
        return
    if before.plan.studies or after.plan.studies:
        yield from context_changes(before.history.context, after.history.context)
    old, new = before.history.families, after.history.families
    if shrunken := [name for name in old if new.get(name, old[name]) < old[name]]:
        sizes = f"{old[shrunken[0]]} → {new[shrunken[0]]}"
        yield Change(f"population claims that share the confidence: {sizes}", "weakening")
    # Two scripts side by side have an evidence folder each.
    is_same_script = before.plan.source.path.name == after.plan.source.path.name
    if is_same_script and (gone := before.store.records.keys() - after.store.records.keys()):
        yield Change(f"{counted(len(gone), 'record')} removed", "weakening")


def _standings(study: Study | None) -> dict[str, str]:
    if study is None:
        return {}
    report = study.audit_stored().report
    return report.standings | {name: concept.status for name, concept in report.concepts.items()}
