"""Condenses an audit into a stored report, and compares two of those."""

from __future__ import annotations

import math
from collections.abc import Iterator

from npm_lang.auditing.audit import Audit
from npm_lang.auditing.results import ConfigurationResult
from npm_lang.compiler.plan import Claim
from npm_lang.evidence.digests import digest, digest_bytes
from npm_lang.evidence.lock import Entry
from npm_lang.evidence.records import Array
from npm_lang.evidence.store import Store
from npm_lang.evidence.stored_report import StoredClaim, StoredConfiguration, StoredReport
from npm_lang.registration.history import History
from npm_lang.registration.own_rules import library

# Sums may be added up in another order on another machine.
_RELATIVE_TOLERANCE = 1e-9


def condensed(audit: Audit, history: History, store: Store) -> StoredReport:
    return StoredReport(
        library(),
        history.head,
        store.manifest_digests(),
        {claim.name: _claim(audit, claim, history) for claim in audit.plan.claims},
        {name: concept.status for name, concept in audit.report.concepts.items()},
        tuple(sorted(store.records)),
    )


def _claim(audit: Audit, claim: Claim, history: History) -> StoredClaim:
    result = audit.report.claims[claim.name]
    readers = (t.reader for c in claim.configurations for t in audit.base.trials[c.name])
    return StoredClaim(
        history.digests[claim.name],
        result.standing,
        tuple(finding.code for finding in result.findings),
        {found.name: _configuration(audit, found) for found in result.configurations},
        tuple(sorted({record for reader in readers for record in reader.used})),
    )


def _configuration(audit: Audit, result: ConfigurationResult) -> StoredConfiguration:
    test = audit.graph.tests.get(result.name) if audit.graph else None
    draws = [
        digest([[arm.value.key.model, arm.value.cell, _labels(arm.labels)] for arm in control.arms])
        for control in (test.controls.values() if test else ())
    ]
    controls = (
        f"{found.control}: {found.as_good} of {found.draws} as good, draws {drawn[:12]}"
        for found, drawn in zip(result.controls, draws, strict=False)
    )
    is_finite = result.score is not None and math.isfinite(result.score)
    return StoredConfiguration(
        result.outcomes, result.score if is_finite else None, tuple(controls)
    )


def _labels(labels: Array | None) -> str:
    return "" if labels is None else digest_bytes(labels.tobytes())


def failed_rederivations(stored: StoredReport, fresh: StoredReport) -> Iterator[tuple[str, str]]:
    """Claims that are as they were, and whose stored result the evidence no longer gives."""
    # With other rules, a longer lock or more records, another result is no fault.
    is_comparable = (stored.library, stored.registration, stored.records) == (
        fresh.library, fresh.registration, fresh.records
    )  # fmt: skip
    present = set(fresh.records)
    for name, claim in fresh.claims.items():
        if (before := stored.claims.get(name)) is None or before.digest != claim.digest:
            continue
        if missing := [record for record in before.records if record not in present]:
            yield name, f"the record {missing[0]} was removed"
        elif is_comparable and (difference := next(_numbers(before, claim), None)):
            yield name, difference


def differences(
    stored: StoredReport, fresh: StoredReport, history: History, store: Store
) -> Iterator[tuple[str | None, str]]:
    """Every difference, with the claim that it concerns.

    The lock may have grown since the report: the next claims are registered before they are run.
    """
    yield from ((None, text) for text in _folder_differences(stored, fresh))
    later = history.entries_after(stored.registration)
    # A report that named an earlier entry than its own would escape the comparison below.
    heads = {entry.digest for entry in later or ()}
    if later is None or any(record.registration in heads for record in store.records.values()):
        yield None, "the lock is not the one that the report was made with"
        later = ()
    outdated = _outdated_by(later, stored, history)
    has_same_rules = stored.library == fresh.library and not later
    for name in (name for name in stored.claims | fresh.claims if name not in outdated):
        before, after = stored.claims.get(name), fresh.claims.get(name)
        if before is None or after is None:
            yield name, f"`{name}` is only in the {'script' if before is None else 'stored report'}"
        elif before.digest != after.digest:
            yield name, f"`{name}` is not the claim that the stored report is about"
        else:
            yield from (
                (name, text) for text in _claim_differences(name, before, after, has_same_rules)
            )
    for name in stored.concepts | fresh.concepts if not later else ():
        if (status := stored.concepts.get(name)) != fresh.concepts.get(name):
            yield None, _mismatch(f"`{name}`", status, fresh.concepts.get(name))


def _folder_differences(stored: StoredReport, fresh: StoredReport) -> Iterator[str]:
    for record in sorted(set(stored.records) - set(fresh.records)):
        yield f"the record {record} was removed"
    for record in sorted(set(fresh.records) - set(stored.records)):
        yield f"the record {record} is foreign: the run that wrote the report did not have it"
    for name in stored.manifests | fresh.manifests:
        if stored.manifests.get(name) != fresh.manifests.get(name):
            yield f"the manifest {name} is not the one that the report was made with"


def _outdated_by(later: tuple[Entry, ...], stored: StoredReport, history: History) -> set[str]:
    """The claims of which the report cannot know the present result."""
    outdated = set()
    for name in {name for entry in later for name in (*entry.claims, *entry.withdrawn)}:
        is_known = name in stored.claims and stored.claims[name].digest == history.digests.get(name)
        if not is_known or len(history.versions[name]) > 1:
            outdated.add(name)
    # One more population claim widens the intervals of the others.
    return outdated | history.families.keys() if outdated & history.families.keys() else outdated


def _claim_differences(
    name: str, before: StoredClaim, after: StoredClaim, has_same_rules: bool
) -> Iterator[str]:
    yield from _numbers(before, after)
    if before.standing != after.standing:
        yield _mismatch(f"`{name}`", before.standing, after.standing)
    # A later release may know more findings, and a later claim may add some.
    if has_same_rules and before.findings != after.findings:
        yield _mismatch(f"the findings of `{name}`", list(before.findings), list(after.findings))
    if has_same_rules and before.records != after.records:
        yield f"`{name}` rests on other records than the stored report says"
    for extra in sorted(before.configurations.keys() - after.configurations.keys()):
        yield f"{extra} is only in the stored report"


def _numbers(before: StoredClaim, after: StoredClaim) -> Iterator[str]:
    for name, found in after.configurations.items():
        old = before.configurations.get(name, StoredConfiguration({}, None, ()))
        if old.outcomes != found.outcomes:
            yield _mismatch(f"the outcomes of {name}", old.outcomes, found.outcomes)
        if old.controls != found.controls:
            yield _mismatch(f"the controls of {name}", list(old.controls), list(found.controls))
        if not _is_close(old.score, found.score):
            yield _mismatch(f"the score of {name}", old.score, found.score)


def _is_close(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    return math.isclose(one, other, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_RELATIVE_TOLERANCE**2)


def _mismatch(what: str, stored: object, derived: object) -> str:
    return f"{what}: the stored report has {stored}, and the records give {derived}"
