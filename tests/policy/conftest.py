import pytest

from tests.policy.bench import Bench


@pytest.fixture
def bench():
    """Four nodes of four cpus."""
    return Bench()
