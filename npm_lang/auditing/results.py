"""What an audit returns. `expect` and the JSON report use these field names."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

from attrs import Factory, asdict, field, frozen

from npm_lang.compiler.plan import RuleOrigin, origin_of
from npm_lang.diagnostics import Diagnostic, Span
from npm_lang.evidence.records import Array
from npm_lang.registration.changes import Change
from npm_lang.rules.database import Database
from npm_lang.rules.proof import fires

# A number, or nested lists of them. None is undefined: not measured, or divided by zero.
Value = Any


@frozen
class Finding:
    code: str
    severity: str
    message: str
    span: Span | None
    # The ids of the stored records behind it.
    records: tuple[str, ...]


@frozen
class ControlResult:
    """Under `instance`, that of the row in which the subject did worst."""

    control: str
    draws: int | None
    as_good: int | None
    p_value: float | None


@frozen
class ConfigurationResult:
    name: str
    role: str
    # Each setting and variable as the script has it.
    settings: dict[str, str]
    # Under `instance`, "mixed" unless all rows agree.
    outcome: str
    outcomes: dict[str, int]
    controls: list[ControlResult]
    rows: int | None = None
    baseline: Value = None
    reference: Value = None
    value: Value = None
    effect: Value = None
    share: Value = None
    recovered: Value = None
    # For a population: by how much the score exceeds the threshold, spanning both intervals.
    interval: list[float] | None = None
    # The relation's statistic, such as the AUROC, signed so that more is better.
    score: Value = None
    # For integrated gradients, in the worst row.
    completeness_error: Value = None


@frozen
class ErrorRates:
    """Of an `encodes` feature, at the cut that is best on these same rows."""

    cut: float
    false_positive_rate: float
    false_negative_rate: float


@frozen
class ConceptResult:
    name: str
    statement: str
    status: str
    findings: list[Finding]


@frozen
class ClaimVersion:
    entry: int
    # "registered", "amended" or "withdrawn".
    action: str
    date: str
    reason: str
    changes: list[Change]
    # On today's evidence, or as last reported if its data or model is no longer at hand.
    # None if withdrawn, or if neither is known.
    standing: str | None


@frozen
class AbsentClaim:
    """A claim that the lock has and the script does not."""

    name: str
    statement: str
    standing: str
    findings: list[Finding]
    is_withdrawn: bool
    versions: list[ClaimVersion] = Factory(list)


@frozen
class Registration:
    lock: Path
    entries: int
    # As the lock itself says. Only the commit is outside its author's word.
    date: str
    commit: str | None
    is_same_library: bool


@frozen
class ClaimResult:
    name: str
    statement: str
    relation: str
    scope: str
    standing: str
    findings: list[Finding]
    configurations: list[ConfigurationResult]
    rows: int | None
    # Cases by standing: the rows under `instance`, and otherwise the claim itself.
    distribution: dict[str, int]
    row_standings: list[str]
    # The rows, counted within the scope, that a primary contradicts or its feature gets wrong.
    counterexamples: list[int]
    # Outcomes counted over configurations and cases, by role and by the value of each axis.
    profile: dict[str, dict[str, dict[str, int]]]
    errors: ErrorRates | None
    digest: str
    # What the lock has of it, oldest first.
    versions: list[ClaimVersion] = Factory(list)

    def role(self, role: str) -> list[ConfigurationResult]:
        return [result for result in self.configurations if result.role == role]

    @property
    def primary(self) -> ConfigurationResult:
        return self.configurations[0]

    @property
    def shortcuts(self) -> dict[str, ConfigurationResult]:
        """The first configuration of each role, which JSON also has under the role's name."""
        return {result.role: result for result in reversed(self.configurations)}


@frozen
class Effect:
    """Means over the rows, and in `values` the edited value of each."""

    baseline: Value
    value: Value
    effect: Value
    share: Value
    values: Value
    distance: Value
    rows: int


@frozen
class SweepCell:
    value: Value
    effect: Value
    share: Value
    recovered: Value
    # Fewer than the sweep's, for a token that only some rows have.
    rows: int


@frozen
class Swept:
    baseline: Value
    reference: Value
    rows: int
    cells: dict[str, SweepCell]


@frozen
class Activation:
    # One array for each row.
    values: list[Array] = field(repr=False)
    # Of the first row.
    shape: list[int]
    parameters: int
    parameter_shapes: list[list[int]]


@frozen
class Traced:
    rows: int
    parameters: int
    cells: dict[str, Activation]


