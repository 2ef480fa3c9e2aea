"""A counter's totals: their errors, their integers, and the distance between neighbours."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, stats

from counter.neighbours import ALLOWED, BUDGET, MULTIPLIER, distance_to_neighbour, scaled
from fewbits import _core, privacy
from fewbits.factorization import (
    Counter,
    Factorization,
    binary_tree,
    blt,
    optimal_prefix,
    optimize,
    prefix,
    toeplitz_root,
)
from reference import counter as reference
from reference.privacy import SIGMA, round_product
from simulation.goodness import assert_follows

BUFFERED = {
    "optimal max": optimal_prefix,
    "optimal mean": lambda T: optimal_prefix(T, "mean"),
    "two buffers": lambda T: optimal_prefix(T, buffers=2),
    "blt": blt,
    "root": toeplitz_root,
}
DENSE = {
    "dense root": lambda T: Factorization(*toeplitz_root(T).to_dense()),
    "plain tree": lambda T: binary_tree(T, decoder="plain"),
    "online tree": lambda T: binary_tree(T, decoder="online"),
    "optimised": lambda T: optimize(prefix(T)),
    "scaled identity": lambda T: Factorization(np.tri(T) / -1000, -1000 * np.eye(T)),
}
STRATEGIES = BUFFERED | DENSE


def feedback_of(counter):
    plan, horizon = counter._plan, counter.horizon
    decay, readout = (
        np.broadcast_to(rows, (horizon, rows.shape[1])).tolist()
        for rows in (plan.decay, plan.readout)
    )
    scales = np.broadcast_to(plan.scales, horizon).tolist()
    return reference.Feedback(decay, readout, plan.fraction_bits), scales


@pytest.mark.parametrize("name", STRATEGIES)
def test_errors_match_the_variances_without_bias(name):
    horizon, runs = 13, 20_000
    strategy = STRATEGIES[name](horizon)
    counter = Counter(
        horizon, **BUDGET, contribution=2.5, shape=runs, strategy=strategy, insecure_rng=0
    )
    assert counter.std == pytest.approx(2.5 * MULTIPLIER * np.sqrt(strategy.variances), rel=2e-6)
    assert counter.max_error == pytest.approx(strategy.max_error, rel=2e-6)

    values = np.random.default_rng(0).uniform(-1e6, 1e6, (horizon, 1)).repeat(runs, axis=1)
    errors = counter.extend(values) - values.cumsum(axis=0)
    for step in 0, 6, 12:
        assert_follows(errors[step], stats.norm(0, counter.std[step]).cdf)
    decoder = strategy.to_dense()[0] * strategy.sensitivity * 2.5 * MULTIPLIER
    misfit = (np.cov(errors) - decoder @ decoder.T) / np.outer(counter.std, counter.std)
    assert np.abs(misfit).max() < 0.045


@pytest.mark.parametrize("horizon", [1, 2, 3, 100])
@pytest.mark.parametrize("name", [*BUFFERED, "dense root", "scaled identity"])
def test_totals_are_those_of_the_ideal_mechanism(name, horizon):
    strategy = STRATEGIES[name](horizon)
    counter = Counter(horizon, **BUDGET, strategy=strategy, insecure_rng=np.random.default_rng(1))
    values = np.arange(horizon) * 1000.25
    totals = [counter.update(value) for value in values]

    rng = np.random.default_rng(1)
    draws = np.array([privacy.discrete_gaussian(insecure_rng=rng) for _ in values])
    noise = draws * (strategy.sensitivity * MULTIPLIER / SIGMA)
    expected = reference.ideal_totals(strategy.to_dense()[0].tolist(), values, noise)
    assert totals == pytest.approx(expected, rel=0, abs=1e-4)


@pytest.mark.parametrize(
    ("horizon", "size", "buffers"),
    [
        (40, 1, None),
        (40, 7, None),
        (40, 37, None),
        (600, 1, 1),
        (300, 3, 8),
        (20, 1, 25),
        (9, 1, 64),
    ],
)
@pytest.mark.parametrize("build", [optimal_prefix, blt])
def test_totals_come_from_the_references_integers(tier, build, horizon, size, buffers):
    strategy = build(
        horizon, buffers=buffers if build is optimal_prefix else buffers and min(buffers, 3)
    )
    counter = Counter(horizon, **BUDGET, shape=size, strategy=strategy, insecure_rng=2)
    rng = np.random.default_rng(size)
    values = rng.normal(size=(horizon, size)) * 10.0 ** rng.integers(-2, 3, (horizon, size))
    totals = counter.extend(values)

    feedback, scales = feedback_of(counter)
    draws = privacy.discrete_gaussian((horizon, size), insecure_rng=2)
    for column in range(size):
        noise = feedback.noise_from(draws[:, column].tolist())
        terms = [
            (x + e) / s
            for x, e, s in zip(scaled(values[:, column], scales), noise, scales, strict=True)
        ]
        expected = [math.fsum(terms[: step + 1]) for step in range(horizon)]
        assert totals[:, column].tolist() == expected


@settings(max_examples=30)
@given(
    st.lists(
        st.floats(-(2.0**53), 2.0**53) | st.integers(-(2**24), 2**24).map(lambda k: k / 2),
        min_size=21,
        max_size=21,
    )
)
def test_values_of_any_size_are_scaled_exactly(tier, values):
    counter = Counter(1, **BUDGET, shape=21, insecure_rng=4)
    (scale,) = counter._plan.scales.tolist()
    draws = privacy.discrete_gaussian(21, insecure_rng=4).tolist()
    expected = [
        float(round_product(v, scale) + e) / scale for v, e in zip(values, draws, strict=True)
    ]
    assert counter.update(values).tolist() == expected


def test_halves_round_as_the_exact_product_does(tier):
    """In floats each product is a half; exactly, it lies on one side."""
    counter = Counter(1, **BUDGET, shape=200, insecure_rng=4)
    (scale,) = counter._plan.scales.tolist()
    values = (np.arange(200) + 0.5) / scale
    integers = [round_product(value, scale) for value in values.tolist()]
    assert (np.rint(values * scale) != integers).sum() > 20
    draws = privacy.discrete_gaussian(200, insecure_rng=4)
    assert np.array_equal(counter.update(values), (integers + draws) / scale)


@pytest.mark.parametrize("name", STRATEGIES)
def test_totals_stay_accurate_past_64_bits(name):
    counter = Counter(9, **BUDGET, strategy=STRATEGIES[name](9), insecure_rng=0)
    values = np.array([1, -1, 1, 1, -1, 1, 1, -1, 1]) * 10**12
    assert np.abs((counter.extend(values) - values.cumsum()) / counter.std).max() < 5


@pytest.mark.parametrize(("steps", "separation"), [(1, 1), (3, 1), (3, 20)])
@pytest.mark.parametrize("name", BUFFERED)
def test_the_draws_that_explain_an_output_are_close_for_neighbours(name, steps, separation):
    """The privacy loss of an output depends on the distance between those draws alone."""
    horizon = 60
    counter = Counter(
        horizon,
        **BUDGET,
        steps_per_person=steps,
        separation=separation,
        strategy=STRATEGIES[name](horizon),
    )
    distance = distance_to_neighbour(*feedback_of(counter), steps, separation)
    largest = max(distance(first, sign) for first in (0, 1, 17, horizon - 1) for sign in (1, -1))
    assert largest <= ALLOWED
    if steps == 1 or name in ("blt", "root"):
        assert distance(0, 1 + 2**-20) > ALLOWED


def exact_delta(feedback, gains, scale, deviation, epsilon, choose):
    """Over all outputs of three steps with narrow noise. A person may add 1 to one step."""
    reach = math.ceil(4 * deviation)
    weights = np.exp(-0.5 * (np.arange(-4 * reach, 4 * reach + 1) / deviation) ** 2)
    chance = dict(enumerate(weights / weights.sum(), -4 * reach))
    delta = 0.0
    for draws in itertools.product(range(-reach, reach + 1), repeat=2):
        # The last draw moves only the last output, so all of its values go at once.
        noise, outputs, apart = feedback.noise_from([*draws, 0]), [], []
        for step, gain in enumerate(gains):
            value, added = choose(outputs)
            integer = round_product(value, gain * scale)
            outputs.append(integer + noise[step])
            apart.append(round_product(value + added, gain * scale) - integer)
        *others, last = feedback.draws_behind(np.subtract(noise, apart).tolist())
        own = math.prod(chance[draw] for draw in draws) * weights
        other = math.prod(chance[draw] for draw in others) * np.roll(weights, -last)
        delta += np.maximum(own - math.exp(epsilon) * other, 0).sum() / weights.sum()
    return delta


@pytest.mark.parametrize("name", ["optimal max", "optimal mean", "blt"])
def test_exact_privacy_of_three_steps_with_inputs_that_follow_the_outputs(name):
    counter = Counter(3, **BUDGET, strategy=STRATEGIES[name](3))
    feedback, scales = feedback_of(counter)
    gains, scale, deviation = np.divide(scales, counter._plan.scale), 5.3, 5
    norm = ALLOWED / counter._plan.scale

    def first_step(outputs):
        return 0.37 * sum(outputs) + 0.04, int(not outputs)

    def after_a_high_output(outputs):
        high = [output > 0 for output in outputs]
        return -0.61 * sum(outputs), int(high in ([True], [False, True], [False, False]))

    # The bound of docs/counter.md, with E = 1/2; and a distance that is too small.
    bound = norm * (scale + 1 / gains.min()) + math.sqrt(3)
    for choose in first_step, after_a_high_output:
        delta = exact_delta(feedback, gains, scale, deviation, 1, choose)
        assert delta < privacy.delta_of(deviation / bound, 1)
        assert delta > privacy.delta_of(deviation / (0.8 * scale), 1)


@pytest.mark.parametrize("name", BUFFERED)
def test_the_bounds_hold_for_the_integers(name):
    horizon = 50
    counter = Counter(horizon, **BUDGET, strategy=STRATEGIES[name](horizon))
    feedback, scales = feedback_of(counter)
    decay, readout = (np.array(rows, np.uint64) for rows in (feedback.decay, feedback.readout))
    squared_norm, _, drift = _core.counter.feedback_bounds(decay, readout, np.array(scales))

    columns = [feedback.exact_product(unit) for unit in np.eye(horizon, dtype=int).tolist()]
    exact = max(
        s * s * float(sum(c * c for c in column)) for s, column in zip(scales, columns, strict=True)
    )
    assert squared_norm == pytest.approx(exact, rel=1e-13)

    drift *= _core.counter.PRODUCT_ERROR
    # With few fractional bits, the buffers' rounding outweighs the last one.
    feedback.bits = 3
    noise = privacy.discrete_gaussian(horizon, insecure_rng=0).tolist()
    pairs = zip(feedback.draws_behind(noise), feedback.exact_product(noise), strict=True)
    assert 0.5 + drift / 80 < max(abs(a - b) for a, b in pairs) <= 0.5 + drift / 8


@pytest.mark.parametrize("name", BUFFERED)
def test_buffers_hold_the_worst_noise_of_64_deviations(name):
    """Totals that swing between the extremes, in any pattern, wrap nothing."""
    horizon, size = 30, 37
    counter = Counter(horizon, **BUDGET, shape=size, strategy=STRATEGIES[name](horizon))
    feedback, scales = feedback_of(counter)
    signs = np.random.default_rng(0).choice([-1, 1], (horizon, size))
    signs[:, :horizon] = 1 - 2 * np.tri(horizon)
    totals = 63.9 * counter.std.max() * signs
    noise = np.rint(np.diff(totals, axis=0, prepend=0) * np.c_[scales]).astype(int)
    for column in noise.T.tolist():
        buffers = [0] * len(feedback.decay[0])
        for step, (value, draw) in enumerate(
            zip(column, feedback.draws_behind(column), strict=True)
        ):
            assert abs(draw - value) << feedback.bits - 2 < 2**63
            buffers = feedback._advance(step, buffers, value)
            assert max(map(abs, buffers)) < 2**63


@pytest.mark.parametrize("horizon", [1000, 2**40])
def test_buffers_keep_their_headroom(horizon):
    runs, steps = 64, 1000
    strategy = blt(horizon) if horizon > steps else None
    counter = Counter(
        horizon, epsilon=10, delta=1e-6, shape=runs, strategy=strategy, insecure_rng=0
    )
    buffers, fullest = counter._plan.decay.shape[1], 0
    for _ in range(steps):
        counter.update(np.zeros(runs))
        tiles = counter._store.state()[1:].view(np.int64).reshape(-1, buffers + 2, 16)
        fullest = max(fullest, np.abs(tiles[:, :buffers]).max())
    assert 2**54 < fullest < 2**63 / 12


@pytest.mark.parametrize(("steps", "separation"), [(1, 1), (2, 1), (3, 3)])
@pytest.mark.parametrize("name", DENSE)
def test_dense_sensitivity_is_that_of_the_integers(name, steps, separation):
    plan = Counter(
        8, **BUDGET, steps_per_person=steps, separation=separation, strategy=STRATEGIES[name](8)
    )._plan
    integers = np.zeros((len(plan.starts) - 1, 8))
    integers[np.arange(len(integers)).repeat(np.diff(plan.starts)), plan.columns] = plan.entries
    norm = reference.sensitivity((integers / 2**46).tolist(), steps, separation)
    distance = norm * (plan.scale + 1) + math.sqrt(len(integers))
    assert ALLOWED * (1 - 1e-8 if steps == 1 else 0.85) < distance <= ALLOWED


def test_four_steps_two_apart_under_the_band_1_half():
    band = linalg.toeplitz([1, 0.5, 0, 0, 0, 0, 0, 0], np.eye(8)[0])
    strategy = Factorization(np.tri(8) @ np.linalg.inv(band), band)
    for steps, squared_sensitivity in (1, 1.25), (4, 5), (100, 5):
        counter = Counter(8, **BUDGET, steps_per_person=steps, separation=2, strategy=strategy)
        assert (counter.std[0] / MULTIPLIER) ** 2 == pytest.approx(squared_sensitivity)


@settings(max_examples=25)
@given(st.integers(1, 9), st.integers(1, 4), st.integers(1, 5))
def test_blt_sensitivity_to_several_steps_is_exact(horizon, steps, separation):
    strategy = blt(horizon, buffers=2)
    counter = Counter(
        horizon, **BUDGET, steps_per_person=steps, separation=separation, strategy=strategy
    )
    expected = reference.sensitivity(strategy.to_dense()[1].tolist(), steps, separation)
    assert 1 <= counter.std[0] / MULTIPLIER / expected < 1 + 1e-6


@pytest.mark.parametrize(("steps", "separation"), [(9000, 2), (4096, 1), (4097, 5)])
@pytest.mark.parametrize("make", [blt, toeplitz_root])
def test_toeplitz_sensitivity_to_thousands_of_steps_is_exact(make, steps, separation):
    strategy = make(21000)
    counter = Counter(
        21000, **BUDGET, steps_per_person=steps, separation=separation, strategy=strategy
    )
    expected = strategy.repeated_sensitivity(steps, separation)
    assert 1 <= counter.std[0] / MULTIPLIER / expected < 1 + 1e-5


def test_the_default_for_several_steps_beats_the_simple_choices():
    single = Counter(365, **BUDGET).max_error
    for steps, gain in (2, 1), (30, 0.8), (365, 1):
        error = Counter(365, **BUDGET, steps_per_person=steps).max_error
        assert steps**2 * 0.999 < error < gain * min(steps**2 * single, steps * 365) * 1.000001


@pytest.mark.parametrize(
    ("horizon", "lower_bound"),
    [(1, 1), (2, 4 / 3), (365, 6.979617710), (10**4, 13.49969916), (10**6, 26.285724145)],
)
def test_the_default_is_within_a_thousandth_of_the_lower_bound(horizon, lower_bound):
    counter = Counter(horizon, **BUDGET, insecure_rng=0)
    assert lower_bound <= (counter.std.max() / MULTIPLIER) ** 2 < 1.001 * lower_bound
    errors = counter.extend(np.full(horizon, 0.3)) - 0.3 * np.arange(1, horizon + 1)
    assert np.abs(errors / counter.std).max() < 6


def test_a_horizon_too_long_for_arrays():
    counter = Counter(10**12, **BUDGET, insecure_rng=0)
    assert 1 < counter.max_error / blt(10**12).max_error < 1.1
    errors = counter.extend(np.ones(10**5)) - np.arange(1, 10**5 + 1)
    assert np.abs(errors / counter.std_at(np.arange(10**5))).max() < 6
    with pytest.raises(ValueError, match="std_at"):
        _ = counter.std


def test_rounding_is_charged_for_and_refused_past_10_percent():
    strategy = blt(10**6, buffers=4)
    wide = {"horizon": 10**6, "delta": 1e-6, "shape": 10**6, "strategy": strategy}
    assert 1.001 < Counter(epsilon=1, **wide).max_error / strategy.max_error < 1.003
    with pytest.raises(ValueError, match="add over 10% to the variance"):
        Counter(epsilon=0.01, **wide)


@pytest.mark.parametrize("name", ["optimal max", "blt", "online tree"])
def test_any_split_into_calls_continues_one_stream(name):
    values = np.random.default_rng(0).normal(size=(300, 19))
    word = 1 << 63 | (2**21 - 1) << 27 | 12345

    def totals(cuts):
        counter = Counter(300, **BUDGET, shape=19, strategy=STRATEGIES[name](300))
        # With every draw the same, it does not matter how the calls divide the bytes.
        counter._source = lambda size: word.to_bytes(8, "little") * (size // 8)
        return np.concatenate([counter.extend(part) for part in np.split(values, cuts)])

    assert np.array_equal(totals([]), totals([1, 2, 2, 170]))
