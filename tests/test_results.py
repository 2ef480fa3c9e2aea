"""Frozen results, warnings, and the names that pickles record."""

import copy
import importlib
import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import fewbits
from fewbits import onebit
from fewbits._results import FrozenArrays
from fewbits.factorization import optimize, prefix


@dataclass(frozen=True, eq=False)
class Sample(FrozenArrays):
    name: str
    values: np.ndarray


@pytest.mark.parametrize(
    "duplicate", [lambda same: same, copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))]
)
def test_a_results_arrays_stay_read_only(duplicate):
    sample = duplicate(Sample("three", np.arange(3)))
    assert (sample.name, sample.values.tolist()) == ("three", [0, 1, 2])
    with pytest.raises(ValueError, match="read-only"):
        sample.values[0] = 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: optimize(prefix(16), max_iterations=1),
        lambda: onebit.fit(np.tri(8), max_sweeps=1),
    ],
)
def test_a_warning_names_the_users_line(call):
    with pytest.warns(RuntimeWarning) as caught:
        call()
    assert (caught[0].filename, caught[0].lineno) == (__file__, call.__code__.co_firstlineno)


@pytest.mark.parametrize(
    "name", [name for name in fewbits._SUBMODULES if name not in ("plot", "privacy")]
)
def test_public_classes_name_no_private_module(name):
    package = importlib.import_module(f"fewbits.{name}")
    members = [getattr(package, public) for public in package.__all__]
    assert {each.__module__ for each in members if isinstance(each, type)} == {package.__name__}
