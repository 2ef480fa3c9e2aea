"""The `gate` fixture, one thread for everyone, and the tables at the end of the run."""

import os
import platform
from collections.abc import Iterator
from pathlib import Path

import pytest
from pytest_benchmark.fixture import BenchmarkFixture
from threadpoolctl import threadpool_limits

import fewbits
from harness import Gate, Row, table
from peers import installed

_ROWS = pytest.StashKey[list[Row]]()
_GROWTH = pytest.StashKey[list[str]]()


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_ROWS] = []
    config.stash[_GROWTH] = []
    # Numba reads its variable on import, and child processes read the other.
    os.environ.update(NUMBA_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # A gate does not get as far as timing when it only checks, or when a check fails.
    config.addinivalue_line("filterwarnings", "ignore:Benchmark fixture was not used")
    # pytest-benchmark's own table would only repeat our column, unless it compares two runs.
    if not config.option.benchmark_compare:
        config.option.benchmark_quiet = True


@pytest.fixture
def gate(benchmark: BenchmarkFixture, pytestconfig: pytest.Config) -> Iterator[Gate]:
    before = fewbits.build_info()
    fewbits.set_num_threads(1)
    with threadpool_limits(1):
        yield Gate(benchmark, before["simd"], pytestconfig.stash[_ROWS])
    fewbits.set_num_threads(before["threads"])


@pytest.fixture
def growth_table(pytestconfig: pytest.Config) -> list[str]:
    return pytestconfig.stash[_GROWTH]


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    if rows := config.stash[_ROWS]:
        terminalreporter.section("speed")
        for line in (_setting(), "", *table.markdown(rows), ""):
            terminalreporter.write_line(line)
    if lines := config.stash[_GROWTH]:
        terminalreporter.section("growth")
        terminalreporter.write_line("\n".join(lines))


def _setting() -> str:
    info = fewbits.build_info()
    return (
        f"{_processor()}; fewbits {info['version']} on the {info['simd']} tier; "
        f"Python {platform.python_version()}. Peers: {installed.describe()}."
    )


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}
    if "cpu family" not in facts:
        return platform.processor() or platform.machine()
    # A virtual machine's model name often omits the generation.
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
