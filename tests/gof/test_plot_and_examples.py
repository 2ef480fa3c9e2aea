"""The picture, and the example that needs symspellpy."""

import importlib.util
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from fewbits import plot
from fewbits.gof import Protocol

WORD_DRIFT = Path(__file__).parents[2] / "docs" / "examples" / "word_drift.py"


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


def test_users_by_shared_bits(ax):
    protocol = Protocol(256, epsilon=1)
    assert plot.users_by_shared_bits(protocol, 0.1, [6, 0], hardest=True, rng=0, ax=ax) is ax
    theory, planned, random, hardest = (np.array(line.get_ydata()) for line in ax.lines)
    assert list(ax.lines[0].get_xdata()) == [0, 6]
    assert theory == pytest.approx([planned[0], planned[0] / 8])
    assert random == pytest.approx([1420e3, 791e3], rel=0.12)
    assert hardest == pytest.approx([1420e3, 1210e3], rel=0.12)
    assert hardest[1] < planned[1]


@pytest.mark.parametrize("arguments", [{"epsilon": 3}, {"epsilon": None}])
def test_other_constraints(ax, arguments):
    plot.users_by_shared_bits(Protocol(5, **arguments), 0.2, trials=20, rng=0, ax=ax)
    assert [len(line.get_xdata()) for line in ax.lines] == [6, 6, 6]


def test_bad_input_draws_nothing(ax):
    with pytest.raises(TypeError, match="protocol must be a Protocol"):
        plot.users_by_shared_bits(256, 0.1, ax=ax)
    with pytest.raises(ValueError, match="shared_bits must be a vector"):
        plot.users_by_shared_bits(Protocol(4, epsilon=1), 0.1, [], ax=ax)
    assert not ax.lines


@pytest.mark.skipif(not importlib.util.find_spec("symspellpy"), reason="needs symspellpy's data")
def test_word_drift(capsys):
    runpy.run_path(str(WORD_DRIFT), run_name="__main__")
    output = capsys.readouterr().out
    assert "total variation: 0.217" in output
    powers = [float(each) for each in re.findall(r"power (\S+)", output)]
    assert powers[:2] == pytest.approx([0.8, 0.8], abs=0.06)
    assert float(re.search(r"\ndrift: p-value (\S+)", output)[1]) <= 0.05


def test_a_distance_that_no_tally_could_detect_is_refused():
    with pytest.raises(ValueError, match="distance must be detectable"):
        plot.users_by_shared_bits(Protocol(4, epsilon=1), 1e-308, [0])
