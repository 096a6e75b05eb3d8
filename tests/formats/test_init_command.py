"""What `npml init` writes, and where its workflow gets the tool from."""

import json
import os

import pytest
import yaml

import npm_lang
from tests.packaging.checkouts import CHECKOUT, call, git

COMMIT = "0123456789" * 4
VARIABLE = "${{ vars.NPML_SOURCE }}"
WORKFLOW = ".github/workflows/npml.yml"


def workflow(folder):
    return yaml.safe_load((folder / WORKFLOW).read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_study_is_formatted_controlled_and_supported(npml, tmp_path):
    folder = tmp_path / "my study"
    said = npml("init", folder).stdout
    assert f"  cd '{folder}'\n  git init\n  npml register study.npm\n" in said
    assert npml("fmt", "--check", folder).exit_code == 0
    npm_lang.register(folder / "study.npm")
    (claim,) = npm_lang.run(folder / "study.npm").claims.values()
    assert (claim.standing, claim.findings) == ("supported", [])
    assert claim.primary.controls[0].p_value == pytest.approx(1 / 28)


def test_nothing_is_overwritten(npml, write, tmp_path):
    for name in ("study.npm", ".gitattributes", WORKFLOW):
        write("mine", name)
    before = contents(tmp_path)
    assert npml("init", tmp_path).stdout.count("kept ") == 3
    assert contents(tmp_path) == before


def test_a_dangling_link_is_not_written_through(tmp_path):
    (tmp_path / "study.npm").symlink_to("elsewhere")
    assert npm_lang.init(tmp_path).kept == [tmp_path / "study.npm"]
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize(
    ("folder", "code"), [(".", "file-exists"), ("points.csv", "unwritable-file")]
)
def test_a_file_in_the_way_is_an_error(npml, write, tmp_path, folder, code):
    data = write("mine", "points.csv")
    result = npml("init", tmp_path / folder)
    assert (result.exit_code, contents(tmp_path)) == (2, {data: b"mine"})
    assert f"error[{code}]" in result.stderr


def test_it_says_when_github_would_not_find_the_workflow(npml, tmp_path):
    git(tmp_path, "init")
    assert "Move .github" in npml("init", tmp_path / "deeper").stdout
    assert "Move .github" not in npml("init", tmp_path).stdout


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://example.org/a.git", f"git+https://example.org/a.git@{COMMIT}"),
        ("https://me:se@cret@example.org/a", f"git+https://example.org/a@{COMMIT}"),
        ("https://git@example.org/a", f"git+https://example.org/a@{COMMIT}"),
        ("ssh://git@example.org/a", f"git+ssh://git@example.org/a@{COMMIT}"),
        ("ssh://git@x:secret@example.org/a", f"git+ssh://example.org/a@{COMMIT}"),
        ("https://example.org/a?token=secret", VARIABLE),
        ("http://example.org/a", VARIABLE),
        ("file:///home/me/a", VARIABLE),
        (None, VARIABLE),
    ],
)
def test_the_source_is_where_this_copy_came_from(write, tmp_path, monkeypatch, url, expected):
    write("Name: npm-lang\nVersion: 1\n", "site/npm_lang-1.dist-info/METADATA")
    if url:
        origin = {"url": url, "vcs_info": {"vcs": "git", "commit_id": COMMIT}}
        write(json.dumps(origin), "site/npm_lang-1.dist-info/direct_url.json")
    monkeypatch.syspath_prepend(tmp_path / "site")
    npm_lang.init(tmp_path)
    assert workflow(tmp_path)["env"]["NPML_SOURCE"] == expected


@pytest.mark.parametrize(
    "source",
    [".", "npm-lang", "git+https://example.org/a@main", f"git+https://a/${{{{x}}}}'@{COMMIT}"],
)
def test_a_source_must_be_one_commit(npml, tmp_path, source):
    result = npml("init", tmp_path, "--source", source)
    assert (result.exit_code, contents(tmp_path)) == (2, {})
    assert "error[unpinned-source]" in result.stderr


@pytest.mark.parametrize("source", [None, f"git+https://example.org/a@{COMMIT}"])
def test_actionlint_passes_the_workflow(tool, tmp_path, source):
    actionlint = tool("linters/bin/actionlint")
    npm_lang.init(tmp_path, source=source)
    path = os.pathsep.join([str(actionlint.parent), os.environ["PATH"]])
    assert call(actionlint, WORKFLOW, cwd=tmp_path, env=os.environ | {"PATH": path}) == ""


def test_the_workflow_and_the_action_have_least_privilege(study):
    found = workflow(study.parent)
    # YAML 1.1 reads the key `on` as true.
    assert (found[True], found["permissions"]) == ("pull_request", {"contents": "read"})
    steps = found["jobs"]["review"]["steps"]
    (checkout,) = (step for step in steps if step.get("uses", "").startswith("actions/checkout@"))
    assert checkout["with"] == {"fetch-depth": 0, "persist-credentials": False}
    for step in steps + yaml.safe_load((CHECKOUT / "action.yml").read_text())["runs"]["steps"]:
        assert "${{" not in step.get("run", "")
        assert "uses" not in step or len(step["uses"].partition("@")[2]) == 40
