"""The squared and Poisson losses."""

import itertools
import math
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

from fewbits import _core
from fewbits.tensor import AccuracyWarning, _squared, complete, fill
from fewbits.tensor._design import Design
from reference import tensor_losses as reference
from tensor.planted import incidence

NAN = np.nan
LOSSES = ["squared", "poisson"]
LAWS = {
    "signs": lambda rng, size: rng.choice([-1.0, 1.0], size),
    "uniform": lambda rng, size: rng.choice([-1, 1], size) * rng.uniform(0.5, 2, size),
    "gaussian": lambda rng, size: rng.normal(size=size),
}


def entries(factors, indices):
    return math.prod(factor[column] for factor, column in zip(factors, indices.T, strict=True))


def sample(rng, shape, law, noise, multiple):
    """Factors, and noisy entries: `multiple` times d ln(dN) + 3d of them."""
    factors = [LAWS[law](rng, size) for size in shape]
    count = round(multiple * max(shape) * (math.log(sum(shape)) + 3))
    indices = rng.integers(shape, size=(count, len(shape)))
    rms = math.prod(np.sqrt(np.mean(factor**2)) for factor in factors)
    return factors, indices, entries(factors, indices) + noise * rms * rng.normal(size=count)


def distance(factors, truth):
    """The Frobenius distance of two rank-1 tensors."""

    def inner(a, b):
        return math.prod(u @ v for u, v in zip(a, b, strict=True))

    return math.sqrt(inner(factors, factors) - 2 * inner(factors, truth) + inner(truth, truth))


def fit_from(start, indices, values):
    """Alternating least squares: the reference's, in NumPy for the many runs below."""
    factors = [factor.copy() for factor in start]
    for _ in range(300):
        before = entries(factors, indices)
        for factor, column in zip(factors, indices.T, strict=True):
            others = entries(factors, indices) / factor[column]
            squares = np.bincount(column, others**2, len(factor))
            sums = np.bincount(column, others * values, len(factor))
            np.divide(sums, squares, out=factor, where=squares > 0)
        if np.abs(entries(factors, indices) - before).max() < 1e-6:
            break
    return factors


def share_near_the_fit_from_the_truth(repeats):
    rng, successes = np.random.default_rng(0), []
    runs = itertools.product(LAWS, [0.01, 0.03, 0.1, 0.3], [1, 2], range(repeats))
    for law, noise, multiple, _ in runs:
        while True:
            truth, indices, values = sample(rng, (100,) * 3, law, noise, multiple)
            if all(len(set(column)) == 100 for column in indices.T):
                break
        fit = complete((100,) * 3, indices, values, "squared")
        oracle = distance(fit_from(truth, indices, values), truth)
        successes.append(distance(fit.factors, truth) <= 1.5 * oracle)
    return np.mean(successes)


@pytest.mark.filterwarnings("ignore::fewbits.tensor.AccuracyWarning")
def test_noisy_fits_are_nearly_as_good_as_one_started_at_the_truth():
    assert share_near_the_fit_from_the_truth(repeats=10) >= 0.95


@pytest.mark.filterwarnings("ignore::fewbits.tensor.AccuracyWarning")
def test_unsorted_signs_are_not(monkeypatch):
    def unsorted(observations, trust, core_limit):
        return Design(observations).signs.negative, True

    monkeypatch.setattr(_squared, "estimate_signs", unsorted)
    assert share_near_the_fit_from_the_truth(repeats=1) < 0.9


def barely_enough_noisy_entries(runs):
    """For each run the relative error, whether it claims success, and whether it warned."""
    rng, outcomes = np.random.default_rng(11), []
    while len(outcomes) < runs:
        truth, indices, values = sample(rng, (100,) * 3, "gaussian", 0.3, 1)
        if all(len(set(column)) == 100 for column in indices.T):
            with warnings.catch_warnings(
                record=True, category=AccuracyWarning, action="always"
            ) as caught:
                fit = complete((100,) * 3, indices, values, "squared")
            error = distance(fit.factors, truth) / math.prod(map(np.linalg.norm, truth))
            outcomes.append((error, fit.convergence.success, bool(caught)))
    return map(np.array, zip(*outcomes, strict=True))


