"""Runs commands, and copies this checkout to install it from."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def git(folder, *arguments):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return call("git", *author, "-c", "commit.gpgSign=false", *arguments, cwd=folder).strip()


def commit(folder, message="Change"):
    git(folder, "add", ".")
    git(folder, "commit", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def committed_copy(folder):
    """The files that git does not ignore, committed to a new repository."""
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    listed = git(CHECKOUT, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in filter(None, listed.split("\0")):
        if os.path.lexists(CHECKOUT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name, follow_symlinks=False)
    git(folder, "init")
    commit(folder)
    return folder
