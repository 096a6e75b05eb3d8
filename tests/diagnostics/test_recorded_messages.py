"""Each `cases/CODE[.variant].npm` lies beside the message that `npml run` gives for it.

`NPML_REWRITE_MESSAGES=1 pytest tests/diagnostics` records them anew. Read the diff.
"""

import ast
import os
import re
from pathlib import Path

import pytest

import npm_lang

CASES = Path(__file__).parent / "cases"
RUN_FAILURES = {"non-finite-filter", "non-finite-ranking", "cannot-fit"}


def code_of(case):
    return case.name.partition(".")[0]


@pytest.mark.parametrize("case", sorted(CASES.glob("*.npm")), ids=lambda case: case.stem)
def test_message_is_as_recorded(case, npml, monkeypatch, tmp_path):
    monkeypatch.chdir(CASES)
    result = npml("run", case.name, "--evidence", tmp_path)
    recorded = case.with_suffix(".txt")
    message = result.stderr.rstrip() + "\n"
    if os.environ.get("NPML_REWRITE_MESSAGES"):
        recorded.write_text(message, encoding="utf-8")
    assert f"error[{code_of(case)}]" in message
    assert message == recorded.read_text(encoding="utf-8")
    assert result.exit_code == (3 if code_of(case) in RUN_FAILURES else 2)
    assert result.stdout == ""


def codes_raised_in(module):
    for node in ast.walk(ast.parse(module.read_text(encoding="utf-8"))):
        match node:
            case ast.Call(function, [ast.Constant(str(word)), _, *_]):
                name = getattr(function, "attr", None) or getattr(function, "id", None)
                if name == "unknown":
                    yield f"unknown-{word}"
                elif name in {"error", "Diagnostic", "add", "warn"}:
                    yield word


def test_every_code_has_a_recorded_message_or_a_test():
    modules = Path(npm_lang.__file__).parent.rglob("*.py")
    codes = {code for module in modules for code in codes_raised_in(module)}
    codes = {code for code in codes if re.fullmatch(r"[a-z0-9-]+", code)}
    assert {"cycle", "unknown-role", "unknown-module"} <= codes
    tests = "".join(path.read_text(encoding="utf-8") for path in CASES.parents[1].rglob("*.py"))
    tested = set(re.findall(r'["\[]([a-z0-9-]+)["\]]', tests))
    assert codes - set(map(code_of, CASES.glob("*.npm"))) - tested == set()
