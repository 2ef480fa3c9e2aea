"""Ctrl-C stops each long call, and leaves its objects usable.

A job that ignores the signal runs on until it meets its child's limit on processor time.
test_runtime.py has the core's products and eliminations. The systems' own tests have `rvs`, the
probe bandits' `simulate`, the secure sampler, and the calls that change a state.
"""

import signal
from collections import deque

import numpy as np
import pytest

import fewbits
from stress import catalogue as c
from stress.calls import On, later, made
from stress.inputs import coins, elements, indices, noise, ones, uniform, zipf
from stress.processes import alarm, forks, in_child

pytestmark = forks

SECONDS_BEFORE_SIGNAL = 0.1
SECONDS_TO_STOP = 5
PRIME = fewbits.GF(2**64 - 59)


def convolve_with_itself(x):
    return np.convolve(x, x)


def order_of_many(count):
    field = fewbits.GF(2**64)
    return field.Random(count, low=1, seed=0).multiplicative_order()


def last_element(count):
    return deque(np.broadcast_to(PRIME(1), count).flat, maxlen=1).pop()


def last_row(count):
    return deque(fewbits.gf2.BitMatrix.zeros((count, 0)), maxlen=1).pop()


def certify(k, shared_bits):
    return fewbits.gof.DomainCompression(k, shared_bits).certify()


def miss_bound(shared_bits, degree):
    return fewbits.gof.Expander(shared_bits, degree).miss_bound(0.5)


def run_an_agent(count, horizon):
    actions = np.random.default_rng(0).random((count, 4))
    kernel = fewbits.kernel_bandits.Matern(0.02)
    agent = fewbits.kernel_bandits.DPBE(actions, horizon, kernel=kernel, **c.NOISE)
    while phase := agent.ask():
        agent.tell(np.zeros((min(phase.users, 1), len(phase.counts))))
    return agent.recommend()


# A quick call, and the arguments that make it a long one.
JOBS = [
    (later(convolve_with_itself, PRIME([1, 2])), {"first": elements(PRIME, 2_000_000)}),
    (later(np.log, fewbits.GF(7)([3])), {"first": elements(fewbits.GF(2**59), 100_000)}),
    (later(order_of_many, 3), {"first": 10**7}),
    (later(last_element, 3), {"first": 10**9}),
    (later(last_row, 3), {"first": 10**9}),
    (later(np.fft.fft, PRIME([1, 2])), {"first": elements(fewbits.GF(2_000_303), 1_000_151)}),
    (
        later(np.linalg.matrix_power, PRIME.Identity(2), 3),
        {"first": elements(PRIME, 200, 200), "second": 3**99_999},
    ),
    (On(c.urns.Collector(zipf(10_000))).cdf(10.0), {"x": later(np.arange, 10**6, 2 * 10**6)}),
    (On(c.urns.Collector(10**9)).cdf(10.0), {"x": later(np.arange, 19e9, 19e9 + 4e6)}),
    (On(c.urns.Collector(zipf(100), distinct=50)).sf(10.0), {"x": later(np.arange, 50, 10**6)}),
    (On(c.urns.Occupancy(10**8, 10**8)).ppf(0.0), {"q": noise(10**6)}),
    (
        c.tensor.complete((2, 2), [[0, 0]], [1.0]),
        {"shape": (50_000,) * 6, "indices": indices(50_000, 750_000, 6), "values": ones(750_000)},
    ),
    (c.pir.audit(3, 1, "conditional"), {"popularity": zipf(10), "held": 5}),
    (later(certify, 4, 4), {"first": 2**13, "second": 15}),
    (later(miss_bound, 2, 2), {"first": 20, "second": 64}),
    (later(run_an_agent, 3, 64), {"first": 2**19, "second": 2**40}),
    (c.tensor.hitting_time((3, 3, 3), 2, rng=0), {"shape": (10_000,) * 3, "size": 10**6}),
    (
        c.probes.trace([1.0], [1.0], 9, "thompson", rng=0),
        {"means": noise(50_000), "horizon": 10**6},
    ),
    (c.pir.Plan(zipf(9), 2, "conditional"), {"popularity": zipf(10**6), "held": 900_000}),
    (
        c.factorization.optimize(noise(3, 3), "max"),
        {"F": noise(800, 800), "tol": 1e-10, "max_iterations": 10**9},
    ),
    (c.factorization.optimal_prefix(4), {"T": 2**20, "tol": 1e-10}),
    (
        c.gof.identity_test([3, 1], uniform(2), rng=0),
        {"counts": ones(10**4), "q": uniform(10**4), "replicates": 10**7},
    ),
    (
        On(c.gof.Tally(c.gof.Protocol(256, epsilon=1), ones(15, 4), seed=1)).test(
            uniform(256), rng=0
        ),
        {"replicates": 10**8},
    ),
    (On(c.PROTOCOL).power(c.P, c.Q, 50, trials=2, rng=0), {"trials": 10**6, "replicates": 10**6}),
    (
        On(c.gof.DomainCompression(4096, 64, 16)).distortion(
            later(np.repeat, [0, 2 / 4096], 2048), uniform(4096), seeds=2, rng=0
        ),
        {"seeds": 10**6},
    ),
    (
        On(c.gof.DomainCompression(64, 8, 4)).hard_alternative(uniform(64), 0.1, starts=1, rng=0),
        {"starts": 1000},
    ),
    (
        c.kernels.information_gain(c.kernels.Matern(0.01), c.POINTS, 4),
        {"actions": noise(16_384, 256), "horizon": 4096},
    ),
    (
        c.kernels.simulate(c.POINTS, c.VALUES, 16, rng=0),
        {"horizon": 2**40, "runs": 10**5, "values": [1.0] * 3},
    ),
    (
        c.onebit.fit(c.VOTES, ridge=1.0),
        {"observed": coins(500, 500), "rank": 256, "ridge": 1e-4, "tol": 1e-12},
    ),
    (c.onebit.fit(c.VOTES), {"observed": coins(500, 500), "rank": 256, "tol": 1e-12}),
    (
        c.onebit.fit_convex(c.VOTES, radius=2.0),
        {
            "observed": coins(1000, 1000),
            "radius": 1000.0,
            "bound": 1.0,
            "tol": 1e-12,
            "max_iterations": 10**9,
        },
    ),
]


def stops_and_recovers(call, changes, seconds=SECONDS_TO_STOP):
    trial = call.prepare()
    before = trial.answer(trial.run())

    def interrupt_and_repeat():
        long_arguments = made(changes)
        ctrl_c = alarm(SECONDS_BEFORE_SIGNAL, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt), ctrl_c:
            trial.run(long_arguments)
        return trial.answer(trial.run())

    return in_child(interrupt_and_repeat, seconds=seconds) == before


@pytest.mark.parametrize(("call", "changes"), JOBS, ids=[call.name for call, _ in JOBS])
def test_a_long_call_stops_and_can_be_made_again(call, changes):
    assert stops_and_recovers(call, changes)


def test_a_call_that_never_looks_for_signals_is_noticed():
    call = later(np.count_nonzero, [1])
    with pytest.raises(AssertionError, match="died"):
        stops_and_recovers(call, {"first": ones(10**7, 10**7)}, seconds=1)
