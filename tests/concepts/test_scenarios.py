"""Rules are tested in the language, and `npml test` names those that never fire."""

import json

import pytest

import npm_lang

RULES = """
rule small "Too few rows." {
  finding(Claim, "small", "blocking") if rows(Claim, N) and N < 10
}

rule huge "Too many rows." {
  finding(Claim, "huge", "qualifying") if rows(Claim, N) and N > 1000
}
"""


def scenario(*lines):
    return 'scenario s "A statement." {\n' + "\n".join(lines) + "\n}\n"


SMALL = scenario('rows("c", 3)', 'derives: finding("c", "small", _)')


def test_a_rule_that_never_fires_is_named(npml, write):
    script = write(RULES + SMALL)
    result = npml("test", script)
    (idle,) = [line for line in result.stdout.splitlines() if "never fired" in line]
    assert idle.endswith("study.npm:7  huge")
    assert result.exit_code == 0
    assert len(json.loads(npml("test", script, "--format", "json").stdout)["never_fired"]) == 1


def test_a_shared_rule_needs_to_fire_in_one_script_only(npml, write):
    write(RULES, "team.npm")
    huge = scenario('rows("c", 5000)', 'derives: finding("c", "huge", _)')
    scripts = [write(f'use "./team.npm"\n{s}', f"s{n}.npm") for n, s in enumerate((SMALL, huge))]
    assert "never fired" in npml("test", scripts[0]).stdout
    assert "never fired" not in npml("test", *scripts).stdout


@pytest.mark.parametrize(
    ("check", "passed"),
    [
        ('derives: finding("c", "small", "blocking")', True),
        ('derives: finding("c", "huge", _)', False),
        ('never: finding("c", "huge", _)', True),
        ("never: finding(_, _, _)", False),
    ],
)
def test_a_scenario_passes_or_fails(run, check, passed):
    assert run(RULES + scenario('rows("c", 3)', check)).passed == passed


@pytest.mark.parametrize(
    ("check", "code"),
    [
        ('never: finding("cc", "small", _)', "unknown-value"),
        ('never: finding("c", "smal", _)', "unknown-value"),
        ('never: standing("c", "suported")', "unknown-value"),
        ('never: findings("c", _, _)', "unknown-predicate"),
        ('never: finding("c", "small")', "argument-count"),
        ('never: finding(Claim, "small", _)', "bad-condition"),
        ("", "missing-key"),
    ],
)
def test_a_check_that_could_not_fail_is_an_error(write, check, code):
    found = npm_lang.check(write(RULES + scenario('rows("c", 3)', check)))
    assert [diagnostic.code for diagnostic in found] == [code]


def test_supplied_facts_never_reach_the_audit(run):
    script = 'concept k "A label." {\nfeature: input\nlabel: row.y == 1\n}\n'
    script += scenario('validated("k")', 'derives: status("k", "validated_concept")')
    report = run(script)
    assert report.passed
    assert report.concepts["k"].status == "proposed_concept"
