"""Register, merge, run, verify: in every order and place that an honest author would."""

import os
import shutil

import numpy as np
import pytest

import npm_lang
from npm_lang.diagnostics import ScriptError
from tests.review.project import SECOND, Project, codes, contents, edit_json, git


def history(claim):
    return [(version.action, version.reason, version.standing) for version in claim.versions]


def test_two_cycles(draft, npml):
    assert draft.register().added == ["first"]
    first_commit = draft.merge()
    assert draft.failures(replay="all") == ""
    assert npml("audit", draft.script, "--require", "supported").exit_code == 1
    report = draft.run()
    assert (report.claims["first"].primary.share, report.registration.commit) == (
        -0.75,
        first_commit,
    )
    assert draft.failures(replay="all") == ""
    assert npml("audit", draft.script, "--require", "supported").exit_code == 0
    draft.merge()

    draft.append(SECOND)
    assert draft.register().added == ["second"]
    assert draft.failures(replay="all") == ""
    assert draft.audit().standings == {"first": "supported", "second": "not_evaluated"}
    draft.merge()
    report = draft.run()
    assert report.standings == {"first": "supported", "second": "contradicted"}
    assert not {"amended_after_evidence", "not_registered"} & codes(report.claims["second"])
    assert draft.failures(replay="all") == ""
    assert npml("audit", draft.script, "--require", "supported").exit_code == 1


@pytest.mark.parametrize(
    "edit",
    [("[[3, 1]]", "[[1, 3]]"), ("unit(0)", "unit(1)"), ("b\n1,1", "b\n1,100", "points.csv")],
    ids=["model", "subject", "data"],
)
def test_amend_merge_and_run_later(finished, edit):
    finished.merge()
    finished.edit(*edit)
    assert list(finished.register("A slip.").amended) == ["first"]
    assert finished.failures(replay="all") == ""
    assert finished.audit().standings == {"first": "not_evaluated"}
    finished.merge()
    claim = finished.run().claims["first"]
    assert finished.failures(replay="all") == ""
    assert "amended_after_evidence" in codes(claim)
    assert history(claim) == [
        ("registered", "", "supported"),
        ("amended", "A slip.", "contradicted"),
    ]


def test_going_back_to_an_earlier_model(finished):
    for edit in (("[[3, 1]]", "[[1, 3]]"), ("[[1, 3]]", "[[3, 1]]")):
        finished.merge()
        finished.edit(*edit)
        finished.register("Other weights.")
        assert finished.failures() == ""
        finished.merge()
        finished.run()


def test_amendments_and_withdrawals_stay_in_every_report(draft, npml):
    draft.append(SECOND)
    draft.register()
    draft.run()
    draft.merge()
    draft.edit("40%", "20%")
    assert history(draft.audit().claims["second"]) == [("registered", "", "contradicted")]
    draft.register("Too strict.")
    assert draft.failures() == ""
    assert draft.audit().standings["second"] == "supported"
    draft.edit(SECOND.replace("40%", "20%"), "")
    assert draft.register("A dead end.").withdrawn == ["second"]
    assert draft.failures() == ""
    expected = [
        ("registered", "", "contradicted"),
        ("amended", "Too strict.", "supported"),
        ("withdrawn", "A dead end.", None),
    ]
    for report in (draft.audit(), draft.run()):
        assert history(report.absent_claims["second"]) == expected
        assert report.unmet(["supported"]) == []
    for arguments in (["audit"], ["run"], ["audit", "--format", "json"]):
        shown = npml(*arguments, draft.script).output
        assert all(t in shown for t in ("Too strict.", "A dead end.", "40% → 20%", "contradicted"))

    draft.append(SECOND.replace("40%", "20%"))
    assert "it was withdrawn, and is back in the script" in draft.failures()
    draft.register("Not so dead.")
    claim = draft.audit().claims["second"]
    assert history(claim) == [*expected, ("amended", "Not so dead.", "supported")]
    assert "amended_after_evidence" in codes(claim)


def test_a_changed_claim_shows_what_was_last_reported_of_the_registered_one(finished):
    finished.edit("2,2", "2,1", "points.csv")
    assert history(finished.audit().claims["first"]) == [("registered", "", "supported")]


def test_registering_after_a_run_says_so(draft):
    draft.run()
    draft.merge()
    draft.register()
    assert draft.failures() == ""
    assert "amended_after_evidence" in codes(draft.audit().claims["first"])


def test_a_team_can_block_a_late_plan(draft):
    draft.append(
        'rule r "Late." { finding(C, "planned_late", "blocking") if evidence_first(C, _) }'
    )
    draft.register()
    assert draft.run().standings == {"first": "supported"}
    draft.edit("50%", "30%", "team.npm")
    draft.register("Too strict.")
    assert draft.audit().standings == {"first": "unsupported"}


