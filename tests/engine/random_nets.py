"""Small random networks that cover the operations which the optimiser treats specially."""

import torch
from torch import nn
from torch.nn import functional as F

WIDTH, HEADS, CLASSES, VOCABULARY, LONGEST = 8, 4, 3, 12, 8


class Function(nn.Module):
    """Gives `function(x, *layers)` a name and parameters."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def attend(x):
    heads = x.unflatten(-1, (-1, 2)).transpose(1, 2)
    mixed = F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
    return mixed.transpose(1, 2).flatten(2)


def _linear(outputs=WIDTH):
    return nn.Linear(WIDTH, outputs)


def _accumulate(x, first, second):
    total = torch.zeros(x.shape, dtype=x.dtype)
    total += first(x)
    total += second(x)
    return total


def _gate(x, layer):
    gate, value = layer(x).chunk(2, -1)
    return F.silu(gate) * value


def _merged_axes(x, layer):
    flat = torch.addmm(layer.bias, x.reshape(-1, WIDTH), layer.weight)
    return flat.view(x.shape)


def _pair():
    return Function(lambda x, a, b: (a(x), b(x)), _linear(), _linear())


def _named():
    return Function(lambda x, a: {"kept": x, "new": a(x)}, _linear())


FEATURE_BLOCKS = [
    _linear,
    nn.GELU,
    nn.Identity,
    nn.Dropout,
    lambda: nn.LayerNorm(WIDTH),
    lambda: nn.RMSNorm(WIDTH),
    lambda: nn.Sequential(_linear(), nn.ReLU(inplace=True), _linear()),
    lambda: Function(lambda x, a: x + a(x).tanh(), _linear()),
    lambda: Function(lambda x, a, b: a(x) * b(x).sigmoid(), _linear(), _linear()),
    lambda: Function(lambda x, a: a(x).add_(x).mul_(0.5), _linear()),
    lambda: Function(lambda x, a: a(a(x).tanh()), _linear()),
    lambda: Function(lambda x, a: sum(a(x)), _pair()),
    lambda: Function(lambda x, a: torch.mul(*a(x).values()), _named()),
    lambda: Function(lambda x, a: torch.cat([a(x), -x[..., :4]], -1), _linear(4)),
    lambda: Function(lambda x: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 0.1)),
    lambda: Function(lambda x: x.unflatten(-1, (2, 4)).softmax(-1).mT.flatten(-2)),
    lambda: Function(lambda x: torch.where(x > 0, x, x.flip(-1) * 0.5)),
    lambda: Function(lambda x: x.sort(-1).values + x.cumsum(-1)),
    lambda: Function(lambda x, a: torch.einsum("...i,oi->...o", x, a.weight), _linear()),
    lambda: Function(lambda x: torch.stack(x.unbind(-1)[::-1], -1)),
    lambda: Function(_accumulate, _linear(), _linear()),
    lambda: Function(_gate, _linear(2 * WIDTH)),
    lambda: Function(_merged_axes, _linear()),
]

# Each token sees only earlier ones, so padding on the right cannot reach it.
CAUSAL_BLOCKS = [
    lambda: Function(lambda x: x.cumsum(1) * 0.5),
    lambda: Function(lambda x: x + F.pad(x, (0, 0, 1, 0))[:, :-1]),
    lambda: Function(lambda x: x + x[:, 0].unsqueeze(1)),
    lambda: Function(lambda x, a: a(F.pad(x.mT, (1, 0))).mT, nn.Conv1d(WIDTH, WIDTH, 2)),
    lambda: Function(lambda x, a: a(x.transpose(0, 1)).transpose(0, 1), _linear()),
    lambda: Function(lambda x, a: a(x)[0], nn.GRU(WIDTH, WIDTH, batch_first=True)),
]

IMAGE_BLOCKS = [
    lambda: nn.Conv2d(2, 2, 3, padding=1),
    lambda: nn.Sequential(nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2), nn.ReLU(inplace=True)),
    lambda: nn.GroupNorm(1, 2),
    lambda: nn.LayerNorm((4, 4)),
    lambda: nn.MaxPool2d(3, 1, 1),
    lambda: nn.Sequential(nn.AvgPool2d(2), nn.Upsample(scale_factor=2)),
    lambda: Function(lambda x, a: a(x).add_(x), nn.Conv2d(2, 2, 3, padding=1)),
    lambda: Function(lambda x, a: x * a(x).sigmoid(), nn.AdaptiveAvgPool2d(1)),
    lambda: Function(lambda x, a: a(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), nn.Linear(2, 2)),
]


class Attention(nn.Module):
    def __init__(self, random):
        super().__init__()
        self.kind = random.choice(["eager", "boolean", "additive", "flag", "repeated"])
        self.is_causal = self.kind == "flag" or random.random() < 0.5
        shared = 2 * random.choice([1, 2, HEADS])
        self.query, self.key, self.value = _linear(), _linear(shared), _linear(shared)
        self.out = _linear()

    def forward(self, x, real):
        parts = (self.query, self.key, self.value)
        q, k, v = (part(x).unflatten(-1, (-1, 2)).transpose(1, 2) for part in parts)
        seen = real[:, None, None, :].expand(-1, 1, x.shape[1], -1)
        seen = seen.tril() if self.is_causal else seen
        bias = torch.zeros(seen.shape, dtype=x.dtype).masked_fill(~seen, torch.finfo(x.dtype).min)
        if self.kind in {"eager", "repeated"}:
            groups = HEADS // k.shape[1]
            k, v = (t[:, :, None].expand(-1, -1, groups, -1, -1).flatten(1, 2) for t in (k, v))
        if self.kind == "eager":
            mixed = (q @ k.mT + bias).softmax(-1) @ v
        else:
            mask = {"flag": None, "additive": bias}.get(self.kind, seen)
            mixed = F.scaled_dot_product_attention(
                q, k, v, mask, is_causal=mask is None, enable_gqa=True
            )
        return x + self.out(mixed.transpose(1, 2).flatten(2))


class TokenNet(nn.Module):
    def __init__(self, random):
        super().__init__()
        self.embed, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LONGEST, WIDTH)
        families = [FEATURE_BLOCKS, CAUSAL_BLOCKS, *[[lambda: Attention(random)]] * 2]
        count = random.randint(1, 4)
        self.blocks = nn.ModuleList(random.choice(random.choice(families))() for _ in range(count))
        self.pooling = random.choice([None, None, "first", "mean", "last"])
        self.head = _head(random)

    def forward(self, input_ids, attention_mask=None):
        real = torch.ones(input_ids.shape) if attention_mask is None else attention_mask
        real = real.bool()
        x = self.embed(input_ids) + self.places(torch.arange(input_ids.shape[1]))
        for block in self.blocks:
            x = block(x, real) if isinstance(block, Attention) else block(x)
        if self.pooling == "first":
            x = x[:, 0]
        elif self.pooling == "mean":
            x = (x * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        elif self.pooling == "last":
            x = x[torch.arange(len(x)), real.sum(1) - 1]
        return self.head(x)


def _head(random):
    last = random.choice([[], [], [nn.Identity()], [nn.Tanh()]])
    return nn.Sequential(_linear(CLASSES), *last)


def _blocks(random, family):
    return [random.choice(family)() for _ in range(random.randint(1, 3))]


def random_net(random, kind):
    torch.manual_seed(random.randint(0, 99))
    if kind == "vector":
        return nn.Sequential(_linear(), *_blocks(random, FEATURE_BLOCKS), _head(random))
    if kind == "image":
        blocks = _blocks(random, IMAGE_BLOCKS)
        return nn.Sequential(*blocks, nn.Flatten(), nn.Linear(32, WIDTH), _head(random))
    return TokenNet(random)
