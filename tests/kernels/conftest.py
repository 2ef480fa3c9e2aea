import pytest

from fewbits import _core


@pytest.fixture(autouse=True)
def _every_tier(tier):
    """Every test in this folder runs on every tier."""


@pytest.fixture
def strassen_cutoff():
    """`strassen_cutoff(n)` makes products recurse from size n on, until the test ends."""
    yield _core.set_strassen_cutoff
    _core.set_strassen_cutoff(0)
