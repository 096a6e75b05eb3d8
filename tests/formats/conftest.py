"""A study to review, and the tools that judge the formats."""

import json
import os

import jsonschema
import pytest

import npm_lang
from tests.packaging.checkouts import CHECKOUT


@pytest.fixture(scope="session")
def tool():
    def tool(name):
        path = CHECKOUT / ".venv" / "tools" / name
        if not path.exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"`make tools` installs {name}")
        return path

    return tool


@pytest.fixture
def valid_sarif(tool):
    """Returns the results of a log that the schema accepts."""
    schema = json.loads(tool("sarif-schema.json").read_text(encoding="utf-8"))
    validator = jsonschema.validators.validator_for(schema)(schema)
    assert not validator.is_valid({"version": "2.1.0", "runs": [{"tool": {}}]})

    def valid_sarif(text):
        validator.validate(log := json.loads(text))
        return log["runs"][0]["results"]

    return valid_sarif


@pytest.fixture
def study(tmp_path, monkeypatch):
    """The script that `init` writes, in the current folder."""
    monkeypatch.chdir(tmp_path)
    npm_lang.init()
    return tmp_path / "study.npm"
