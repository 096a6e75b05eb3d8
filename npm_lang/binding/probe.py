"""Finds a model's sites and their axes, from forward passes of two different shapes."""

from __future__ import annotations

from collections import Counter
from typing import Any, get_args

import torch
from attrs import Factory, define, evolve, frozen
from torch import Tensor, nn

from npm_lang.binding.containers import tensors_in
from npm_lang.binding.dataflow import Dataflow, Place
from npm_lang.binding.network import Network
from npm_lang.diagnostics import Span, error
from npm_lang.evidence.manifest import Side, Site

_ROWS = 2
_CANCELLATION = 64 * torch.finfo(torch.float32).eps


@frozen
class Probe:
    sites: tuple[Site, ...]
    calls: Counter[str]
    unembedding: str | None
    rows_interact: bool


class ForwardFailed(Exception):
    """Its arguments are the module that was running and the cause."""


@define
class _Pass:
    shapes: dict[Place, tuple[torch.Size, bool]] = Factory(dict)
    calls: Counter[str] = Factory(Counter)
    output: Any = None
    last_linear: tuple[str, Tensor] | None = None
    # What the last module took, of which an output near zero may be a sum that cancels.
    last_input: Tensor | None = None


def probe(network: Network, sample: Tensor, other: Tensor, span: Span | None) -> Probe:
    """`sample` and `other` are the inputs of two rows. Raises `ForwardFailed` if the model does."""
    random_state = torch.random.get_rng_state()
    first = _observe(network, sample[None])
    if not torch.equal(random_state, torch.random.get_rng_state()):
        message = "the model draws random numbers even in eval mode, so no effect can be measured"
        raise error("random-model", message, span, "pass `training=self.training` to dropout")
    if len(outputs := dict(tensors_in(first.output))) != 1:
        message = f"the model returns {len(outputs)} tensors, and none of them is called `logits`"
        raise error("ambiguous-output", message, span, "wrap it so that it returns one tensor")
    pair, second = _observe_pair(network, sample, other)
    sites = tuple(
        _site(place, shape, second.shapes.get(place, (None,))[0], sample, pair, is_integer)
        for place, (shape, is_integer) in first.shapes.items()
    )
    if sites[-1].shape is None:
        shapes = (list(next(tensors_in(seen.output))[1].shape) for seen in (first, second))
        message = (
            f"the model's output does not follow its rows and tokens: {[1, *sample.shape]} gives"
            f" {next(shapes)}, and {list(pair.shape)} gives {next(shapes)}"
        )
        hint = "return a batch, with all of the input's tokens or none; a target can pick some"
        raise error("ambiguous-output", message, span, hint)
    flow = Dataflow()
    followed = _follow(network, pair[:1], flow)
    are_apart = _agree(followed, second, sites[-1]) and _agree(
        _unobserved(network, pair[1:], sites[-1]), second, sites[-1], 1
    )
    if not are_apart and not _agree(
        followed, evolve(second, output=_observe(network, pair[:1], hooked=False).output), sites[-1]
    ):
        message = "the model gives another output each time, or when it is observed"
        raise error("random-model", message, span, "keep any state that it changes in buffers")
    sites = tuple(
        evolve(site, is_cut=place in flow.cuts, is_bypassed=flow.is_bypassed(place))
        for site, place in zip(sites, first.shapes, strict=True)
    )
    return Probe(
        sites, first.calls, _unembedding(network, first), flow.has_branched or not are_apart
    )


def _follow(network: Network, row: Tensor, flow: Dataflow) -> Any:
    places = [(name, side) for name in network.modules for side in get_args(Side)]
    real = torch.ones(row.shape[:2], dtype=torch.bool, device=row.device)
    with torch.inference_mode(False), torch.no_grad(), flow:
        return network.call(row, real, places, flow.visit)


def _unobserved(network: Network, row: Tensor, output: Site) -> Any:
    """The output with no hook on the model and, for a text, with padding that it must ignore."""
    if not network.reads_text:
        return _observe(network, row, hooked=False).output
    padded = nn.functional.pad(row, (0, 1))
    real = nn.functional.pad(torch.ones_like(row, dtype=torch.bool), (0, 1))
    try:
        with torch.no_grad():
            ((_, found),) = tensors_in(network.call(padded, real, (), lambda *seen: seen[-1]))
    except Exception:  # a model can raise anything
        return None
    return found if output.token_axis is None else found.narrow(output.token_axis, 0, row.shape[1])


