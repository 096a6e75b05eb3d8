import pytest

from npm_lang.rules.program import Arithmetic, Comparison, Count
from npm_lang.rules.safety import unsafe_variables
from tests.rules.shorthand import ANY, M, N, X, Y, Z, atom, no, rule

CASES = {
    "bound by an atom": (rule(atom("h", X), atom("p", X, ANY)), []),
    "only in the head": (rule(atom("h", X, Y), atom("p", X)), [Y]),
    "only in a negation": (rule(atom("h"), no("p", X, ANY)), [X]),
    "equality does not bind": (rule(atom("h", X), Comparison("==", X, 1)), [X]),
    "inside arithmetic": (
        rule(atom("h"), atom("p", X), Comparison("<", Arithmetic("+", X, Z), Y)),
        [Z, Y],
    ),
    "bound later": (rule(atom("h"), no("q", X), Comparison("<", X, 1), atom("p", X)), []),
    "wildcard in the head": (rule(atom("h", ANY), atom("p", ANY)), [ANY]),
    "wildcard in a comparison": (rule(atom("h"), atom("p", ANY), Comparison("<", ANY, 1)), [ANY]),
    "a count binds its result": (rule(atom("h", N), Count(N, atom("p", ANY))), []),
    "but not what it counts": (rule(atom("h", N), Count(N, atom("p", X))), [X]),
    "one count feeds another": (
        rule(atom("h", M), Count(M, atom("q", N)), Count(N, atom("p", ANY))),
        [],
    ),
    "a count of itself": (rule(atom("h"), Count(N, atom("p", N))), [N]),
    "unless an atom binds it": (rule(atom("h"), Count(N, atom("p", N)), atom("q", N)), []),
    "counts in a circle": (
        rule(atom("h"), Count(M, atom("p", N)), Count(N, atom("p", M))),
        [N, M],
    ),
}


@pytest.mark.parametrize(("clause", "unsafe"), CASES.values(), ids=CASES)
def test_unsafe_variables(clause, unsafe):
    assert unsafe_variables(clause) == unsafe
