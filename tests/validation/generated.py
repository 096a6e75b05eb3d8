"""Seeded small models, each with rows and one site to question."""

import random
from collections import OrderedDict

import torch
from attrs import frozen
from torch import nn

ROWS = 5
CLASSES = 3


class Skip(nn.Module):
    def __init__(self, width, activation):
        super().__init__()
        self.inner = nn.Linear(width, width)
        self.act = activation()

    def forward(self, x):
        return x + self.act(self.inner(x))


@frozen(eq=False)
class Case:
    model: nn.Module
    rows: torch.Tensor
    # Row for row, the inputs that a patch takes its values from.
    donors: torch.Tensor
    # A module's name, or None for the input.
    site: str | None
    k: int
    label: int

    def activations(self, inputs):
        """The site's value, by a plain hook."""
        if self.site is None:
            return inputs
        seen = []
        module = self.model.get_submodule(self.site)
        hook = module.register_forward_hook(lambda *call: seen.append(call[-1]))
        with torch.no_grad():
            self.model(inputs)
        hook.remove()
        return seen[0]

    @property
    def shape(self):
        """Of the site in one row. Its first axis counts the units."""
        return self.activations(self.rows).shape[1:]


def dense(width, activation):
    return (5,), OrderedDict(
        first=nn.Linear(5, width),
        act=activation(),
        skip=Skip(width, activation),
        out=nn.Linear(width, CLASSES),
    )


def convolutional(width, activation):
    return (4, 3, 3), OrderedDict(
        first=nn.Conv2d(4, width, 2),
        act=activation(),
        flat=nn.Flatten(),
        out=nn.Linear(4 * width, CLASSES),
    )


# Seeds take these in turn, so that each kind of site occurs.
SITES = [
    (dense, None),
    (dense, "first"),
    (dense, "act"),
    (dense, "skip.act"),
    (convolutional, None),
    (convolutional, "act"),
]


def generate(seed):
    choices, numbers = random.Random(seed), torch.Generator().manual_seed(seed)
    family, site = SITES[seed % len(SITES)]
    activation = choices.choice([nn.ReLU, nn.ReLU, nn.Tanh, nn.GELU])
    shape, layers = family(choices.randint(4, 6), activation)
    model = nn.Sequential(layers).eval()
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.5, generator=numbers)
    rows, donors = torch.randn(2, ROWS, *shape, generator=numbers)
    return Case(model, rows, donors, site, choices.randint(1, 3), choices.randrange(CLASSES))
