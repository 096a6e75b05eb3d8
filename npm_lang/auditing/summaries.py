"""What each kind of experiment reports for one target."""

from __future__ import annotations

from typing import Any

from attrs import field, frozen

from npm_lang.evidence.records import Array

# A number, or nested lists of them. None is undefined: not measured, or divided by zero.
Value = Any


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
