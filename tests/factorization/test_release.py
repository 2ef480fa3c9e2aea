"""Releases have the stated errors, and spend no more than the budget on exact integers."""

import os
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from fewbits._core import factorization as native
from fewbits.factorization import (
    Counter,
    Factorization,
    binary_tree,
    blt,
    gaussian,
    normalized_root,
    optimal_prefix,
    optimize,
    prefix,
    ranges,
    toeplitz_root,
)
from fewbits.factorization._stream_feedback import FeedbackPlan
from fewbits.privacy import SIGMA, discrete_gaussian, noise_multiplier
from reference import factorization as reference
from reference.counter import Feedback
from reference.privacy import round_product

SIZE = 6
BUDGET = {"epsilon": 1, "delta": 1e-6}
RANK_TWO = np.random.default_rng(0).normal(size=(5, 2)) @ np.random.default_rng(1).normal(
    size=(2, 6)
)
COUNTS = np.array([3, 10**12, 0, 7, 123_456, 1])
DECODERS = ["plain", "online", "least-squares"]
CASES = {
    "gaussian": lambda: (gaussian(ranges(SIZE)), ranges(SIZE)),
    "rank two": lambda: (optimize(RANK_TWO), RANK_TWO),
    "root": lambda: (toeplitz_root(SIZE), prefix(SIZE)),
    "blt": lambda: (blt(SIZE, buffers=2), prefix(SIZE)),
    "optimal": lambda: (optimal_prefix(SIZE), prefix(SIZE)),
    "normalised": lambda: (normalized_root(SIZE), prefix(SIZE)),
    "composed": lambda: (binary_tree(SIZE).then(ranges(SIZE, from_prefix=True)), ranges(SIZE)),
    **{kind: lambda kind=kind: (binary_tree(SIZE, kind), prefix(SIZE)) for kind in DECODERS},
}
STREAMED = ["root", "blt", "optimal", "normalised"]
NEIGHBOURS = ["add-remove", "replace"]


