"""Stored evidence serves the measurement that it came from, and no other."""

import pytest
import torch
from attrs import evolve
from torch import nn

import npm_lang
from npm_lang.evidence.store import Store
from tests.audit.adders import adder, claim, codes, control

ROLE = "replacement = mean(over: other), min_effect = 1"
OTHER = "data other = rows(x: [[0, 0, 0], [-2, 0, 0]], input: row.x)\n"
SCRIPT = (
    adder([3, 1, 1], [[2, 1, 1], [4, 1, 1]])
    + OTHER
    + claim("u(0) necessary_for y", "finite_sample(d)", f"{ROLE}, control = {control(2, '50%')}")
)


@pytest.fixture
def path(write):
    path = write(SCRIPT)
    assert npm_lang.run(path).claims["c"].standing == "supported"
    return path


def files(path):
    return {file: file.read_bytes() for file in path.with_suffix(".evidence").rglob("*.json")}


def passes_of_a_run(path):
    done = [0]
    npm_lang.run(path, progress=lambda count, _: done.append(count))
    return done[-1]


def test_a_rerun_measures_nothing_and_changes_no_byte(path):
    before = files(path)
    assert passes_of_a_run(path) == 0
    assert files(path) == before


def test_names_layout_and_thresholds_need_no_new_evidence(path, write):
    write("# A note.\n" + SCRIPT.replace("other", "rest").replace("effect = 1", "effect = 99"))
    assert npm_lang.audit(path).claims["c"].standing == "contradicted"


def test_an_added_claim_measures_only_itself(path, write):
    before = files(path)
    write(SCRIPT + claim("u([1, 2]) necessary_for y", "instance(d)", ROLE, name="added"))
    assert passes_of_a_run(path) == 2  # one edited run of two rows
    after = files(path)
    assert {file.name for file, _ in before.items() - after.items()} == {"report.json"}
    assert len(after) == len(before) + 1


@pytest.mark.parametrize(
    ("old", "new", "finding", "effect"),
    [
        ("[[3, 1, 1]]", "[[5, 1, 1]]", "other_checkpoint", -20),
        ("identity()", "relu()", "other_checkpoint", -9),
        ("[4, 1, 1]", "[6, 1, 1]", "dataset_out_of_scope", -15),
        ("finite_sample(d)", "finite_sample(take(d, 1))", "dataset_out_of_scope", -9),
        ("[-2, 0, 0]", "[-4, 0, 0]", "dataset_out_of_scope", -15),
        ("mean(over: other)", "counterfactual(other)", None, -12),
        ("target y = output[0]", "target y = 2 * output[0]", None, -24),
        ("u(0) necessary", "u([0, 1]) necessary", None, -13),
        ('neuron(module("h"), i)', "neuron(input, i)", None, -12),
        ("primary:", "primary: given = [u(1) <- zero],", None, -12),
    ],
)
def test_a_change_needs_new_evidence(path, write, old, new, finding, effect):
    write(SCRIPT.replace(old, new))
    result = npm_lang.audit(path).claims["c"]
    assert result.standing == "not_evaluated"
    assert codes(result) == {"configuration_untested", "not_registered", finding} - {None}
    assert npm_lang.run(path).claims["c"].primary.effect == effect


def test_a_changed_data_file_needs_new_evidence(write):
    script = adder([1], [[0]]) + 'data file = table("x.csv", input: [row.x])\n'
    script += claim("u(0) necessary_for y", "instance(file)", "replacement = zero, min_effect = 1")
    path = write(script)
    write("x\n2\n", "x.csv")
    assert npm_lang.run(path).claims["c"].standing == "supported"
    write("x\n0.5\n", "x.csv")
    assert npm_lang.audit(path).claims["c"].standing == "not_evaluated"


def test_a_control_with_unmeasured_draws_is_not_beaten(path, write):
    write(SCRIPT.replace("from: units", "from: neuron(input, all)"))
    result = npm_lang.audit(path).claims["c"]
    assert result.standing == "inconclusive"
    assert "configuration_untested" in codes(result)


@pytest.mark.parametrize(("shift", "standing"), [(0.001, "supported"), (12, "mixed")])
def test_records_from_two_machines_are_mixed_only_if_they_decide_differently(path, shift, standing):
    store = Store(path.with_suffix(".evidence"))
    for record in [record for records in store.by_key.values() for record in records.values()]:
        moved = shift if record.status == "interventional" else 0
        cells = {name: evolve(c, values=c.values + moved) for name, c in record.cells.items()}
        environment = evolve(record.environment, device="another")
        store.add(evolve(record, cells=cells, environment=environment))
    result = npm_lang.audit(path).claims["c"]
    assert result.standing == standing
    assert ("records_disagree" in codes(result)) == (standing == "mixed")
    assert npm_lang.why(path, "c").standing == standing


def test_evidence_from_a_live_model_says_so_until_the_script_s_own_runs(path):
    live = nn.Sequential()
    live.h, live.out = nn.Identity(), nn.Linear(3, 1, bias=False)
    live.out.weight.data = torch.tensor([[10.0, 1, 1]])
    for report in (npm_lang.run(path, model=live), npm_lang.audit(path)):
        assert report.claims["c"].primary.effect == -40
        assert "live_model" in codes(report.claims["c"])
    own = npm_lang.run(path).claims["c"]
    assert own.primary.effect == -12
    assert "live_model" not in codes(own)
