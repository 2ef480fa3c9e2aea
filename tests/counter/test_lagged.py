"""Long streams of single numbers, whose feedback is in floating point."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from counter.neighbours import ALLOWED, BUDGET, MULTIPLIER, distance_to_neighbour, scaled
from fewbits import _core, privacy
from fewbits.factorization import Counter, blt, normalized_root, optimal_prefix, toeplitz_root
from fewbits.factorization._stream_feedback import FeedbackPlan
from fewbits.factorization._stream_lagged import LaggedPlan, lagged_rounding, shared_rows
from fewbits.factorization._stream_limits import Limits
from reference import counter as reference
from reference.privacy import SIGMA

# The middle steps of so many share their rows.
HORIZON = 1900
STRATEGIES = {
    "optimal max": optimal_prefix,
    "optimal mean": lambda T: optimal_prefix(T, "mean"),
    "one buffer": lambda T: optimal_prefix(T, buffers=1),
    "normalised root": normalized_root,
    "blt": blt,
    "root": toeplitz_root,
}


def counter_on(name, horizon=HORIZON, **settings):
    counter = Counter(horizon, **BUDGET, strategy=STRATEGIES[name](horizon), **settings)
    assert isinstance(counter._plan, LaggedPlan)
    return counter


def feedback_of(counter):
    plan = counter._plan
    rows, scales = (np.broadcast_to(each, counter.horizon) for each in (plan.rows, plan.scales))
    return reference.Lagged(plan.table[rows].tolist()), scales.tolist()


@pytest.mark.parametrize("buffers", [1, 5, 12, 13, 20, 24, 25, 64, "blt"])
def test_totals_come_from_the_references_integers(tier, buffers):
    strategy = blt(1100) if buffers == "blt" else optimal_prefix(1100, tol=0.1, buffers=buffers)
    counter = Counter(1100, **BUDGET, strategy=strategy, insecure_rng=2)
    rng = np.random.default_rng(0)
    values = rng.normal(size=1100) * 10.0 ** rng.integers(-2, 3, 1100)
    totals = counter.extend(values)

    feedback, scales = feedback_of(counter)
    noise = feedback.noise_from(privacy.discrete_gaussian(1100, insecure_rng=2).tolist())
    terms = np.add(scaled(values, scales), noise) / scales
    expected = [math.fsum(terms[: step + 1]) for step in range(1100)]
    assert totals == pytest.approx(expected, rel=0, abs=0.1 / max(scales))


@pytest.mark.parametrize("name", STRATEGIES)
def test_totals_are_those_of_the_ideal_mechanism(name):
    horizon = 7000
    strategy, counter = STRATEGIES[name](horizon), counter_on(name, horizon, insecure_rng=1)
    assert counter.std == pytest.approx(MULTIPLIER * np.sqrt(strategy.variances), rel=1e-5)

    draws = privacy.discrete_gaussian(horizon, insecure_rng=1)
    steps = np.array([0, 3, 4, 5, 700, 2000, 3500, 6000, 6995, 6999])
    rows = strategy._mechanism.pull_back((steps[:, None] == np.arange(horizon)).astype(float))
    expected = steps + 1 + rows @ draws * (strategy.sensitivity * MULTIPLIER / SIGMA)
    totals = counter.extend(np.ones(horizon))
    assert np.abs((totals[steps] - expected) / counter.std[steps]).max() < 1e-4


@pytest.mark.parametrize(("steps", "separation"), [(1, 1), (3, 20)])
@pytest.mark.parametrize("name", ["optimal max", "optimal mean", "blt"])
def test_the_draws_that_explain_an_output_are_close_for_neighbours(name, steps, separation):
    counter = counter_on(name, steps_per_person=steps, separation=separation)
    distance = distance_to_neighbour(*feedback_of(counter), steps, separation)
    assert max(distance(first, -1) for first in (0, 1, 900, 901, HORIZON - 1)) <= ALLOWED
    if steps == 1 or name == "blt":
        assert distance(0, 1 + 2**-16) > ALLOWED


@pytest.mark.parametrize("name", ["optimal max", "optimal mean", "one buffer"])
def test_the_sensitivity_is_that_of_the_table(name):
    plan = counter_on(name)._plan
    assert len(plan.table) < HORIZON
    width = plan.table.shape[1] // 2 - 2
    matrix, buffers = np.eye(HORIZON + 4, HORIZON), np.zeros((HORIZON, width))
    for step, row in enumerate(plan.table[plan.rows]):
        matrix[step + 1 : step + 5, step] = row[-4:]
        matrix[step + 4] += buffers @ row[width:-4]
        buffers *= row[:width]
        buffers[step] = 1
    assert not matrix[HORIZON:].any()
    largest = np.linalg.norm(matrix * plan.scales, axis=0).max()
    squared_norm = _core.counter.lagged_bounds(plan.table, plan.rows, plan.scales)[0]
    assert squared_norm == pytest.approx(largest**2, rel=1e-12)
    assert ALLOWED * (1 - 1e-6) < largest < ALLOWED - 3 * math.sqrt(HORIZON)


@pytest.mark.parametrize("name", ["optimal max", "one buffer"])
@pytest.mark.parametrize("size", [2.0**35, 2.0**43])
def test_rounding_stays_within_its_allowance(name, size):
    counter = counter_on(name)
    feedback, plan = feedback_of(counter)[0], counter._plan
    gains = plan.scales / plan.scale
    totals = np.random.default_rng(0).uniform(0.5, 1, HORIZON) * size
    noise = np.rint(np.diff(totals, prepend=0) * gains).astype(int).tolist()
    _, reach, drift = _core.counter.lagged_bounds(plan.table, plan.rows, gains)
    allowance = lagged_rounding(plan.table, reach * size, drift, counter._limits)
    pairs = zip(feedback.draws_behind(noise), feedback.precise_product(noise), strict=True)
    assert 1 < max(abs(a - b) for a, b in pairs) <= allowance / 2 / math.sqrt(HORIZON)


def test_the_allowance_covers_roundings_that_all_go_one_way():
    # Each product with this decay loses a whole last place, where it should lose half of one.
    decay, first = 1 - 2.0**-53, 2**44 + 2**30
    table = np.array([[decay, 0, 0, 0, 1, 0, 0, 0, 1, 1, 1, 1]])
    rows, limits = np.zeros(HORIZON, np.uint32), Limits(HORIZON, MULTIPLIER)
    fed_back = reference.Lagged(table[rows].tolist()).draws_behind([first] + [0] * (HORIZON - 1))
    error = abs(fed_back[-1] - first * Fraction(decay) ** (HORIZON - 6))
    drift = _core.counter.lagged_bounds(table, rows, np.ones(HORIZON))[2]
    without_drift, allowed = (
        lagged_rounding(table, first, each, limits) / 2 / math.sqrt(HORIZON) for each in (0, drift)
    )
    assert without_drift < error <= allowed < 4 * error


@pytest.mark.parametrize("horizon", [1024, 1025, 1901, 5000, 10**5 + 1])
def test_each_row_is_that_of_its_middle_step(horizon):
    middles, rows = shared_rows(horizon)
    assert np.array_equal(np.bincount(rows, np.arange(horizon)) / np.bincount(rows), middles)


@pytest.mark.parametrize(
    ("horizon", "settings"),
    [
        (1023, BUDGET),
        (1024, BUDGET | {"shape": 2}),
        (1024, {"rho": 1e-10}),
        (1024, {"rho": 1e10}),
        (10**9, BUDGET),
    ],
)
def test_integers_serve_where_floats_would_be_inexact_or_cost_more(horizon, settings):
    assert isinstance(Counter(horizon, **settings)._plan, FeedbackPlan)


@pytest.mark.parametrize("name", ["optimal max", "blt"])
def test_any_split_into_calls_continues_one_stream(tier, name, tmp_path):
    values = np.random.default_rng(0).normal(size=HORIZON) * 1e9
    word = 1 << 63 | (2**21 - 1) << 27 | 12345

    def totals(cuts, path):
        parts = []
        for first, last in itertools.pairwise([0, *cuts, HORIZON]):
            with counter_on(name, path=path) as counter:
                counter._source = lambda size: word.to_bytes(8, "little") * (size // 8)
                parts.append(counter.extend(values[first:last]))
        return np.concatenate(parts)

    cut = totals([1, 2, 3, 63, 64, 170, HORIZON - 1], tmp_path / "counter")
    assert np.array_equal(totals([], None), cut)


def test_independent_noise_on_each_step():
    counter = Counter(1024, **BUDGET, steps_per_person=1024, insecure_rng=0)
    assert not counter._plan.table.any()
    draws = privacy.discrete_gaussian(1024, insecure_rng=0)
    expected = draws.cumsum() / counter._plan.scale
    assert counter.extend(np.zeros(1024)) == pytest.approx(expected, rel=0, abs=1e-10)
