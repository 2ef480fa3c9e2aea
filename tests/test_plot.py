"""The pictures show the right numbers, and render without a warning."""

import io
import math
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from fewbits import plot, tensor
from fewbits.urns import Birthday, Collector, Occupancy, Polya
from reference import urns as reference

EHRENFEST = Polya([3, 0], [[-1, 1], [1, -1]], 4)


@pytest.fixture
def ax():
    figure = Figure(dpi=30)
    yield figure.add_subplot()
    figure.savefig(io.BytesIO())


def heights(ax):
    return np.array([bar.get_height() for bar in ax.patches])


def test_bars_are_the_draws_and_points_are_the_law(ax):
    assert plot.distribution(Collector(3), [3, 3, 4, 6], ax=ax) is ax
    assert_array_equal(heights(ax), [0.5, 0.25, 0, 0.25])
    exact = np.diff(reference.collector(3).cdf(6)[2:]).astype(float)
    assert_allclose(ax.lines[0].get_xydata().T, [[3, 4, 5, 6], exact])


def test_a_labelled_urn_names_the_colour_that_it_shows(ax):
    plot.distribution(Polya({"red": 1, "blue": 2}, np.eye(2), 3), size=10, rng=0, ax=ax)
    assert ax.get_title().endswith(".marginal('red')")


def test_an_urn_shows_its_first_colour_on_its_lattice(ax):
    plot.distribution(EHRENFEST, [[1, 2], [3, 0], [1, 2]], ax=ax)
    assert_allclose(heights(ax), [2 / 3, 1 / 3])
    assert_allclose(ax.lines[0].get_xydata(), [[1, 20 / 27], [3, 7 / 27]])


@pytest.mark.parametrize(
    "model",
    [Collector(1), Collector(1000), Birthday(365), Occupancy(50, 40), EHRENFEST.marginal(1)],
    ids=repr,
)
def test_simulation_meets_the_law(model, ax):
    plot.distribution(model, size=20_000, rng=0, ax=ax)
    exact = ax.lines[0].get_ydata()
    assert exact.sum() > 0.99
    assert np.abs(heights(ax) - exact).sum() < 0.06


def test_a_flat_law_has_no_dip_in_its_last_bin(ax):
    # No width divides its 1009 values.
    plot.distribution(Polya([1, 1], np.eye(2), 1008), np.arange(1, 1010), ax=ax)
    assert_allclose(heights(ax), heights(ax)[0])
    assert_allclose(ax.lines[0].get_ydata(), heights(ax)[0])


def test_draws_of_another_model_do_not(ax):
    plot.distribution(Collector(1000), Collector(950).rvs(20_000, rng=0), ax=ax)
    assert np.abs(heights(ax) - ax.lines[0].get_ydata()).sum() > 0.06


@pytest.mark.parametrize(("urns", "marks"), [(1, [5.5]), (2, [])])
def test_without_a_law_the_mean_is_marked_if_it_is_known(urns, marks, ax):
    plot.distribution(Collector(2, copies=2, urns=urns), size=50, rng=0, ax=ax)
    assert [line.get_xdata()[0] for line in ax.lines] == pytest.approx(marks)


def test_recovery_curves(ax):
    shape = (2, 3, 3)
    assert plot.recovery(shape, [6, 9, 9, 12], ax=ax) is ax
    simulated, lower, upper, paper = (line.get_xydata() for line in ax.lines)
    assert_array_equal(simulated[1:-1], [[6, 0.25], [9, 0.75], [12, 1]])
    cover = reference.slowest([reference.collector(length) for length in shape]).cdf(12)
    assert_allclose(np.interp([5, 12], *lower.T), [float(cover[5]), float(cover[12])])
    assert upper[200, 0] == tensor.samples_needed(shape, 1 - upper[200, 1])
    assert_allclose(paper, [[81 * math.log(3), 2 / 3]])


@pytest.mark.parametrize("shape", [(1,), (1, 1), (5,), (30, 30, 30), (2,) * 40], ids=str)
def test_recovery_keeps_every_curve_in_view(shape, ax):
    plot.recovery(shape, tensor.hitting_time(shape, 50, rng=0), ax=ax)
    left, right = ax.get_xlim()
    for line in ax.lines:
        x, y = line.get_xydata().T
        shown = x[(y > 0.01) & (y < 0.99)]
        assert ((left < shown) & (shown < right)).all()


def test_a_new_figure_by_default():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    first, second = (plot.distribution(Birthday(9), [2, 3]) for _ in range(2))
    assert first.figure is not second.figure
    plt.close("all")


def test_errors(ax, monkeypatch):
    with pytest.raises(TypeError, match="model must be"):
        plot.distribution([1, 2], ax=ax)
    with pytest.raises(ValueError, match=r"draws must be a vector .* \(0,\)"):
        plot.distribution(Birthday(9), [], ax=ax)
    with pytest.raises(ValueError, match=r"times must be at least 5 for shape \(3, 3\), got 4"):
        plot.recovery((3, 3), [4, 9], ax=ax)
    assert not ax.has_data()
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="needs matplotlib: install it, or the plot extra"):
        plot.distribution(Birthday(9), [2])


def test_ax_must_be_one_axes():
    with pytest.raises(TypeError, match="ax must be one matplotlib Axes, got Figure"):
        plot.recovery((2, 3), [4, 6], ax=Figure())
