"""Which rows `nearest` finds, whom they are paired with, and what they count as."""

import pytest

import npm_lang
from npm_lang.api import steps
from npm_lang.diagnostics import ScriptError
from npm_lang.registration.canonical import REBUILT_NAME, rebuilt_script
from npm_lang.registration.history import History
from tests.data.idx_files import idx_bytes

DATA = """
model m = sequential(h: identity, out: linear([[1, 0], [0, 1]]))
data asked = rows(x: [[9, 1], [1, 3], [8, 0], [0, 9]], y: [0, 1, 0, 0], input: row.x)
data pool = rows(x: [[0, 8], [7, 0], [0, 2], [2, 1]], y: [0, 0, 1, 0], input: row.x)
data found = nearest(to: asked, in: pool, same: row.y)
"""


@pytest.fixture
def origins(write):
    def origins(text):
        plan, tables = steps.read(write(text))
        return [row.origin for row in tables[plan.data["found"]].rows]

    return origins


def among(point, candidates):
    return (
        f"data found = nearest(to: rows(x: [{point}], input: row.x),"
        f" in: rows(x: {candidates}, input: row.x), same: 0)"
    )


def test_each_row_gets_the_closest_with_the_same_value(origins):
    assert origins(DATA) == [1, 2, 1, 0]


@pytest.mark.parametrize(
    ("point", "candidates", "expected"),
    [
        ([0, 0], [[3, 0], [2, 2]], 1),  # by L1 it would be the first
        ([0, 0], [[9, 9], [0, 5], [3, 4], [5, 0]], 1),
        (0.2, [0.1, 0.3], 0),  # in floats, 0.3 is a little closer
        (1e9, [1e9 + 2, 1e9 - 1], 1),  # a matrix product cannot tell these apart
    ],
)
def test_distance_is_l2_and_a_tie_goes_to_the_first(origins, point, candidates, expected):
    assert origins(among(point, candidates)) == [expected]


def test_a_table_s_text_matches_a_number(origins, write):
    write("x,y\n1,2\n5,1.0\n", "pool.csv")
    asked, pool = "rows(x: [0], y: [1], input: row.x)", 'table("pool.csv", input: row.x)'
    assert origins(f"data found = nearest(to: {asked}, in: {pool}, same: row.y)") == [1]


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        (
            DATA.replace("[0, 1, 0, 0]", "[0, 1, 2, 0]"),
            "no-candidate",
            "row 2 has no candidate in which `row.y` is 2",
        ),
        (among([1], [[1, 2]]), "bad-input", "row 0 has an input of shape [2], and row 0 [1]"),
        (among('"a"', [1]), "bad-input", 'in the input of row 0, "a" is not a number'),
        (among(1e200, [1]), "bad-input", "the input of row 0 is too large"),
        (
            DATA.replace("pool, same: row.y", "pool where predicted == 0, same: row.z"),
            "unknown-column",
            "the data has no column `z`",
        ),
    ],
)
def test_check_reports(write, text, code, message):
    (fault,) = npm_lang.check(write(text))
    assert fault.code == code
    assert fault.message.startswith(message)


def patched(run, data, donors):
    edit = f"input <- counterfactual({donors})\n evaluate: output"
    return run(DATA + f"intervene i on {data} {{\n {edit}\n}}").results["i"].values


@pytest.mark.parametrize(
    ("data", "donors", "expected"),
    [
        ("asked", "found", [[7, 0], [0, 2], [7, 0], [0, 8]]),
        ("asked where row.x[0] < 5", "found", [[0, 2], [0, 8]]),
        ("asked where row.y == 1", "found with (x: row.x * 2)", [[0, 4]]),
        ("found where row.y == 0", "asked", [[9, 1], [8, 0], [0, 9]]),
        ("found", "pool with (x: row.x + 1)", [[8, 1], [1, 3], [8, 1], [1, 9]]),
        (
            "asked where row.y == 0",
            "nearest(to: found, in: pool where row.x[0] < 5, same: row.y)",
            [[2, 1], [2, 1], [0, 8]],
        ),
        (
            "asked where predicted != row.y",
            "nearest(to: asked, in: pool where predicted == row.y, same: row.y)",
            [[2, 1]],
        ),
        (
            "asked where predicted != row.y",
            "nearest(to: asked, in: asked where predicted == row.y, same: row.y)",
            [[9, 1]],
        ),
    ],
)
def test_a_counterfactual_is_the_row_that_was_found_for_it(run, data, donors, expected):
    assert patched(run, data, donors) == expected


def test_a_row_that_nothing_was_found_for_has_no_counterfactual(run):
    with pytest.raises(ScriptError, match="row 1 has no counterfactual row"):
        patched(run, "asked", "found where row.y == 0")


def test_a_plan_counts_the_rows_that_are_sought_and_not_the_candidates(write):
    data = "nearest(to: asked, in: take(pool, 3) where predicted == row.y, same: row.y)"
    (study,) = npm_lang.plan(write(DATA + f"trace t on {data} {{ }}")).studies
    assert study.rows == 4


def claim(fitted, tested):
    return f"""claim c "" {{
      top(1, of: neuron(module("h"), all), by: gradient, on: {fitted}) necessary_for output[0]
      scope: population({tested}, confidence: 95%)
      primary: replacement = zero, min_effect = 1
    }}"""


@pytest.mark.parametrize(
    ("fitted", "tested", "expected"),
    [
        ("asked", "pool", []),
        ("found", "pool", [3]),
        ("pool where row.y == 1", "found", [1]),
        ("pool where row.x[0] == 2", "found", []),
        ("found where row.y == 0", "asked", [3]),
        ('idx("images", labels: "labels", input: row.image)', "pool", [1]),
    ],
)
def test_a_fit_has_seen_both_a_found_row_and_its_partner(run, tmp_path, fitted, tested, expected):
    (tmp_path / "images").write_bytes(idx_bytes([2, 2], [7, 0, 5, 5]))
    (tmp_path / "labels").write_bytes(idx_bytes([2], [0, 0]))
    findings = run(DATA + claim(fitted, tested)).claims["c"].findings
    leaks = [f.message for f in findings if f.code == "selected_on_test_rows"]
    assert [int(message.split()[0]) for message in leaks] == expected


@pytest.mark.parametrize("pool", ["pool", "pool where predicted == row.y"])
def test_a_claim_s_digest_covers_both_sides_and_its_text_rebuilds(write, pool):
    def history(text):
        return History(*steps.read(write(text)), (), "")

    write("x,y\n1,0\n", "asked.csv")
    write("x,y\n2,0\n9,0\n", "pool.csv")
    text = f"""
model m = sequential(h: identity, out: linear([[1], [0]]))
data asked = table("asked.csv", input: row.x)
data pool = table("pool.csv", input: row.x)
data found = nearest(to: asked, in: {pool}, same: row.y)
{claim("found", "found")}"""
    first = history(text)
    rebuilt = history(rebuilt_script(first.claims["c"], first.context))
    assert rebuilt.claims[REBUILT_NAME] == first.claims["c"]
    write("x,y\n0,0\n", "asked.csv")
    second = history(text)
    write("x,y\n2,0\n8,0\n", "pool.csv")
    assert len({found.digests["c"] for found in (first, second, history(text))}) == 3
