"""Breakpoints as sets of cells, and the sets that a control draws."""

import itertools

import pytest

from npm_lang.diagnostics import ScriptError
from npm_lang.evidence.store import Store
from tests.audit.adders import adder, claim, control

# Each of the six numbers at `h` is another digit, so the output shows which were zeroed.
GRID = """
model m = sequential(h: embed([[1, 2], [3, 4], [5, 6]]), out: identity())
data d = rows(ids: [[0, 1, 2]], input: row.ids)
breakpoint h = module("h")
define n(i) = neuron(h, i)
"""


@pytest.mark.parametrize(
    ("place", "cells", "units"),
    [
        ("h", {1, 2, 3, 4, 5, 6}, 1),
        ("h at last", {5, 6}, 1),
        ("n(all) at [0, 2]", {1, 2, 5, 6}, 2),
        ("n(-1)", {2, 4, 6}, 1),
        ("[n(0), n(0), n([0, -2])]", {1, 3, 5}, 1),
        ("[n(0) at first, n(0) at last]", {1, 5}, 1),
        ("[n(0) at 0, n(1) at 1]", {1, 4}, 2),
        ("n(all) except n(0)", {2, 4, 6}, 1),
        ("n(all) except (n(0) at last)", {1, 2, 3, 4, 6}, 2),
        ("(n(all) at last) except n(0)", {6}, 1),
        ("(n(all) except (n(0) at last)) at last", {6}, 1),
        ("h except token(n(1), 1)", {1, 2, 3, 5, 6}, 1),
        ("(h at [0, 1]) at [1, 2]", {3, 4}, 1),
        ("h at (all except first)", {3, 4, 5, 6}, 1),
        ("token(h, all)", {1, 2, 3, 4, 5, 6}, 3),
        ("token(n(all), 1..2)", {3, 4, 5, 6}, 4),
        ("token(h, all) except (h at first + 1)", {1, 2, 5, 6}, 2),
        ("chunk(h, 1, of: 2) at -2", {4}, 1),
    ],
)
def test_cells_and_units_of_a_breakpoint(run, place, cells, units):
    results = run(
        GRID
        + f"intervene whole on d {{\n{place} <- zero\nevaluate: output\n}}\n"
        + f"sweep apart on d {{\neach {place} <- zero\nevaluate: output\n}}"
    ).results
    assert {-x for token in results["whole"].effect for x in token} - {0} == cells
    assert len(results["apart"].cells) == units


@pytest.mark.parametrize("place", ["h except n(all)", "(h at first) at last"])
def test_an_empty_breakpoint_is_refused(run, place):
    with pytest.raises(ScriptError) as failure:
        run(GRID + f"intervene e on d {{\n{place} <- zero\nevaluate: output\n}}")
    assert failure.value.diagnostics[0].code == "empty-breakpoint"


def test_the_later_of_two_overlapping_edits_wins(run):
    edits = "n(0) <- constant(8)\nh at last <- constant(9)"
    result = run(GRID + f"intervene e on d {{\n{edits}\nevaluate: output\n}}").results["e"]
    assert result.value == [[8, 2], [8, 4], [9, 9]]


def test_drawn_units_take_over_the_subject_s_positions(run):
    # Neuron 1 would do more than the subject if it were zeroed at every token.
    target = "output[2][0] + output[0][1] + output[1][1]"
    settings = f"replacement = zero, min_effect = 1, control = {control(1, '50%', 'n(all)')}"
    script = GRID + claim(f"n(0) at last necessary_for {target}", "instance(d)", settings)
    assert run(script).claims["c"].primary.controls[0].as_good == 0


@pytest.fixture
def zeroed_sets(run, tmp_path):
    """Unit i adds 2 ** i to the output, so each stored value names the set that was zeroed."""
    folders = (tmp_path / f"draws{number}" for number in itertools.count())

    def zeroed_sets(subject, pool="units", seed=0, extra=(1, 2)):
        model = adder([2**i for i in range(10)] + [0], [[1] * 10 + [x] for x in extra])
        settings = f"replacement = zero, min_effect = 1, control = {control(19, '5%', pool, seed)}"
        script = model + claim(f"{subject} necessary_for y", "finite_sample(d)", settings)
        run(script, evidence=(folder := next(folders)))
        records = [r for found in Store(folder).by_key.values() for r in found.values()]
        cells = [c for r in records if r.status == "interventional" for c in r.cells.values()]
        assert all(cell.values.min() == cell.values.max() for cell in cells)
        return sorted(1023 - int(cell.values[0, 0]) for cell in cells)

    return zeroed_sets


def test_draws_are_distinct_sets_of_the_subject_s_size_from_the_pool(zeroed_sets):
    sets = zeroed_sets("u([0, 1, 2])", "u(0..7)")
    assert len(set(sets)) == 1 + 19
    assert all(bits.bit_count() == 3 and bits < 2**8 for bits in sets)


def test_draws_depend_on_the_seed_and_not_on_how_units_or_rows_are_listed(zeroed_sets):
    sets = zeroed_sets("u([0, 1, 2])", "u(0..9)")
    assert sets == zeroed_sets("u([2, 0, 1])", "[u(5..9), u(0..6)]", extra=(2, 1))
    assert sets != zeroed_sets("u([0, 1, 2])", "u(0..9)", seed=1)


def resampled(run, inputs, draws):
    replacement = f"resample(from: d, draws: {draws}, seed: 3)"
    experiment = f"intervene e on d {{\nu(0) <- {replacement}\nevaluate: y\n}}"
    return run(adder([1], [[x] for x in inputs]) + experiment).results["e"].values


def test_resampling_never_takes_the_row_itself_or_its_twin(run):
    assert resampled(run, [1, 1, 1, 5], 7) == [5, 5, 5, 1]


def test_resampling_does_not_depend_on_the_order_of_rows(run):
    inputs = [2**i for i in range(12)]
    assert resampled(run, inputs, 2) == resampled(run, inputs[::-1], 2)[::-1]


def test_resampling_needs_another_row(run):
    with pytest.raises(ScriptError) as failure:
        resampled(run, [1, 1], 1)
    assert failure.value.diagnostics[0].code == "no-donor"


@pytest.mark.parametrize("traced", ["h at last", "h", "[h at first, h at last]"])
def test_an_expectation_cannot_read_one_position_under_the_name_of_another(run, traced):
    with pytest.raises(ScriptError) as failure:
        run(GRID + f"trace t on d {{ at: {traced} }}\nexpect t[h at first] != [[0, 0]]")
    assert failure.value.diagnostics[0].code == "unknown-cell"
