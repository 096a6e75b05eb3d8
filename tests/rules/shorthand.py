"""Builds clauses with little noise."""

from npm_lang.rules.program import Atom, Clause, Negation, Variable

A, B, D, M, N, X, Y, Z = map(Variable, "ABDMNXYZ")
ANY = Variable("_")


def atom(predicate, *arguments):
    return Atom(predicate, arguments)


def no(predicate, *arguments):
    return Negation(Atom(predicate, arguments))


def rule(head, *conditions):
    return Clause(head, conditions)


PATHS = [
    rule(atom("path", X, Z), atom("path", X, Y), atom("edge", Y, Z)),
    rule(atom("path", X, Y), atom("edge", X, Y)),
]
