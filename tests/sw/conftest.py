"""Fixtures for the software's tests, which run on the reference."""

import pytest

from msgengine import Cluster


@pytest.fixture
def cluster():
    with Cluster(4, "reference") as cluster:
        yield cluster
