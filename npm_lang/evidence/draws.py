"""Seeded draws. They come from a hash, so no library's version can change stored evidence."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections.abc import Iterator

from npm_lang.evidence.digests import digest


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

    def subsets(self, pool: int, size: int, count: int, never: frozenset[int]) -> list[list[int]]:
        """`count` distinct sets in random order, or all that there are, without the set `never`."""
        wanted = min(count, math.comb(pool, size) - (len(never) == size))
        found = {never: []} if len(never) == size else dict[frozenset[int], list[int]]()
        drawn: list[list[int]] = []
        while len(drawn) < wanted:
            members = list(itertools.islice(self.shuffled(pool), size))
            if found.setdefault(frozenset(members), members) is members:
                drawn.append(members)
        return drawn
