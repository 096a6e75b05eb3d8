"""Explains why a fact holds, or why it does not."""

from __future__ import annotations

from collections.abc import Iterator

from attrs import frozen

from npm_lang.rules.database import Database
from npm_lang.rules.heights import heights_in
from npm_lang.rules.join import Join
from npm_lang.rules.notation import substitute, text
from npm_lang.rules.ordering import cheapest_order, written_order
from npm_lang.rules.program import Atom, Clause, Condition, Row, Variable
from npm_lang.rules.variables import Bindings

__all__ = ["Derivation", "Failure", "derivation", "fires", "substitute", "text", "why_not"]


@frozen
class Derivation:
    """One step of a proof. `premises` holds a fact for each positive atom, in written order."""

    clause: Clause
    bindings: Bindings
    premises: tuple[tuple[str, Row], ...]


@frozen
class Failure:
    """`condition` is as written; `bindings` is what was known when it was tried."""

    clause: Clause
    condition: Condition
    bindings: Bindings


def derivation(database: Database, predicate: str, row: Row) -> Derivation | None:
    """The last step of the fact's lowest proof, by the earliest clause; None if it was supplied.

    Each premise has a lower proof, so following premises always ends. The first call costs about
    as much as the evaluation did. A fact that does not hold is a `KeyError`.
    """
    if row not in database.rows(predicate):
        raise KeyError(text(Atom(predicate, row)))
    heights = heights_in(database)
    height = heights.of(predicate, row)
    if height == 0:
        return None
    return next(
        candidate
        for candidate in _derivations(heights.lowest_first, predicate, row)
        if all(heights.of(*premise) < height for premise in candidate.premises)
    )


def fires(database: Database, clause: Clause) -> bool:
    """Whether the clause's conditions hold for any values."""
    join = Join(clause, {})
    join.add(cheapest_order(clause.conditions, {}, database.relations), database, database)
    return next(join.solutions, None) is not None


def why_not(database: Database, predicate: str, row: Row) -> list[Failure]:
    """Where the furthest attempt failed, for each clause that fits the fact but does not derive it.

    A comparison that cannot be evaluated is passed over, so the failure names its guard.
    """
    failures = []
    for clause, given in _clauses_for(database, predicate, row):
        order = written_order(clause.conditions, given)
        furthest = given
        for position, condition in enumerate(order):
            join = Join(clause, given)
            join.add(order[: position + 1], database, database)
            solution = next(join.solutions, None)
            if solution is None:
                failures.append(Failure(clause, condition, furthest))
                break
            furthest = join.bindings(solution)
    return failures


def _derivations(database: Database, predicate: str, row: Row) -> Iterator[Derivation]:
    for clause, given in _clauses_for(database, predicate, row):
        atoms = [each for each in clause.conditions if isinstance(each, Atom)]
        join = Join(clause, given)
        join.add(cheapest_order(clause.conditions, given, database.relations), database, database)
        for bindings in map(join.bindings, join.solutions):
            premises = tuple(_first_match(database, atom, bindings) for atom in atoms)
            yield Derivation(clause, bindings, premises)


def _first_match(database: Database, atom: Atom, bindings: Bindings) -> tuple[str, Row]:
    pattern = tuple(
        bindings.get(term.name) if isinstance(term, Variable) else term for term in atom.arguments
    )
    return atom.predicate, database.matching(atom.predicate, pattern)[0]


def _clauses_for(database: Database, predicate: str, row: Row) -> Iterator[tuple[Clause, Bindings]]:
    """The clauses whose head fits the fact, each with the values that this gives its variables."""
    for clause in database.clauses:
        if clause.head.predicate == predicate:
            pairs = zip(clause.head.arguments, row, strict=True)
            given = {term.name: value for term, value in pairs if isinstance(term, Variable)}
            if substitute(clause.head, given) == Atom(predicate, row):
                yield clause, given
