"""Seeded draws. They come from a hash, so no library's version can change stored evidence."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from npm_lang.evidence.digests import digest

if TYPE_CHECKING:
    from npm_lang.evidence.records import Array

Strata = Sequence[tuple[Sequence[int], int]]


class Draws:
    """A stream of random choices that depends on its `seeds` and nothing else."""

    def __init__(self, *seeds: object) -> None:
        self._key = digest([str(seed) for seed in seeds]).encode()
        self._counter = itertools.count()

    def take_bytes(self, count: int) -> bytes:
        return hashlib.shake_128(self._key + b"%d" % next(self._counter)).digest(count)

    def below(self, bound: int) -> int:
        # With 128 bits, the remainder's bias is far too small to observe.
        return int.from_bytes(self.take_bytes(16)) % bound

    def shuffled(self, size: int) -> Iterator[int]:
        """The numbers below `size` in random order, at a cost only for those taken."""
        moved: dict[int, int] = {}
        for front in range(size):
            chosen = front + self.below(size - front)
            yield moved.get(chosen, chosen)
            moved[chosen] = moved.get(front, front)

    def shares(self, count: int) -> Array:
        """Uniform numbers between 0 and 1."""
        import numpy as np  # `check` draws synthetic rows, and does without NumPy

        shares: Array = (np.frombuffer(self.take_bytes(8 * count), "<u8") // 2**12 + 0.5) / 2**52
        return shares

    def normals(self, count: int) -> Array:
        from scipy.special import ndtri

        normals: Array = ndtri(self.shares(count))
        return normals

    def subsets(self, strata: Strata, count: int, never: frozenset[int]) -> list[list[int]]:
        """`count` distinct sets in random order, or all that there are, without the set `never`.

        Each stratum is its members, and how many of them a set takes.
        """
        wanted = min(count, count_sets(strata, never))
        found = {never}
        drawn: list[list[int]] = []
        while len(drawn) < wanted:
            members = [
                stratum[place]
                for stratum, size in strata
                for place in itertools.islice(self.shuffled(len(stratum)), size)
            ]
            if frozenset(members) not in found:
                found.add(frozenset(members))
                drawn.append(members)
        return drawn


def count_sets(strata: Strata, never: frozenset[int]) -> int:
    can_be_drawn = all(len(never.intersection(stratum)) == size for stratum, size in strata)
    return math.prod(math.comb(len(stratum), size) for stratum, size in strata) - can_be_drawn
