"""The prelude's rules on random facts, against the two tables written out in Python."""

from collections import defaultdict, namedtuple
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npm_lang.compiler.assemble import compile_script
from npm_lang.rules.evaluate import evaluate
from npm_lang.syntax.parser import read_source

Trial = namedtuple("Trial", "score doubt control")
# As good, draws, alpha and chance. The threshold is always 1.
RANKS = {
    "beaten": (0, 19, 0.05, 1.0),
    "unbeaten": (9, 19, 0.05, 0.0),
    "undecided": (1, 19, 0.05, 0.62),
    "unattainable": (3, 3, 0.05, 0.0),
}
ORDER = ["assumption_sensitive", "mixed", "contradicted", "unsupported", "inconclusive"]

trials = st.builds(
    Trial,
    st.sampled_from([2, 1, 2, 0, None]),
    st.sampled_from([None] * 6 + ["idle", "baseline", "noise"]),
    st.sampled_from(["beaten"] * 6 + [*RANKS, "unmeasured"]),
)
readings = st.sampled_from([1] * 8 + [0, 2]).flatmap(
    lambda count: st.lists(trials, min_size=count, max_size=count)
)


@pytest.fixture(scope="module")
def clauses(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "veto.npm"
    path.write_text('rule veto "No." { finding(C, "veto", "blocking") if live_model(C) }\n')
    return compile_script(read_source(path)).clauses


def outcome_of(trial):
    if trial.score is None:
        return "untested"
    if trial.doubt:
        return "inconclusive"
    if trial.score < 1 or trial.control == "unbeaten":
        return "contradicts"
    return "supports" if trial.control == "beaten" else "inconclusive"


def vote_of(versions):
    outcomes = set(map(outcome_of, versions)) or {"untested"}
    return outcomes.pop() if len(outcomes) == 1 else "mixed"


def standing_of_case(votes, is_blocked):
    table = [
        ("assumption_sensitive", {"supports", "contradicts"} <= votes),
        ("mixed", "mixed" in votes),
        ("contradicted", "contradicts" in votes),
        ("unsupported", is_blocked),
        ("supported", votes == {"supports"}),
        ("inconclusive", votes != {"untested"}),
    ]
    return next((standing for standing, holds in table if holds), "not_evaluated")


def standing_of_claim(rows, share):
    if len(set(rows)) == 1:
        return rows[0]
    if share is None:
        if {"supported", "contradicted"} <= set(rows):
            return "mixed"
        return next((standing for standing in ORDER if standing in rows), "not_evaluated")
    if rows.count("supported") >= share * len(rows):
        return "supported"
    is_ruled_out = len(rows) - rows.count("contradicted") < share * len(rows)
    return "contradicted" if is_ruled_out else "inconclusive"


def add_trial(facts, name, trial):
    if trial.score is None:
        return
    facts["score"].append((name, "all", trial.score, 1, 0))
    facts["changed_rows"].append((name, int(trial.doubt != "idle")))
    facts["denominator"].append((name, int(trial.doubt != "baseline"), 0))
    if trial.doubt == "noise":
        facts["noise"].append((name, 1.5))
    if trial.control in RANKS:
        facts["rank"].append((name, "null", *RANKS[trial.control]))


@settings(max_examples=300)
@given(
    st.data(),
    st.integers(1, 4),
    st.lists(st.sampled_from(["primary", "alternative", "stress_test"]), max_size=2),
    st.sampled_from([None, None, Fraction(1, 4), Fraction(1, 2), Fraction(2, 3), Fraction(1)]),
    st.sampled_from([False, False, True]),
)
def test_rules_agree_with_the_tables(clauses, data, rows, other_roles, share, is_blocked):
    facts = defaultdict(list, claim=[("c",)], scope=[("c", "instance")], rows=[("c", rows)])
    facts["case"] = [("c", row) for row in range(rows)]
    facts["at_least"] = [("c", float(share))] if share else []
    facts["live_model"] = [("c",)] * is_blocked
    votes = [set() for _ in range(rows)]
    for number, role in enumerate(["primary", *other_roles]):
        config = f"{role}{number}"
        facts["configuration"].append(("c", config, role))
        facts["control"].append((config, "null", "random_units"))
        for row in range(rows):
            versions = data.draw(readings)
            for version, trial in enumerate(versions):
                facts["trial"].append(("c", config, row, name := f"{config} {row} {version}"))
                add_trial(facts, name, trial)
            if role == "primary":
                votes[row].add(vote_of(versions))

    database = evaluate(clauses, facts)

    expected = [standing_of_case(cast, is_blocked) for cast in votes]
    assert sorted(database.rows("case_standing")) == [("c", *pair) for pair in enumerate(expected)]
    assert list(database.rows("standing")) == [("c", standing_of_claim(expected, share))]
    if database.matching("finding", ("c", None, "blocking")):
        assert not database.matching("standing", ("c", "supported"))
        assert not database.matching("case_standing", ("c", None, "supported"))
