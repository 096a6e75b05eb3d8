"""Which sites cut the network, and which an in-place module makes unusable."""

import pytest
import torch
from torch import nn

from npm_lang.binding.network import Network
from npm_lang.binding.probe import probe
from npm_lang.diagnostics import ScriptError
from tests.attribution.subjects import reader
from tests.engine.hooks import intervention

DATA = "data d = rows(x: [[-1, 2], [3, -4]], input: row.x)"


class Doubling(nn.Module):
    def forward(self, x):
        x.mul_(2)


class Wired(nn.Module):
    def __init__(self, compute):
        super().__init__()
        self.start, self.branch, self.end = nn.Identity(), nn.Tanh(), nn.Identity()
        self.relu, self.double_it = nn.ReLU(inplace=True), Doubling()
        self.block = nn.Sequential(nn.ReLU(inplace=True))
        self.compute = compute

    def forward(self, x):
        return self.end(self.compute(self, self.start(x * 1)))


def cuts(model, sample, *, reads_text=False):
    sites = probe(Network(model, reads_text=reads_text), sample, sample.flip(0), None).sites
    return {site.module for site in sites if site.is_cut and site.side == "output"}


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda m, x: m.branch(x), {"branch"}),
        (lambda m, x: x + m.branch(x), set()),
        (lambda m, x: m.relu(m.branch(x).add_(x)), {"relu"}),
    ],
)
def test_a_skip_connection_goes_round_its_branch(compute, expected):
    assert cuts(Wired(compute), torch.tensor([1.0, -2.0])) == {"", "start", "end"} | expected


def test_the_cuts_of_gpt2_are_its_residual_stream():
    found = cuts(reader("gpt2").model, torch.tensor([1, 3, 4, 5]), reads_text=True)
    stream = {f"transformer.{name}" for name in ("wte", "drop", "h.0", "h.1", "ln_f")}
    assert found == stream | {"", "transformer", "lm_head"}


@pytest.mark.parametrize(
    ("compute", "site"),
    [
        (lambda m, x: (m.relu(x), x)[1], 'module("relu")'),
        (lambda m, x: (m.relu(x), x)[1], 'module_input("relu")'),
        (lambda m, x: (m.block(x), x)[1], 'module("block")'),
        (lambda m, x: (m.double_it(x), x)[1], 'module_input("double_it")'),
        (lambda m, x: m.relu(x) + x, 'module_input("relu")'),
        (lambda m, x: m.block(x) + x, 'module_input("block.0")'),
    ],
)
def test_a_site_is_refused_where_a_copy_would_change_the_model(run, compute, site):
    with pytest.raises(ScriptError) as failure:
        run(intervention(DATA, f"{site} <- original"), model=Wired(compute))
    assert failure.value.diagnostics[0].code == "unusable-site"


@pytest.mark.parametrize(
    ("compute", "site", "expected"),
    [
        (lambda m, x: m.relu(x), 'module("relu")', [[-5, 2], [-5, 0]]),
        (lambda m, x: m.relu(x).view(x.shape), 'module_input("relu")', [[0, 2], [0, 0]]),
        (lambda m, x: m.block(x), 'module_input("block")', [[0, 2], [0, 0]]),
        (lambda m, x: m.relu(x) + x, 'module("relu")', [[-5, 4], [-2, 0]]),
        (lambda m, x: (m.relu(x), x)[1], 'module("start")', [[0, 2], [0, 0]]),
    ],
)
def test_other_sites_of_in_place_modules_stay_editable(run, optimize, compute, site, expected):
    script = intervention(DATA, f"neuron({site}, 0) <- constant(-5)")
    assert run(script, model=Wired(compute), optimize=optimize).results["e"].values == expected
