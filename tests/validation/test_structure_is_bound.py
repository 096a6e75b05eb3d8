"""The same weights without their ReLU are another model here, and the same one to BeyondNN."""

from collections import OrderedDict
from pathlib import Path

import torch
from beyondnn import audits
from torch import nn

import npm_lang

SPEC = Path(__file__).parents[2] / "specs" / "beyondnn" / "differences" / "structure_is_bound.npm"


def net(gate):
    hidden, out = nn.Linear(1, 2, bias=False), nn.Linear(2, 1, bias=False)
    hidden.weight.data, out.weight.data = torch.tensor([[2.0], [-3.0]]), torch.ones(1, 2)
    return nn.Sequential(OrderedDict(hidden=hidden, gate=gate, out=out)).eval()


def test_a_script_without_its_relu_loses_its_evidence(write):
    text = SPEC.read_text(encoding="utf-8")
    path = write(text)
    assert npm_lang.run(path).claims["needed"].standing == "supported"
    write(text.replace("relu()", "identity()"))
    claim = npm_lang.audit(path).claims["needed"]
    assert claim.standing == "not_evaluated"
    assert "other_checkpoint" in {finding.code for finding in claim.findings}
    assert npm_lang.run(path).claims["needed"].standing == "contradicted"


def test_modules_that_the_peer_takes_for_one_are_measured_apart(tmp_path):
    models = net(nn.ReLU()), net(nn.Identity())
    assert audits.checkpoint_of(models[0]) == audits.checkpoint_of(models[1])
    claims = [npm_lang.run(SPEC, evidence=tmp_path, model=m).claims["needed"] for m in models]
    assert [(c.standing, c.primary.effect) for c in claims] == [
        ("supported", -2),
        ("contradicted", 1),
    ]