def test_a_fit_that_would_be_far_off_is_shrunken_and_does_not_claim_success():
    errors, successes, warned = barely_enough_noisy_entries(30)
    assert_array_equal(warned, ~successes)
    assert errors.max() < 1.1
    assert np.median(errors[warned]) < 0.6
    assert successes.any()


def test_without_the_check_of_its_size_it_does(monkeypatch):
    monkeypatch.setattr(_squared, "_COMPARED_RATIO", math.inf)
    errors, successes, _ = barely_enough_noisy_entries(10)
    assert errors[successes].max() > 3


def test_a_shrunken_fit_reports_its_own_loss():
    _, indices, values = sample(np.random.default_rng(0), (60,) * 3, "gaussian", 0.4, 1)
    with pytest.warns(AccuracyWarning, match="shrunken") as caught:
        fit = complete((60,) * 3, indices, values, "squared")
    assert [warning.filename for warning in caught] == [__file__]
    assert fit.convergence.fun == pytest.approx(np.sum((fit.predict(indices) - values) ** 2))


@pytest.mark.parametrize("loss", LOSSES)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(0, 2**32))
def test_unobserved_slices_are_left_open_and_change_nothing_else(loss, shape, seed):
    rng = np.random.default_rng(seed)
    factors = [rng.integers(4, size=size) for size in shape]
    indices = rng.integers(shape, size=(rng.integers(1, 2 * sum(shape)), len(shape)))
    values, wide = entries(factors, indices), [300 * size for size in shape]
    fit = complete(wide, 299 * indices + 1, values, loss)
    expected = complete(wide, 299 * indices + 1, values, positive=loss == "poisson")
    queries = 299 * np.argwhere(np.ones(shape)) + 1
    queries = np.vstack([queries, queries - rng.integers(2, size=queries.shape)])
    assert_allclose(fit.predict(queries), expected.predict(queries), rtol=1e-9)
    assert_array_equal(fit.suggest(), expected.suggest())


def test_a_few_noisy_entries_of_a_huge_tensor():
    indices = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * 10**5 + 7
    fit = complete((10**6,) * 2, indices, [1, 3, 2, 2], "poisson")
    assert_allclose(fit.predict([*indices, [7, 8]]), [1.5, 2.5, 1.5, 2.5, NAN])
    with pytest.raises(ValueError, match=r"\(7, 7\) goes to zero"):
        complete((10**6,) * 2, indices[:3], [0, 1, 1], "poisson")


@pytest.mark.parametrize("unlinked", [0, 5])
def test_unobserved_entries_may_well_be_the_large_ones(unlinked):
    indices = [[0, 0], [0, 1], [1, 0]] * 2 + [[2 + k, 2 + k] for k in range(unlinked)]
    values = [1.01, 100, 100, 0.99, 100, 100] + [50] * unlinked
    fit = complete((2 + unlinked,) * 2, indices, values, "squared")
    assert fit.convergence.success
    assert fit.predict([1, 1]) == pytest.approx(10_000)


def test_but_not_on_the_word_of_an_entry_that_is_lost_in_the_noise():
    indices = [[0, 0], [0, 1], [1, 0]] * 2
    with pytest.warns(AccuracyWarning, match="times the size of the observed"):
        fit = complete((2, 2), indices, [3, 100, 100, -1, 100, 100], "squared")
    assert not fit.convergence.success


@pytest.mark.parametrize(
    ("shape", "law"), [((5000,) * 3, "gaussian"), ((3000, 200), "uniform"), ((300,) * 4, "uniform")]
)
def test_larger_noisy_tensors(shape, law):
    truth, indices, values = sample(np.random.default_rng(1), shape, law, 0.1, 1.5)
    fit = complete(shape, indices, values, "squared")
    assert fit.convergence.success
    assert distance(fit.factors, truth) <= 1.5 * distance(fit_from(truth, indices, values), truth)


