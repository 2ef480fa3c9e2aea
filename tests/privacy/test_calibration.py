"""Calibration against 100-digit values and mpmath. Every answer must be on the safe side."""

import collections
import decimal
import math
import subprocess
import sys
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fewbits import privacy
from fewbits.privacy import _grid
from reference import privacy as reference

MULTIPLIERS = [
    (1, 1e-05, "3.7306316348159418139"),
    (1, 1e-06, "4.2246788893268352923"),
    (0.1, 1e-06, "36.30469042619578316"),
    (0.5, 1e-09, "10.673896815080026108"),
    (0.01, 1e-06, "306.35037615381768238"),
    (2, 1e-06, "2.2304762711864173055"),
    (8, 1e-05, "0.60022907219895155695"),
    (10, 1e-06, "0.54108683181836598221"),
    (20, 1e-06, "0.30908468121885962956"),
    (50, 1e-06, "0.15659287039176194961"),
    (100, 1e-06, "0.097837223974441092561"),
    (1000, 1e-06, "0.024850366686947719579"),
    (1, 1e-18, "8.3219969169904331354"),
    (1, 1e-30, "11.083102948976993429"),
    (1, 1e-300, "36.865497894111099653"),
    (0, 1e-06, "398942.28040132825315"),
    (1e-06, 1e-12, "4122525.4027566017415"),
    (1, 0.5, "0.50706503147633135973"),
]


def powers_of_ten(least, most):
    return st.floats(least, most).map(lambda exponent: 10.0**exponent)


EPSILONS = st.just(0.0) | powers_of_ten(-12, 5)
DELTAS = powers_of_ten(-30, -0.001) | powers_of_ten(-300, -30)


def true_delta(multiplier, epsilon):
    with mpmath.workdps(400):
        z, epsilon = mpmath.mpf(multiplier), mpmath.mpf(epsilon)
        half, shift = 1 / (2 * z), epsilon * z
        return mpmath.ncdf(half - shift) - mpmath.exp(epsilon) * mpmath.ncdf(-half - shift)


def below(value):
    return math.nextafter(value, 0)


@pytest.mark.parametrize(("epsilon", "delta", "digits"), MULTIPLIERS)
def test_known_multipliers(epsilon, delta, digits):
    multiplier = privacy.noise_multiplier(epsilon, delta)
    assert 0 <= Fraction(multiplier) / Fraction(digits) - 1 < 3e-16
    assert privacy.delta_of(multiplier, epsilon) == pytest.approx(delta, rel=1e-11, abs=0)
    assert privacy.epsilon_of(multiplier, delta) == pytest.approx(epsilon, rel=1e-14, abs=0)


@settings(max_examples=40)
@given(EPSILONS, DELTAS)
def test_multiplier_is_the_least_safe_float(epsilon, delta):
    multiplier = privacy.noise_multiplier(epsilon, delta)
    assert true_delta(multiplier, epsilon) <= delta < true_delta(below(multiplier), epsilon)
    bound = privacy.delta_of(multiplier, epsilon)
    assert below(bound) < true_delta(multiplier, epsilon) <= bound <= delta


@settings(max_examples=40)
@given(powers_of_ten(-3, 9), DELTAS)
def test_epsilon_is_the_least_safe_float(multiplier, delta):
    epsilon = privacy.epsilon_of(multiplier, delta)
    assert true_delta(multiplier, epsilon) <= delta
    assert epsilon == 0 or true_delta(multiplier, below(epsilon)) > delta


@pytest.mark.parametrize(("epsilon", "delta"), [(0.3, 1e-4), (1, 1e-6), (5, 1e-9)])
def test_reference_agrees(epsilon, delta):
    expected = reference.noise_multiplier(epsilon, delta)
    assert privacy.noise_multiplier(epsilon, delta) == pytest.approx(expected, rel=1e-10)


def test_the_ends_of_the_floats():
    assert privacy.delta_of(1e-300, 1) == 1
    assert privacy.delta_of(1e300, 1) == 5e-324
    assert privacy.epsilon_of(1e-300, 0.5) == math.inf
    assert privacy.noise_multiplier(1e300, 1e-6) == pytest.approx(0.5**0.5 * 1e-150)
    assert true_delta(privacy.noise_multiplier(1, 5e-324), 1) <= 5e-324
    assert true_delta(privacy.noise_multiplier(1, below(1)), 1) <= below(1)
    with pytest.raises(ValueError, match="no finite noise"):
        privacy.noise_multiplier(0, 5e-324)


