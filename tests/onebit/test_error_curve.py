"""The picture of error against samples shows the right numbers."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from fewbits import onebit, plot

SMALL = ((8, 9), 1, 1)


@pytest.fixture
def ax():
    figure = Figure(dpi=30)
    yield figure.add_subplot()
    figure.savefig(io.BytesIO())


def test_errors_and_every_bound_where_it_holds(ax):
    problem = (300, 300), 4, 2
    assert plot.error_curve(*problem, [90_000, 11_250], [[0.3, 0.5], [1, 2]], ax=ax) is ax
    measured, *bounds = (line.get_xydata() for line in ax.lines)
    assert_allclose(measured, [[11_250, 1.5], [90_000, 0.4]])
    for curve, method in zip(bounds, ["bayes", "assouad", "fano", "packing", "paper"], strict=True):
        assert_allclose(
            curve[0], [11_250, onebit.lower_bound(*problem, 11_250, method=method).value]
        )
        assert np.isnan(curve[-1, 1]) == (method == "paper")


def test_a_frame_names_estimators_and_goes_by_label(ax):
    frame = pd.DataFrame({"first": [1.0, 2.0], "second": [3.0, 4.0]}, index=[70, 20])
    plot.error_curve(*SMALL, [20, 70], frame, link="probit", ax=ax)
    assert [line.get_label() for line in ax.lines[:2]] == ["first", "second"]
    assert_array_equal(ax.lines[1].get_xydata(), [[20, 4], [70, 3]])
    expected = onebit.lower_bound(*SMALL, 70, "probit", "bayes").value
    assert ax.lines[2].get_ydata()[-1] == pytest.approx(expected)


def test_bounds_alone_at_one_size(ax):
    plot.error_curve(*SMALL, [72], ax=ax)
    assert [line.get_marker() for line in ax.lines] == ["_"] * 3


@pytest.mark.parametrize(
    ("samples", "errors", "message"),
    [
        ([], None, "samples must be a vector"),
        ([0, 5], None, "samples must be positive"),
        ([73], None, "samples must be at most the 72 entries"),
        ([5, 6], [1], "for each of the 2 samples"),
        ([5], [np.nan], "errors must be positive"),
        ([5], pd.Series([1.0]), "must have the same row labels"),
    ],
)
def test_bad_input_draws_nothing(samples, errors, message, ax):
    with pytest.raises(ValueError, match=message):
        plot.error_curve(*SMALL, samples, errors, ax=ax)
    assert not ax.has_data()


@pytest.mark.parametrize("error", [1e308, 5e-324])
def test_errors_that_no_axis_can_show_are_refused(error):
    with pytest.raises(ValueError, match="errors must lie in"):
        plot.error_curve((2, 2), 1, 1, [4], [error])
