"""`why` lays out each kind of evidence, and proves the standing."""

import io
import json

import pytest
from rich.console import Console

import npm_lang
from npm_lang.report.explanation import explanation
from tests.audit.adders import adder, claim, control
from tests.concepts.scripts import concept, encodes

# Unit 0 gives 3 and 6, of sums of 5 and 8.
OTHERS = f"control = {control(2, '50%')}"
EDITS = {
    "necessary": ("u(0) necessary_for y", f"replacement = zero, min_effect = 4, {OTHERS}"),
    "sufficient": ("u(0) sufficient_for y", "within = units, replacement = zero, max_effect = 2"),
    "restores": ("u(0) restores y", "corruption = [units <- zero], min_effect = 50%"),
    "increases": ("replacing u(0) increases y", "replacement = constant(4), min_effect = 1"),
    "decreases": ("replacing u(0) decreases 2 * y", "replacement = zero, min_effect = 1"),
    "credited": ("y attributed_to u(0)", "method = input_x_gradient, min_effect = 1"),
}
LAX = "alternative: min_effect = 1"
SCRIPT = (
    adder([3, 1, 1], [[1, 1, 1], [2, 1, 1]])
    + "".join(
        claim(sentence, "instance(d)", settings, *[LAX] * (name == "necessary"), name=name)
        for name, (sentence, settings) in EDITS.items()
    )
    + concept("u(0)", "row.x[0] > 1")
    + encodes(control=control(2, "50%"))
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("why") / "study.npm"
    path.write_text(SCRIPT, encoding="utf-8")
    npm_lang.run(path)
    return path


def numbers(section):
    return {exhibit.source.removesuffix(".primary"): exhibit.numbers for exhibit in section}


def steps(step):
    yield step
    for premise in step.premises:
        yield from steps(premise)


def shown(found):
    console = Console(file=io.StringIO(), width=100)
    for part in explanation(found):
        console.print(part)
    return console.file.getvalue()


@pytest.mark.parametrize(("row", "part"), [(0, 3), (1, 6), (None, 4.5)])
def test_each_kind_of_evidence_keeps_its_own_numbers(path, row, part):
    found = npm_lang.why(path, "necessary", row=row).exhibits
    whole = part + 2
    assert numbers(found.measurements) == {
        "necessary": {"baseline": whole},
        "decreases": {"baseline": 2 * whole},
        "read": {"auroc": 1},
    }
    assert numbers(found.attributions) == {"credited": {"absolute sum": part}}
    assert numbers(found.interventions) == {
        "necessary": {"value": 2, "effect": -part},
        "necessary.alternative": {"value": 2, "effect": -part},
        "sufficient": {"value": part, "effect": -2},
        "restores": {"reference": 0, "value": part, "effect": part},
        "increases": {"value": 14, "effect": 14 - whole},
        "decreases": {"value": 4, "effect": -2 * part},
    }
    assert numbers(found.controls)["necessary"] == {"draws": 2, "as good": 0, "alpha": 0.5}
    assert [(e.source, e.status) for e in found.concepts] == [("k", "proposed_concept")]


def test_a_row_s_view_marks_what_is_not_about_that_row(path):
    found = npm_lang.why(path, "necessary", row=0).exhibits
    assert {e.source for e in found.controls if "over all rows" in e.what} == {"read.primary"}


def test_an_intervention_names_its_target(path):
    found = npm_lang.why(path, "necessary").exhibits.interventions
    assert "decreases 2 * output[0], replacement = zero" in {exhibit.what for exhibit in found}


def test_the_profile_counts_outcomes_by_role_and_axis(path):
    strict, lax = {"contradicts": 1, "supports": 1}, {"supports": 2}
    assert npm_lang.why(path, "necessary").claim.profile == {
        "role": {"primary": strict, "alternative": lax},
        "min_effect": {"4": strict, "1": lax},
    }


def test_a_failed_row_names_the_comparison_that_failed(path):
    found = npm_lang.why(path, "necessary", row=0)
    *_, last = steps(found.not_supported)
    assert (found.standing, last.reason) == ("contradicted", "this is false")
    assert last.text.startswith("3 >= 4 - ")


@pytest.mark.parametrize(
    ("name", "row"), [*((name, row) for name in EDITS for row in (None, 1)), ("read", None)]
)
def test_every_relation_is_proved_from_stored_records_within_100_columns(npml, path, name, row):
    found = npm_lang.why(path, name, row=row)
    assert found.standing == ("mixed" if (name, row) == ("necessary", None) else "supported")
    records = {record for step in steps(found.proof) for record in step.records}
    stored = "".join(map(str, path.with_suffix(".evidence").rglob("*")))
    assert records
    assert all(record in stored for record in records)
    text = shown(found)
    titles = [
        "Measurements",
        "Attributions",
        "Interventions",
        "Controls",
        "Concepts",
        "Sensitivity",
    ]
    starts = [text.index(f"\n{title}") for title in [*titles, "Why ", "Not evaluated"]]
    assert starts == sorted(starts)
    assert all(step.text in text for step in steps(found.proof) if len(step.text) < 70)
    assert "…" not in text
    result = npml("why", path, name, *["--row", row] * (row is not None), "--format", "json")
    assert json.loads(result.stdout)["standing"] == found.standing


def test_what_was_not_evaluated_is_listed(write):
    sentence, settings = EDITS["decreases"]
    path = write(adder([3], [[1]]) + claim(sentence, "finite_sample(d)", settings))
    before = npm_lang.why(path, "c")
    assert "c.primary has no stored evidence" in shown(before)
    npm_lang.run(path)
    omissions = npm_lang.why(path, "c").exhibits.not_evaluated
    assert [" ".join(text.split()[:2]) for text in omissions] == [
        "no attribution",
        "no control",
        "no other",
        "nothing was",
    ]


def test_a_selection_shows_the_scores_that_chose_it(write):
    sentence = "top(1, of: units, by: input_x_gradient) necessary_for y"
    model = adder([3, 1], [[1, 5], [2, 1]])
    path = write(model + claim(sentence, "instance(d)", "replacement = zero, min_effect = 1"))
    npm_lang.run(path)
    (ranking,) = npm_lang.why(path, "c", row=0).exhibits.attributions
    assert list(ranking.numbers.values()) == [5, 3]
