import shutil

import pytest

from tests.review.project import Project


@pytest.fixture
def draft(tmp_path):
    """The script and its files, in a repository with no commit."""
    return Project(tmp_path / "repository").create()


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("finished")).create()
    project.register()
    project.merge()
    project.run()
    return project


@pytest.fixture
def finished(_finished, tmp_path):
    """The plan is on `main`, and the evidence is in the working tree."""
    return Project(shutil.copytree(_finished.root, tmp_path / "repository"))
