"""The action's own steps, run on a repository whose branch is not to be trusted."""

import shutil
import subprocess

import pytest
import yaml

import npm_lang
from tests.formats.readers import annotations, edit, rows
from tests.formats.runner import pip_with_only, plant_traps, run_steps
from tests.packaging.checkouts import CHECKOUT, call, commit, git

_, INSTALL, REVIEW = yaml.safe_load((CHECKOUT / "action.yml").read_text())["runs"]["steps"]


@pytest.fixture(scope="module")
def temp(tmp_path_factory, tool):
    """The runner's folder, after the action has installed itself."""
    temp, workspace = tmp_path_factory.mktemp("runner"), tmp_path_factory.mktemp("workspace")
    sprung = plant_traps(workspace)
    environment = pip_with_only(tool("wheels")) | {"GITHUB_ACTION_PATH": CHECKOUT}
    job = run_steps([INSTALL], workspace, temp, {"github.action_path": str(CHECKOUT)}, environment)
    assert (job.status, sprung.exists()) == (0, False), job.log
    return temp


@pytest.fixture
def review(study, temp):
    """The plan is on `main`, and its evidence on the branch."""
    git(study.parent, "init", "-b", "main")
    npm_lang.register(study)
    commit(study.parent)
    git(study.parent, "switch", "-c", "evidence")
    npm_lang.run(study)
    commit(study.parent)

    def review(**inputs):
        inputs = {"path": ".", "base": "main", "require": ""} | inputs
        context = {f"inputs.{name}": value for name, value in inputs.items()}
        return run_steps([REVIEW], study.parent, temp, context, {"GITHUB_ACTION_PATH": CHECKOUT})

    return review


def test_a_review_needs_no_torch_and_runs_nothing_of_the_branch(review, study, temp):
    sprung = plant_traps(study.parent)
    commit(study.parent)
    job = review(require="supported, not_evaluated")
    assert job.status == 0, job.log + job.summary
    assert ["pair_necessary", "supported", "was not_evaluated"] in [
        r[1:4] for r in rows(job.summary)
    ]
    assert "Why it is supported" in call(temp / "npml/bin/npml", "why", study, "pair_necessary")
    assert not sprung.exists()
    no_torch = [temp / "npml/bin/python", "-I", "-c", "import torch"]
    assert b"No module named 'torch'" in subprocess.run(no_torch, capture_output=True).stderr


def test_a_rewritten_lock_fails_and_the_weakening_is_shown(review, study):
    study.with_suffix(".npm.lock").unlink()
    shutil.rmtree(study.with_suffix(".evidence"))
    edit(study, "50%", "30%")
    npm_lang.register(study)
    npm_lang.run(study)
    job = review()
    found = {one["title"]: one["command"] for one in annotations(job.commands)}
    assert (job.status, found["lock-history"]) == (1, "error")
    assert "min_effect 50% → 30%" in job.summary


def test_an_unmet_requirement_fails(review):
    job = review(require="contradicted", base="")
    assert (job.status, annotations(job.commands)[0]["command"]) == (1, "error")
    assert "history is not checked" in job.summary


def test_an_unformatted_script_fails_and_its_name_is_no_command(review, write):
    write("let  a=1", "##[error]\n::error::a.npm")
    job = review(base="")
    assert (job.status, "not formatted" in job.summary) == (1, True)
    assert {one["command"] for one in annotations(job.commands)} == {"notice"}


@pytest.mark.parametrize("name", ["path", "base", "require"])
def test_an_input_is_never_shell(review, study, name):
    job = review(**{name: '-"; touch sprung; $(touch sprung) `touch sprung`'})
    assert job.status != 0
    assert not (study.parent / "sprung").exists()


def test_a_folder_cannot_pose_as_the_base(review, study):
    (study.parent / git(study.parent, "rev-parse", "main")).mkdir()
    job = review()
    assert (job.status, "named after the base" in job.summary) == (2, True)
