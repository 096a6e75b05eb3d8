"""Chooses the order in which a clause's conditions are tried. It never changes the result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from npm_lang.rules.program import Atom, Condition, Variable
from npm_lang.rules.relation import Relation
from npm_lang.rules.variables import binds, needs


def written_order(conditions: Sequence[Condition], known: Iterable[str]) -> list[Condition]:
    """As written, except that a condition waits for the variables it needs."""
    bound = set(known)
    waiting = list(conditions)
    order: list[Condition] = []
    while waiting:
        ready = next(each for each in waiting if bound.issuperset(needs(each)))
        waiting.remove(ready)
        order.append(ready)
        bound.update(binds(ready))
    return order


def cheapest_order(
    conditions: Sequence[Condition], known: Iterable[str], relations: Mapping[str, Relation]
) -> list[Condition]:
    """Every filter as soon as it can run; otherwise the atom likely to match the fewest rows."""
    bound = set(known)
    # An atom whose variables are all bound is a filter too.
    waiting = [
        (each, binds(each) if isinstance(each, Atom) else needs(each)) for each in conditions
    ]
    order: list[Condition] = []
    while waiting:
        for position, (_, names) in enumerate(waiting):
            if bound.issuperset(names):
                chosen = position
                break
        else:
            *_, chosen = min(
                (bound.isdisjoint(names), _expected_matches(each, bound, relations), position)
                for position, (each, names) in enumerate(waiting)
                if isinstance(each, Atom)
            )
        condition, _ = waiting.pop(chosen)
        order.append(condition)
        bound.update(binds(condition))
    return order


def _expected_matches(atom: Atom, bound: set[str], relations: Mapping[str, Relation]) -> float:
    """Assumes that each fixed column narrows the relation by the same factor."""
    free = [
        each for each in atom.arguments if isinstance(each, Variable) and each.name not in bound
    ]
    return float(len(relations[atom.predicate].rows) ** (len(free) / len(atom.arguments)))
