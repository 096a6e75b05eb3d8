"""Values that are too large for tuples, such as images. Only data that has them imports this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from npm_lang.compiler.kinds import shape_of
from npm_lang.compiler.values import ARITHMETIC, BadValue, Packed, as_number
from npm_lang.evidence.digests import digest_bytes
from npm_lang.evidence.records import Array


class NumberArray(Packed):
    __slots__ = ("_text", "numbers")

    def __init__(self, numbers: Array) -> None:
        self.numbers = numbers
        self._text = ""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> Any:
        item = self.numbers[index]
        return NumberArray(item) if item.ndim else item.item()

    def __str__(self) -> str:
        if not self._text:
            # Equal numbers get one text, however they are stored. Adding 0 turns -0 into 0.
            exact = np.add(self.numbers, 0.0, dtype=np.float64, order="C").astype("<f8", copy=False)
            self._text = f"array{list(exact.shape)}#{digest_bytes(exact.data)}"
        return self._text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NumberArray) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    @staticmethod
    def arithmetic(op: str, left: Any, right: Any) -> NumberArray:
        one, other = as_array(left), as_array(right)
        for own, others in zip(one.shape, other.shape, strict=False):
            if own != others:
                raise BadValue(f"`{op}` got lists of {own} and {others} items", "make them equal")
        if one.ndim and other.ndim:
            # Lists are matched from the outside in, and NumPy's axes from the inside out.
            depth = max(one.ndim, other.ndim)
            one, other = (x.reshape(x.shape + (1,) * (depth - x.ndim)) for x in (one, other))
        try:
            with np.errstate(all="raise", under="ignore"):
                return NumberArray(ARITHMETIC[op](one, other))
        except FloatingPointError:
            if op == "/" and not other.all():
                raise BadValue("this divides by zero", "change the divisor") from None
            raise BadValue("the result is too large", "use smaller numbers") from None

    @staticmethod
    def joined(items: Sequence[Any]) -> NumberArray:
        arrays = [as_array(item) for item in items]
        if len({array.shape for array in arrays}) > 1:
            raise BadValue("the items of this list differ in shape", "give them equal lengths")
        return NumberArray(np.stack(arrays))


def as_array(value: Any) -> Array:
    """In float64, where a byte cannot wrap around."""
    if isinstance(value, NumberArray):
        return value.numbers.astype(np.float64, copy=False)
    if not isinstance(value, tuple):
        return np.array(_floats(value))
    if shape_of(numbers := _floats(value)) is None:
        raise BadValue("these lists are empty or uneven", "give them equal lengths")
    return np.array(numbers)


def _floats(value: Any) -> Any:
    return tuple(map(_floats, value)) if isinstance(value, tuple) else float(as_number(value))
