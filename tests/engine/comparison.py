"""Runs a script with and without the optimiser, and compares all that was stored."""

import tempfile
import textwrap
from pathlib import Path

import numpy as np

import npm_lang
from npm_lang.evidence.store import Store


def stored(text, **options):
    """The report, and each stored cell by its key and name."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.npm")
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        report = npm_lang.run(path, **options)
        store = Store(path.with_suffix(".evidence"))
    records = [record for found in store.by_key.values() for record in found.values()]
    return report, {(r.key, name): cell for r in records for name, cell in r.cells.items()}


def assert_equals_plain(text, *, tolerance=1e-5, **options):
    """Returns the optimised run's notes."""
    report, fast = stored(text, **options)
    _, plain = stored(text, optimize=False, **options)
    assert fast.keys() == plain.keys() != set()
    for place, cell in plain.items():
        np.testing.assert_allclose(
            fast[place].values, cell.values, tolerance, tolerance, err_msg=str(place)
        )
        assert fast[place].unchanged == cell.unchanged, place
    return report.notes
