"""How far up the ladder real evidence takes a concept."""

import numpy as np
import pytest

from tests.audit.adders import adder, claim, control
from tests.concepts.scripts import SHUFFLED, concept, encodes

INPUTS = np.random.default_rng(0).normal(size=(40, 4)).round(3)
OTHERS = control(3, "25%")
BOTH = f"[{OTHERS}, {SHUFFLED}]"
USE = f"replacement = constant(-5), min_effect = 1, control = {OTHERS}"
SCRIPT = (
    adder([3, 1, 1, 0], INPUTS.tolist())
    + concept("u(0)", "row.x[0] > 0")
    + encodes(control=BOTH)
    + claim("replacing k.feature decreases y", "finite_sample(d)", USE, name="edit")
)


def changed(old, new):
    assert old in SCRIPT
    return SCRIPT.replace(old, new)


def test_a_feature_that_is_decoded_and_used_is_validated(run):
    assert run(SCRIPT).concepts["k"].status == "validated_concept"


def test_the_use_may_be_a_rise(run):
    script = changed("decreases", "increases").replace("constant(-5)", "constant(5)")
    assert run(script).concepts["k"].status == "validated_concept"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param(BOTH, OTHERS, id="no shuffled labels"),
        pytest.param(BOTH, SHUFFLED, id="no other features"),
        pytest.param(f"{BOTH}\n", f"{BOTH}\nprimary: control = {SHUFFLED}\n", id="a lax primary"),
        pytest.param("row.x[0] > 0", "row.x[1] > 0", id="another unit's label"),
        pytest.param(f"= 1, control = {OTHERS}", "= 1", id="uncontrolled use"),
        pytest.param("[3, 1, 1, 0]", "[0, 1, 1, 3]", id="unused"),
        pytest.param("[3, 1, 1, 0]", "[3, 9, 9, 9]", id="used less than others"),
        pytest.param("replacing k.feature", "replacing u(0..1)", id="use of more units"),
        pytest.param("k.feature encodes", "u(1) encodes", id="decoding of another unit"),
        pytest.param("replacement = constant(-5)", "method = gradient", id="only attributed"),
        pytest.param("replacing k.feature decreases", "k.feature necessary_for", id="no use claim"),
    ],
)
def test_each_missing_requirement_keeps_it_proposed(run, old, new):
    assert run(changed(old, new)).concepts["k"].status == "proposed_concept"


def test_evidence_for_one_label_validates_no_other_on_the_same_feature(run):
    concepts = run(SCRIPT + concept("u(0)", "row.x[1] > 0").replace("k ", "twin ", 1)).concepts
    assert [concepts[name].status for name in ("k", "twin")] == [
        "validated_concept",
        "proposed_concept",
    ]


def test_a_label_that_a_model_wrote_stays_generated(run):
    report = run(changed("label:", 'generated_by: "a model"\nlabel:'))
    assert {result.standing for result in report.claims.values()} == {"supported"}
    assert report.concepts["k"].status == "generated"


def test_a_feature_without_a_label_is_unlabeled(run):
    script = adder([1], [[1]]) + 'concept k "A unit." {\nfeature: u(0)\n}\n'
    assert run(script).concepts["k"].status == "unlabeled_feature"


def test_a_team_s_blocking_finding_keeps_it_proposed(run):
    rule = 'rule frozen "Not yet." {\nfinding(Concept, "frozen", "blocking") if concept(Concept)\n}'
    assert run(SCRIPT + rule).concepts["k"].status == "proposed_concept"


def unused_feature(target, more=""):
    """Unit 3 can be decoded, and no path leads from it to the output."""
    script = changed("h: identity(),", "h: identity(), late: identity(),")
    script = script.replace("feature: u(0)", "feature: u(3)").replace("x[0] > 0", "x[3] > 0")
    return script.replace("decreases y", f"decreases {target}").replace(USE, USE + more)


def test_a_path_that_another_edit_opens_is_no_use(run):
    # Projecting out this direction leaves in unit 0 a fifth of itself, and two fifths of unit 3.
    given = ', given = [direction(module("late"), [2, 0, 0, -1]) <- zero]'
    report = run(unused_feature("y", given).replace("[3, 1, 1, 0]", "[3, 0, 0, 0]"))
    assert {result.standing for result in report.claims.values()} == {"supported"}
    assert report.concepts["k"].status == "proposed_concept"


@pytest.mark.parametrize("site", ["h", "late"])
def test_moving_an_activation_is_no_use(run, site):
    report = run(unused_feature(f'activation(neuron(module("{site}"), 3))'))
    assert {result.standing for result in report.claims.values()} == {"supported"}
    assert report.concepts["k"].status == "proposed_concept"
