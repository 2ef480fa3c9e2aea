"""On an affine map, Anderson acceleration with enough memory finds the fixed point exactly."""

import numpy as np
import pytest

from fewbits._anderson import Anderson

RATES = np.array([0.99, 0.5, -0.9])
FIXED_POINT = np.array([1.0, -2.0, 3.0])


def iterate(anderson, steps, **settings):
    """The last point, and the plain image that it was extrapolated from."""
    point = np.zeros(3)
    for _ in range(steps):
        image = FIXED_POINT + RATES * (point - FIXED_POINT)
        correction = anderson.correction(image, image - point, **settings)
        point = image if correction is None else image - correction
    return point, image


@pytest.mark.parametrize("settings", [{}, {"unit": 1e-3}, {"metric": np.array([1.0, 9.0, 0.25])}])
def test_a_step_for_each_unknown_suffices(settings):
    point, _ = iterate(Anderson(3, 3, 0, 0), 4, **settings)
    assert point == pytest.approx(FIXED_POINT, abs=1e-5)  # The normal equations lose digits.
    forgetful, _ = iterate(Anderson(3, 1, 0, 0), 4, **settings)
    assert np.abs(forgetful - FIXED_POINT).max() > 0.1


def test_only_an_extrapolated_step_is_taken_back():
    anderson = Anderson(3, 3, 0, 0)
    _, image = iterate(anderson, 2)
    assert anderson.retreat() is image
    iterate(anderson, 1)
    assert anderson.retreat() is None
