"""Counters against jax-privacy's buffered Toeplitz noise, which is neither secure nor exact."""

import random

import numpy as np
import pytest

from fewbits import privacy
from fewbits.factorization import Counter, blt, optimal_prefix
from harness import Contender, Target, on_any_simd, optional
from peers import counter_jax
from reference import counter as reference

BUDGET = {"epsilon": 1, "delta": 1e-6}
MULTIPLIER = privacy.noise_multiplier(**BUDGET)
STEPS = 10**5
DIMENSION = 10**6


def peer_settings(strategy):
    form = strategy._streaming()
    return form.poles, form.weights, MULTIPLIER * strategy.sensitivity


def stream_check(values, strategy):
    """The errors are neither too large nor too small."""
    deviation = MULTIPLIER * strategy.max_error**0.5

    def check(totals):
        errors = np.asarray(totals) - values.cumsum()
        assert np.abs(errors).max() < 7 * deviation
        assert 0.4 * deviation < np.diff(errors).std() < deviation

    return check


@pytest.mark.parametrize("name", ["default", "blt"])
def test_extend(gate, name):
    values = np.random.default_rng(0).poisson(3, STEPS).astype(float)
    # The number of buffers that jax-privacy itself chooses for such a horizon.
    theirs = blt(STEPS, buffers=5)
    ours = theirs if name == "blt" else optimal_prefix(STEPS, tol=5e-4)
    settings, check = peer_settings(theirs), stream_check(values, theirs)

    @optional
    def jax(way, build):
        if not gate.timed:
            return []
        return [Contender(f"jax-privacy, {way}", build(*settings, values), [()], check)]

    def plain(count):
        rng = random.Random(0)
        noise = [rng.gauss(0, settings[2]) for _ in range(count)]
        return reference.toeplitz_totals(
            *(a.tolist() for a in (*settings[:2], values[:count])), noise
        )

    gate(
        f"Counter.extend, {STEPS} scalars, {name} strategy",
        Contender(
            "ours",
            lambda counter: counter.extend(values),
            [()],
            stream_check(values, ours),
            prepare=lambda: (Counter(STEPS, **BUDGET, strategy=ours),),
        ),
        Target(jax("privatizer under scan", counter_jax.scalar_stream), on_any_simd(10)),
        Target(jax("one-shot product", counter_jax.scalar_product), on_any_simd(10)),
        reference=Contender(
            "reference",
            plain,
            [(STEPS // 20,)],
            stream_check(values[: STEPS // 20], theirs),
            scale=20,
        ),
    )


def test_update(gate):
    horizon = 10**6
    values = np.random.default_rng(0).poisson(3, DIMENSION).astype(float)
    strategy = blt(horizon, buffers=5)
    settings = peer_settings(strategy)

    def check(totals):
        errors = np.asarray(totals) - values
        assert abs(errors.mean()) < 6 * settings[2] / DIMENSION**0.5
        assert errors.std() == pytest.approx(settings[2], rel=0.01)

    @optional
    def jax():
        return [Contender("jax-privacy", counter_jax.array_step(*settings, values), [()], check)]

    counter = Counter(horizon, **BUDGET, shape=DIMENSION, strategy=strategy)
    gate(
        f"Counter.update, dimension {DIMENSION}, blt",
        Contender("ours", counter.update, [(values,)], check),
        Target(jax() if gate.timed else [], on_any_simd(2)),
    )


def test_extend_by_mappings(gate):
    labels, rng = list("abcdefgh"), np.random.default_rng(0)
    steps = [dict.fromkeys(rng.choice(labels, 3).tolist(), 1) for _ in range(5000)]
    strategy = blt(len(steps))

    def listed(steps):
        return np.array([[step.get(label, 0) for label in labels] for step in steps], float)

    def check(totals):
        errors = totals - listed(steps).cumsum(axis=0)
        assert np.abs(errors).max() < 7 * MULTIPLIER * strategy.max_error**0.5

    def contender(name, convert):
        return Contender(
            name,
            lambda counter: counter.extend(convert(steps)),
            [()],
            check,
            prepare=lambda: (Counter(len(steps), **BUDGET, labels=labels, strategy=strategy),),
        )

    gate(
        f"Counter.extend, {len(steps)} dicts",
        contender("ours", list),
        Target([contender("conversion to an array first", listed)], on_any_simd(1)),
    )
