"""What was fitted on some rows is not tested on them, however they are disguised."""

import pytest

from tests.audit.adders import claim, codes
from tests.concepts.scripts import concept, encodes

SETUP = """
model m = sequential(h: identity(), out: linear([[3, 1]]))
data file = table("rows.csv", input: [row.a, row.b])
data train = file where row.a <= 40
breakpoint units = neuron(module("h"), all)
sweep search on train {
  each units <- zero
  evaluate: output[0]
}
"""
PROBE = 'probe(module("h"), label: row.b == 1, on: train, penalty: 0.1)'
FITS = {
    "probe": PROBE,
    "top": "top(1, of: units, by: input_x_gradient, on: train)",
    "sweep": 'top(1, of: units, by: search.effect, rank: "lowest")',
}
# Test rows, and how many of them the fit has seen.
ROWS = {
    "held out": ("file where row.a > 40", 0),
    "held out and changed": ("(file where row.a > 40) with (a: row.a + 0.5)", 0),
    "overlapping": ("file where row.a > 39", 1),
    "changed": ("train with (a: row.a + 0.5)", 40),
    "written out again": ("rows(a: 1..40, b: [" + "1, 0, " * 20 + "], input: [row.a, row.b])", 40),
    "read with another input": ('table("rows.csv", input: [row.a + 0.5, row.b])', 40),
    "copied and changed": ('table("copy.csv", input: [row.a, row.b]) with (a: row.a + 0.5)', 40),
}


@pytest.fixture(autouse=True)
def files(write):
    for name in ("rows.csv", "copy.csv"):
        write("a,b\n" + "".join(f"{n},{n % 2}\n" for n in range(1, 81)), name)


def removal(subject, scope):
    return claim(
        f"{subject} necessary_for output[0]", scope, "replacement = zero, min_effect = 0.01"
    )


def leaks(result):
    return [int(f.message.split()[0]) for f in result.findings if f.code == "selected_on_test_rows"]


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("rows", ROWS)
def test_a_population_claim_needs_rows_that_its_fit_never_saw(run, fit, rows):
    data, seen = ROWS[rows]
    result = run(SETUP + removal(FITS[fit], f"population({data}, confidence: 95%)")).claims["c"]
    assert leaks(result) == [seen] * bool(seen)
    assert result.standing != "supported" or not seen


@pytest.mark.parametrize("rows", ROWS)
def test_so_does_a_probe_that_encodes(run, rows):
    data, seen = ROWS[rows]
    script = SETUP + concept(PROBE, "row.b == 1") + encodes(f"finite_sample({data})")
    assert run(script).claims["read"].standing == ("unsupported" if seen else "supported")


def test_a_fit_that_chooses_the_rows_counts_too(run):
    scope = f"population(train where activation({PROBE}) > -1000, confidence: 95%)"
    assert leaks(run(SETUP + removal("units", scope)).claims["c"]) == [40]


def test_a_claim_about_exactly_the_fitted_rows_stands_with_a_warning(run):
    result = run(SETUP + removal(FITS["sweep"], "finite_sample(train)")).claims["c"]
    assert result.standing == "supported"
    assert "explored_on_test_rows" in codes(result)
