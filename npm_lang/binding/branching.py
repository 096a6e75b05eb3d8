"""Notices a model whose Python code decides by the numbers that flow through it."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from npm_lang.binding.containers import tensors_in
from npm_lang.binding.network import Network
from npm_lang.evidence.manifest import Side

_TO_PYTHON = {
    *("__bool__", "__int__", "__float__", "__index__", "__contains__", "__array__"),
    *("item", "tolist", "numpy", "equal", "allclose", "is_nonzero"),
}


def branches_on_values(network: Network, inputs: Tensor) -> bool:
    """Such a decision holds for a whole batch, and another row or an edit can reverse it."""
    watch = _Watch()

    def start(_: str, side: Side, __: int, value: Any) -> Any:
        if side == "input":
            watch.derived[value] = True
        return value

    real = torch.ones(inputs.shape[:2], dtype=torch.bool, device=inputs.device)
    with torch.no_grad(), watch:
        network.call(inputs, real, (), start)
    return watch.has_branched


class _Watch(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.derived = WeakIdKeyDictionary()
        self.has_branched = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if any(tensor in self.derived for _, tensor in tensors_in([args, kwargs])):
            self.has_branched |= func.__name__ in _TO_PYTHON
            for _, tensor in tensors_in(args[0] if func.__name__ == "__setitem__" else result):
                self.derived[tensor] = True
        return result
