"""The manual's examples run, its links lead somewhere, and its reference pages are current."""

import re
import shutil
from pathlib import Path

import pytest

from docs.generate import pages

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        )
    ]


@pytest.mark.parametrize("text", examples("npm"))
def test_a_script_in_the_manual_meets_its_expectations(text, run):
    report = run(text)
    assert report.expectations
    assert [
        expectation.detail for expectation in report.expectations if not expectation.passed
    ] == []


@pytest.mark.parametrize("text", examples("python"))
def test_python_in_the_manual_passes_its_own_assertions(text, tmp_path, monkeypatch):
    assert "assert " in text
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    monkeypatch.chdir(tmp_path)
    exec(text, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_pages_are_current():
    for path, text in pages().items():
        assert path.read_text("utf-8") == text, "run python docs/generate.py"
