"""Registering a plan."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from npm_lang.api import steps

if TYPE_CHECKING:
    from torch import nn

    from npm_lang.registration.outcomes import Registered


def register(
    path: steps.AnyPath,
    *,
    amend: str | None = None,
    evidence: steps.AnyPath | None = None,
    model: nn.Module | None = None,
    tokenizer: Any = None,
) -> Registered:
    """Appends the script's new claims to its lock. It measures nothing.

    A claim that changed needs a reason in `amend`. So does one that left the script, which is
    thereby withdrawn.
    """
    from npm_lang.api.reviewing import Study
    from npm_lang.binding.huggingface import hub_revision
    from npm_lang.evidence.lock import append_entry, lock_path
    from npm_lang.graph.build import Graph
    from npm_lang.registration.outcomes import Registered

    study = Study.open(path, evidence)
    history, lock = study.history, lock_path(Path(path))
    model_digest = revision = ""
    if study.plan.claims:
        bound = steps.bind(study.plan, study.tables, model, tokenizer)
        # A plan that cannot run would need an amendment before it could.
        Graph(study.plan, bound.manifest, study.tables, study.store)
        model_digest = bound.manifest.model.digest
        if model is None and study.plan.model and study.plan.model.op == "huggingface":
            revision = hub_revision(study.plan.model)
    entry = history.next_entry(
        model_digest, revision, amend, after_evidence=bool(study.store.records)
    )
    if entry is None:
        return Registered(lock, [], {}, [])
    append_entry(lock, entry)
    amended = {n: history.changes(n, model_digest) for n in entry.claims if n in history.versions}
    return Registered(
        lock, [n for n in entry.claims if n not in amended], amended, list(entry.withdrawn)
    )
