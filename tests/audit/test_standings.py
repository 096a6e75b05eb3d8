"""From outcomes to standings, through whole scripts, and `why` for each standing."""

import pytest

import npm_lang
from npm_lang.diagnostics import ScriptError
from tests.audit.adders import adder, claim

SUPPORTS = "replacement = zero, min_effect = 1"
# On a row whose unit is 2.
CONTRADICTS, IDLE = "replacement = constant(5)", "replacement = constant(2)"
BLOCK = 'rule veto "No." { finding(Claim, "veto", "blocking") if claim(Claim) }\n'


def necessity(inputs, *roles, scope="instance(d)"):
    return adder([1], [[x] for x in inputs]) + claim("u(0) necessary_for y", scope, *roles)


@pytest.mark.parametrize(
    ("roles", "standing", "when_blocked"),
    [
        ([SUPPORTS, "primary: min_effect = 2"], "supported", "unsupported"),
        ([SUPPORTS, f"primary: {CONTRADICTS}"], "assumption_sensitive", "assumption_sensitive"),
        ([SUPPORTS, f"primary: {IDLE}"], "inconclusive", "unsupported"),
        ([f"{CONTRADICTS}, min_effect = 1", f"primary: {IDLE}"], "contradicted", "contradicted"),
        ([SUPPORTS, f"alternative: {CONTRADICTS}"], "supported", "unsupported"),
        ([SUPPORTS, f"stress_test: {IDLE}"], "supported", "unsupported"),
        ([f"{IDLE}, min_effect = 1", f"alternative: {SUPPORTS}"], "inconclusive", "unsupported"),
    ],
)
def test_only_primaries_vote_and_a_rule_only_lowers(run, roles, standing, when_blocked):
    script = necessity([2], *roles)
    assert run(script).claims["c"].standing == standing
    assert run(script + BLOCK).claims["c"].standing == when_blocked


def test_disagreeing_primaries_name_the_axes_that_differ(run):
    findings = run(necessity([2], SUPPORTS, f"primary: {CONTRADICTS}")).claims["c"].findings
    (message,) = (f.message for f in findings if f.code == "primaries_disagree")
    assert message.endswith("differ in: replacement.")


@pytest.mark.parametrize(
    ("inputs", "share", "standing"),
    [
        # A row of 2 is supported, one of 0.5 contradicted and one of 0 inconclusive.
        ([2, 2, 0.5], None, "mixed"),
        ([2, 2, 0], None, "inconclusive"),
        ([0.5, 0], None, "contradicted"),
        ([2] * 7 + [0.5] * 3, "70%", "supported"),
        ([2] * 7 + [0.5] * 3, "70.1%", "contradicted"),
        ([2] * 6 + [0] + [0.5] * 3, "70%", "inconclusive"),
        ([2] + [0] * 9, "70%", "inconclusive"),
        ([2, 2], "100%", "supported"),
    ],
)
def test_rows_add_up_to_the_claim(run, inputs, share, standing):
    scope = f"instance(d, at_least: {share})" if share else "instance(d)"
    result = run(necessity(inputs, SUPPORTS, scope=scope)).claims["c"]
    assert result.standing == standing
    assert result.counterexamples == [row for row, x in enumerate(inputs) if x == 0.5]
    assert result.distribution["supported"] == inputs.count(2)


@pytest.mark.parametrize(
    "head",
    [
        'standing(Claim, "supported")',
        'case_standing(Claim, 0, "supported")',
        'outcome("c.primary", 0, "supports")',
        "at_least(Claim, 0)",
        'score("c.primary row 0", "all", 9, 1, 0)',
    ],
)
def test_a_script_cannot_derive_the_audit_s_facts(run, head):
    with pytest.raises(ScriptError) as failure:
        run(necessity([0.5], SUPPORTS) + f'rule lift "Up." {{ {head} if claim(Claim) }}')
    assert failure.value.diagnostics[0].code == "forbidden-head"


def test_a_helper_named_like_the_prelude_s_raises_nothing(run):
    rule = """rule lift "Up." {
  decides(Trial, "supports") if trial(_, _, _, Trial)
  finding(Claim, "lifted", "informational") if trial(Claim, _, _, Trial) and decides(Trial, _)
}"""
    result = run(necessity([0], SUPPORTS) + rule).claims["c"]
    assert result.standing == "inconclusive"
    assert "lifted" in [finding.code for finding in result.findings]


def steps(step):
    yield step
    for premise in step.premises:
        yield from steps(premise)


@pytest.mark.parametrize(
    ("script", "standing", "cause"),
    [
        (necessity([2], SUPPORTS), "supported", None),
        (necessity([0.5], SUPPORTS), "contradicted", "supports"),
        (necessity([2, 0.5], SUPPORTS), "mixed", "supports"),
        (necessity([0], SUPPORTS), "inconclusive", "supports"),
        (necessity([2], SUPPORTS, f"primary: {CONTRADICTS}"), "assumption_sensitive", "dissent"),
        (necessity([2], SUPPORTS) + BLOCK, "unsupported", "veto"),
        (necessity([2], SUPPORTS), "not_evaluated", "supports"),
        (necessity([2, 0.5], SUPPORTS, scope="instance(d, at_least: 50%)"), "supported", None),
        (necessity([2], SUPPORTS, scope="finite_sample(d)"), "supported", None),
    ],
    ids=lambda value: value if value and "\n" not in value else "",
)
def test_why_proves_every_standing(write, npml, script, standing, cause):
    path = write(script)
    if standing != "not_evaluated":
        npm_lang.run(path)
    found = npm_lang.why(path, "c")
    assert found.proof.text == f'standing("c", "{standing}")'
    if cause is None:
        assert found.not_supported is None
    else:
        assert any(cause in step.text for step in steps(found.not_supported))
    stored = {file.stem for file in path.with_suffix(".evidence").glob("records/*")}
    shown = [found.proof, *filter(None, [found.not_supported])]
    assert {record for top in shown for step in steps(top) for record in step.records} <= stored
    assert f"Why it is {standing}" in npml("why", path, "c").output


def test_why_follows_one_row_down_to_its_records(write):
    path = write(necessity([2, 0.5], SUPPORTS))
    npm_lang.run(path)
    found = npm_lang.why(path, "c", row=1)
    assert found.standing == "contradicted"
    (score,) = (step for step in steps(found.proof) if step.text.startswith("score("))
    assert score.text.startswith('score("c.primary row 1", "all", 0.5, 1')
    assert len(score.records) == 2  # the unedited run, and the edited one
