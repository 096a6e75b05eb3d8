"""What a live model may look like from outside."""

from types import SimpleNamespace

import pytest
from torch import nn

import npm_lang

MAPPED = """
data d = rows(x: [[1, 2]], input: row.x)
architecture mine {
  when: config.kind == "mine"
  layers: config.depth
  residual(l) = module_input("{l}")
}
trace t on d { at: residual(all) }
"""


@pytest.mark.parametrize("kind", [dict, SimpleNamespace])
def test_a_plain_configuration_selects_a_map(kind, run):
    model = nn.Sequential(nn.Identity(), nn.Linear(2, 1))
    model.config = kind(kind="mine", depth=2)
    assert list(run(MAPPED, model=model).results["t"].cells) == ["residual(0)", "residual(1)"]


class DropsTheFirstToken(nn.Embedding):
    def forward(self, ids):
        return super().forward(ids)[:, 1:]


def test_an_output_with_fewer_tokens_is_refused_with_its_shapes(run):
    script = "data d = rows(x: [[1, 2, 0, 1]], input: row.x)\ntrace t on d {}"
    with pytest.raises(npm_lang.ScriptError, match=r"\[1, 4\] gives \[1, 3, 2\]"):
        run(script, model=DropsTheFirstToken(3, 2))


class RoundsByBatchSize(nn.Identity):
    """As a matrix product does, whose kernel depends on the number of rows."""

    def forward(self, x):
        return x[:, :1] - x[:, 1:] + 1e-8 * len(x)


def test_rounding_in_an_output_that_cancels_is_not_taken_for_interacting_rows(run):
    script = "data d = rows(x: [[1, 1], [2, 2]], input: row.x)\ntrace t on d { at: input }"
    assert run(script, model=nn.Sequential(RoundsByBatchSize())).notes == ()