def test_the_textbook_formula_fails_above_epsilon_one():
    textbook = math.sqrt(2 * math.log(1.25 / 1e-6)) / 20
    assert privacy.delta_of(textbook, 20) == pytest.approx(0.0001611147535)


def test_the_callers_decimal_context_is_ignored():
    expected = privacy.epsilon_of(2.5, 1e-7), privacy.delta_of(2.5, 1), privacy.compose([1, 3])
    with decimal.localcontext(prec=3, traps=[decimal.Inexact, decimal.FloatOperation]):
        found = privacy.epsilon_of(2.5, 1e-7), privacy.delta_of(2.5, 1), privacy.compose([1, 3])
    assert found == expected


@pytest.mark.parametrize(
    ("epsilon", "true"),
    [
        (1, 1.0196625962080957e-06),
        (2, 1.1000236277552219e-06),
        (3, 1.3823652120979898e-06),
        (4, 4.7622744526993486e-07),
        (5, 4.7081017000486965e-07),
        (8, 3.0141774962224126e-06),
    ],
)
def test_a_coarse_grid_misses_delta_and_a_fine_one_with_smoothing_meets_it(epsilon, true):
    multiplier = privacy.noise_multiplier(epsilon, 1e-6)
    assert reference.discrete_delta(multiplier, 1, epsilon) == pytest.approx(true, rel=1e-8)
    smoothed = math.sqrt((100 * multiplier) ** 2 + 64)
    assert 0.5e-6 < reference.discrete_delta(smoothed, 100, epsilon) <= 1e-6


@given(powers_of_ten(-6, 8), st.integers(1, 10**6))
def test_allowed_sensitivity_leaves_room_for_smoothing(multiplier, summands):
    allowed = _grid.allowed_sensitivity(multiplier, summands)
    assert (allowed * Fraction(multiplier)) ** 2 < summands * (2**64 - 64)
    assert (allowed + 1) * multiplier > summands**0.5 * 2**32 * (1 - 1e-11)


def test_going_through_zcdp_costs_15_percent_in_variance():
    multiplier = privacy.noise_multiplier(rho=privacy.zcdp_rho(1, 1e-6))
    assert multiplier == pytest.approx(4.530877117036741, rel=1e-12)
    assert (multiplier / privacy.noise_multiplier(1, 1e-6)) ** 2 == pytest.approx(1.15, abs=0.001)


@settings(max_examples=40)
@given(powers_of_ten(-8, 4), powers_of_ten(-30, -0.5))
def test_zcdp_conversions(rho, delta):
    multiplier = privacy.noise_multiplier(rho=rho)
    assert privacy.rho_of(multiplier) <= rho < privacy.rho_of(below(multiplier))
    epsilon = privacy.zcdp_epsilon(rho, delta)
    simple = rho + 2 * math.sqrt(rho * math.log(1 / delta))
    assert privacy.epsilon_of(multiplier, delta) <= epsilon <= simple
    if epsilon:
        assert privacy.zcdp_rho(epsilon, delta) == pytest.approx(rho, rel=1e-9)


@given(st.lists(powers_of_ten(-100, 100), min_size=1, max_size=20))
def test_composition_adds_precisions_and_rounds_down(multipliers):
    precision = sum(1 / Fraction(multiplier) ** 2 for multiplier in multipliers)
    assert 1 - 1e-14 < Fraction(privacy.compose(multipliers)) ** 2 * precision <= 1


@pytest.mark.parametrize("form", [list, np.array, iter, lambda z: list(map(Fraction, z))])
@pytest.mark.parametrize("unit", [5e-324 * 2**20, 1.0, 1e300])
def test_long_compositions_round_down(tier, form, unit):
    multipliers = (unit * np.random.default_rng(0).integers(1, 50, 10_001)).tolist()
    precision = sum(n / Fraction(z) ** 2 for z, n in collections.Counter(multipliers).items())
    composed = privacy.compose(form(multipliers))
    assert Fraction(composed) ** 2 * precision <= 1
    assert Fraction(composed + 2 * math.ulp(composed)) ** 2 * precision > 1 - 1e-15


@pytest.mark.parametrize("bad", [0, -1.0, math.nan, math.inf, True, "1"])
def test_each_composed_multiplier_is_checked(tier, bad):
    with pytest.raises((TypeError, ValueError), match="multipliers must be"):
        privacy.compose([2.0, bad])


