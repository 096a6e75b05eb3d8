"""Derives every fact that follows from a program and the supplied facts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from npm_lang.rules.comparisons import ComparisonError
from npm_lang.rules.database import Database
from npm_lang.rules.fixpoint import saturate
from npm_lang.rules.notation import text
from npm_lang.rules.program import Atom, Clause, Comparison, Row
from npm_lang.rules.relation import Relation
from npm_lang.rules.safety import unsafe_variables
from npm_lang.rules.strata import stratify

__all__ = ["ComparisonError", "TooManyFacts", "evaluate"]


class TooManyFacts(Exception):
    """`predicate` is the one that was growing when the limit was passed."""

    def __init__(self, limit: int, predicate: str) -> None:
        super().__init__(f"`{predicate}` takes the number of facts past {limit:,}")
        self.limit = limit
        self.predicate = predicate


def evaluate(
    clauses: Iterable[Clause], facts: Mapping[str, Iterable[Row]], limit: int = 5_000_000
) -> Database:
    """`limit` bounds supplied and derived facts together.

    Raises `ComparisonError` where a comparison cannot be evaluated and no other condition of its
    clause is false. Unsafe clauses and mixed arities are the caller's bug, and a `ValueError`.
    """
    program = tuple(clauses)
    supplied = {predicate: Relation(_in_stable_order(rows)) for predicate, rows in facts.items()}
    _require_safety(program)
    _require_one_arity(program, supplied)
    strata = stratify(program)
    database = Database(program, supplied)
    total = 0

    def tally(predicate: str, new: Relation) -> None:
        nonlocal total
        total += len(new.rows)
        if total > limit:
            raise TooManyFacts(limit, predicate)

    for predicate, relation in supplied.items():
        tally(predicate, relation)
    for stratum in strata:
        for _, predicate, new in saturate(stratum, database, database):
            tally(predicate, new)
    return database


def _in_stable_order(rows: Iterable[Row]) -> Iterable[Row]:
    return sorted(rows, key=repr) if isinstance(rows, set | frozenset) else rows


def _require_safety(clauses: Sequence[Clause]) -> None:
    for clause in clauses:
        if unsafe := unsafe_variables(clause):
            raise ValueError(f"nothing binds {unsafe[0].name} in a clause for {text(clause.head)}")


def _require_one_arity(clauses: Sequence[Clause], supplied: Mapping[str, Relation]) -> None:
    """Joins find values by position, so a row of the wrong length would give wrong answers."""
    arities = {predicate: set(map(len, each.rows)) for predicate, each in supplied.items()}
    for clause in clauses:
        for part in (clause.head, *clause.conditions):
            if not isinstance(part, Comparison):
                atom = part if isinstance(part, Atom) else part.atom
                arities.setdefault(atom.predicate, set()).add(len(atom.arguments))
    for predicate, seen in arities.items():
        if len(seen) > 1:
            raise ValueError(f"`{predicate}` has both {min(seen)} and {max(seen)} columns")
