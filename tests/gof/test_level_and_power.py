"""Rejection rates, of whole collections and as `power` simulates them."""

import functools
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import linalg

from fewbits.gof import Protocol, channel_rate, channel_trace, random_alternative, rate
from gof.experiments import (
    CONSTRAINTS,
    REFERENCES,
    hardest,
    rejection_rate,
    tabled_powers,
    unary_power,
    uniform,
    zipf_with_zeros,
)
from reference import gof as reference

USERS = 400
IDS = {
    "even": 2 * np.arange(USERS),
    "multiples of 63": 63 * np.arange(USERS),
    "multiples of 15 and 2^32": 15 * np.arange(USERS) << 32,
    "UUIDs": [str(uuid.uuid5(uuid.NAMESPACE_OID, str(i))) for i in range(USERS)],
    "consecutive": np.arange(USERS),
}


def sorted_draws(rng, p, users=USERS):
    return lambda: np.repeat(np.arange(len(p)), rng.multinomial(users, p))


@pytest.mark.parametrize("reference_of", REFERENCES)
def test_level_of_whole_collections(reference_of):
    """10,000 trials of sorted data, a fifth with each kind of identifier."""
    rng, q = np.random.default_rng(1), reference_of(40)
    protocol = Protocol(40, epsilon=None, bits=1)
    levels = [
        rejection_rate(protocol, sorted_draws(rng, q), ids, q, 2000, rng, 19)
        for ids in IDS.values()
    ]
    assert np.mean(levels) <= 0.06
    assert max(levels) <= 0.067


def test_a_fixed_assignment_fails_that_check():
    """Which is why the default seed also keys the groups."""
    rng, q = np.random.default_rng(1), uniform(4)

    def level(ids, shared_bits=0, trials=100):
        protocol = Protocol(4, epsilon=None, bits=1, shared_bits=shared_bits)
        return rejection_rate(protocol, sorted_draws(rng, q), ids, q, trials, rng, 19)

    unlucky = max(np.arange(30 * USERS).reshape(30, USERS), key=level)
    assert level(unlucky, None, 1000) <= 0.067 < level(unlucky, 0, 1000)


@pytest.mark.parametrize("reference_of", REFERENCES)
@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_simulated_level(reference_of, constraint):
    protocol, q = Protocol(100, shared_bits=7, **CONSTRAINTS[constraint]), reference_of(100)
    assert 0.035 <= protocol.power(q, q, 2000, trials=10_000, replicates=99, rng=0) <= 0.06


@pytest.mark.parametrize("name", IDS)
def test_whole_collections_have_the_simulated_power(name):
    rng, q = np.random.default_rng(2), zipf_with_zeros(64)
    protocol, p = Protocol(64, epsilon=2.5), random_alternative(q, 0.38, rng=0)
    expected = protocol.power(p, q, USERS, trials=2000, replicates=39, rng=rng)
    assert 0.3 < expected < 0.9
    for draw in (sorted_draws(rng, p), functools.partial(rng.choice, 64, USERS, p=p)):
        power = rejection_rate(protocol, draw, IDS[name], q, 300, rng, 39)
        assert power == pytest.approx(expected, abs=0.09)


@pytest.mark.parametrize(
    ("k", "shared_bits", "constraint"),
    [(64, 8, constraint) for constraint in CONSTRAINTS]
    + [(64, 0, "3 bits"), (256, 6, "1 bit"), (256, 7, "epsilon 3"), (1024, 8, "epsilon 1")],
)
def test_power_at_the_tabled_sizes(k, shared_bits, constraint):
    assert min(tabled_powers(k, shared_bits, constraint)) >= 0.78
    assert max(tabled_powers(k, shared_bits, constraint, margin=0.7, trials=600)) < 0.78


def test_the_default_family_has_the_tabled_power_on_parities_too():
    protocol, q = Protocol(1024, epsilon=None, bits=1), uniform(1024)
    for signs in (np.resize([1, -1], 1024), np.repeat([1, -1], 512)):
        assert protocol.power(q * (1 + 0.2 * signs), q, round(1.1 * 543e3), rng=0) >= 0.78


def test_four_times_fewer_users_than_unary_encoding():
    protocol, q, users = Protocol(1024, epsilon=1, shared_bits=12), uniform(1024), 2_680_000
    p = protocol.compression.hard_alternative(q, 0.1, starts=1, rng=0)
    assert protocol.report_bits == 2
    assert protocol.power(p, q, users, trials=10_000, rng=0) >= 0.8
    assert 0.7 < unary_power(p, q, 4 * users, 12_000, np.random.default_rng(0)) < 0.8


@pytest.mark.parametrize(
    ("k", "arguments"),
    [(2, {"epsilon": 1}), (33, {"epsilon": None}), (33, {"epsilon": 3}), (100, {"epsilon": 0.5})],
)
@pytest.mark.parametrize(("power", "level"), [(0.8, 0.05), (0.5, 0.01)])
def test_plans_without_compression_are_accurate(k, arguments, power, level):
    protocol, q = Protocol(k, shared_bits=0, **arguments), uniform(k)
    users = protocol.users_needed(0.1, power, level)
    p = random_alternative(q, 0.1, rng=0)
    assert protocol.power(p, q, users, trials=3000, level=level, rng=0) == pytest.approx(
        power, abs=0.06
    )


