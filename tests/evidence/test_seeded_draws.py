"""The draws that an audit repeats."""

import itertools
from collections import Counter

from scipy import stats

from npm_lang.evidence.draws import Draws

SUBJECT = frozenset({1, 3})
OTHER_PAIRS = set(map(frozenset, itertools.combinations(range(5), 2))) - {SUBJECT}


def test_asking_for_too_many_gives_every_set_but_the_subject_once():
    drawn = Draws(0).subsets([(range(5), 2)], 100, SUBJECT)
    assert Counter(map(frozenset, drawn)) == Counter(OTHER_PAIRS)


def test_every_other_set_is_equally_likely():
    drawn = (Draws(seed).subsets([(range(5), 2)], 3, SUBJECT) for seed in range(1000))
    counts = Counter(frozenset(members) for sets in drawn for members in sets)
    assert counts.keys() == OTHER_PAIRS
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def test_every_order_is_equally_likely():
    counts = Counter(tuple(Draws(seed).shuffled(4)) for seed in range(2400))
    assert counts.keys() == set(itertools.permutations(range(4)))
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def test_more_draws_extend_fewer():
    fewer, more = (Draws(7).subsets([(range(50), 2)], count, SUBJECT) for count in (5, 20))
    assert more[:5] == fewer != Draws(8).subsets([(range(50), 2)], 5, SUBJECT)


def test_a_pool_smaller_than_the_subject_gives_nothing():
    assert Draws(0).subsets([(range(1), 2)], 5, frozenset()) == []
