"""Diagnostics that a script alone cannot bring about."""

import sys

import pytest
import torch
from torch import nn

import npm_lang

TRACE = "data d = rows(x: [[1, 2], [3, 4], [5, 6]], input: row.x)\ntrace t on d {}\n"
EDIT = TRACE + 'intervene e on d {\n module("inner") <- zero\n evaluate: output[0]\n}\n'


class Custom(nn.Module):
    def __init__(self, compute):
        super().__init__()
        self.inner = nn.Identity()
        self.compute = compute

    def forward(self, x):
        return self.compute(self.inner, x)


def fails_on_the_last_row(inner, x):
    if (x == 5).any():
        raise ValueError("no fives")
    return inner(x)


@pytest.mark.parametrize(
    ("compute", "code", "kind"),
    [
        (lambda inner, x: inner(x) + torch.rand(2), "random-model", npm_lang.ScriptError),
        (lambda inner, x: (inner(x), x), "ambiguous-output", npm_lang.ScriptError),
        (lambda inner, x: x + 1, "module-not-called", npm_lang.ScriptError),
        (
            lambda inner, x: x + 0 * inner(torch.ones(7)).sum(),
            "unusable-site",
            npm_lang.ScriptError,
        ),
        (lambda inner, x: x if (x == 5).any() else inner(x), "irregular-module", npm_lang.RunError),
        (fails_on_the_last_row, "model-failed", npm_lang.RunError),
    ],
)
def test_an_awkward_model(run, compute, code, kind):
    with pytest.raises(kind) as failure:
        run(EDIT, model=Custom(compute))
    assert [problem.code for problem in failure.value.diagnostics] == [code]


def test_a_script_that_is_not_utf8(tmp_path):
    (tmp_path / "study.npm").write_bytes("# größe".encode("cp1252"))
    assert [problem.code for problem in npm_lang.check(tmp_path / "study.npm")] == ["not-utf8"]


def test_sites_need_data(npml, write):
    assert "error[no-data]" in npml("sites", write("model m = relu")).stderr


def test_a_local_model_that_does_not_load(npml, write):
    write("{}", "broken/config.json")
    result = npml("run", write('model m = huggingface("broken")\n' + TRACE))
    assert "error[cannot-load-model]" in result.stderr


def test_hugging_face_without_its_package(npml, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    result = npml("run", write('model m = huggingface("openai-community/gpt2")\n' + TRACE))
    assert "error[missing-extra]" in result.stderr


@pytest.mark.parametrize(
    ("content", "code"), [("{", "damaged-evidence"), ('{"format": 999}', "newer-evidence")]
)
def test_evidence_that_cannot_be_read(npml, write, content, code):
    script = write("model m = sequential(only: relu)\n" + TRACE)
    npml("run", script)
    for path in script.with_suffix(".evidence").rglob("*.json"):
        path.write_text(content)
    result = npml("audit", script)
    assert result.exit_code == 2
    assert f"error[{code}]" in result.stderr


def test_a_method_in_a_causal_claim_draws_a_warning(write):
    claim = "input necessary_for output[0]\nscope: instance(d)\nprimary: method = gradient"
    script = write(f'{TRACE}claim c "It matters." {{\n{claim}, min_effect = 1\n}}\n')
    assert "method-in-causal-claim" in [problem.code for problem in npm_lang.check(script)]