def test_plans_with_compression_cover_the_hardest_found():
    protocol, q = Protocol(256, epsilon=1, shared_bits=7), uniform(256)
    assert (
        0.8
        <= protocol.power(hardest(protocol.compression), q, protocol.users_needed(0.1), rng=0)
        < 0.95
    )
    assert Protocol(1024, epsilon=None, bits=1, shared_bits=0).users_needed(0.1) == pytest.approx(
        118 * 1024 / 0.04, rel=0.5 / 118
    )


@pytest.mark.parametrize(
    ("k", "arguments"),
    [(48, {"epsilon": 1}), (256, {"epsilon": 3}), (100, {"epsilon": None, "bits": 5})],
)
def test_plans_with_the_default_seed_are_tight(k, arguments):
    protocol, q = Protocol(k, **arguments), uniform(k)
    users = protocol.users_needed(0.1)
    for p in (random_alternative(q, 0.1, rng=0), q * np.resize([1.2, 0.8], k)):
        assert 0.78 < protocol.power(p, q, users, trials=1000, replicates=199, rng=0) < 0.87


@pytest.mark.parametrize("k", [48, 96, 100, 128, 256, 1000, 1025, 4096])
@pytest.mark.parametrize("arguments", [*CONSTRAINTS.values(), {"epsilon": None, "bits": 10}])
def test_plans_never_rise_with_shared_bits(k, arguments):
    plans = [Protocol(k, shared_bits=s, **arguments).users_needed(0.1) for s in [*range(40), None]]
    assert plans == sorted(plans, reverse=True)


def test_no_plan_promises_what_blind_seeds_rule_out():
    protocol, q = Protocol(256, epsilon=1, shared_bits=7), uniform(256)
    cells = [protocol.compression.map(seed) == cell for seed in range(8) for cell in range(32)]
    unseen = linalg.null_space(np.array(cells, float))[:, 0]
    p = q + unseen / np.abs(unseen).max() / 512
    assert protocol.power(p, q, 10**12, trials=4000, replicates=99, rng=0) < 0.95
    with pytest.raises(ValueError, match=r"power must be at most 0\.90625 with 7 shared bits"):
        protocol.users_needed(0.1, power=0.95)


def test_power_repeats_on_any_threads_or_executor(threads):
    protocol, q = Protocol(200, epsilon=1, shared_bits=7), zipf_with_zeros(200)
    power = functools.partial(protocol.power, uniform(200), q, 3000, trials=300, replicates=99)
    threads(1)
    expected = power(rng=5)
    threads(3)
    with ThreadPoolExecutor(2) as pool:
        assert power(rng=5) == power(rng=5, executor=pool) == expected != power(rng=6)


def test_rates():
    k, scale = 2**12, 1 / 0.5**2
    assert rate(k, 0.5, epsilon=None) == rate(k, 0.5, epsilon=None, bits=20) == 2**6 * scale
    by_seed = [
        rate(k, 0.5, epsilon=None, bits=2, shared_bits=s) / scale for s in (0, 4, 10, 12, None)
    ]
    assert by_seed == [2**16, 2**14, 2**11, 2**11, 2**11]
    by_seed = [rate(k, 0.5, epsilon=0.5, bits=2, shared_bits=s) / scale for s in (0, 4, 12, None)]
    assert by_seed == [2**20, 2**18, 2**14, 2**14]
    assert channel_rate(k, 0.5, 4, shared_bits=4) == 2**14 * scale


def test_channel_trace():
    channel = np.random.default_rng(0).dirichlet(np.ones(4), size=9)
    assert channel_trace(channel) == pytest.approx(reference.channel_trace(channel.tolist()))
    assert channel_trace(np.eye(8, 9)) == 8
    assert channel_trace(np.tile(np.eye(4), (3, 1))) == 4
    assert channel_trace(np.repeat(np.eye(4), 2, axis=0)) == 0
    private = Protocol(64, epsilon=0.01, shared_bits=0).channel(0)
    assert channel_trace(private) == pytest.approx(0.01**2 / 2, rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rate(16, 0.1, epsilon=2), "epsilon must be at most 1"),
        (lambda: channel_trace([[0.5, 0.6], [1, 0]]), "got row 0"),
        (lambda: channel_trace([0.5, 0.5]), "must be a matrix"),
        (lambda: Protocol(4, epsilon=1).users_needed(1), "distance must be positive and below 1"),
        (lambda: Protocol(4, epsilon=1).users_needed(0.1, 0.04), "power must be above the level"),
        (lambda: Protocol(2, epsilon=1).power([1, 0], [0, 1], 1), "users must be at least 2"),
        (lambda: Protocol(2, epsilon=1).power([1, 0], [0, 1], 9, level=1e-4), "level must be at"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
