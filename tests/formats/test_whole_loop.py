"""From `init` to a verified report, in a real repository."""

import os
import subprocess
import sys
import sysconfig

import pytest
import yaml

from tests.formats.readers import edit, rows
from tests.formats.runner import pip_with_only, run_steps
from tests.packaging.checkouts import call, commit, committed_copy, git


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """This project's repository, and its commit."""
    folder = committed_copy(tmp_path_factory.mktemp("origin"))
    return folder, git(folder, "rev-parse", "HEAD")


def run_workflow(workspace, temp, context, environment):
    workflow = yaml.safe_load((workspace / ".github/workflows/npml.yml").read_text())
    steps = workflow["jobs"]["review"]["steps"]
    return run_steps(steps, workspace, temp, context, workflow["env"] | environment)


def test_a_plan_is_merged_then_run_then_verified(npml, tmp_path, monkeypatch, origin, request):
    author, reviewer, temp = (tmp_path / name for name in ("author", "reviewer", "temp"))
    assert npml("init", author, "--source", f"git+{origin[0].as_uri()}@{origin[1]}").exit_code == 0
    monkeypatch.chdir(author)
    git(author, "init", "-b", "main")
    git(author, "commit", "--allow-empty", "-m", "Start")

    git(author, "switch", "-c", "plan")
    assert npml("register", "study.npm").exit_code == 0
    registered = commit(author, "Register the plan")
    assert npml("verify", ".", "--against", "main").exit_code == 0
    assert npml("audit", ".", "--require", "supported").exit_code == 1
    git(author, "switch", "main")
    git(author, "merge", "--no-ff", "-m", "Merge the plan", "plan")
    base = git(author, "rev-parse", "HEAD")

    git(author, "switch", "-c", "evidence")
    assert npml("run", "study.npm").exit_code == 0
    commit(author, "Add the evidence")

    git(tmp_path, "clone", author, reviewer)
    monkeypatch.chdir(reviewer)
    command = [sys.executable, "-I", "-m", "npm_lang"]
    assert "stored report follows" in call(*command, "verify", ".", "--against", base)
    assert registered[:12] in call(*command, "audit", ".", "--require", "supported")

    temp.mkdir()
    pip = pip_with_only(request.getfixturevalue("tool")("wheels"))
    job = run_workflow(reviewer, temp, {"github.event.pull_request.base.sha": base}, pip)
    assert job.status == 0, job.log + job.summary
    assert rows(job.summary)[1][:3] == ["✅", "pair_necessary", "supported"]
    assert "1 lock, and none was cut or rewritten" in job.summary
    assert git(reviewer, "status", "--porcelain") == ""


@pytest.mark.parametrize("source", ["", ".", "npm-lang", "git+https://example.org/a@main"])
def test_the_workflow_stops_without_a_pinned_source(study, tmp_path_factory, source):
    temp = tmp_path_factory.mktemp("runner")
    job = run_workflow(study.parent, temp, {}, {"NPML_SOURCE": source, "PIP_NO_INDEX": "1"})
    assert (job.status, (temp / "npml").exists()) == (1, False)
    assert job.commands.startswith("::error::Set the repository variable NPML_SOURCE")


def test_the_hooks_under_pre_commit(npml, study, write, origin, tmp_path_factory):
    hooks = [{"id": f"npml-{verb}"} for verb in ("check", "fmt", "verify")]
    config = {"repos": [{"repo": str(origin[0]), "rev": origin[1], "hooks": hooks}]}
    write(yaml.safe_dump(config), ".pre-commit-config.yaml")
    environment = os.environ | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "PRE_COMMIT_HOME": str(tmp_path_factory.mktemp("pre-commit")),
    }

    def failed_hooks():
        git(study.parent, "add", ".")
        done = subprocess.run(["pre-commit", "run"], env=environment, capture_output=True)
        lines = done.stdout.decode().splitlines()
        failed = [line.split()[-1] for line in lines if line.startswith("- hook id")]
        assert bool(done.returncode) == bool(failed), done.stdout
        return failed

    git(study.parent, "init")
    npml("register", study)
    assert failed_hooks() == []
    edit(study, "= 50%", "=30%")
    assert failed_hooks() == ["npml-fmt", "npml-verify"]
    edit(study, "= 30%", "= unknown")
    assert failed_hooks() == ["npml-check", "npml-verify"]
