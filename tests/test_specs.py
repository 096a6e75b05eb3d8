"""Every script under specs/ is a test of itself."""

import re
from pathlib import Path

import pytest

import npm_lang
from npm_lang.report.as_json import plain

ROOT = Path(__file__).parent.parent
SPECS = sorted((ROOT / "specs").rglob("*.npm"))
# These need a second run or Python, and are in tests/evidence.
BEYOND_ONE_SCRIPT = {
    "records_disagree",
    "other_checkpoint",
    "dataset_out_of_scope",
    "live_model",
    "configuration_untested",
}


def runs():
    for spec in SPECS:
        name = spec.relative_to(ROOT / "specs").with_suffix("").as_posix()
        yield pytest.param(spec, True, id=name)
        if "huggingface(" not in spec.read_text(encoding="utf-8"):
            yield pytest.param(spec, False, id=f"{name}-plain")


@pytest.mark.parametrize(("spec", "optimize"), list(runs()))
def test_spec_meets_its_expectations(spec, optimize, tmp_path):
    report = npm_lang.run(spec, evidence=tmp_path, optimize=optimize)
    assert report.expectations
    assert [(e.span.text, e.detail) for e in report.expectations if not e.passed] == []
    assert report.notes == ()
    assert plain(npm_lang.audit(spec, evidence=tmp_path)) == plain(report)


def test_every_finding_has_a_spec_that_raises_it_and_one_claim_that_does_not():
    rules = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "stdlib").rglob("*.npm"))
    codes = set(re.findall(r'finding\(\w+, "(\w+)"', rules))
    assert codes > BEYOND_ONE_SCRIPT
    for code in codes - BEYOND_ONE_SCRIPT:
        spec = (ROOT / "specs" / "findings" / f"{code}.npm").read_text(encoding="utf-8")
        assert re.search(rf"^expect \w+ has {code}$", spec, re.MULTILINE)
        assert re.search(rf"^expect not \w+ has {code}$", spec, re.MULTILINE)
