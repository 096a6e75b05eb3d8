"""Finds and replaces the tensors inside what a module takes or returns."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from torch import Tensor


def tensors_in(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Tensor]]:
    """Each tensor with its field: the dotted indices and keys that lead to it."""
    if isinstance(value, Tensor):
        yield ".".join(path), value
    for key, item in _items(value):
        yield from tensors_in(item, (*path, str(key)))


def replaced(value: Any, field: str, tensor: Tensor, path: tuple[str, ...] = ()) -> Any:
    """A container of the same type with one tensor exchanged. The original is left as it is."""
    if isinstance(value, Tensor):
        return tensor if ".".join(path) == field else value
    changed = {
        key: new
        for key, item in _items(value)
        if (new := replaced(item, field, tensor, (*path, str(key)))) is not item
    }
    if not changed:
        return value
    if isinstance(value, tuple):
        items = [changed.get(index, item) for index, item in enumerate(value)]
        return getattr(value, "_make", type(value))(items)
    value = copy.copy(value)
    for key, new in changed.items():
        value[key] = new
    return value


def _items(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, tuple | list) else []
