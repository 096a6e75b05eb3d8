"""Fixtures for the tests of `compare` and `repair`."""

import pytest


@pytest.fixture(params=[True, False], ids=["optimised", "plain"])
def measure(request, run):
    """The result of the script's experiment `e`."""

    def measure(text, **options):
        report = run(text, optimize=request.param, **options)
        assert report.notes == ()
        return report.results["e"]

    return measure