@given(st.lists(st.integers(2, 5), min_size=1, max_size=3), st.integers(0, 2**32))
def test_squared_matches_the_reference(shape, seed):
    truth, indices, values = sample(np.random.default_rng(seed), shape, "uniform", 0.02, 4)
    fit = complete(shape, indices, values, "squared")
    factors = reference.least_squares(truth, indices.tolist(), values.tolist())
    expected = [reference.predict(factors, index) for index in indices]
    assert_allclose(fit.predict(indices), expected, rtol=1e-7)
    assert fit.convergence.fun == pytest.approx(np.sum((values - expected) ** 2))


def test_squared_on_a_whole_matrix_is_its_leading_singular_pair():
    matrix = np.random.default_rng(2).normal(size=(12, 9)).round()
    left, singular, right = np.linalg.svd(matrix)
    fit = complete(matrix.shape, list(np.ndindex(matrix.shape)), matrix.ravel(), "squared")
    assert_allclose(fit.to_dense(), singular[0] * np.outer(left[:, 0], right[0]), atol=1e-9)


@pytest.mark.parametrize("loss", LOSSES)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(0, 2**32))
def test_exact_data_give_the_exact_answer_and_no_other(loss, shape, seed):
    rng = np.random.default_rng(seed)
    signs = [-1, 1] if loss == "squared" else [1]
    factors = [
        rng.lognormal(0, 1, size) * rng.choice(signs, size) * (rng.random(size) > 0.1)
        for size in shape
    ]
    indices = rng.integers(shape, size=(rng.integers(2 * sum(shape)), len(shape)))
    values = entries(factors, indices)
    expected = complete(shape, indices, values, positive=loss == "poisson").to_dense()
    assert_allclose(complete(shape, indices, values, loss).to_dense(), expected, rtol=1e-9)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("spread", [3, 60])
def test_exact_data_of_a_wide_range(loss, spread):
    rng = np.random.default_rng(3)
    factors = 10 ** rng.uniform(-spread, spread, (3, 20))
    indices = rng.integers(20, size=(200, 3))
    fit = complete((20,) * 3, indices, entries(factors, indices), loss)
    assert_allclose(fit.to_dense(), np.einsum("i,j,k", *factors), rtol=1e-11)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("unit", [1e-300, 1e307])
def test_the_unit_does_not_matter(loss, unit):
    table = np.array([[1, 2, 3.5], [2.2, 4, NAN], [3, NAN, 9]])
    assert_allclose(fill(table * unit, loss) / unit, fill(table, loss), rtol=1e-9)


def test_positive_factors_under_the_squared_loss():
    table = [[1, 2, -0.1], [2, 4, -0.3], [3, None, None]]
    assert fill(table, "squared")[2, 2] < 0
    assert_allclose(fill(table, "squared", positive=True)[2], [3, 6, 0])


def test_a_least_squares_fit_that_runs_away_is_reported():
    with pytest.warns(AccuracyWarning, match="grows without bound"):
        fit = complete((2, 2), [[0, 0], [0, 1], [1, 0]], [0, 1, 1], "squared")
    assert not fit.convergence.success
    assert not fit.determined([1, 1])


@pytest.mark.parametrize("loss", LOSSES)
def test_convergence_is_reported(loss):
    _, indices, values = sample(np.random.default_rng(4), (30, 30), "uniform", 0.1, 1)
    with pytest.warns(AccuracyWarning, match="did not converge in 1 iterations"):
        early = complete((30, 30), indices, abs(values), loss, max_iterations=1).convergence
    fit = pickle.loads(pickle.dumps(complete((30, 30), indices, abs(values), loss)))
    assert (early.success, fit.convergence.success, fit.loss) == (False, True, loss)
    assert fit.convergence.fun < early.fun


