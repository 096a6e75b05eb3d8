"""What a run concluded, kept beside its records so that anyone can derive it again."""

from __future__ import annotations

from attrs import frozen


@frozen
class StoredConfiguration:
    outcomes: dict[str, int]
    # None if it is missing or not finite.
    score: float | None
    # For each control, a digest of its draws and how many did as well.
    controls: tuple[str, ...]


@frozen
class StoredClaim:
    digest: str
    standing: str
    findings: tuple[str, ...]
    configurations: dict[str, StoredConfiguration]
    records: tuple[str, ...]


@frozen
class StoredReport:
    library: str
    # The digest of the lock's last entry.
    registration: str
    # The digest of every manifest in the folder, by its name.
    manifests: dict[str, str]
    claims: dict[str, StoredClaim]
    concepts: dict[str, str]
    # Every record in the folder.
    records: tuple[str, ...]
