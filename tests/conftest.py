"""Fixtures and settings that all tests share."""

import pytest
from hypothesis import HealthCheck, settings

from fewbits import _core

# `tier` and `threads` hold for a whole test, so examples may share them.
settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_configure(config):
    config.addinivalue_line("markers", "spawns: starts another Python, which an emulator cannot")


@pytest.fixture(params=_core.available_simd())
def tier(request):
    """Runs the test once on each instruction set that the processor has."""
    before = _core.get_simd()
    _core.set_simd(request.param)
    yield request.param
    _core.set_simd(before)


@pytest.fixture
def threads():
    """`threads(n)` sets the thread count until the test ends."""
    before = _core.get_num_threads()
    yield _core.set_num_threads
    _core.set_num_threads(before)
