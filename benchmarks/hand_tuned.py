"""What an expert writes for GPT-2 by hand: skip earlier layers, batch variants, read two logits."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import product

import torch
from torch import Tensor, nn

VARIANTS_PER_BATCH = 4


class HandTuned:
    """Denoising: runs on the corrupted prompts, and puts one clean activation back."""

    def __init__(self, model: nn.Module, clean: Tensor, corrupted: Tensor, answers: Tensor) -> None:
        self.body = model.transformer
        self.rows, self.tokens = clean.shape
        self.direction = model.lm_head.weight[answers[:, 0]] - model.lm_head.weight[answers[:, 1]]
        self.clean_stream, self.clean_heads = self._cache(clean)
        self.corrupted_stream, _ = self._cache(corrupted)

    def heads(self) -> Tensor:
        count = self.body.config.n_head
        width = self.body.config.n_embd // count

        def run(layer: int, heads: Sequence[int]) -> Tensor:
            def patch(_: nn.Module, args: tuple[Tensor]) -> None:
                mixed = args[0].view(len(heads), self.rows, self.tokens, -1)
                for variant, head in enumerate(heads):
                    part = slice(head * width, (head + 1) * width)
                    mixed[variant, ..., part] = self.clean_heads[layer][..., part]

            with self.body.h[layer].attn.c_proj.register_forward_pre_hook(patch):
                return self._finish(layer, self.corrupted_stream[layer].repeat(len(heads), 1, 1))

        return self._sweep(count, run)

    def positions(self) -> Tensor:
        def run(layer: int, tokens: Sequence[int]) -> Tensor:
            stream = self.corrupted_stream[layer].repeat(len(tokens), 1, 1, 1)
            for variant, token in enumerate(tokens):
                stream[variant, :, token] = self.clean_stream[layer][:, token]
            return self._finish(layer, stream.flatten(0, 1))

        return self._sweep(self.tokens, run)

    def _sweep(self, count: int, run: Callable[[int, Sequence[int]], Tensor]) -> Tensor:
        cells = product(range(len(self.body.h)), _batches(count))
        return torch.cat([run(layer, batch) for layer, batch in cells])

    def _finish(self, layer: int, stream: Tensor) -> Tensor:
        for block in self.body.h[layer:]:
            stream = block(stream)
        last = self.body.ln_f(stream[:, -1]).view(-1, self.rows, stream.shape[-1])
        return (last * self.direction).sum(-1).mean(1)

    def _cache(self, ids: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        stream: list[Tensor] = []
        heads: list[Tensor] = []
        with ExitStack() as hooks:
            for block in self.body.h:
                for module, kept in ((block, stream), (block.attn.c_proj, heads)):
                    hook = lambda _, args, kept=kept: kept.append(args[0])  # noqa: E731
                    hooks.enter_context(module.register_forward_pre_hook(hook))
            self.body(ids, use_cache=False)
        return stream, heads


def _batches(count: int) -> Iterator[range]:
    for start in range(0, count, VARIANTS_PER_BATCH):
        yield range(start, min(start + VARIANTS_PER_BATCH, count))
