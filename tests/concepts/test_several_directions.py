"""Directions that share a site, and controls that are matched to a restoration."""

import pytest

import npm_lang

NET = """
model m = sequential(h: identity, out: linear([[1, 2, 3, 4]]))
data d = rows(x: [[1, 1, 8, 9]], input: row.x)
breakpoint h = module("h")
breakpoint slanted = [direction(h, [1, 0, 0, 0]), direction(h, [1, 1, 0, 0])]
"""


def test_each_direction_keeps_its_own_cell(run):
    report = run(NET + "sweep s on d {\n each slanted <- zero\n evaluate: output[0]\n}")
    assert [cell.effect for cell in report.results["s"].cells.values()] == pytest.approx([-1, -3])


def test_one_edit_cannot_write_along_slanted_directions(run):
    with pytest.raises(npm_lang.ScriptError, match="right angles"):
        run(NET + "intervene i on d {\n slanted <- zero\n evaluate: output[0]\n}")


def test_a_restored_unit_is_matched_by_how_far_the_corruption_moved_it(run):
    # Units 2 and 3 are the large half. Of these, unit 3 gives back more: 36 against 24.
    report = run(
        NET
        + """
        claim c "Unit 2 restores the output." {
          neuron(h, 2) restores output[0]
          scope: instance(d)
          primary: corruption = [input <- zero], min_effect = 1,
            control = random_units(
              from: neuron(h, all), draws: 9, seed: 0, alpha: 50%, match: magnitude, strata: 2,
            )
        }
        """
    )
    (control,) = report.claims["c"].primary.controls
    assert (control.draws, control.as_good) == (1, 1)