def test_a_withdrawn_population_claim_still_shares_the_confidence(draft):
    draft.edit("finite_sample(points)", "population(points, confidence: 95%)")
    (draft.folder / "points.csv").write_text("a,b\n" + "".join(f"{n},1\n" for n in range(1, 41)))

    def interval():
        return draft.run().claims["first"].primary.interval

    alone = interval()
    draft.append(
        second := SECOND.replace("finite_sample(points", "population(points, confidence: 95%")
    )
    draft.register()
    shared = interval()
    draft.edit(second, "")
    draft.register("A dead end.")
    assert interval() == shared
    assert shared[0] < alone[0] < alone[1] < shared[1]


def test_a_checkout_with_windows_line_ends(finished, tmp_path):
    finished.merge()
    git(tmp_path, "clone", "-q", "-c", "core.autocrlf=true", finished.root, "clone")
    clone = Project(tmp_path / "clone")
    assert b"\r\n" in (before := clone.lock.read_bytes())
    assert (clone.failures(replay="all"), clone.changes()) == ("", [])
    clone.append(SECOND)
    clone.register()
    assert clone.failures() == ""
    assert clone.lock.read_bytes().startswith(before)
    assert b"\n" not in clone.lock.read_bytes().replace(b"\r\n", b"")


def test_the_folder_that_commands_run_from_does_not_matter(draft, monkeypatch, tmp_path):
    np.save(draft.folder / "fill.npy", np.zeros(2, "f4"))
    draft.edit("= zero", '= tensor("fill.npy")')
    monkeypatch.chdir(draft.folder)
    npm_lang.register("study.npm")
    draft.merge()
    npm_lang.run("study.npm")
    before = contents(draft.evidence)
    for folder in (draft.folder, draft.root, draft.evidence, tmp_path):
        monkeypatch.chdir(folder)
        script = os.path.relpath(draft.script)
        result = npm_lang.verify(script, against="main", replay="all")
        assert (result.failures, result.standings) == ([], {"first": "supported"})
        assert npm_lang.register(script).amended == {}
        npm_lang.run(script)
        assert contents(draft.evidence) == before


def test_two_fresh_runs_give_the_same_folder(finished, tmp_path):
    finished.run(evidence=tmp_path / "again")
    assert contents(tmp_path / "again") == contents(finished.evidence)


def test_reviewing_writes_nothing(finished):
    before = contents(finished.root)
    assert (finished.failures(replay="all"), finished.changes()) == ("", [])
    assert finished.audit().standings == {"first": "supported"}
    assert contents(finished.root) == before


def test_several_folders_are_audited_together(finished, tmp_path):
    finished.edit("[[3, 1]]", "[[9, 1]]")
    finished.run(evidence=tmp_path / "other_model")
    finished.edit("[[9, 1]]", "[[3, 1]]")
    finished.edit("unit(0)", "unit(1)")
    finished.run(evidence=tmp_path / "second")
    finished.edit("unit(1)", "unit(0)")
    finished.append(SECOND)
    assert finished.audit().standings["second"] == "not_evaluated"
    folders = [finished.evidence, tmp_path / "second", tmp_path / "other_model"]
    for order in (folders, folders[::-1]):
        report = finished.audit(evidence=order)
        assert report.standings == {"first": "supported", "second": "contradicted"}
        # The other model's baseline, primary and stress test.
        messages = [finding.message for finding in report.claims["first"].findings]
        assert "3 stored records come from another model, and were left out." in messages


@pytest.mark.parametrize("pattern", ["report.json", "manifests/*", "records/*"])
def test_evidence_of_a_newer_format_is_refused(finished, npml, pattern):
    edit_json(min(finished.evidence.glob(pattern)), lambda file: file.update(format=2, more=1))
    for verb in ("verify", "audit"):
        outcome = npml(verb, finished.script)
        assert outcome.exit_code == 2
        assert "has format 2, and this release reads up to 1" in outcome.output


@pytest.mark.parametrize(
    ("revision", "code"), [("main", "no-repository"), ("--help", "unknown-revision")]
)
def test_a_revision_that_cannot_be_found(finished, revision, code):
    if code == "no-repository":
        shutil.rmtree(finished.root / ".git")
    with pytest.raises(ScriptError) as refusal:
        finished.failures(against=revision)
    assert refusal.value.diagnostics[0].code == code


def test_a_script_without_claims_has_nothing_to_register_or_require(write):
    script = write("let nothing = 0")
    with pytest.raises(ScriptError) as refusal:
        npm_lang.register(script)
    assert refusal.value.diagnostics[0].code == "no-claims"
    assert "has no claim" in npm_lang.audit(script).unmet(["supported"])[0].message
