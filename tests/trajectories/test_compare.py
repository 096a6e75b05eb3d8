"""Divergences and bifurcation points, worked out by hand."""

import math

import pytest

import npm_lang
from npm_lang.diagnostics import ScriptError

A, B = 'module("a")', 'module("b")'


def script(*lines, own=((3, 0), (1, 0), (1, 1)), other=((0, 4), (1, 3), (1, 1)), at=f"[{A}, {B}]"):
    own, other = ([list(row) for row in rows] for rows in (own, other))
    keys = "\n".join(lines)
    return f"""
model m = sequential(a: identity, b: linear([[2, 0], [0, 2]]))
data d = rows(x: {own}, other: {other}, input: row.x)
compare e on d {{
reference: d with (x: row.other)
at: {at}
{keys}
}}"""


@pytest.mark.parametrize(
    ("norm", "first", "second"),
    [
        ("", [5, 3, 0], [10, 6, 0]),
        ('norm: "cosine"', [1, 1 - 10**-0.5, 0], [1, 1 - 10**-0.5, 0]),
        ('norm: "relative"', [5 / 4, 3 / 10**0.5, 0], [5 / 4, 3 / 10**0.5, 0]),
    ],
)
def test_divergence_in_each_norm(measure, norm, first, second):
    result = measure(script("epsilon: 1", norm))
    assert result.cells[A].values == pytest.approx(first)
    assert result.cells[B].values == pytest.approx(second)
    assert result.cells[A].divergence == pytest.approx(sum(first) / 3)
    assert result.total == pytest.approx(sum(first + second) / 3)
    assert result.findings == []


@pytest.mark.parametrize(
    ("epsilon", "points"),
    [(0, [A, A, "none"]), (4, [A, B, "none"]), (5, [B, B, "none"]), (10, ["none"] * 3)],
)
def test_the_bifurcation_point_is_the_earliest_layer_beyond_epsilon(measure, epsilon, points):
    result = measure(script(f"epsilon: {epsilon}", at=f"[{B}, {A}]"))
    assert result.bifurcation_points == points
    counts = [cell.bifurcations for cell in result.cells.values()]
    assert [*counts, result.never_bifurcated] == [points.count(n) for n in (A, B, "none")]


def test_rounding_alone_does_not_exceed_epsilon(measure):
    result = measure(script("epsilon: 0.1", own=[[0, 0]], other=[[0.1, 0]]))
    assert result.bifurcation_points == [B]
    result = measure(script("epsilon: 0", own=[[1, 0]], other=[[1.0000002, 0]]))
    assert result.bifurcation_points == ["none"]


def test_weights_follow_the_written_order(measure):
    result = measure(script("epsilon: 1", "weights: [10, 1]", at=f"[{B}, {A}]"))
    assert result.totals == [105, 63, 0]
    assert result.total == 56


def test_a_single_neuron_is_a_layer_too(measure):
    result = measure(script("epsilon: 1", at=f"neuron({A}, all)"))
    assert [cell.values for cell in result.cells.values()] == [[3, 0, 0], [4, 3, 0]]


@pytest.mark.parametrize("norm", ["cosine", "relative"])
def test_a_zero_reference_leaves_the_row_undefined_and_says_so(measure, norm):
    result = measure(script("epsilon: 0.5", f'norm: "{norm}"', other=[[0, 4], [0, 0], [1, 1]]))
    assert result.bifurcation_points == [A, None, "none"]
    assert not math.isfinite(result.total)
    assert [finding.code for finding in result.findings] == ["non_finite_result"]


def test_weights_must_match_the_layers(run):
    with pytest.raises(ScriptError, match="this gives 1 weight to 2 units"):
        run(script("epsilon: 1", "weights: [1]"))


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ([], "missing-key"),
        (["epsilon: -1"], "wrong-type"),
        (["epsilon: 5%"], "wrong-type"),
        (["epsilon: 1", 'norm: "l3"'], "wrong-type"),
        (["epsilon: 1", "weights: [1, -1]"], "wrong-type"),
    ],
)
def test_check_refuses(write, lines, code):
    assert [fault.code for fault in npm_lang.check(write(script(*lines)))] == [code]
