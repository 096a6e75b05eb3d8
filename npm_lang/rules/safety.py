"""Finds the variables that would range over every value there is."""

from __future__ import annotations

from npm_lang.rules.program import Clause, Count, Variable
from npm_lang.rules.variables import binds, names_in, needs


def unsafe_variables(clause: Clause) -> list[Variable]:
    """The variables that nothing binds, each once, in written order.

    Counts that wait for each other's results, as in `N = count(p(N))`, bind nothing.
    """
    needed = [name for argument in clause.head.arguments for name in names_in(argument)]
    bound: set[str] = set()
    waiting: list[Count] = []
    for condition in clause.conditions:
        needed += needs(condition)
        if isinstance(condition, Count):
            waiting.append(condition)
        else:
            bound.update(binds(condition))

    # A count waits only for other counts: in `N = count(p(X))` the mistake is X, not N.
    pending = {name for count in waiting for name in binds(count)} - bound
    while ready := [count for count in waiting if pending.isdisjoint(needs(count))]:
        for count in ready:
            waiting.remove(count)
            bound.update(binds(count))
        pending -= bound
    return [Variable(name) for name in dict.fromkeys(needed) if name not in bound]
