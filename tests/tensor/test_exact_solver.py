"""The exact solver on large, extreme and ill-conditioned designs."""

import itertools
import signal

import numpy as np
import pytest

from fewbits import GF, _core
from fewbits.gf2 import BitMatrix, RowSpace
from fewbits.tensor import AccuracyWarning, NotRankOneError, complete
from fewbits.tensor._design import Design
from fewbits.tensor._observations import observe
from reference.tensor import full_rank
from tensor.planted import (
    ample,
    entries,
    incidence,
    random_factors,
    random_indices,
    relative_error,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def planted(shape, indices, rng, **options):
    factors = random_factors(shape, rng)
    return complete(shape, indices, entries(factors, indices), **options), factors


def design_of(shape, indices):
    return Design(observe(shape, indices, np.ones(len(indices))))


def rank_of(shape, indices):
    return BitMatrix(incidence(shape, indices)).rank()


@pytest.mark.parametrize(("d", "modes"), [(30, 3), (1000, 2), (1000, 3), (500, 4), (300, 6)])
def test_ample_samples_are_recovered(d, modes, rng):
    shape, recovered = (d,) * modes, 0
    for _ in range(5):
        indices = random_indices(shape, ample(d, modes), rng)
        fit, factors = planted(shape, indices, rng)
        assert fit.is_complete == (rank_of(shape, indices) == full_rank(shape))
        if fit.is_complete:
            assert relative_error(fit, factors, random_indices(shape, 20_000, rng)) < 1e-12
            assert fit.convergence.success
            recovered += 1
    assert recovered >= 3


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ((20_000,) * 4, 350_000),
        ((5000, 1, 3, 700), 90_000),
        ((100,) * 16, 2500),
        ((2,) * 300, 600),
        ((1,) * 400, 2),
        ((10_000,), 200_000),
    ],
    ids=["large", "unequal", "16 modes", "300 modes", "one entry", "vector"],
)
def test_shapes(shape, count, rng):
    fit, factors = planted(shape, random_indices(shape, count, rng), rng)
    assert relative_error(fit, factors, random_indices(shape, 1000, rng)) < 1e-12


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("modes", "share"), [(2, 0.6), (3, 0.8), (3, 1.0), (4, 1.0), (6, 0.98)])
def test_determinacy_of_thin_samples_against_dense_elimination(modes, share, positive, rng):
    shape = (600 // modes,) * modes
    indices = random_indices(shape, int(share * 600), rng)
    factors = [np.abs(f) if positive else f for f in random_factors(shape, rng)]
    fit = complete(shape, indices, entries(factors, indices), positive=positive)
    # Neighbours of observed entries are the likeliest to be determined.
    queries = indices[rng.integers(len(indices), size=3000)]
    queries[:2500, 0] = rng.integers(shape[0], size=2500)
    expected, ranks = np.ones(len(queries), dtype=bool), []
    for field in [GF(2**31 - 1)] + ([] if positive else [GF(2)]):
        null = field(incidence(shape, indices)).null_space()
        expected &= ~np.asarray(field(incidence(shape, queries)) @ null.T).any(axis=1)
        ranks.append(sum(shape) - len(null))
    assert np.array_equal(fit.determined(queries), expected)
    assert 0 < expected.mean() < 1
    assert relative_error(fit, factors, queries[expected]) < 1e-10

    further = fit.suggest()
    assert len(further) == full_rank(shape) - ranks[-1]
    both = np.vstack([indices, further])
    assert complete(shape, both, entries(factors, both), positive=positive).is_complete


def even_entries(shape, count, rng):
    """Over GF(2) these fall one short of full rank, however many they are."""
    indices = random_indices(shape, 2 * count, rng)
    return indices[indices.sum(axis=1) % 2 == 0]


class TestRankRepair:
    """One row among thousands completes the rank, and the first elimination does not take it."""

    def test_signs(self, rng, tier):
        shape = (400,) * 4
        even = even_entries(shape, 8000, rng)
        assert not planted(shape, even, rng)[0].is_complete
        repaired = 0
        for position in (1000, 3000, 5000, 7000):
            indices = np.insert(even, position, [0, 0, 0, 1], axis=0)
            fit, factors = planted(shape, indices, rng)
            assert fit.is_complete
            assert relative_error(fit, factors, random_indices(shape, 1000, rng)) < 1e-12
            repaired += design_of(shape, indices).signs.eliminations > 1
        assert repaired

    def test_magnitudes(self, rng):
        """Each mode has two halves, and at first no entry takes an unbalanced set of them."""
        shape = (200,) * 4
        indices = random_indices(shape, 30_000, rng)
        balanced = indices[(indices // 100) @ [1, 1, -1, -1] == 0]
        factors = [np.abs(factor) for factor in random_factors(shape, rng)]
        assert not complete(shape, balanced, entries(factors, balanced), positive=True).is_complete
        # An imbalance of 2 is invisible over GF(2), so the elimination modulo a prime must see it.
        for position in (1000, 5000, 9000):
            indices = np.insert(balanced, position, [100, 100, 0, 0], axis=0)
            assert complete(shape, indices, entries(factors, indices), positive=True).is_complete
            assert not complete(shape, indices, entries(factors, indices)).is_complete


def doubling_chain(doublings):
    """A design, and an entry whose logarithm moves 2**doublings - 1 times as far as a free one."""
    links = [[(t, t, 0), (t, 0, t), (t + 1, t, t)] for t in range(1, doublings + 1)]
    indices = [(0, 0, 0), *itertools.chain.from_iterable(links)]
    shape = (doublings + 2, doublings + 1, doublings + 1)
    fit = complete(shape, indices, np.ones(len(indices)), positive=True)
    return fit, (doublings + 1, 1, 0)


@pytest.mark.parametrize("doublings", [1, 23, 24, 31, 61, 122])
def test_an_entry_is_open_whichever_prime_divides_its_minor(doublings):
    fit, entry = doubling_chain(doublings)
    assert not fit.determined(entry)
    assert np.isnan(fit.to_dense()[entry])


def test_one_prime_for_all_designs_would_miss_it(monkeypatch):
    monkeypatch.setattr(Design, "choose_prime", lambda _: 2**61 - 1)
    fit, entry = doubling_chain(61)
    assert fit.determined(entry)


def test_a_contradictory_zero_is_refused_before_any_elimination(monkeypatch):
    monkeypatch.delattr(_core.Peeling, "solve_signs")
    with pytest.raises(NotRankOneError, match="zero"):
        complete((2, 2), [[0, 0], [1, 1], [0, 1]], [1, 2, 0])


class TestCoreLimit:
    def test_a_larger_core_is_refused(self, rng):
        shape = (300,) * 6
        indices = random_indices(shape, 4000, rng)
        size = design_of(shape, indices).peeling.core_size()
        with pytest.raises(ValueError, match=f"core of {size} unknowns.*core_limit={size} accepts"):
            planted(shape, indices, rng, core_limit=size - 1)
        assert planted(shape, indices, rng, core_limit=size)[0].is_complete

    def test_elimination_modulo_a_prime_has_a_lower_limit(self, rng):
        shape = (300,) * 6
        indices = even_entries(shape, 4000, rng)
        size = design_of(shape, indices).peeling.core_size()
        with pytest.raises(ValueError, match=f"modulo a prime.*core_limit={8 * size} accepts"):
            planted(shape, indices, rng, core_limit=size)

    def test_sparse_samples_repeats_and_separate_blocks_need_no_core(self, rng):
        shape = (30_000,) * 3
        sparse = np.tile(random_indices(shape, 10_000, rng), (2, 1))
        cube = np.array(list(itertools.product([0, 1], repeat=3)))
        blocks = (cube + np.arange(0, 30_000, 2)[:, None, None]).reshape(-1, 3)
        for indices in (sparse, blocks):
            fit, factors = planted(shape, indices, rng, core_limit=0)
            assert relative_error(fit, factors, indices) < 1e-12
            assert not fit.determined([0, 10, 20])


class TestRange:
    @pytest.mark.parametrize("modes", [2, 3])
    def test_values_across_all_of_float64_lose_no_digits(self, modes, rng):
        shape, reach = (200,) * modes, 990 // modes
        factors = [
            np.ldexp(rng.uniform(1, 2, 200), rng.integers(-reach, reach, 200)) for _ in shape
        ]
        indices = random_indices(shape, 4000, rng)
        fit = complete(shape, indices, entries(factors, indices))
        assert relative_error(fit, factors, random_indices(shape, 5000, rng)) < 1e-14

    def test_subnormal_values(self):
        tiny = 5e-324
        fit = complete((2, 2), [[0, 0], [0, 1], [1, 0]], [tiny, 3 * tiny, -1e300])
        assert fit.to_dense().tolist() == [[tiny, 3 * tiny], [-1e300, -3e300]]

    def test_factors_past_the_range_of_float64(self):
        """Entry (i, j) is 2^(100 (i - j))."""
        steps = np.arange(50)
        indices = np.vstack([np.c_[steps, steps], np.c_[steps[1:], steps[:-1]]])
        fit = complete((50, 50), indices, 2.0 ** (100 * (indices[:, 0] - indices[:, 1])))
        queries = [[49, 40], [0, 9], [49, 0], [0, 49]]
        assert fit.predict(queries).tolist() == [2.0**900, 2.0**-900, np.inf, 0]
        (_, rows), (_, columns) = fit.scaled_factors
        assert np.array_equal(np.diff(rows), [100] * 49)
        assert np.array_equal(np.diff(columns), [-100] * 49)


def amplifying_chain(length):
    """Entry t of each mode is tied to earlier ones, and errors grow by a fixed factor per step."""
    t = np.arange(1, length)
    back, far = t - 1, np.maximum(t - 5, 0)
    rows = [np.c_[t, back, far], np.c_[far, t, back], np.c_[back, far, t]]
    return np.vstack([[[0, 0, 0]], *rows])


class TestConditioning:
    @pytest.mark.parametrize("offsets", [(0, 1), (0, 1, 2)], ids=["path", "band"])
    @pytest.mark.parametrize("is_ring", [False, True])
    def test_long_chains_in_a_matrix(self, offsets, is_ring, rng):
        shape, rows = (50_000,) * 2, np.arange(50_000)
        indices = np.vstack([np.c_[rows, rows + offset] for offset in offsets])
        indices = indices % 50_000 if is_ring else indices[indices[:, 1] < 50_000]
        fit, factors = planted(shape, rng.permutation(indices), rng)
        assert relative_error(fit, factors, random_indices(shape, 5000, rng)) < 1e-12

    @pytest.mark.parametrize("small_modes", [(), (1,), (3,)])
    def test_long_bands_in_a_tensor(self, small_modes, rng):
        """Substitution amplifies errors here, and plain iterations would take thousands."""
        length = 3000
        cube = np.array(list(itertools.product([0, 1], repeat=3)))
        band = (cube + np.arange(length - 1)[:, None, None]).reshape(-1, 3)
        shape = (length,) * 3 + small_modes
        indices = np.hstack([band, random_indices(shape, len(band), rng)[:, 3:]])
        fit, factors = planted(shape, indices, rng, max_iterations=1000)
        assert relative_error(fit, factors, random_indices(shape, 5000, rng)) < 1e-12

        values = entries(factors, indices)
        values[12_345] *= 1.01
        with pytest.raises(NotRankOneError, match=r"\(magnitude\): observation 12345,"):
            complete(shape, indices, values, max_iterations=1000)

    @pytest.mark.parametrize("modes", [3, 4, 6])
    def test_minimal_samples(self, modes, rng):
        shape = (900 // modes,) * modes
        indices = random_indices(shape, 5000, rng)
        basis = indices[RowSpace(900).extend(incidence(shape, indices))]
        assert len(basis) == full_rank(shape)
        fit, factors = planted(shape, basis, rng)
        error = relative_error(fit, factors, random_indices(shape, 5000, rng))
        assert error < 1e-10
        assert error / 100 < fit.convergence.error < error * 100

    def test_a_short_amplifying_chain_is_accurate(self, rng):
        fit, factors = planted((25,) * 3, amplifying_chain(25), rng)
        assert relative_error(fit, factors, random_indices((25,) * 3, 5000, rng)) < 1e-12

    @pytest.mark.parametrize("length", [90, 120, 200, 1000])
    def test_a_long_amplifying_chain_is_reported(self, length, rng):
        with pytest.warns(AccuracyWarning, match="ill-conditioned"):
            fit, factors = planted((length,) * 3, amplifying_chain(length), rng)
        assert fit.is_complete
        assert not fit.convergence.success
        assert relative_error(fit, factors, random_indices((20,) * 3, 500, rng)) < 1e-9
        with pytest.warns(AccuracyWarning, match="ill-conditioned"):
            error = relative_error(fit, factors, random_indices((length,) * 3, 5000, rng))
        assert 1e-9 < error < 1000 * fit.convergence.error

    def test_an_incomplete_fit_warns_when_asked_for_a_loose_entry(self, rng):
        indices = np.vstack([amplifying_chain(120), [[120] * 3]])
        fit, _ = planted((121,) * 3, indices, rng)
        assert np.isnan(fit.convergence.error)
        with pytest.warns(AccuracyWarning, match="ill-conditioned"):
            fit.to_dense()

    def test_loose_entries_are_told_from_open_ones(self, rng):
        indices = np.vstack([amplifying_chain(120), [[120] * 3]])
        fit, _ = planted((121,) * 3, indices, rng)
        queries = random_indices((121,) * 3, 20_000, rng)
        assert np.array_equal(fit.determined(queries), (queries < 120).all(axis=1))
        assert np.isnan(fit.predict([[3, 4, 5], [3, 4, 120]])).tolist() == [False, True]

    def test_redundant_rows_tame_an_amplifying_chain(self, rng):
        shape, t = (300,) * 3, np.arange(300)
        indices = np.vstack([amplifying_chain(300), np.c_[t, t, t], np.c_[t, t, t // 2]])
        fit, factors = planted(shape, indices, rng)
        assert relative_error(fit, factors, random_indices(shape, 5000, rng)) < 1e-12

    def test_too_few_iterations_are_not_blamed_on_the_data(self, rng):
        shape = (300,) * 3
        with pytest.raises(np.linalg.LinAlgError, match="did not converge in 3 iterations"):
            planted(shape, random_indices(shape, 4000, rng), rng, max_iterations=3)


@pytest.mark.parametrize("modes", [2, 3, 4])
@pytest.mark.parametrize(("kind", "change"), [("zero", 0), ("sign", -1), ("magnitude", 1.000001)])
def test_the_one_wrong_observation_is_named(kind, change, modes, rng):
    shape = (100,) * modes
    factors, indices = random_factors(shape, rng), random_indices(shape, 2000, rng)
    factors[0][7] = 0  # Zeros shift the positions of the nonzero observations.
    for culprit in np.flatnonzero(indices[:, 0] != 7)[::100]:
        values = entries(factors, indices)
        values[culprit] *= change
        with pytest.raises(NotRankOneError) as info:
            complete(shape, indices, values)
        assert (info.value.kind, info.value.observation) == (kind, culprit)


def test_results_repeat_on_any_tier_and_thread_count(rng, tier, threads):
    shape = (4000,) * 5
    indices = random_indices(shape, 50_000, rng)
    values = entries(random_factors(shape, rng), indices)
    fits = []
    for count in (1, 3):
        threads(count)
        fits.append(complete(shape, indices, values))
    np.testing.assert_array_equal(fits[0].factors, fits[1].factors)
    np.testing.assert_allclose(fits[1].predict(indices), values, rtol=1e-13)


def test_weighted_least_squares_against_lapack(rng):
    shape = (9, 7, 8)
    indices = random_indices(shape, 100, rng)
    targets, weights, matrix = rng.normal(size=100), rng.random(100), incidence(shape, indices)
    coordinates = observe(shape, indices, targets).coordinates
    x, _, has_converged = _core.tensor_least_squares(
        coordinates, sum(shape), targets, weights, 1e-10, 1000
    )
    best = np.linalg.lstsq(matrix * np.sqrt(weights)[:, None], targets * np.sqrt(weights))[0]
    assert has_converged
    np.testing.assert_allclose(matrix @ x, matrix @ best, atol=1e-8)


def test_ctrl_c_stops_the_iterations(rng):
    shape = (30_000,) * 3
    design = design_of(shape, random_indices(shape, 85_000, rng))
    results, values = [], rng.random(85_000)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            results.extend(
                map(
                    design.peeling.solve_magnitudes,
                    [values],
                    [1e-16],
                    [0],
                    [10**5],
                    [False],
                    strict=True,
                )
            )
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert not results
