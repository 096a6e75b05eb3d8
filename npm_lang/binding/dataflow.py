"""Follows the input through one forward pass, to see what shapes cannot show."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from npm_lang.binding.containers import replaced, tensors_in
from npm_lang.evidence.manifest import Side

_TO_PYTHON = {
    *("__bool__", "__int__", "__float__", "__index__", "__contains__", "__array__"),
    *("item", "tolist", "numpy", "equal", "allclose", "is_nonzero"),
}

# A module, a side, a call and a field.
Place = tuple[str, Side, int, str]


class Dataflow(TorchFunctionMode):
    """A context for the pass, whose `visit` must see every module's input and output."""

    def __init__(self) -> None:
        super().__init__()
        # Python decides by an activation. That holds for a whole batch, and an edit can reverse it.
        self.has_branched = False
        # The places that every path from the input to the output goes through.
        self.cuts: frozenset[Place] = frozenset()
        self._passed: Any = WeakIdKeyDictionary()
        self._reached: Any = WeakIdKeyDictionary()
        self._versions: dict[tuple[str, int], list[tuple[Tensor, int]]] = {}
        self._in_place: list[Place] = []
        self._reaching_output: frozenset[Place] = frozenset()

    @property
    def bypassed_calls(self) -> set[tuple[str, int]]:
        """Calls that work in place while their result is dropped, so no edit of it would count."""
        return {(p[0], p[2]) for p in self._in_place if p not in self._reaching_output}

    def visit(self, name: str, side: Side, call: int, value: Any) -> Any:
        for field, tensor in list(tensors_in(value)):
            if tensor not in self._passed and (name, side) != ("", "input"):
                continue
            place = (name, side, call, field)
            inputs = self._versions.setdefault((name, call), [])
            if any(tensor is given and tensor._version > version for given, version in inputs):
                self._in_place.append(place)
            # A new object, because another user of this tensor goes round the site.
            alias = tensor.view_as(tensor)
            for labels in (self._passed, self._reached):
                labels[alias] = labels.get(tensor, frozenset()) | {place}
            if side == "input":
                inputs.append((alias, alias._version))
            elif not name:
                self.cuts, self._reaching_output = self._passed[alias], self._reached[alias]
            value = replaced(value, field, alias)
        return value

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if sources := [t for _, t in tensors_in([args, kwargs]) if t in self._passed]:
            self.has_branched |= func.__name__ in _TO_PYTHON
            passed = _joined(operator.and_, (self._passed[source] for source in sources))
            reached = _joined(operator.or_, (self._reached[source] for source in sources))
            for _, tensor in tensors_in(args[0] if func.__name__ == "__setitem__" else result):
                self._passed[tensor], self._reached[tensor] = passed, reached
        return result


def _joined(join: Any, sets: Iterable[frozenset[Place]]) -> frozenset[Place]:
    return functools.reduce(join, sets)
