"""Every release opens the lock and the evidence of format 1.

The fixture is never regenerated. If a test here fails, so does somebody's committed evidence:
mend the code, or add a format and a fixture beside this one.
"""

import math
from pathlib import Path

import numpy as np
import pytest

import npm_lang
from npm_lang.evidence.lock import lock_path, read_lock
from npm_lang.evidence.store import Store

# y = 3a + b on a = b = 1, 2, 3, 4, so its mean is 10. Ten more units have no weight.
SCRIPT = Path(__file__).parent / "fixtures/format-1/study.npm"


@pytest.fixture(scope="module")
def report():
    return npm_lang.audit(SCRIPT)


def test_the_lock_opens_whole():
    registered, amended, withdrawn = read_lock(lock_path(SCRIPT))
    assert list(registered.claims) == ["first", "second"]
    thresholds = [entry.claims["first"].roles[0]["min_effect"] for entry in (registered, amended)]
    assert thresholds == ["80%", "50%"]
    assert (amended.reason, amended.after_evidence) == ("80% was too strict.", True)
    assert (withdrawn.withdrawn, withdrawn.earlier_standings) == (
        ("second",),
        {"second": "contradicted"},
    )


def test_the_evidence_opens_whole():
    store = Store(SCRIPT.with_suffix(".evidence"))
    stored = store.report()
    assert (
        set(stored.records)
        == set(store.records)
        == {p.stem for p in store.folder.glob("records/*")}
    )
    (name,) = stored.manifests
    assert store.manifest(name).model.modules["out"].parameter_shapes == ((1, 12),)


def test_scalars_and_a_control(report):
    claim = report.claims["first"]
    primary, alternative = claim.configurations
    # Zero leaves b, whose mean is 2.5, and -1 leaves b - 3.
    assert (primary.baseline, primary.effect, alternative.effect) == (10, -7.5, -10.5)
    (control,) = primary.controls
    assert (control.draws, control.as_good, control.p_value) == (9, 0, 0.1)
    assert claim.standing == "supported"


def test_a_trace(report):
    (activation,) = report.results["seen"].cells.values()
    assert np.array(activation.values).tolist() == [[n] + [0] * 11 for n in range(1, 91)]


def test_not_a_number(report):
    blank = report.results["blank"]
    assert blank.baseline == 1
    assert [math.isnan(value) for value in blank.values] == [True] * 4


def test_earlier_versions(report):
    # Unit 0 gives 75%, against 80% and then 50%. Unit 1 gives 25%, against 40%.
    first, second = report.claims["first"], report.absent_claims["second"]
    assert [version.standing for version in first.versions] == ["contradicted", "supported"]
    assert [version.standing for version in second.versions] == ["contradicted", None]


def test_it_verifies():
    # Its report names no real release, so later rules may find more or word it differently.
    result = npm_lang.verify(SCRIPT)
    assert result.failures == []
    assert result.standings == {"first": "supported", "second": "not_evaluated"}
