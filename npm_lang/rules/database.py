"""All the facts that were supplied or derived."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from npm_lang.rules.program import Clause, Constant, Row
from npm_lang.rules.relation import Relation


class Database:
    """Read it through `rows` and `matching`. The attributes serve evaluation and proofs."""

    def __init__(self, clauses: Sequence[Clause], supplied: Mapping[str, Relation]) -> None:
        self.clauses = clauses
        self.relations = defaultdict(Relation, supplied)
        # A relation's supplied rows are its first, so their number tells them from the rest.
        self.supplied_counts = {name: len(relation.rows) for name, relation in supplied.items()}

    def rows(self, predicate: str) -> Collection[Row]:
        """Supplied rows in their given order, then derived ones. An unknown predicate has none."""
        return self.relations[predicate].rows.keys()

    def matching(self, predicate: str, pattern: tuple[Constant | None, ...]) -> Sequence[Row]:
        """The rows that agree with `pattern` wherever it is not None, in the order of `rows`."""
        columns = tuple(column for column, value in enumerate(pattern) if value is not None)
        key = tuple(value for value in pattern if value is not None)
        return self.relations[predicate].index(columns).get(key, [])
