"""Curves, stability and agreement beyond their specs, and all attribution as stored evidence."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import npm_lang
from npm_lang.report.as_json import plain
from tests.attribution import subjects
from tests.attribution.subjects import TEXTS, attribution, claim, weighted_sum

SPECS = Path(__file__).parents[2] / "specs" / "attribution"
TOY = weighted_sum([1, 1, 1, 1], [[8, 4, 2, 1], [1, 2, 8, 4]]) + "target t = output[0]\n"
CLAIMS = claim(
    "top(1, of: units, by: integrated_gradients(baseline: zero, steps: 2)) necessary_for t",
    "replacement = zero, min_effect = 50%, control = ["
    "random_units(from: units, draws: 3, seed: 0, alpha: 50%, match: magnitude, strata: 2),"
    " random_weights(draws: 1, seed: 0, alpha: 50%)]",
) + claim(
    "t attributed_to top(1, of: units, by: gradient, on: d)",
    'method = captum("InputXGradient"), min_effect = 1',
    name="other",
)


def experiment(kind, lines, of="units", by="input_x_gradient", data="d"):
    return f"{kind} {kind}_of on {data} {{\nof: {of}\nby: {by}\n{lines}\nevaluate: t\n}}\n"


def curve(sizes, draws=0, **options):
    lines = f"sizes: {sizes}\nreplacement: zero\ndraws: {draws}\nseed: 0"
    return experiment("curve", lines, **options)


DIAGNOSES = (
    attribution("units", "gradient")
    + curve("[1, 50%]", draws=3)
    + experiment("stability", "k: 1\nunder: d with (x: [1, 1, 1, 9])")
    + experiment("agreement", "k: 1\nagainst: gradient")
)


def test_random_orders_that_tie_count_against_the_ranking(run):
    found = run(weighted_sum([1, 1], [[3, 3]]) + "target t = output[0]\n" + curve("[1, 2]", 4))
    removal = found.results["curve_of"].removal
    assert (removal.random_values, removal.random_area, removal.p_value) == ([3, 0], -4.5, 1)


def test_a_curve_ranked_by_a_sweep(run):
    sweep = "sweep s on d {\neach units <- zero\nevaluate: -t\n}\n"
    # The mean contributions are 4.5, 3, 5 and 2.5.
    found = run(TOY + sweep + curve("[1, 2]", by="s.effect")).results["curve_of"]
    assert found.removal.values == [10, 5.5]


def test_a_rows_random_orders_ignore_other_rows(run):
    reader = subjects.reader("distilbert")

    def total(data):
        script = reader.script + curve("[2]", 2, of="token(head(0, all), all)", data=data)
        found = run(script, **reader.options).results["curve_of"]
        return found.removal.random_values[0] * found.rows

    longest = f'row.text == "{TEXTS[0]}"'
    assert total("d") == pytest.approx(
        total(f"d where {longest}") + total(f"d where not {longest}")
    )


def test_rows_without_any_unit_do_not_count_in_an_overlap(run):
    reader = subjects.reader("distilbert")
    pool = "words except token(embedding, 1..2)"
    script = reader.script + experiment("agreement", "k: 1\nagainst: input_x_gradient", of=pool)
    assert run(script, **reader.options).results["agreement_of"].overlap == 1


def test_diagnoses_change_no_standing_or_finding(run):
    def verdicts(script):
        claims = run(script).claims.values()
        return [(c.standing, c.row_standings, [f.code for f in c.findings]) for c in claims]

    assert verdicts(TOY + CLAIMS + DIAGNOSES) == verdicts(TOY + CLAIMS)


def test_stored_evidence_serves_a_rerun_and_an_audit_without_torch(write):
    script, passes = write(TOY + CLAIMS + DIAGNOSES), []
    first = plain(npm_lang.run(script))
    assert plain(npm_lang.run(script, progress=lambda *done: passes.append(done))) == first
    assert passes == []
    code = (
        "import sys, json, npm_lang; from npm_lang.report.as_json import plain;"
        "npm_lang.why(sys.argv[1], 'c', row=0); npm_lang.why(sys.argv[1], 'other');"
        "print(json.dumps([plain(npm_lang.audit(sys.argv[1])), 'torch' in sys.modules]))"
    )
    output = subprocess.run([sys.executable, "-c", code, script], capture_output=True, check=True)
    assert json.loads(output.stdout) == [first, False]


def test_a_curve_is_shown_size_by_size(npml, tmp_path):
    lines = npml("run", SPECS / "curve.npm", "--evidence", tmp_path).stdout.splitlines()
    (row,) = (line.split() for line in lines if line.split()[:1] == ["75%"])
    assert (row[1], row[3]) == ("1", "14")


def test_a_plan_admits_the_runs_that_wait_for_a_ranking(write):
    script = write(TOY + curve("[1]"))
    before = npm_lang.plan(script, bind=True)
    assert "then" in before.studies[0].lines and not before.cost.is_complete
    npm_lang.run(script)
    after = npm_lang.plan(script, bind=True)
    # The ranking, the baseline, one removal and one retention.
    assert (after.studies[0].runs, after.cost.is_complete) == (4, True)