@given(st.lists(st.integers(1, 5), min_size=1, max_size=3), st.integers(0, 2**32))
def test_poisson_matches_the_reference(shape, seed):
    rng = np.random.default_rng(seed)
    indices = rng.integers(shape, size=(8 * sum(shape), len(shape)))
    counts = 1 + rng.poisson(entries([rng.lognormal(size=size) for size in shape], indices))
    fit = complete(shape, indices, counts, "poisson")
    factors = reference.poisson(shape, indices.tolist(), counts.tolist())
    expected = np.array([reference.predict(factors, index) for index in indices])
    assert_allclose(fit.predict(indices), expected, rtol=1e-7)
    assert fit.convergence.fun == pytest.approx(np.sum(expected - counts * np.log(expected)))


def test_poisson_matches_the_slice_sums_of_sparse_counts():
    rng = np.random.default_rng(5)
    indices = rng.integers(300, size=(20_000, 3))
    counts = rng.poisson(0.2 * entries(rng.lognormal(size=(3, 300)), indices))
    means = complete((300,) * 3, indices, counts, "poisson").predict(indices)
    for column in indices.T:
        assert_allclose(np.bincount(column, means), np.bincount(column, counts), rtol=1e-11)


@pytest.mark.parametrize("width", [3, 300])
def test_poisson_takes_few_iterations_on_bands_and_triangles(width):
    rng = np.random.default_rng(6)
    ages = np.add.outer(range(300), range(300))
    indices = np.argwhere((ages < 300) & (ages >= 300 - width))
    claims = rng.gamma(2, 0.97 ** indices[:, 1])
    assert complete((300, 300), indices, claims, "poisson").convergence.nit < 25


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[0, 1], [1, None]], r"no maximum.*\(0, 0\) goes to zero"),
        ([[0, 1e-9], [1e9, None]], "no maximum"),
        ([[0, 5, 2], [0, 3, None], [4, None, None]], "no maximum"),
        ([[-1, 3], [2, None]], "no maximum"),
        ([[1, -1], [None, 3]], "no maximum: index 0 of mode 1 has a positive sum"),
        ([[5, -3], [4, 1]], 'index 1 of mode 1 sums to -2. Use loss="squared"'),
    ],
)
def test_poisson_refuses_what_has_no_maximum(table, message):
    with pytest.raises(ValueError, match=message):
        fill(table, "poisson")


def test_poisson_maximum_exists_exactly_when_a_matrix_is_strongly_connected():
    """Mass can move onto a zero only round a cycle that takes it from positive cells."""
    rng, outcomes = np.random.default_rng(7), set()
    for _ in range(150):
        table = rng.choice([NAN, 0, 1, 50], (4, 4), p=[0.4, 0.25, 0.25, 0.1])
        positive = table > 0
        zeros = (table == 0) & np.outer(positive.any(axis=1), positive.any(axis=0))
        steps = np.block([[np.eye(4), positive | zeros], [positive.T, np.eye(4)]])
        exists = bool((np.linalg.matrix_power(steps, 8)[4:, :4].T > 0)[zeros].all())
        outcomes.add(exists)
        if exists:
            fill(table, "poisson")
        else:
            with pytest.raises(ValueError, match="no maximum"):
                fill(table, "poisson")
    assert outcomes == {False, True}


def has_positive_table(shape, indices, values):
    """Whether a linear programme finds one with the same slice sums, outside slices of zeros."""
    matrix = incidence(shape, indices).astype(float)
    sums = values @ matrix
    cells = matrix[~matrix[:, sums == 0].any(axis=1)].T
    floor = np.eye(cells.shape[1] + 1)[-1]
    best = optimize.linprog(-floor, A_eq=np.c_[cells, cells.sum(axis=1)], b_eq=sums)
    return not sums.any() or (best.success and -best.fun > 1e-8)