def has_law(errors, covariance):
    """Whether rows have mean 0 and this covariance; a false alarm has probability below 1e-5."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values > 1e-9 * values.max()
    white = errors @ vectors[:, kept] / np.sqrt(values[kept])
    chi2 = [(len(white) * white.mean(axis=0) ** 2, 1), (np.sum(white**2, axis=0), len(white))]
    chi2.append((np.sum(white**2), white.size))
    tails = np.concatenate([np.ravel(stats.chi2.sf(*each)) for each in chi2])
    return np.abs(errors @ vectors[:, ~kept]).max(initial=0) < 0.01 and (
        tails.min() > 1e-7 and tails[kept.sum() :].max() < 1 - 1e-7
    )


def assert_has_stated_errors(factorization, workload):
    rng = np.random.default_rng(0)
    answers = [factorization.release(COUNTS, **BUDGET, insecure_rng=rng) for _ in range(600)]
    errors, multiplier = answers - workload @ COUNTS, noise_multiplier(**BUDGET)
    spread = multiplier * factorization.sensitivity * factorization.to_dense()[0]
    assert has_law(errors, spread @ spread.T)
    assert not has_law(errors, 1.5 * spread @ spread.T)
    assert not has_law(errors + 0.5 * factorization.std(**BUDGET), spread @ spread.T)
    ideal = multiplier * np.sqrt(factorization.variances)
    assert np.all(factorization.std(**BUDGET) >= ideal)
    assert_allclose(factorization.std(**BUDGET), ideal, rtol=1e-7)


@pytest.mark.parametrize("neighbours", NEIGHBOURS)
@pytest.mark.parametrize("name", CASES)
def test_errors_are_as_stated(name, neighbours):
    factorization, workload = CASES[name]()
    assert_has_stated_errors(factorization.with_neighbours(neighbours), workload)


@pytest.mark.parametrize("kind", DECODERS)
def test_errors_of_trees_that_know_the_total(kind):
    tree = binary_tree(SIZE, kind, neighbours="replace")
    assert_has_stated_errors(tree.then(ranges(SIZE, from_prefix=True)), ranges(SIZE))


@pytest.mark.parametrize("neighbours", NEIGHBOURS)
@pytest.mark.parametrize(
    "build", [binary_tree, toeplitz_root, blt, optimal_prefix, normalized_root]
)
def test_one_long_release_has_white_noise_behind_it(build, neighbours):
    size = 2100 if build in (optimal_prefix, normalized_root) else 700
    factorization = build(size).with_neighbours(neighbours)
    counts = np.random.default_rng(0).integers(-(10**9), 10**9, size)
    errors = factorization.release(counts, rho=0.5, insecure_rng=0) - counts.cumsum()
    noise = factorization.to_dense()[1] @ np.diff(errors, prepend=0) / factorization.sensitivity
    assert stats.chi2.ppf(1e-6, size) < noise @ noise < stats.chi2.isf(1e-6, size)


@pytest.mark.parametrize("epsilon", [0, 0.01, 1, 1000])
@pytest.mark.parametrize("neighbours", NEIGHBOURS)
@pytest.mark.parametrize("name", [name for name in CASES if name not in STREAMED])
def test_the_integers_of_neighbours_use_the_budget_and_no_more(
    name, neighbours, epsilon, monkeypatch
):
    factorization, seen = CASES[name]()[0].with_neighbours(neighbours), []
    products = native.noisy_products

    def record(matrix, vector, factor, shift, noise, divisor):
        seen.append(matrix.astype(object) @ vector.astype(object) * factor >> shift)
        return products(matrix, vector, factor, shift, noise, divisor)

    monkeypatch.setattr(native, "noisy_products", record)
    for record_added in [np.zeros(SIZE), *np.eye(SIZE)]:
        factorization.release(COUNTS + record_added, epsilon=epsilon, delta=1e-6)
    moves = np.transpose([each - seen[0] for each in seen[1:]]).tolist()
    reach = reference.squared_sensitivity(moves, neighbours == "replace")
    allowed = (SIGMA**2 - 64) / Fraction(noise_multiplier(epsilon, 1e-6)) ** 2
    assert 0.997 * allowed < reach <= allowed


@given(st.integers(0, 2**32), st.integers(2, 20), st.booleans(), st.integers(1, 3))
def test_no_person_moves_the_integers_past_the_budget(seed, size, replace, records):
    rng, neighbours = np.random.default_rng(seed), NEIGHBOURS[replace]
    matrix = rng.normal(size=(rng.integers(1, 30), size)) + rng.choice([0, 1e3])
    inner = [
        lambda: gaussian(matrix * 10 ** rng.uniform(-50, 50), neighbours=neighbours),
        lambda: optimize(matrix, tol=0.1).with_neighbours(neighbours),
        lambda: binary_tree(size, DECODERS[seed % 3], neighbours=neighbours),
        lambda: optimal_prefix(size, tol=0.1).with_neighbours("replace"),
    ][rng.integers(3 + replace)]()
    factorization, seen = inner.then(np.ones((1, inner.shape[0]))), []
    rho, counts = 10 ** rng.uniform(-10, 1), rng.integers(-(2**47), 2**47, size)

    def record(matrix, vector, factor, shift, noise, divisor):
        seen.append(matrix.astype(object) @ vector.astype(object) * factor >> shift)
        return np.zeros(len(noise))

    with mock.patch.object(native, "noisy_products", record):
        for move in [np.zeros(size, int), *np.eye(size, dtype=int)]:
            factorization.release(counts + records * move, rho=rho, contribution=records)
    moves = np.transpose([each - seen[0] for each in seen[1:]]).tolist()
    allowed = (SIGMA**2 - 64) * 2 * Fraction(rho)
    assert 0.9 * allowed < reference.squared_sensitivity(moves, replace) <= allowed


@pytest.mark.parametrize("rho", [1e-12, 1e-10, 0.5, 1e4])
@pytest.mark.parametrize("size", [2, 3, 20])
@pytest.mark.parametrize("neighbours", NEIGHBOURS)
@pytest.mark.parametrize("build", [toeplitz_root, blt])
def test_the_draws_behind_a_toeplitz_release_use_the_budget_and_no_more(
    build, neighbours, size, rho
):
    """The privacy loss of an output depends on the distance between those draws alone."""
    counts = np.random.default_rng(size).integers(-(2**47), 2**47, size)
    with mock.patch.object(FeedbackPlan, "advance", autospec=True) as advance:
        build(size).with_neighbours(neighbours).release(counts, rho=rho)
    plan = advance.call_args.args[0]
    feedback = Feedback(
        plan.decay.tolist() * size, plan.readout.tolist() * size, plan.fraction_bits
    )
    noise = feedback.noise_from(discrete_gaussian(size, insecure_rng=0).tolist())

    def draws_behind(move):
        scaled = [
            [round_product(x, plan.scale) for x in xs.tolist()] for xs in (counts, counts + move)
        ]
        return feedback.draws_behind([e + x - y for e, x, y in zip(noise, *scaled, strict=True)])

    moves = np.transpose(
        np.subtract(list(map(draws_behind, np.eye(size, dtype=int))), draws_behind(0))
    )
    allowed = (SIGMA**2 - 64) * 2 * Fraction(rho)
    reach = reference.squared_sensitivity(moves.tolist(), neighbours == "replace")
    assert (1 - 1e-8 - 30 / allowed**0.5) * allowed < reach <= allowed


@pytest.mark.parametrize("size", [1, 2, 100, 10**5, 2**24])
def test_the_root_streams_as_itself(size):
    form, root = toeplitz_root(size)._streaming(), toeplitz_root(size)
    lags = np.unique(np.geomspace(1, max(size - 1, 1), 40).astype(int))[: size - 1]
    expected = special.poch(lags + 1, -0.5) / np.sqrt(np.pi)
    assert_allclose(form.poles ** (lags[:, None] - 1) @ form.weights, expected, rtol=1e-8)
    if size <= 10**5:
        assert_allclose(Counter(size, rho=0.5, strategy=root).std ** 2, root.variances, rtol=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_threads_share_a_factorization(name):
    shared, expected = CASES[name]()[0], CASES[name]()[0].release(COUNTS, rho=1, insecure_rng=0)
    with ThreadPoolExecutor(8) as pool:
        for answers in pool.map(lambda _: shared.release(COUNTS, rho=1, insecure_rng=0), range(16)):
            assert_array_equal(answers, expected)


def test_the_scale_comes_from_the_integers():
    honest, misled = gaussian(prefix(SIZE)), gaussian(prefix(SIZE))
    misled._mechanism._sensitivities[False] = honest.sensitivity / 2
    assert_array_equal(
        *(each.release(COUNTS, **BUDGET, insecure_rng=0) for each in (honest, misled))
    )


@pytest.mark.parametrize("total", [2**31 - 1, 2**31, 2**33])
@pytest.mark.parametrize("columns", [1, 7, 8, 21])
def test_products_are_exact_either_side_of_short_counts(tier, columns, total):
    extremes = [2**52, -(2**52), 2**31, -(2**31), 2**31 - 1, 2**52 - 2**31, -1]
    matrix = np.array([[each] * columns for each in extremes])
    spread = np.diff(np.arange(columns + 1) * total // columns)
    for vector in spread, -spread, total * np.eye(columns, dtype=int)[0]:
        exact = matrix.astype(object) @ vector.astype(object)
        noise = np.array([-each if abs(each) < 2**63 else 0 for each in exact])
        found = native.noisy_products(matrix, vector, 1, 0, noise, 1)
        assert found.tolist() == list(map(float, exact + noise.astype(object)))


@pytest.mark.parametrize(("rows", "columns"), [(1, 9), (4, 8), (259, 5), (515, 300), (3, 70_000)])
def test_each_row_gets_its_own_product_and_noise(tier, rows, columns):
    rng = np.random.default_rng(0)
    matrix, vector = rng.integers(-(2**36), 2**36, (rows, columns)), rng.integers(-9, 9, columns)
    noise = rng.integers(-(2**40), 2**40, rows)
    found = native.noisy_products(matrix, vector, 1, 0, noise, 3)
    assert_array_equal(found, (matrix @ vector + noise) / 3)


@given(st.integers(0, 2**32), st.integers(1, 2**53), st.integers(52, 190))
def test_scaled_products_are_floored_exactly(seed, factor, shift):
    rng = np.random.default_rng(seed)
    matrix, vector = rng.integers(-(2**52), 2**52, (3, 2)), rng.integers(-(2**52), 2**52, 2)
    floors = matrix.astype(object) @ vector.astype(object) * factor >> shift
    noise = np.array([-each if abs(each) < 2**63 else 0 for each in floors])
    found = native.noisy_products(matrix, vector, factor, shift, noise, 1)
    assert found.tolist() == list(map(float, floors + noise.astype(object)))


def test_counts_of_zero_and_one_land_on_one_grid():
    one_cell = gaussian([[1]])
    step = one_cell.std(**BUDGET)[0] / SIGMA
    for count in 0, 1:
        steps = np.ravel([one_cell.release([count], **BUDGET) for _ in range(50)]) / step
        assert_allclose(steps, steps.round(), rtol=0, atol=1e-4)
    floating = np.random.default_rng(0).normal(scale=SIGMA, size=50)
    assert np.abs(floating - floating.round()).max() > 0.1


def test_products_are_exact_beyond_64_bits():
    matrix, vector = np.array([[2**62, 1, -(2**62)], [-3, 0, 0]]), np.array([2**52, 40, 2**52])
    result = native.noisy_products(matrix, vector, 1, 3, np.array([7, 3 * 2**49 - 1]), 1)
    assert result.tolist() == [12, -1]
    assert native.noisy_products(matrix[1:], np.ones(3, int), 1, 1, np.array([0]), 4) == -0.5


@pytest.mark.parametrize("name", CASES)
def test_noise_is_fresh_unless_a_test_seeds_it(name):
    factorization = CASES[name]()[0]

    def twice(rng):
        answers = []
        for _ in range(2):
            np.random.seed(0)  # noqa: NPY002
            answers.append(factorization.release(COUNTS, **BUDGET, insecure_rng=rng))
        assert not np.array_equal(*answers)
        return answers

    twice(None)
    assert_array_equal(twice(np.random.default_rng(1)), twice(np.random.default_rng(1)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_noise_differs_after_fork():
    tree = binary_tree(SIZE)
    tree.release(COUNTS, **BUDGET)
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, tree.release(COUNTS, **BUDGET).tobytes())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        theirs = np.frombuffer(pipe.read())
    os.waitpid(child, 0)
    assert theirs.shape == (SIZE,)
    assert not np.array_equal(theirs, tree.release(COUNTS, **BUDGET))


def test_contribution_scales_the_noise():
    tree, zeros = binary_tree(SIZE), np.zeros(SIZE)
    one = tree.release(zeros, **BUDGET, insecure_rng=0)
    assert_allclose(tree.release(zeros, **BUDGET, contribution=3, insecure_rng=0), 3 * one)
    assert_allclose(tree.std(**BUDGET, contribution=3), 3 * tree.std(**BUDGET))


def test_what_no_neighbour_changes_is_exact_and_depends_on_the_total_alone():
    total = Factorization([[1], [2]], np.full((1, 3), 0.1), "replace")
    for counts in [6, 0, 0], [1, 2, 3], [0, 5, 1]:
        assert total.release(counts, **BUDGET).tolist() == [0.1 * 6, 0.2 * 6]
    assert not total.std(**BUDGET).any()
    assert not optimize(np.zeros((2, 3))).release([1, 2, 3], **BUDGET).any()
    for one_cell in binary_tree(1, neighbours="replace"), toeplitz_root(1, neighbours="replace"):
        assert one_cell.release([4], **BUDGET).tolist() == [4]


@pytest.mark.parametrize("build", [toeplitz_root, optimal_prefix])
def test_rounding_is_reported_and_then_refused(build):
    factorization, rho = build(400), 2e-14
    ratios = factorization.std(rho=rho) ** 2 / (factorization.variances / (2 * rho))
    assert 1.01 < ratios.min() <= ratios.max() < 1.1
    with pytest.raises(ValueError, match="10%"):
        factorization.release(np.zeros(400), rho=rho / 100)
