"""A script with a few tokens changed gives a report or diagnostics, and never another exception."""

import random
import re
from pathlib import Path

import pytest

import npm_lang
from npm_lang.report import as_json, diagnostics
from npm_lang.report.summary import summary

SPECS = Path(__file__).parents[2] / "specs"
INLINE = ["ablation", "gates", "policy", "redundant"]
TOKEN = re.compile(r'"[^"\n]*"|\d+(?:\.\d+)?%?|\w+|<-|[=<>!]=|\.\.|\n|\S')
WORDS = "input output kl all last original predicted relu zero row true distance".split()  # noqa: SIM905
NUMBERS = ["0", "1", "-1", "2", "0.5", "1e30", "99999999999999999999", "0%", "[]", "[0]", '""']


def mutated(text, choices):
    text = re.sub("#.*", "", text)
    for _ in range(choices.choice([1, 1, 2])):
        tokens = list(TOKEN.finditer(text))
        token = choices.choice(tokens)
        # Most changes keep the kind of token, to get past the parser.
        if token[0][0].isdigit():
            alike = NUMBERS
        elif token[0][0].isalpha():
            alike = WORDS + [other[0] for other in tokens if other[0][0].isalpha()]
        else:
            alike = [other[0] for other in tokens if not other[0][0].isalnum()]
        other = choices.choice(alike)
        new = choices.choice([other] * 6 + ["", f"[{token[0]}]", f"{token[0]} {other}"])
        text = text[: token.start()] + new + text[token.end() :]
    return text


def outcome(script, evidence):
    found = npm_lang.check(script)
    if not any(problem.severity == "error" for problem in found):
        try:
            report = npm_lang.run(script, evidence=evidence)
        except npm_lang.NpmError as failure:
            found = failure.diagnostics
        else:
            assert list(summary(report)) and as_json.render(report)
            return "ran"
    assert found and all(problem.hint and diagnostics.render(problem) for problem in found)
    return "refused"


@pytest.mark.parametrize("name", INLINE)
def test_mutants_run_or_are_refused(name, write, tmp_path):
    text, choices = (SPECS / f"{name}.npm").read_text(encoding="utf-8"), random.Random(0)
    outcomes = {outcome(write(mutated(text, choices)), tmp_path / str(n)) for n in range(60)}
    assert outcomes == {"ran", "refused"}