def _observe(network: Network, inputs: Tensor, *, hooked: bool = True) -> _Pass:
    seen, running = _Pass(), [""]

    def note(name: str, side: Side, call: int, value: Any) -> Any:
        for field, tensor in tensors_in(value):
            seen.shapes[name, side, call, field] = tensor.shape, not tensor.is_floating_point()
            if side == "input" and tensor.is_floating_point() and tensor.numel():
                seen.last_input = tensor
        if side == "input":
            seen.calls[name] += 1
            running.append(name)
        else:
            running.pop()
            if type(network.modules[name]) is nn.Linear and name:
                seen.last_linear = name, value
        return value

    places = [(name, side) for name in network.modules for side in get_args(Side) if hooked]
    real = torch.ones(inputs.shape[:2], dtype=torch.bool, device=inputs.device)
    try:
        # Inference tensors have no version, and the caller may be in inference mode.
        with torch.inference_mode(False), torch.no_grad():
            seen.output = network.call(inputs, real, places, note)
    except Exception as failure:  # a model can raise anything
        raise ForwardFailed(running[-1], failure) from failure
    return seen


def _observe_pair(network: Network, sample: Tensor, other: Tensor) -> tuple[Tensor, _Pass]:
    """Two rows at once, at another length if the model takes sequences of any length."""
    if torch.equal(sample, other):
        other = sample.flip(0) if not sample.is_floating_point() else sample * 0.5 + 1
    if sample.ndim == (2 if sample.is_floating_point() else 1):
        # From 1 to 2 a sequence axis would look like the batch axis.
        length = len(sample) - 1 if len(sample) > 3 else len(sample) + 2
        try:
            pair = _stacked(sample, other, length)
            return pair, _observe(network, pair)
        except ForwardFailed:
            pass
    pair = _stacked(sample, other, len(sample))
    return pair, _observe(network, pair)


def _stacked(sample: Tensor, other: Tensor, length: int) -> Tensor:
    return torch.stack([row[torch.arange(length) % len(row)] for row in (sample, other)])


def _site(
    place: Place,
    alone: torch.Size,
    paired: torch.Size | None,
    sample: Tensor,
    pair: Tensor,
    is_integer: bool,
) -> Site:
    module, side, call, field = place
    unusable = Site(module, side, None, call=call, field=field)
    if paired is None or len(paired) != len(alone):
        return unusable
    sizes = list(zip(alone, paired, strict=True))
    batch_axes = [axis for axis, size in enumerate(sizes) if size == (1, _ROWS)]
    token_axes = [a for a, size in enumerate(sizes) if size[0] != size[1] and a not in batch_axes]
    lengths = (len(sample), pair.shape[1])
    if len(batch_axes) != 1 or len(token_axes) > 1 or any(sizes[a] != lengths for a in token_axes):
        return unusable
    takes_fixed_length = lengths[0] == lengths[1] and not sample.is_floating_point()
    if takes_fixed_length and sizes[1:2] == [lengths] and (is_integer or len(sizes) > 2):
        token_axes = [1]
    shape = tuple(size for axis, size in enumerate(alone) if axis not in batch_axes + token_axes)
    token_axis = token_axes[0] if token_axes else None
    return Site(module, side, shape, token_axis, batch_axes[0], call, field, is_integer)


def _agree(solo: Any, batched: _Pass, output: Site, row: int = 0) -> bool:
    if solo is None:
        return False
    alone = next(tensors_in(solo))[1].select(output.batch_axis, 0)
    batch = next(tensors_in(batched.output))[1]
    together = batch.select(output.batch_axis, row)
    epsilon = torch.finfo(alone.dtype).eps if alone.is_floating_point() else 0.0
    terms = 0.0 if batched.last_input is None else _largest(batched.last_input)
    tolerance = max(_largest(batch) * epsilon**0.5, terms * _CANCELLATION)
    return torch.allclose(alone.double(), together.double(), 0, tolerance, equal_nan=True)


def _largest(tensor: Tensor) -> float:
    return float(tensor.float().nan_to_num(0, 0, 0).abs().max())


def _unembedding(network: Network, seen: _Pass) -> str | None:
    if seen.last_linear is None:
        return None
    name, result = seen.last_linear
    layer = network.modules[name]
    is_plain = not layer._forward_hooks and "forward" not in vars(layer) and seen.calls[name] == 1
    # The version counts changes made in place.
    is_untouched = result is seen.output and result._version == 0
    return name if is_plain and is_untouched else None
