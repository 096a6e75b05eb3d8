"""Applies clauses in rounds until nothing new follows (semi-naive evaluation)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse

from npm_lang.rules.database import Database
from npm_lang.rules.join import Join
from npm_lang.rules.ordering import cheapest_order
from npm_lang.rules.program import Atom, Clause
from npm_lang.rules.relation import Relation
from npm_lang.rules.variables import binds


def saturate(
    clauses: Sequence[Clause], growing: Database, complete: Database
) -> Iterator[tuple[int, str, Relation]]:
    """Adds all that follows to `growing`. Negations and counts read `complete`.

    Yields the round, a predicate and rows new to it, batch by batch, so that a caller can stop
    a runaway join. A round sees only the facts of earlier rounds; the first is round 1.
    """
    latest: dict[str, Relation] | None = None
    round_number = 0
    while latest is None or latest:
        round_number += 1
        found: dict[str, Relation] = {}
        for clause in clauses:
            predicate = clause.head.predicate
            is_old = growing.relations[predicate].rows.__contains__
            for join in _joins(clause, latest, growing, complete):
                for batch in join.heads():
                    so_far = found.setdefault(predicate, Relation())
                    new = Relation(
                        filterfalse(so_far.rows.__contains__, filterfalse(is_old, batch))
                    )
                    so_far.extend(new.rows)
                    yield round_number, predicate, new
        latest = {predicate: new for predicate, new in found.items() if new.rows}
        for predicate, new in latest.items():
            growing.relations[predicate].extend(new.rows)


def _joins(
    clause: Clause, latest: Mapping[str, Relation] | None, growing: Database, complete: Database
) -> Iterator[Join]:
    """Joins that between them find every solution which uses one of the `latest` facts."""
    conditions, relations = clause.conditions, growing.relations
    atoms = {at: each for at, each in enumerate(conditions) if isinstance(each, Atom)}
    changed = {at: atom for at, atom in atoms.items() if latest and atom.predicate in latest}
    if latest is not None and not changed:
        return
    if not all(relations[atom.predicate].rows for atom in atoms.values()):
        return
    # Where a whole relation is new, so is every solution, and one plain join finds them all.
    if latest is None or any(
        len(latest[atom.predicate].rows) == len(relations[atom.predicate].rows)
        for atom in changed.values()
    ):
        join = Join(clause, {})
        join.add(cheapest_order(conditions, (), relations), growing, complete)
        yield join
        return
    for at, atom in changed.items():
        others = conditions[:at] + conditions[at + 1 :]
        join = Join(clause, {})
        join.match(atom, latest[atom.predicate])
        join.add(cheapest_order(others, binds(atom), relations), growing, complete)
        yield join
