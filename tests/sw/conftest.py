"""Fixtures for the software's tests, which run on the reference."""

import pytest

from msgengine import Cluster


@pytest.fixture
def cluster():
    with Cluster(4, "reference") as cluster:
        yield cluster


@pytest.fixture(params=["reference", pytest.param("native", marks=pytest.mark.signoff)])
def sim(request):
    """For a test that `make signoff` repeats on the RTL."""
    return request.param
