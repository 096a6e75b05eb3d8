"""An installed copy, with no checkout to fall back on, has its grammar and library."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files that git does not ignore, committed to a new repository."""
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    folder = tmp_path_factory.mktemp("repository")
    listed = call(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in filter(None, listed.split("\0")):
        if os.path.lexists(CHECKOUT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name, follow_symlinks=False)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]):
        call("git", *command, cwd=folder)
    return folder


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
