"""Computes attributions at any site, and joins them by unit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from attrs import frozen
from torch import Tensor, nn

from npm_lang.diagnostics import error
from npm_lang.evidence.manifest import Site
from npm_lang.evidence.records import Array
from npm_lang.graph.nodes import Attribution, Measurement, Run
from npm_lang.graph.units import Unit
from npm_lang.runtime.batch import Batch, sites_read
from npm_lang.runtime.captum import by_captum
from npm_lang.runtime.cells import columns, overwrite
from npm_lang.runtime.forward import Taps, forward
from npm_lang.runtime.targets import reader

# Steps of a path are batched together up to this many cells.
_PATH_CELLS = 512


@frozen(eq=False)
class _Factors:
    """An attribution is their product. A direction takes its own coordinate of each."""

    change: Tensor | None
    slope: Tensor | None
    completeness_error: Tensor | None = None


@contextmanager
def frozen_parameters(module: nn.Module) -> Iterator[None]:
    """Gradients then start at the site, and nothing before it is kept for the backward pass."""
    trainable = [parameter for parameter in module.parameters() if parameter.requires_grad]
    try:
        module.requires_grad_(requires_grad=False)
        with torch.no_grad():
            yield
    finally:
        for parameter in trainable:
            parameter.requires_grad_()


def attribute(batch: Batch, family: Sequence[Measurement], draw: int) -> list[Array]:
    """Shaped [rows, units], for measurements that share their method, baseline and target."""
    attributions = [measurement.attribution for measurement in family if measurement.attribution]
    runs = {
        unit.site: measurement.runs[draw]
        for measurement, attribution in zip(family, attributions, strict=True)
        for unit in attribution.units
    }
    factors = _Attributor(batch, family[0], attributions[0]).factors(runs)
    return [_by_unit(attribution, factors, batch.numbers) for attribution in attributions]


class _Attributor:
    def __init__(self, batch: Batch, measurement: Measurement, attribution: Attribution) -> None:
        self._batch = batch
        self._target = measurement.target
        self._method = attribution.method
        self._every = np.arange(len(batch.numbers))

    def factors(self, runs: dict[Site, Run]) -> dict[Site, _Factors]:
        values, op = self._pass(self._every, set(runs), {}), self._method.op
        baselines = {site: self._baseline(run, site, values[site]) for site, run in runs.items()}
        if op == "integrated_gradients":
            return {site: self._along_path(site, values[site], baselines[site]) for site in runs}
        if op == "captum":
            return {site: self._by_captum(site, values[site], baselines[site]) for site in runs}
        if op == "magnitude":
            return {site: _Factors(baselines[site] - values[site], None) for site in runs}
        slopes = self._gradients(self._every, values, _adding)
        if op == "gradient":
            return {site: _Factors(None, slopes[site]) for site in runs}
        if op == "input_x_gradient":
            return {site: _Factors(values[site], slopes[site]) for site in runs}
        return {site: _Factors(baselines[site] - values[site], slopes[site]) for site in runs}

    def _baseline(self, run: Run, site: Site, value: Tensor) -> Tensor:
        baseline = value.clone()
        for write in self._batch.engine.activations.writes(run, self._batch.numbers):
            if write.edit.site == site:
                slots = write.rows * value.shape[1] + write.tokens
                overwrite(baseline.flatten(0, 1), slots, write.edit, write.values)
        return baseline

    def _along_path(self, site: Site, value: Tensor, baseline: Tensor) -> _Factors:
        steps, change = self._method.option("steps"), value - baseline
        cells = self._batch.rows.lengths[self._batch.numbers].max() * len(value)
        together = max(1, _PATH_CELLS // cells) if self._batch.engine.is_optimized else 1
        total = torch.zeros_like(value, dtype=torch.promote_types(value.dtype, torch.float32))
        for shares in ((torch.arange(steps, dtype=torch.float64) + 0.5) / steps).split(
            int(together)
        ):
            points = (baseline + shares.to(value)[:, None, None, None] * change).flatten(0, 1)
            rows = np.tile(self._every, len(shares))
            slopes = self._gradients(rows, {site: points}, _giving)[site]
            total += slopes.view(len(shares), *value.shape).sum(0)
        ends = [self._value(self._every, {site: _giving(end)}) for end in (value, baseline)]
        added = (change * total / steps).sum((1, 2))
        return _Factors(change, total / steps, (added - (ends[0] - ends[1])).abs())

    def _by_captum(self, site: Site, value: Tensor, baseline: Tensor) -> _Factors:
        result, batch = torch.zeros_like(value), self._batch
        for row, number in enumerate(batch.numbers):
            width = 1 if site.token_axis is None else batch.rows.lengths[number]

            def target(points: Tensor, row: int = row) -> Tensor:
                return self._value(np.full(len(points), row), {site: _giving(points)})

            result[row, :width] = by_captum(
                self._method,
                batch.engine.bound.network.module,
                target,
                site,
                (value[row : row + 1, :width], baseline[row : row + 1, :width]),
                batch.rows.table.rows[number],
            )
        return _Factors(result, None)

    def _gradients(
        self,
        rows: Array,
        points: dict[Site, Tensor],
        tap: Callable[[Tensor], Callable[[Tensor], Tensor]],
    ) -> dict[Site, Tensor]:
        leaves = {site: point.detach().requires_grad_() for site, point in points.items()}
        with torch.enable_grad():
            total = self._value(rows, {site: tap(leaf) for site, leaf in leaves.items()}).sum()
        if not total.requires_grad:
            message = "the target has no gradient at these units"
            hint = "comparisons and `predicted` have none, nor has what is computed before them"
            raise error("wrong-method", message, self._method.span, hint)
        slopes = torch.autograd.grad(total, list(leaves.values()), materialize_grads=True)
        return dict(zip(leaves, slopes, strict=True))

    def _value(self, rows: Array, taps: Taps) -> Tensor:
        captures = self._pass(rows, sites_read([self._target]), taps)
        read = reader(captures, np.arange(len(rows)))
        return self._batch.targets.evaluate(self._target, rows, read).reshape(-1)

    def _pass(self, rows: Array, sites: set[Site], taps: Taps) -> dict[Site, Tensor]:
        batch, engine = self._batch, self._batch.engine
        chosen = [batch.rows.table.rows[number] for number in batch.numbers[rows]]
        stop_early = engine.is_optimized
        return forward(engine.bound, chosen, (), sites, stop_early=stop_early, taps=taps).captures


def _giving(tensor: Tensor) -> Callable[[Tensor], Tensor]:
    return lambda _: tensor


def _adding(leaf: Tensor) -> Callable[[Tensor], Tensor]:
    """Adds zero, so that the gradient of an earlier site still passes through this one."""
    return lambda seen: seen + (leaf - leaf.detach())


def _by_unit(attribution: Attribution, factors: dict[Site, _Factors], numbers: Array) -> Array:
    if attribution.statistic == "completeness":
        found = [factors[unit.site].completeness_error for unit in attribution.units]
    else:
        found = [
            _joined(u, factors[u.site], attribution.statistic, numbers) for u in attribution.units
        ]
    stacked = torch.stack([column for column in found if column is not None], 1)
    return stacked.to(torch.promote_types(stacked.dtype, torch.float32)).cpu().numpy()


def _joined(unit: Unit, factors: _Factors, statistic: str, numbers: Array) -> Tensor:
    totals = []
    for region in unit.regions:
        parts = [
            f[:, :, columns(region.elements)]
            for f in (factors.change, factors.slope)
            if f is not None
        ]
        parts = [part.to(torch.promote_types(part.dtype, torch.float32)) for part in parts]
        if region.direction is not None:
            vector = torch.from_numpy(region.direction.vector).to(parts[0])
            parts = [part @ vector[:, None] for part in parts]
        product = parts[0] * parts[1] if len(parts) == 2 else parts[0]
        terms = {"l1": torch.abs, "l2": torch.square}.get(statistic, torch.positive)(product).sum(2)
        mask = torch.from_numpy(region.cells.mask[numbers, : terms.shape[1]]).to(terms.device)
        totals.append(torch.where(mask, terms, 0).sum(1))
    total = torch.stack(totals).sum(0)
    return total.sqrt() if statistic == "l2" else total
