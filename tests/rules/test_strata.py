import pytest

from npm_lang.rules.program import Count
from npm_lang.rules.strata import NegationCycle, stratify
from tests.rules.shorthand import N, atom, no, rule


def test_recursive_predicates_share_a_stratum_below_their_negation():
    top = rule(atom("top"), no("even"))
    even = rule(atom("even"), atom("odd"))
    odd = rule(atom("odd"), atom("even"), atom("base"))
    base = rule(atom("base"), no("supplied"))
    assert stratify([top, even, odd, base]) == [[base], [even, odd], [top]]


@pytest.mark.parametrize("condition", [no("b"), Count(N, atom("b"))])
def test_a_cycle_is_named_in_order_from_the_offending_clause(condition):
    offender = rule(atom("a"), condition)
    clauses = [rule(atom("c"), atom("a")), rule(atom("b"), atom("c")), offender]
    with pytest.raises(NegationCycle, match="a -> b -> c -> a") as caught:
        stratify(clauses)
    assert caught.value.predicates == ("a", "b", "c")
    assert caught.value.clause is offender


def test_a_predicate_that_negates_itself():
    with pytest.raises(NegationCycle) as caught:
        stratify([rule(atom("a"), no("a"))])
    assert caught.value.predicates == ("a",)


def test_depth_is_not_bounded_by_the_recursion_limit():
    chain = [rule(atom(f"p{level}"), no(f"p{level + 1}")) for level in range(5000)]
    assert stratify(chain) == [[clause] for clause in reversed(chain)]
