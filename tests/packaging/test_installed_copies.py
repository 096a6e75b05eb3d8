"""An installed copy, with no checkout to fall back on, has its grammar, library and templates."""

import json
import os
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.packaging.checkouts import CHECKOUT, call, committed_copy


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return committed_copy(tmp_path_factory.mktemp("repository"))


def wheel_from_sdist(repository, scratch):
    # With neither `--sdist` nor `--wheel`, `build` makes the wheel from the sdist.
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", scratch, repository)
    (wheel,) = scratch.glob("*.whl")
    return wheel


def git_url(repository, scratch):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel_from_sdist, git_url])
def test_an_installed_copy_runs_a_spec(source, repository, tmp_path):
    target = tmp_path / "installed"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]
    requirement = source(repository, tmp_path / "dist")
    call(sys.executable, "-m", "pip", "install", *offline, "--target", target, requirement)
    spec = (CHECKOUT / "specs" / "redundant.npm").read_text(encoding="utf-8")
    (tmp_path / "study.npm").write_text("use std.controls_required\n" + spec.partition("expect")[0])

    # `-S` leaves out the editable install, and the path brings back the dependencies alone.
    paths = [str(target), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": os.pathsep.join(paths)}}
    python = [sys.executable, "-S"]
    origin = call(*python, "-c", "import npm_lang; print(npm_lang.__file__)", **outside)
    assert Path(origin.strip()).is_relative_to(target)
    assert (target / "npm_lang" / "py.typed").exists()
    output = call(
        *python, target / "bin" / "npml", "run", "study.npm", "--format", "json", **outside
    )
    claims = json.loads(output)["claims"]
    assert claims["p_necessary"]["standing"] == "contradicted"
    assert claims["both_necessary"]["standing"] == "unsupported"

    call(*python, target / "bin" / "npml", "init", "fresh", **outside)
    call(*python, target / "bin" / "npml", "check", "fresh", **outside)
    workflow = (tmp_path / "fresh/.github/workflows/npml.yml").read_text(encoding="utf-8")
    assert "NPML_SOURCE: ${{ vars.NPML_SOURCE }}" in workflow