@pytest.mark.parametrize(("shape", "least"), [((4, 4, 4), 0), ((3,) * 4, 0), ((4, 5), -1)])
def test_poisson_maximum_exists_exactly_when_a_positive_table_does(shape, least):
    rng, outcomes = np.random.default_rng(9), set()
    for _ in range(60):
        indices = rng.integers(shape, size=(16, len(shape)))
        values = rng.choice([least, 0, 1, 2, 50], 16)
        if (values @ incidence(shape, indices) < 0).any():
            continue
        outcomes.add(exists := has_positive_table(shape, indices, values))
        # Without negative values, only the pattern of zeros matters.
        values = values * (1 if least else 10.0 ** rng.integers(-4, 4, 16))
        if exists:
            assert complete(shape, indices, values, "poisson").convergence.success
        else:
            with pytest.raises(ValueError, match="no maximum"):
                complete(shape, indices, values, "poisson")
    assert outcomes == {False, True}


@pytest.mark.parametrize("units", [0, 1])
def test_a_long_chain_without_a_maximum_is_refused_early(units, monkeypatch):
    links = np.arange(2 * 700 - 1)
    indices = np.c_[(links + 1) // 2, np.zeros((len(links), units), int), links // 2]
    values = np.where(links == 701, 0, 5 - 3 * (links % 2))
    # The search for the fit must not end first, however long it may go on.
    match_sums = _core.tensor_match_sums
    monkeypatch.setattr(_core, "tensor_match_sums", lambda *given: pytest.fail(match_sums(*given)))
    with pytest.raises(ValueError, match=r"\(351, (0, )?350\) goes to zero"):
        complete((700, *[1] * units, 700), indices, values, "poisson", max_iterations=20)


def staircase(length, modes):
    """Each entry twice, and a step along one mode to the next: a chain that has no cycle."""
    steps = np.arange(modes * (length - 1) + 1).repeat(2)
    return np.stack([(steps + mode) // modes for mode in range(modes)], axis=1)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("modes", [2, 3, 4])
def test_a_long_chain_is_fitted_to_the_means_of_its_repeats(modes, loss):
    rng, indices = np.random.default_rng(modes), staircase(3000, modes)
    values = rng.uniform(0.8, 1.2, 3000)[indices].prod(axis=1) * rng.uniform(1, 1.001, len(indices))
    fit = complete((3000,) * modes, indices, values, loss)
    assert fit.convergence.success
    assert fit.convergence.nit < 50
    assert_allclose(fit.predict(indices[::2]), values.reshape(-1, 2).mean(axis=1), rtol=1e-9)


@pytest.mark.parametrize("modes", [3, 4])
def test_a_long_chain_of_many_modes_with_an_empty_link_has_no_maximum(modes):
    indices = staircase(1500, modes)
    counts = np.random.default_rng(0).integers(1, 9, len(indices))
    counts[3000] = 0
    assert complete((1500,) * modes, indices, counts, "poisson").convergence.success
    counts[3001] = 0
    with pytest.raises(ValueError, match="no maximum"):
        complete((1500,) * modes, indices, counts, "poisson")


def test_a_loose_tolerance_does_not_hide_that_there_is_no_maximum():
    with pytest.raises(ValueError, match="no maximum"):
        fill([[0, 1], [1, None]], "poisson", tolerance=0.01)


def test_poisson_refuses_large_sparse_counts_without_a_maximum():
    """A block of zeros is all that ties two parts together, and only in one direction."""
    rng = np.random.default_rng(8)
    part = rng.integers(2000, size=(30_000, 2))
    indices = np.concatenate([part, part + 2000, part[:50] + np.array([0, 2000])])
    counts = np.concatenate([rng.poisson(1, 60_000), np.zeros(50)])
    with pytest.raises(ValueError, match=r"no maximum.* \(1?\d{1,3}, [23]\d{3}\)"):
        complete((4000, 4000), indices, counts, "poisson")


def test_a_tiny_poisson_mean_is_not_mistaken_for_a_vanishing_one():
    fit = complete((2, 2), [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 1e9], "poisson")
    assert fit.predict([0, 0]) == pytest.approx(1 / (1e9 + 2), rel=1e-9)


@pytest.mark.parametrize("loss", LOSSES)
def test_slices_of_zeros(loss):
    assert_allclose(fill([[1, 2], [0, None]], loss), [[1, 2], [0, 0]])
    assert_array_equal(fill([[0, None], [None, 0]], loss), [[0, NAN], [NAN, 0]])
