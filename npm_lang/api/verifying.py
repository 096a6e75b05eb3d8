"""Verifying a study that somebody else ran."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from npm_lang.api import steps
from npm_lang.diagnostics import Diagnostic, ScriptError, counted

if TYPE_CHECKING:
    from torch import nn

    from npm_lang.api.reviewing import Study
    from npm_lang.auditing.audit import Audit
    from npm_lang.registration.outcomes import Verification

_TAMPERING = {"damaged-evidence", "damaged-lock"}


def verify(
    path: steps.AnyPath,
    *,
    evidence: steps.AnyPath | None = None,
    against: str | None = None,
    replay: Literal["sample", "all"] | None = None,
    model: nn.Module | None = None,
    tokenizer: Any = None,
    device: str | None = None,
) -> Verification:
    """Derives the stored report again and compares. It changes nothing.

    `against` also holds the repository's locks and records to a git revision.
    `replay` also measures again, which needs the model.
    """
    from npm_lang.api.reviewing import Study
    from npm_lang.registration.ancestry import check_ancestry
    from npm_lang.registration.outcomes import Verification

    result = Verification(Path(path), [], [], {})
    if against is not None:
        check_ancestry(against, result)
    try:
        study = Study.open(path, evidence, must_exist=True)
        found = study.audit(study.stored_graph())
        _compare(study, found, result)
    except ScriptError as failure:
        if not {diagnostic.code for diagnostic in failure.diagnostics} <= _TAMPERING:
            raise
        result.failures.extend(failure.diagnostics)
        return result
    if replay is not None and study.store.records:
        from npm_lang.api.replaying import replay_on

        bound = steps.bind(study.plan, study.tables, model, tokenizer, device)
        replay_on(bound, study, found, result, is_whole=replay == "all")
    return result


def _compare(study: Study, found: Audit, result: Verification) -> None:
    from npm_lang.auditing.rederivation import condensed, differences

    report, store = found.report, study.store
    spans = {claim.name: claim.span for claim in study.plan.claims}
    before = len(result.failures)
    result.standings.update(report.standings)
    for name, what in found.base.facts["changed"]:
        message = f"`{name}` is not as it was registered: {what}"
        hint = 'restore it, or give the reason: `npml register --amend "…"`'
        result.failures.append(
            Diagnostic("changed-since-registration", message, spans.get(str(name)), hint)
        )
    if study.history.entries and len(result.failures) == before:
        result.checked.append(
            f"the lock is whole, and its {counted(len(study.history.versions), 'claim')} unchanged"
        )
    changed = {name for name, _ in found.base.facts["changed"]}
    stored, before = store.report(), len(result.failures)
    hint = "restore the evidence from version control, or have its author run the script again"
    if stored is None and store.records:
        message = f"{store.folder} has records and no report"
        result.failures.append(Diagnostic("report-differs", message, None, hint))
    elif stored is None:
        result.checked.append("there is no evidence yet")
    else:
        for claim_name, text in differences(
            stored, condensed(found, study.history, store), study.history
        ):
            if claim_name not in changed:
                span = spans.get(claim_name or "")
                result.failures.append(Diagnostic("report-differs", text, span, hint))
        if len(result.failures) == before and not changed:
            records = counted(len(store.records), "record")
            result.checked.append(f"the stored report follows from its {records}")
