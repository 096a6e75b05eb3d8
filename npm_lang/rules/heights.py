"""Finds the height of each fact's shortest proof, the first time a proof is asked for."""

from __future__ import annotations

from itertools import islice
from weakref import WeakKeyDictionary

from npm_lang.rules.database import Database
from npm_lang.rules.fixpoint import saturate
from npm_lang.rules.program import Row
from npm_lang.rules.relation import Relation


class Heights:
    """Derives everything again, with all strata at once: a fact's round is then its height.

    That is sound because negations and counts read the finished database.
    """

    def __init__(self, database: Database) -> None:
        self._derived: dict[str, dict[Row, int]] = {
            clause.head.predicate: {} for clause in database.clauses
        }
        supplied = {
            predicate: Relation(islice(database.rows(predicate), count))
            if predicate in self._derived
            else database.relations[predicate]  # it cannot grow, so its indexes can be shared
            for predicate, count in database.supplied_counts.items()
        }
        self.lowest_first = Database(database.clauses, supplied)
        for height, predicate, new in saturate(database.clauses, self.lowest_first, database):
            self._derived[predicate].update(dict.fromkeys(new.rows, height))

    def of(self, predicate: str, row: Row) -> int:
        """Zero for a supplied fact."""
        return self._derived.get(predicate, {}).get(row, 0)


_known: WeakKeyDictionary[Database, Heights] = WeakKeyDictionary()


def heights_in(database: Database) -> Heights:
    if database not in _known:
        _known[database] = Heights(database)
    return _known[database]
