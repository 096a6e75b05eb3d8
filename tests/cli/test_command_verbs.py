"""Each verb of `npml`, its formats and its exit statuses."""

import json
import os
import subprocess
import sys

import pytest

# The outputs are 3 and 9, and all of that comes from unit 0.
STUDY = """
model toy = sequential(hidden: identity(), out: linear([[3, 0]]))
data points = rows(x: [[1, 5], [3, 7]], input: row.x)

claim unit "Unit {i} matters." for i in 0..1 {
  neuron(module("hidden"), i) necessary_for output[0]
  scope: instance(points)
  primary: replacement = zero, min_effect = 50%
}
intervene blank on points {
  input <- zero
  evaluate: output[0]
}
sweep units on points {
  each neuron(module("hidden"), all) <- zero
  evaluate: output[0]
}
trace forward on points {}
"""
STANDINGS = {"unit[0]": "supported", "unit[1]": "contradicted"}


@pytest.fixture
def study(write):
    return write(STUDY)


def standings(output):
    return {name: claim["standing"] for name, claim in json.loads(output)["claims"].items()}


def words(output):
    return " ".join(output.split())


def in_a_fresh_process(*arguments, **environment):
    command = [sys.executable, "-X", "importtime", "-m", "npm_lang", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, env=os.environ | environment, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    return done.stdout, imported


@pytest.mark.parametrize("flags", [[], ["--no-optimize"], ["--memory", "1KB"]])
def test_run_as_json(npml, study, flags):
    result = npml("run", study, "--format", "json", *flags)
    report = json.loads(result.stdout)
    assert (result.exit_code, standings(result.stdout)) == (0, STANDINGS)
    assert "zero_replacement_only" in [f["code"] for f in report["claims"]["unit[0]"]["findings"]]
    assert report["claims"]["unit[0]"]["primary"]["effect"] == -6
    blank = report["results"]["blank"]
    assert [blank[name] for name in ("baseline", "value", "effect", "share")] == [6, 0, -6, -1]
    assert [cell["effect"] for cell in report["results"]["units"]["cells"].values()] == [-6, 0]


def test_run_as_text(npml, study):
    result = npml("run", study)
    assert (result.exit_code, result.stderr) == (0, "")
    for line in ("unit[0] supported", "unit[1] contradicted", "output[0] 6 0 -6 -100.0%"):
        assert line in words(result.stdout)


def test_audit_reads_the_evidence_folder_that_it_is_given(npml, study, tmp_path):
    elsewhere = ["--evidence", tmp_path / "elsewhere"]
    npml("run", study, *elsewhere)
    assert standings(npml("audit", study, "--format", "json", *elsewhere).stdout) == STANDINGS
    assert "unit[0] not_evaluated" in words(npml("audit", study).stdout)
    assert not study.with_suffix(".evidence").exists()


def test_check_audit_and_why_need_no_torch(npml, study):
    npml("run", study)
    outputs = {}
    for verb, *rest in (["check"], ["audit", "--format", "json"], ["why", "unit[0]"]):
        outputs[verb], imported = in_a_fresh_process(verb, study, *rest)
        assert "npm_lang.api" in imported
        assert not imported & {"torch", "transformers"}
    assert outputs["check"].strip() == b"0 errors in 1 script"
    assert standings(outputs["audit"]) == STANDINGS
    assert b"Why it is supported" in outputs["why"]


def test_output_survives_an_encoding_that_lacks_a_character(write):
    script = write(STUDY.replace("matters", "→ Δ"))
    text, _ = in_a_fresh_process("audit", script, PYTHONIOENCODING="cp1252")
    assert rb"Unit 0 \u2192 \u0394." in text
    data, _ = in_a_fresh_process("audit", script, "--format", "json", PYTHONIOENCODING="cp1252")
    assert json.loads(data)["claims"]["unit[0]"]["statement"] == "Unit 0 → Δ."


def test_why(npml, study):
    npml("run", study)
    assert "Why row 1 is not supported" in npml("why", study, "unit[1]", "--row", 1).stdout
    found = json.loads(npml("why", study, "unit[1]", "--format", "json").stdout)
    assert found["standing"] == "contradicted"


def test_plan(npml, study):
    assert "`--bind`" in npml("plan", study).stdout
    assert "not yet in the evidence" in npml("plan", study, "--bind").stdout
    npml("run", study)
    found = json.loads(npml("plan", study, "--bind", "--format", "json").stdout)
    assert [s["name"] for s in found["studies"]] == ["blank", "units", "forward", *STANDINGS]
    assert found["cost"]["not_yet_stored"] == 0


def test_sites_are_listed_despite_a_misspelt_module(npml, write):
    script = write(STUDY.replace('"hidden"', '"hiden"'))
    assert 'module("out") Linear [1] 2' in words(npml("sites", script).stdout)
    sites = json.loads(npml("sites", script, "--format", "json").stdout)["sites"]
    assert {site["breakpoint"]: site["shape"] for site in sites}['module("hidden")'] == [2]


@pytest.mark.parametrize("verb", ["run", "test"])
def test_a_wrong_expectation_exits_1_and_shows_both_values(npml, write, verb):
    result = npml(verb, write(STUDY + "expect blank.effect == -5\n"))
    assert result.exit_code == 1
    assert "found -6, expected -5" in result.stdout


def test_test_takes_folders_goes_past_failures_and_keeps_no_evidence(npml, write, tmp_path):
    write("let a = b", "bad.npm")
    write(STUDY + "expect unit[0] is supported", "deeper/good.npm")
    result = npml("test", tmp_path)
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (2, "1 passed, 1 failed")
    found = json.loads(npml("test", tmp_path, "--format", "json").stdout)
    assert (found["passed"], len(found["scripts"])) == (False, 2)
    assert not list(tmp_path.rglob("*.evidence"))


@pytest.mark.parametrize("verb", ["check", "plan", "run", "audit", "sites"])
def test_a_bad_script_exits_2_with_its_diagnostics_as_json(npml, write, verb):
    result = npml(verb, write("\nlet a = b"), "--format", "json")
    (found,) = json.loads(result.stdout)["diagnostics"]
    assert (result.exit_code, found["code"]) == (2, "unknown-name")
    assert (found["line"], found["column"]) == (2, 9)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", "--memory", "lots"], "such as 500MB"),
        (["run", "--device", "abacus"], "error[bad-device]"),
        (["why", "unit[2]"], "error[unknown-name]"),
        (["why", "unit[0]", "--row", "2"], "error[unknown-row]"),
        (["check", "nowhere.npm"], "error[missing-file]"),
    ],
)
def test_bad_usage_exits_2(npml, study, arguments, said):
    result = npml(arguments[0], study, *arguments[1:])
    assert result.exit_code == 2
    assert said in result.stderr


def test_a_run_that_cannot_store_its_evidence_exits_3(npml, study):
    result = npml("run", study, "--evidence", study / "inside_a_file")
    assert result.exit_code == 3
    assert "error[cannot-write]" in result.stderr


def test_escapes_and_markup_stay_text(npml, write):
    script = write(STUDY.replace("matters", r"[bold]x[/red] :smile: \u001b[2J\nfake\u2028line"))
    for arguments in (["run", script], ["why", script, "unit[0]"]):
        assert r"[bold]x[/red] :smile: \x1b[2J\nfake\u2028line" in npml(*arguments).stdout


def test_escapes_in_a_table_stay_text(npml, write):
    write("\x1b[2J[/red]\n1\n", "t.csv")
    result = npml("check", write('data d = table("t.csv", input: row.x)'))
    assert r"\x1b[2J[/red]" in result.stderr
