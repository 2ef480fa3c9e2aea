"""Each of the urn samplers' methods, against exact laws."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from fewbits import _core
from fewbits._seeding import draw_key
from fewbits._simulation import Batch, simulate
from fewbits.urns import Collector, _sampling
from reference import urns as reference
from simulation import urn_samplers
from simulation.goodness import assert_follows, assert_has_law
from simulation.words import words_of

OPTIONS = {"rng": 3, "executor": None, "progress": False}
SIZE = 100_000
FRIEDMAN = [[0, 1], [1, 0]]
EHRENFEST = [[-1, 1], [1, -1]]


def collector(types, copies=1, distinct=None, group=1, urns=1, size=SIZE):
    count = types if isinstance(types, int) else len(types)
    prepared = _sampling.prepare_collector(
        types if isinstance(types, int) else np.array(types, float),
        copies if isinstance(copies, int) else np.array(copies),
        count if distinct is None else distinct,
        group,
        urns,
    )
    return simulate(*prepared, size, **OPTIONS)


def polya(start, replacement, steps, size=SIZE):
    return urn_samplers.polya(np.array(start), np.array(replacement), steps, size, **OPTIONS)


def arrival_times(draws):
    """When the last draw arrives in a Poisson process, under which the types are independent."""
    return np.random.default_rng(0).gamma(draws)


def occupancy_law(types, draws):
    seen = np.arange(min(types, draws) + 1)
    law = (seen == 0).astype(float)
    for _ in range(draws):
        law = law * (seen / types) + np.roll(law * (1 - seen / types), 1)
    return law


class TestCollector:
    @pytest.mark.parametrize(
        "model",
        [
            {"types": 2},
            {"types": 4},
            {"types": 3, "urns": 3},
            {"types": 9, "distinct": 8},
            {"types": 30, "distinct": 12},
            {"types": 5, "distinct": 4, "urns": 2},
            {"types": 3, "copies": 3},
            {"types": 2, "copies": 20},
            {"types": 4, "copies": 3, "distinct": 2},
            {"types": [1, 2, 4]},
            {"types": [3, 0, 1, 2], "distinct": 3},
            {"types": [5, 1, 2, 2], "distinct": 3},
            {"types": [4, 1, 2], "copies": [3, 1, 2]},
            {"types": [4, 1, 0, 2], "copies": [3, 0, 0, 2]},
            {"types": [4, 1, 2], "copies": [5, 0, 3], "distinct": 2},
            {"types": [1, 2], "copies": 2, "urns": 2},
            {"types": [9, 1, 2], "copies": [0, 1, 1], "distinct": 2, "urns": 2},
            {"types": 7, "group": 3},
            {"types": 9, "group": 2, "distinct": 7},
            {"types": 5, "group": 2, "copies": 3},
            {"types": 4, "group": 2, "copies": [2, 0, 3, 1], "urns": 2},
        ],
        ids=str,
    )
    def test_small_models_follow_the_reference(self, model):
        draws = collector(**model)
        last = np.sort(draws)[-SIZE // 5000]
        assert_follows(draws, reference.collector(**model).cdf(last).__getitem__)

    @pytest.mark.parametrize(
        ("types", "group"), [(200, 1), (201, 1), (1000, 1), (10**6, 1), (10**16, 1), (400, 60)]
    )
    def test_many_equal_types(self, types, group):
        @mpmath.workdps(80)
        def cdf(t):
            total, miss = mpmath.mpf(0), mpmath.mpf(1)
            for j in range(70):
                total += (-1) ** j * math.comb(types, j) * miss**t
                miss *= mpmath.mpf(types - j - group) / (types - j)
            return total

        assert_follows(collector(types, group=group, size=30_000), cdf)

    @pytest.mark.parametrize(("types", "distinct"), [(4, 4), (30, 12), (40, 39), (300, 300)])
    def test_the_replicates_before_the_table(self, types, distinct):
        draws = np.concatenate(
            [
                _core.sample_equal_collector(types, distinct, 1, Batch(draw_key(seed), 0, 64))
                for seed in range(1000)
            ]
        )
        assert_follows(draws, lambda t: occupancy_law(types, t)[distinct:].sum())

    @pytest.mark.parametrize(("types", "distinct"), [(3, 3), (12, 12), (60, 60), (60, 45)])
    def test_the_table_inverts_the_exact_law(self, types, distinct):
        batch = Batch(draw_key(2), 1000, 501_000)
        draws = _core.sample_equal_collector(types, distinct, 1, batch)
        law, survival = np.eye(distinct)[0], [1]
        for _ in range(draws.max()):
            moved = law * (1 - np.arange(distinct) / types)
            law += np.r_[0, moved[:-1]] - moved
            survival.append(law.sum())
        expected = np.searchsorted(-np.log(survival), _core.sample_reals("exponential", 1, batch))
        np.testing.assert_array_equal(draws, expected)

    @pytest.mark.parametrize(("types", "distinct"), [(1000, 500), (10**12, 10**7)])
    def test_part_of_many_equal_types(self, types, distinct):
        # The repeats are a sum of geometrics: invert its characteristic function.
        roots = np.exp(2j * np.pi * np.arange(1024) / 1024)
        seen = np.arange(distinct) / types
        powers = range(1, 60 if distinct < 1000 else 4)
        logarithm = sum(np.sum(seen**k) * (roots**k - 1) / k for k in powers)
        cdf = np.cumsum(np.fft.fft(np.exp(logarithm)).real / 1024)
        assert_follows(collector(types, distinct=distinct) - distinct, cdf.__getitem__)

    @pytest.mark.parametrize(
        ("weights", "copies"),
        [
            (1 / np.arange(1, 1001), 1),
            (np.linspace(1, 1.2, 5000), 1),
            (np.r_[1e-11, np.ones(300)], 1),
            (np.r_[np.ones(12), np.full(4000, 2.0)], 1),
            (0.9 ** np.arange(250), 1),
            (1 / np.arange(1, 101), 3),
            (np.array([1e-12, 1, 2]), 1000),
        ],
        ids=["zipf", "flat", "one rare", "two levels", "geometric", "copies", "many copies"],
    )
    def test_many_weighted_types(self, weights, copies):
        times = arrival_times(collector(weights, copies, size=50_000))
        rates = weights / weights.sum()
        assert_follows(times, lambda t: special.gammainc(copies, rates * t).prod())

    def test_many_weighted_types_to_within_one_draw(self):
        # The fewest types that take this method, so that one draw is most visible.
        draws = collector([1] * 201, size=2_000_000)
        error = draws.mean() - sum(201 / k for k in range(1, 202))
        margin = 3 * draws.std() / len(draws) ** 0.5
        assert abs(error) < margin < 1 - abs(error)

    def test_most_of_many_weighted_types(self):
        weights = 1 / np.arange(1, 44)
        assert_follows(collector(weights, distinct=30), Collector(weights, distinct=30).cdf)

    @pytest.mark.parametrize("distinct", [1, 20, 1000, 1999])
    def test_types_that_complete_in_order(self, distinct):
        weights, copies = np.arange(2000, 4000), 10**12
        draws = collector(weights, copies, distinct, size=5)
        # The next type's wait differs by over 2e-4, and the spread of each is 1e-6.
        np.testing.assert_allclose(draws, copies / weights[-distinct] * weights.sum(), rtol=1e-5)

    def test_a_few_of_many_weighted_types(self):
        draws = collector(np.r_[1000, np.ones(999)], distinct=2)
        common, rare = 1000 / 1999, 1 / 1999
        assert_follows(draws, lambda t: 1 - common**t - 999 * rare**t)

    @pytest.mark.parametrize(
        ("model", "rounds"),
        [
            ({"types": 1}, 1),
            ({"types": 1, "copies": 9}, 9),
            ({"types": [1e-320, 0], "copies": 10**15, "distinct": 1}, 10**15),
            ({"types": 2**63 - 1, "distinct": 1}, 1),
            ({"types": [1e308, 1e308], "distinct": 1}, 1),
            ({"types": 6, "group": 6, "copies": 4}, 4),
            ({"types": 6, "distinct": 0}, 0),
            ({"types": [1, 2], "copies": [0, 5], "distinct": 1}, 0),
        ],
        ids=str,
    )
    def test_certain_outcomes(self, model, rounds):
        assert set(collector(**model, size=1000)) == {rounds}

    @pytest.mark.parametrize(
        "model",
        [
            {"types": [1, 1e-25]},
            {"types": [1e300, 1e-300]},
            {"types": [1e-25] + [1] * 300},
            {"types": 10**18},
            {"types": 3, "copies": 2**62},
        ],
    )
    def test_waits_past_int64_raise(self, model):
        with pytest.raises(ValueError, match=r"past 2\*\*63 - 1"):
            collector(**model, size=10)

    def test_a_type_out_of_reach_may_be_left_out(self):
        assert_follows(collector([1e300, 1e300, 1e-300], distinct=2), lambda t: 1 - 0.5 ** (t - 1))

    @pytest.mark.parametrize(
        ("model", "message"),
        [
            ({"types": [1, 0]}, "distinct must be at most"),
            ({"types": 10**12, "copies": 2}, "types must be at most"),
        ],
    )
    def test_refusals(self, model, message):
        with pytest.raises(ValueError, match=message):
            collector(**model)


class TestOccupancyAndBirthday:
    @pytest.mark.parametrize(
        ("types", "draws"), [(5, 7), (300, 200), (300, 201), (400, 2500), (10**5, 3000)]
    )
    def test_occupancy(self, types, draws):
        cdf = np.cumsum(occupancy_law(types, draws))
        assert_follows(urn_samplers.occupancy(types, draws, SIZE, **OPTIONS), cdf.__getitem__)

    def test_huge_occupancy_has_its_poisson_limits(self):
        # Both limits hold to within 1e-8.
        types = 10**17
        draws = round(types * math.log(types / 4))
        unseen = types - urn_samplers.occupancy(types, draws, 20_000, **OPTIONS)
        assert_follows(unseen, stats.poisson(4).cdf)
        repeats = 10**9 - urn_samplers.occupancy(types, 10**9, 20_000, **OPTIONS)
        assert_follows(repeats, stats.poisson(5).cdf)

    @pytest.mark.parametrize(
        ("types", "draws", "seen"), [(9, 0, 0), (9, 1, 1), (1, 999, 1), (1000, 2**63 - 1, 1000)]
    )
    def test_certain_occupancy(self, types, draws, seen):
        assert set(urn_samplers.occupancy(types, draws, 1000, **OPTIONS)) == {seen}

    @pytest.mark.parametrize("types", [2, 5, 365, 10**8])
    def test_birthday(self, types):
        draws = urn_samplers.birthday(types, SIZE, **OPTIONS)
        all_differ = np.cumprod(1 - np.arange(draws.max()) / types)
        assert_follows(draws, lambda t: 1 - all_differ[t - 1])

    def test_extreme_birthdays(self):
        assert set(urn_samplers.birthday(1, 1000, **OPTIONS)) == {2}
        draws = urn_samplers.birthday(2**63 - 1, SIZE, **OPTIONS)
        assert_follows(draws, lambda t: -math.expm1(-t * t / 2**64))


def shifted_identity(colours):
    return np.roll(np.eye(colours, dtype=int), 1, axis=1).tolist()


class TestReplacement:
    @pytest.mark.parametrize(
        ("start", "replacement", "steps"),
        [
            ([1, 2], FRIEDMAN, 31),
            ([1, 1], [[3, 0], [1, 1]], 20),
            ([6, 1], EHRENFEST, 12),
            ([5, 4], [[-1, 3], [0, -1]], 8),
            ([1, 0, 2], [[0, 2, 0], [1, 0, 3], [1, 1, 0]], 7),
            ([2, 1, 1], [[-1, 1, 0], [0, -1, 1], [1, 0, -1]], 9),
            *(([1, 2] + [0] * (n - 2), shifted_identity(n), 5) for n in (4, 5, 6, 7, 8, 9)),
            ([2**40, 2**41], [[0, 2**39], [2**41, 5]], 9),
            ([1, 2, 0, 3], (2 * np.eye(4, dtype=int)).tolist(), 8),
            ([8, 12, 4], (-2 * np.eye(3, dtype=int)).tolist(), 7),
            ([1, 2], [[10**9, 0], [0, 10**9]], 6),
        ],
    )
    def test_small_urns_follow_the_reference(self, start, replacement, steps):
        law = reference.polya(start, replacement, steps)
        assert_has_law(polya(start, replacement, steps, size=50_000), law)

    @pytest.mark.parametrize("colours", range(2, 9))
    @pytest.mark.parametrize("removes", [False, True])
    @pytest.mark.parametrize("balanced", [False, True])
    def test_lanes_draw_what_single_steps_do(self, tier, colours, removes, balanced):
        matrix = np.random.default_rng(colours).integers(1, 9, (colours, colours))
        if balanced:
            matrix[:, 0] += 80 - matrix.sum(axis=1)
        if removes:
            matrix[1, :2] = matrix[1, :2].sum() + 1, -1
        start, steps = np.arange(colours) + 1, 2**14 + 3
        # Scaled up, the urn has the same chances but no longer fits in a lane.
        scaled = polya(start << 32, matrix << 32, steps, size=9)
        np.testing.assert_array_equal(polya(start, matrix, steps, size=9) << 32, scaled)

    @pytest.mark.parametrize(
        ("start", "added", "steps", "peer"),
        [
            ([1, 2], 5, 3000, stats.betabinom(3000, 0.2, 0.4)),
            ([3000, 4000], 1, 20_000, stats.betabinom(20_000, 3000, 4000)),
            ([300_000, 400_000], -1, 100_000, stats.hypergeom(700_000, 300_000, 100_000)),
        ],
        ids=["U-shaped", "narrow", "hypergeometric"],
    )
    def test_long_reinforced_runs(self, start, added, steps, peer):
        counts = polya(start, added * np.eye(2, dtype=int), steps, size=50_000)
        assert_follows((counts[:, 0] - start[0]) // added, peer.cdf)

    def test_a_long_ehrenfest_run_mixes(self):
        counts = polya([40, 0], EHRENFEST, 40_001, size=5000)
        stationary = {(k, 40 - k): math.comb(40, k) / 2**39 for k in range(1, 40, 2)}
        assert_has_law(counts, stationary)

    def test_polya_urn_at_a_huge_horizon(self):
        steps = 10**18
        counts = polya([2, 3, 1], 2 * np.eye(3, dtype=int), steps)
        assert set(counts.sum(axis=1)) == {6 + 2 * steps}
        assert_follows(counts[:, 1] / (2 * steps), stats.beta(1.5, 1.5).cdf)

    def test_a_draw_that_32_bits_leave_open_is_settled_exactly(self, tier):
        # Put the boundary between the colours inside the cell of one replicate's first 32 bits.
        total, key, outcomes = 2**31 - 10, draw_key(5), []
        for replicate in range(6000):
            product = (next(words_of(key, replicate)) & 2**32 - 1) * total
            first, gap = (product >> 32) + 1, 2**32 - product % 2**32
            if gap < total:
                start, batch = [first, total - first], Batch(key, replicate, replicate + 1)
                counts = _core.sample_polya(start, FRIEDMAN, 1, batch)
                outcomes.append((gap / total, counts[0, 0] == first))
        # Without further bits, every one of these would draw the first colour.
        chances, drew_first = np.transpose(outcomes)
        for half in (chances < 0.5, chances >= 0.5):
            p = chances[half]
            deviation = math.sqrt(np.sum(p * (1 - p)))
            assert abs(np.sum(drew_first[half] - p)) < 4 * deviation < np.sum(1 - p)

    @settings(max_examples=150)
    @given(st.data())
    def test_outcomes_and_errors_are_possible_ones(self, tier, data):
        colours = data.draw(st.integers(1, 4))

        def lists(elements):
            return st.lists(elements, min_size=colours, max_size=colours)

        model = data.draw(
            st.tuples(lists(st.integers(0, 4)), lists(lists(st.integers(-1, 2))), st.integers(0, 3))
        )
        try:
            law = reference.polya(*model)
        except reference.UntenableError:
            with pytest.raises(ValueError, match=r"negative|empty"):
                polya(*model, size=50_000)
        else:
            assert set(map(tuple, polya(*model, size=100).tolist())) <= set(law)

    @pytest.mark.parametrize(
        ("start", "replacement", "steps", "message"),
        [
            ([3, 0], [[-2, 0], [0, -2]], 2, "drawing colour 0 at step 2 leaves -1 of colour 0"),
            ([1, 0], [[1, -1], [0, 5]], 10**9, "at step 1 leaves -1 of colour 1"),
            ([0, 0], FRIEDMAN, 1, "empty at a draw, but it is at step 1"),
            ([2, 1], [[-1, 0], [0, -1]], 4, "empty at a draw, but it is at step 4"),
            ([2, 0], [[-1, 1], [0, -1]], 5, "empty at a draw, but it is at step 5"),
            ([1, 1], [[4, 0], [0, 4]], 2**61, "int64"),
            ([1, 1], [[0, 2**62], [2**62, 1]], 2, "int64"),
            ([2**62, 2**62], FRIEDMAN, 1, "int64"),
        ],
    )
    def test_errors(self, tier, start, replacement, steps, message):
        with pytest.raises(ValueError, match=message):
            polya(start, replacement, steps, size=3)

    def test_an_urn_may_end_empty(self, tier):
        assert not polya([2, 0], [[-1, 1], [0, -1]], 4, size=100).any()
