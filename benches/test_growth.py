"""Every public call, at a usual size and at ten times it, through each form of its input.

With `-rP`, pytest also prints the figures of each case.
"""

import contextlib
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from growth import table
from growth.cases import SYSTEMS, WITHOUT_SIZE
from growth.measure import ALLOWANCE, Result, cases_of
from stress.names import missing_from


@pytest.fixture(scope="module", autouse=True)
def _in_new_folder(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("growth")):
        yield


@pytest.fixture(scope="module")
def usual_calls():
    """By system, each sweep with its calls at the usual size."""
    tables = {name: importlib.import_module(f"growth.cases.{name}").SWEEPS for name in SYSTEMS}
    return {name: [(one, one.calls(one.size)) for one in tables[name]] for name in SYSTEMS}


def measured(system):
    if not Path("/proc/self/clear_refs").exists():
        pytest.skip("needs Linux's memory counters")
    settings = {"FEWBITS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    settings["PYTHONMALLOC"] = "malloc"  # Python's own free pools would hide small peaks.
    command = [sys.executable, "-m", "growth", f"growth.cases.{system}"]
    lines = subprocess.check_output(command, env=os.environ | settings).splitlines()
    return [Result(**json.loads(line)) for line in lines]


@pytest.mark.parametrize("system", SYSTEMS)
def test_growth(system, benchmark, growth_table):
    if not benchmark.enabled:
        pytest.skip("only measures")
    results = measured(system)
    growth_table += ([] if growth_table else table.HEADER) + [table.row(system, results)]
    print(*map(table.describe, results), sep="\n")
    assert not [table.describe(result) for result in results if not result.passes]


@pytest.mark.parametrize("system", SYSTEMS)
def test_each_sweep_runs_in_all_its_forms(system, usual_calls):
    for sweep, calls in usual_calls[system]:
        cases = [case for call in calls for case in cases_of(sweep, call)]
        assert {case.form for case in cases} == {"array", *sweep.forms.split()}, calls[0].name
        for case in cases:
            case.run()


def test_every_public_name_has_a_case_or_no_size(usual_calls):
    calls = [call for sweeps in usual_calls.values() for _, calls in sweeps for call in calls]
    assert missing_from(calls) == WITHOUT_SIZE


def test_needless_squares_are_caught():
    frugal, slow, greedy = measured("control")
    assert frugal.passes
    assert slow.time_growth > ALLOWANCE >= slow.memory_growth
    assert greedy.memory_growth > ALLOWANCE