@frozen
class AttributedUnit:
    # The mean, the mean absolute value, and the value in each row.
    value: float
    magnitude: float
    values: list[Value]
    rows: int


@frozen
class Attributed:
    rows: int
    completeness_error: float | None
    cells: dict[str, AttributedUnit]


@frozen
class CurveLine:
    """The mean target at each size. An area is the mean effect over the sizes."""

    values: list[float]
    area: float
    random_values: list[float] | None
    random_area: float | None
    p_value: float | None


@frozen
class CurveResult:
    rows: int
    baseline: float
    sizes: list[float]
    removal: CurveLine
    retention: CurveLine


@frozen
class RankingsCompared:
    """Means over rows of the top sets' Jaccard index, Spearman's rho, and the absolute change."""

    rows: int
    overlap: float
    rank_correlation: float | None
    target_change: float | None


@frozen
class LayerDivergence:
    # The mean, and the value in each row.
    divergence: float
    values: list[float]
    weight: float
    # The rows whose bifurcation point this is.
    bifurcations: int


@frozen
class Diverged:
    rows: int
    norm: str
    epsilon: float
    # The weighted sum over the layers: its mean, and its value in each row.
    total: float
    totals: list[float]
    # Each row's first layer beyond `epsilon`, or "none". None if an undefined one comes first.
    bifurcation_points: list[str | None]
    never_bifurcated: int
    cells: dict[str, LayerDivergence]


@frozen
class LayerRepair:
    repaired: float


@frozen
class Repaired:
    rows: int
    # The share that is predicted as its reference with no edit, and that some layer repairs.
    baseline: float
    repairable: float
    # For each row. None if one of its runs made no decision.
    repairing_layers: list[list[str] | None]
    cells: dict[str, LayerRepair]


Summary = (
    Effect | Swept | Traced | Attributed | CurveResult | RankingsCompared | Diverged | Repaired
)


@frozen
class ExperimentResult:
    """The fields of its first target are its own too. It has no target if it never ran."""

    name: str
    kind: str
    targets: dict[str, Summary]
    findings: list[Finding] = Factory(list)

    @property
    def shortcuts(self) -> dict[str, Any]:
        first = next(iter(self.targets.values()), None)
        return asdict(first, recurse=False) if first else {}

    def __getattr__(self, name: str) -> Any:
        if name in {"targets", "shortcuts"} or name not in self.shortcuts:
            raise AttributeError(name)
        return self.shortcuts[name]


@frozen
class ExpectationResult:
    span: Span
    passed: bool
    # Both sides of each comparison, in words.
    detail: str


@frozen
class ModelSummary:
    description: str
    digest: str
    dtype: str


@frozen
class Report:
    script: Path
    model: ModelSummary | None
    claims: dict[str, ClaimResult]
    results: dict[str, ExperimentResult]
    concepts: dict[str, ConceptResult]
    expectations: list[ExpectationResult]
    warnings: tuple[Diagnostic, ...]
    # What a run has to say about how it went.
    notes: tuple[str, ...] = ()
    absent_claims: dict[str, AbsentClaim] = Factory(dict)
    registration: Registration | None = None
    # The facts of the audit and of each scenario.
    _databases: tuple[Database, ...] = field(default=(), eq=False, repr=False)

    @property
    def standings(self) -> dict[str, str]:
        return {n: claim.standing for n, claim in (self.claims | self.absent_claims).items()}

    def unmet(self, required: Collection[str]) -> list[Diagnostic]:
        """One for each claim, withdrawn ones aside, that has none of the required standings."""
        withdrawn = {name for name, claim in self.absent_claims.items() if claim.is_withdrawn}
        standings = {name: s for name, s in self.standings.items() if name not in withdrawn}
        needed = " or ".join(required)
        messages = [
            f"`{n}` is {s}, not {needed}" for n, s in standings.items() if s not in required
        ]
        hint = "`npml why` explains a standing" if standings else "check the script's name"
        messages = messages if standings else [f"{self.script} has no claim that could be {needed}"]
        return [Diagnostic("standing-required", text, hint=hint) for text in messages if required]

    def rule_coverage(self) -> list[tuple[RuleOrigin, bool]]:
        """Each clause, and whether its conditions ever held, in the audit or in a scenario."""
        return [
            (origin_of(clause), any(fires(facts, clause) for facts in self._databases))
            for clause in self._databases[0].clauses
        ]

    @property
    def passed(self) -> bool:
        return all(expectation.passed for expectation in self.expectations)

    @property
    def shortcuts(self) -> dict[str, bool]:
        return {"passed": self.passed}