POSITIVE = st.floats(5e-324, allow_infinity=False)


@given(POSITIVE)
@example(0.125)
@example(5e-324)
@example(sys.float_info.max)
@example(0.5 + 2**-52)
@example(0.5 - 2**-52)
def test_the_multiplier_for_rho_is_the_float_above(rho):
    multiplier = privacy.noise_multiplier(rho=rho)
    assert Fraction(below(multiplier)) ** 2 < 1 / (2 * Fraction(rho)) <= Fraction(multiplier) ** 2


@given(POSITIVE, st.integers(1, 100))
@example(5e-324, 2)
@example(1.5e-323, 4)
@example(sys.float_info.max, 1)
@example(6.0, 9)
def test_equal_multipliers_compose_to_the_float_below(multiplier, count):
    composed, square = privacy.compose([multiplier] * count), Fraction(multiplier) ** 2 / count
    assert (
        Fraction(composed) ** 2 <= square < (Fraction(composed) + Fraction(math.ulp(composed))) ** 2
    )


@given(st.lists(POSITIVE | st.integers(1, 2**70), min_size=1, max_size=9))
def test_the_shortcut_composes_as_the_general_path_does(multipliers):
    expected = privacy.compose.__wrapped__(multipliers)
    for form in multipliers, tuple(multipliers), np.array(multipliers, float):
        assert privacy.compose(form) == expected


def test_a_year_of_replays_turns_epsilon_1_into_31():
    year = privacy.compose([privacy.noise_multiplier(1, 1e-6)] * 365)
    assert round(privacy.epsilon_of(year, 1e-6)) == 31


@pytest.mark.parametrize("one", [1, np.float32(1), np.uint8(1), Fraction(1), np.array(1.0)])
def test_any_number_is_a_budget(one):
    assert privacy.noise_multiplier(one, decimal.Decimal("1e-6")) == 4.224678889326836


@pytest.mark.parametrize(
    ("budget", "error", "message"),
    [
        (
            {"epsilon": -1, "delta": 1e-6},
            ValueError,
            "epsilon must be finite and at least 0, got -1",
        ),
        ({"epsilon": math.nan, "delta": 1e-6}, ValueError, "epsilon .* got nan"),
        ({"epsilon": math.inf, "delta": 1e-6}, ValueError, "epsilon .* got inf"),
        ({"epsilon": 10**400, "delta": 1e-6}, ValueError, "epsilon must lie within"),
        ({"epsilon": 1, "delta": 0}, ValueError, "delta must lie strictly between 0 and 1"),
        ({"epsilon": 1e-6, "delta": 1}, ValueError, "delta .* got 1"),
        ({"epsilon": 1, "delta": math.nan}, ValueError, "delta .* got nan"),
        ({"rho": 0}, ValueError, "rho must be positive"),
        ({"epsilon": "1", "delta": 1e-6}, TypeError, "epsilon must be one number, got '1'"),
        ({"epsilon": True, "delta": 1e-6}, TypeError, "epsilon must be one number"),
        ({"epsilon": 1j, "delta": 1e-6}, TypeError, "epsilon must be real"),
        ({"epsilon": np.ones(2), "delta": 1e-6}, TypeError, "epsilon must be one number"),
        ({"epsilon": 1}, TypeError, "epsilon and delta, or rho alone"),
        ({"epsilon": 1, "delta": 1e-6, "rho": 1}, TypeError, "or rho alone"),
        ({"delta": 1e-6, "rho": 1}, TypeError, "or rho alone"),
        ({}, TypeError, "or rho alone"),
    ],
)
def test_senseless_budgets(budget, error, message):
    with pytest.raises(error, match=message):
        privacy.noise_multiplier(**budget)


def test_senseless_multipliers():
    for convert in privacy.delta_of, privacy.epsilon_of:
        with pytest.raises(ValueError, match="multiplier must be positive and finite, got 0"):
            convert(0, 0.5)
    with pytest.raises(ValueError, match="must not be empty"):
        privacy.compose([])
    with pytest.raises(TypeError, match="multipliers must be a sequence"):
        privacy.compose(2.0)


@pytest.mark.spawns
def test_calibration_loads_neither_scipy_nor_ssl():
    code = (
        "import sys; from fewbits import privacy; privacy.noise_multiplier(1, 1e-6);"
        "print({'scipy', 'ssl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
