"""Findings that take two scripts: one that ran, and a later one that is only audited."""

import pytest

import npm_lang
from tests.audit.adders import adder, claim, codes
from tests.concepts.scripts import concept, encodes

MODEL = adder([3, 1, 2], [[n, 1, 1] for n in range(1, 21)])


def removal(scope="finite_sample(d)", subject="u(0)"):
    return claim(f"{subject} necessary_for y", scope, "replacement = zero, min_effect = 1")


def selection(pool):
    return removal(subject=f"top(1, of: u({pool}), by: input_x_gradient)")


READOUT = concept("u(0)", "row.x[0] > 10") + encodes()
CREDIT = claim("y attributed_to u(0)", "instance(d)", "method = gradient, min_effect = 1", name="a")


@pytest.mark.parametrize(
    ("ran", "audited", "code", "standing"),
    [
        (removal("finite_sample(take(d, 5))"), removal(), "narrower_estimand", "unsupported"),
        (removal("instance(take(d, 5))"), removal("instance(d)"), "sample_out_of_scope", None),
        (removal(), removal("finite_sample(take(d, 5))"), "dataset_out_of_scope", None),
        (selection("0..1"), selection("all"), "eligibility_mismatch", None),
        (READOUT, READOUT + removal(), "decodability_is_not_use", "unsupported"),
        (CREDIT, CREDIT + removal(), "attribution_is_not_intervention", "unsupported"),
    ],
    ids=["narrower", "sample", "dataset", "pool", "readout", "attribution"],
)
def test_other_evidence_never_stands_in(write, ran, audited, code, standing):
    npm_lang.run(write(MODEL + ran))
    path = write(MODEL + audited)
    result = npm_lang.audit(path).claims["c"]
    assert code in codes(result)
    assert result.standing == (standing or "not_evaluated")
    assert npm_lang.run(path).claims["c"].standing == "supported"
