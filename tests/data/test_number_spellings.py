"""Cells that differ as text and are equal as numbers are never compared or grouped by a guess."""

import pytest

import npm_lang

DATA = """
model m = linear([[1]])
data d = table("d.csv", input: [row.x])
"""


@pytest.fixture(autouse=True)
def cells(write):
    write("x,label,guess\n1,1,1.0\n5,1.0,1.0\n7,0,0\n", "d.csv")


def edit(data="d", replacement="zero"):
    return f"{DATA}intervene i on {data} {{\n input <- {replacement}\n evaluate: output[0]\n}}"


@pytest.mark.parametrize(
    "script",
    [
        edit("d where row.label == row.guess"),
        edit("d where row.label != row.guess"),
        edit(replacement="mean(over: d, by: row.label)"),
        edit("nearest(to: d, in: d, same: row.label)"),
        DATA
        + """claim c "x matters." {
          input necessary_for output[0]
          scope: population(d, confidence: 95%, cluster: row.label)
          primary: replacement = zero, min_effect = 1
        }""",
    ],
)
def test_two_spellings_of_one_number_are_an_error(script, run):
    with pytest.raises(npm_lang.ScriptError, match=r'"1" and "1\.0" differ as text'):
        run(script)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [("row.label + 0 == row.guess", 3), ('"{label}" == row.guess', 2), ('row.label == "1"', 1)],
)
def test_a_script_can_say_which_it_means(condition, rows, run):
    assert run(edit(f"d where {condition}")).results["i"].rows == rows


@pytest.mark.parametrize(("key", "means"), [("row.label + 0", [3, 3, 7]), ('"{label}"', [1, 5, 7])])
def test_a_grouping_can_say_which_it_means(key, means, run):
    assert run(edit(replacement=f"mean(over: d, by: {key})")).results["i"].values == means
