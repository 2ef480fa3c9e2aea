"""Each mechanism's structured arithmetic against its dense matrices and the reference."""

import copy
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from fewbits.factorization import (
    Factorization,
    _guess,
    _newton,
    _sensitivity,
    binary_tree,
    blt,
    gaussian,
    marginals,
    normalized_root,
    optimal_prefix,
    optimize,
    prefix,
    ranges,
    sliding_window,
    toeplitz_root,
)
from fewbits.factorization._dual import nearby_bound
from fewbits.factorization._exponentials import toeplitz_row_norms
from fewbits.factorization._nodes import Interval
from reference import factorization as reference

DECODERS = ["plain", "online", "least-squares"]
BUILDERS = {
    "gaussian": lambda size: gaussian(prefix(size)),
    "optimize": lambda size: optimize(prefix(size), "max"),
    "root": toeplitz_root,
    "blt": lambda size: blt(size, "mean", buffers=2),
    "optimal": optimal_prefix,
    "normalised": normalized_root,
    **{kind: lambda size, kind=kind: binary_tree(size, kind) for kind in DECODERS},
}
SMALL_MATRICES = arrays(
    float, array_shapes(min_dims=2, max_dims=2, max_side=6), elements=st.integers(-2, 2)
)


@pytest.mark.parametrize("neighbours", ["add-remove", "replace"])
@pytest.mark.parametrize("size", [1, 2, 3, 13, 16])
@pytest.mark.parametrize("name", BUILDERS)
def test_errors_are_those_of_the_matrices(name, size, neighbours):
    inner = BUILDERS[name](size).with_neighbours(neighbours)
    outer = np.random.default_rng(size).normal(size=(4, size))
    twice = inner.then(outer).then(scipy.sparse.eye_array(3, 4, k=1))
    for each, workload in [(inner, prefix(size)), (twice, outer[1:] @ prefix(size))]:
        decoder, strategy = each.to_dense()
        assert_allclose(decoder @ strategy, workload, atol=1e-12)
        expected = reference.variances(decoder.tolist(), strategy.tolist(), neighbours == "replace")
        assert_allclose(each.variances, expected, rtol=1e-11)
        assert (each.mean_error, each.max_error) == pytest.approx(
            (np.mean(expected), max(expected))
        )
        assert each.shape == workload.shape


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("size", range(1, 14))
@pytest.mark.parametrize("kind", DECODERS)
def test_trees(kind, size, replace):
    tree = binary_tree(size, kind, neighbours="replace" if replace else "add-remove")
    decoder, strategy, offset = reference.tree(size, kind, replace)
    assert_allclose(tree.to_dense()[0], np.array(decoder, float), atol=1e-14)
    assert_array_equal(tree.to_dense()[1], strategy)
    assert_allclose(
        tree.variances, np.array(reference.variances(decoder, strategy, replace), float)
    )
    assert_allclose(tree.offset if replace else 0, np.array(offset, float), atol=1e-14)


@given(SMALL_MATRICES, st.sampled_from([0, 2**40]))
def test_replacement_sensitivity_ignores_what_the_columns_share(matrix, shared):
    expected = reference.squared_sensitivity(matrix.tolist(), replace=True)
    assert gaussian(matrix + shared, neighbours="replace").sensitivity ** 2 == pytest.approx(
        expected
    )


@pytest.mark.parametrize("tiny", [1e-160, 1e-200, 5e-324])
def test_a_tiny_replacement_sensitivity_does_not_vanish(tiny):
    assert gaussian([[1, 1], [0, tiny]], neighbours="replace").sensitivity == tiny


@pytest.mark.parametrize("name", BUILDERS)
def test_errors_of_sparse_compositions(name):
    inner, rng = BUILDERS[name](23), np.random.default_rng(0)
    weighted = scipy.sparse.csr_array(ranges(23, from_prefix=True)[:, rng.permutation(23)])
    weighted.data[:] = rng.normal(size=weighted.nnz)
    for outer in weighted, scipy.sparse.eye_array(30, 23), scipy.sparse.csr_array((2, 23)):
        assert_allclose(inner.then(outer).variances, inner.then(outer.toarray()).variances, 1e-12)


@pytest.mark.parametrize("size", [2, 64, 100])
@pytest.mark.parametrize("neighbours", ["add-remove", "replace"])
@pytest.mark.parametrize("kind", DECODERS)
def test_errors_of_all_intervals_of_a_tree(kind, neighbours, size):
    tree, outer = binary_tree(size, kind, neighbours=neighbours), ranges(size, from_prefix=True)
    assert_allclose(tree.then(outer).variances, tree.then(outer.toarray()).variances, atol=1e-11)


@pytest.mark.parametrize(
    "name", [name for name in BUILDERS if name not in ("gaussian", "optimize")]
)
def test_errors_of_long_sparse_compositions(name):
    size, rng = 50_000 if name != "normalised" else 3000, np.random.default_rng(0)
    inner, windows = BUILDERS[name](size), sliding_window(size, 7, from_prefix=True)
    ends = np.sort(rng.choice(size + 1, (500, 2), replace=False))
    yearly = scipy.sparse.eye_array(size) - scipy.sparse.eye_array(size, k=-365)
    for first, second in (
        (scipy.sparse.eye_array(size), windows),
        (scipy.sparse.eye_array(size), ranges(size, ends, from_prefix=True)),
        (windows, scipy.sparse.csr_array(yearly)),
    ):
        rows = [0, 6, 7, 400, -1]
        expected = inner.then((second[rows] @ first).toarray()).variances
        assert_allclose(inner.then(first).then(second).variances[rows], expected, rtol=1e-9)


def test_repeated_sensitivity_across_blocks(monkeypatch):
    mechanism = gaussian(np.random.default_rng(0).normal(size=(5, 11)))
    whole = mechanism.repeated_sensitivity(3, 2)
    monkeypatch.setattr(_sensitivity, "_BLOCK_PRODUCTS", 3 * 55)
    assert mechanism.repeated_sensitivity(3, 2) == pytest.approx(whole, rel=1e-14)


def test_replacement_sensitivity_across_blocks():
    matrix = np.zeros((2, 3000))
    matrix[0, [700, 2900]] = 3, -4
    assert gaussian(matrix, neighbours="replace").sensitivity == 7


def test_a_long_optimal_strategy_bounds_its_replacement_sensitivity_closely():
    long = optimal_prefix(2049)
    exact = gaussian(long.to_dense()[1], neighbours="replace").sensitivity
    assert exact <= long.with_neighbours("replace").sensitivity <= 1.01 * exact


@pytest.mark.parametrize("name", BUILDERS)
@pytest.mark.parametrize(("participations", "separation"), [(1, 1), (2, 1), (3, 2), (9, 3), (2, 9)])
def test_repeated_sensitivity(name, participations, separation):
    factorization = BUILDERS[name](7)
    strategy = factorization.to_dense()[1].tolist()
    exact = reference.squared_repeated_sensitivity(strategy, participations, separation)
    bound = factorization.repeated_sensitivity(participations, separation) ** 2
    assert exact * (1 - 1e-12) <= bound <= exact * (1 + 1e-12 if name in ("root", "blt") else 1.3)


@given(SMALL_MATRICES, st.integers(1, 7), st.integers(1, 7))
def test_repeated_sensitivity_is_an_upper_bound(matrix, participations, separation):
    exact = reference.squared_repeated_sensitivity(matrix.tolist(), participations, separation)
    assert gaussian(matrix).repeated_sensitivity(participations, separation) ** 2 >= exact - 1e-12


def test_repeated_sensitivity_of_many_cells():
    # On a diagonal the bound is exact: the largest entries that lie far enough apart.
    diagonal = gaussian(np.diag(np.sqrt(np.arange(1, 501))))
    for count, apart in (None, 1), (None, 7), (100, 3), (499, 1), (2, 499):
        expected = np.arange(500, 0, -apart)[:count].sum()
        assert diagonal.repeated_sensitivity(count, apart) ** 2 == pytest.approx(expected)
    assert binary_tree(2**20).repeated_sensitivity(1) ** 2 == pytest.approx(21)


@pytest.mark.parametrize(
    ("workload", "objective", "most"),
    [
        (np.random.default_rng(0).normal(size=(400, 200)), "mean", 1),
        (np.random.default_rng(0).normal(size=(16, 100)), "mean", 14),
        (np.random.default_rng(0).normal(size=(128, 64)), "max", 14),
        (prefix(64), "max", 9),
        (ranges(20), "max", 14),
    ],
)
def test_optimize_takes_few_decompositions(workload, objective, most):
    assert optimize(workload, objective, max_iterations=most).certificate.converged


@pytest.mark.parametrize("tol", [0.5, 1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("is_guess_right", [True, False])
def test_a_guessed_strategy_counts_only_if_proved(tol, is_guess_right, monkeypatch):
    workload = np.random.default_rng(0).normal(size=(120, 50))
    if is_guess_right:
        monkeypatch.delattr(np.linalg, "eigh")
    else:
        monkeypatch.setattr(_guess, "_root_matrix", lambda gram, *_: np.eye(len(gram)) + 9)
    best = optimize(workload, tol=tol)
    proof, (decoder, strategy) = best.certificate, best.to_dense()
    weighted = workload * np.sqrt(np.outer(proof.row_weights, proof.column_weights))
    proved = np.linalg.norm(weighted, "nuc") ** 2
    assert proved / (1 + tol) <= best.lower_bound <= proved * (1 + 1e-12)
    assert_allclose(decoder @ strategy, workload, atol=1e-12)
    error = np.mean(reference.variances(decoder.tolist(), strategy.tolist()))
    assert error <= best.lower_bound * (1 + tol)


@pytest.mark.parametrize("objective", ["mean", "max"])
def test_the_ascent_finishes_where_newton_steps_fail(objective, monkeypatch):
    def fail(*_):
        raise np.linalg.LinAlgError

    expected = optimize(ranges(8), objective).lower_bound
    monkeypatch.setattr(_newton, "_solve", fail)
    assert optimize(ranges(8), objective).lower_bound == pytest.approx(expected, rel=1e-6)


@settings(max_examples=60)
@given(SMALL_MATRICES, st.sampled_from(["mean", "max"]))
def test_optimize_proves_what_it_claims(workload, objective):
    best = optimize(workload, objective)
    proof, (decoder, strategy) = best.certificate, best.to_dense()
    assert_allclose(decoder @ strategy, workload, atol=1e-10)
    for weights in proof.row_weights, proof.column_weights:
        assert weights.min() >= 0
        assert weights.sum() == pytest.approx(1, abs=1e-13)
    assert objective == "max" or np.ptp(proof.row_weights) == 0
    bound = reference.dual_bound(workload.tolist(), proof.row_weights, proof.column_weights)
    assert best.lower_bound == pytest.approx(bound, rel=1e-9)
    errors = reference.variances(decoder.tolist(), strategy.tolist())
    assert proof.upper_bound == pytest.approx(getattr(np, objective)(errors), rel=1e-12)
    assert proof.converged
    assert proof.gap <= 1e-6


@pytest.mark.parametrize("objective", ["mean", "max"])
@pytest.mark.parametrize("shape", [(12, 8), (8, 12)])
@pytest.mark.parametrize("axis", [0, 1])
def test_optimize_across_six_decades(objective, shape, axis):
    scales = np.expand_dims(np.logspace(-3, 3, shape[axis]), 1 - axis)
    workload = np.random.default_rng(1).normal(size=shape) * scales
    best = optimize(workload, objective)
    assert best.certificate.converged
    assert_allclose(np.matmul(*best.to_dense()) / scales, workload / scales, atol=1e-7)


@pytest.mark.parametrize("objective", ["mean", "max"])
@pytest.mark.parametrize("tiny", [1e-12, 1e-17, 1e-200])
def test_optimize_beside_rows_and_columns_that_nearly_vanish(objective, tiny):
    sizes = np.array([1, 1, 1, tiny, tiny])
    workload = np.random.default_rng(2).normal(size=(5, 5)) * sizes * sizes[::-1, None]
    best = optimize(workload, objective)
    assert best.certificate.converged
    assert_allclose(np.matmul(*best.to_dense()), workload, rtol=0, atol=1e-13)


def test_optimize_agrees_with_the_reference_in_few_iterations():
    workload = sliding_window(9, 4)
    lower, upper = reference.least_mean_error(workload.tolist(), 1e-8)
    assert lower <= optimize(workload, tol=1e-9).mean_error <= upper
    assert optimize(prefix(200)).certificate.iterations <= 4


def test_an_unfinished_search_warns_and_stays_valid():
    with pytest.warns(RuntimeWarning, match="after 2 iterations the max error"):
        rough = optimize(ranges(8), "max", max_iterations=2)
    assert not rough.certificate.converged
    assert rough.lower_bound < 2.6772 < rough.max_error
    assert_allclose(np.matmul(*rough.to_dense()), ranges(8), atol=1e-12)


@pytest.mark.parametrize("objective", ["mean", "max"])
@pytest.mark.parametrize("buffers", [None, 1, 3, 8, 9, 64])
def test_optimal_prefix_proves_what_it_claims(objective, buffers, tier):
    size = 131
    best = optimal_prefix(size, objective, buffers=buffers)
    proof, form = best.certificate, best._streaming()
    assert buffers in (None, form.decay.shape[1])
    assert form.readout.min() >= 0
    strategy = best.to_dense()[1]
    if buffers == 3:
        coefficients = form.decay.tolist(), form.scale.tolist(), form.readout.tolist()
        assert_allclose(strategy, reference.buffered_strategy(*coefficients), rtol=1e-12)
    assert_allclose(np.linalg.norm(strategy, axis=0), 1, rtol=1e-13)
    decoder = np.linalg.inv(strategy).cumsum(axis=0)
    assert_allclose(best.to_dense()[0], decoder, atol=1e-12)
    assert_allclose(best.variances, np.sum(decoder**2, axis=1), rtol=1e-11)
    weighted = prefix(size) * np.sqrt(np.outer(proof.row_weights, proof.column_weights))
    bound = np.linalg.norm(weighted, "nuc") ** 2
    assert bound * (1 - 1e-6) <= best.lower_bound <= bound
    assert proof.converged == (proof.gap <= 1e-6)
    assert proof.converged or buffers < 10


def test_long_variances_agree_with_the_decoder(threads):
    threads(2)
    best, steps = optimal_prefix(50_000, tol=1e-3), np.linspace(0, 49_999, 12, dtype=int)
    picked = best.then(scipy.sparse.eye_array(50_000, format="csr")[steps])
    assert_allclose(picked.variances, best.variances[steps], rtol=1e-9)


@pytest.mark.parametrize("ratio", [4, 1e3, 1e20])
@pytest.mark.parametrize("count", [1, 4, 20, 128])
def test_nodes_stay_within_their_stated_error(ratio, count):
    interval = Interval(0.3, 0.3 * ratio)
    shifts, weights = interval.nodes(count)
    points = np.geomspace(*interval, 2001)
    worst = np.abs(np.sqrt(points) * (weights / (points[:, None] + shifts)).sum(axis=1) - 1).max()
    assert worst <= interval.error(count) + 1e-13
    assert worst >= interval.error(count) / 2 or not 1e-12 < interval.error(count) < 0.1


@pytest.mark.parametrize("objective", ["mean", "max"])
@pytest.mark.parametrize(("size", "buffers"), [(1, 3), (2, 20), (50, 8), (3000, None), (3000, 12)])
def test_blt_errors_are_those_of_its_stream(size, buffers, objective):
    fitted = blt(size, objective, buffers=buffers)
    form = fitted._streaming()
    assert 0 < form.poles.min() <= form.poles.max() < 1
    assert form.weights.min() > 0
    expected = reference.blt_errors(form.poles.tolist(), form.weights.tolist(), size)
    assert (fitted.mean_error, fitted.max_error) == pytest.approx(expected, rel=1e-10)
    error = f"{objective}_error"
    assert getattr(fitted, error) <= 1.003 * getattr(toeplitz_root(size), error)


def test_the_longest_blt_is_near_the_root():
    root = ((np.log(2**40) + np.euler_gamma + 4 * np.log(2)) / np.pi) ** 2
    longest = blt(2**40)
    assert root < longest.max_error < 1.005 * root
    last = toeplitz_row_norms(longest._streaming().rates, np.array([2**40 - 1]))
    assert longest.sensitivity**2 * last == pytest.approx(longest.max_error)


@pytest.mark.parametrize("name", ["gaussian", "optimize", "plain", "online"])
def test_a_triangular_form_never_looks_ahead(name):
    factorization = BUILDERS[name](11)
    form = factorization._streaming()
    for step, ready in enumerate(form.ready):
        assert not form.measure[:ready, step + 1 :].any()
        assert not form.reconstruct[step, ready:].any()
    same = Factorization(form.reconstruct, form.measure, workload=prefix(11))
    assert_allclose(same.variances, factorization.variances)


@pytest.mark.parametrize("name", ["root", "blt", "optimal", "normalised", *DECODERS])
def test_structured_mechanisms_form_no_dense_matrix(name):
    size = 20_000
    BUILDERS[name](2).release([1, 1], rho=1)
    tracemalloc.start()
    try:
        windows = BUILDERS[name](size).then(ranges(size, [(5, 900), (0, size)], from_prefix=True))
        errors = windows.release(np.ones(size), rho=1, insecure_rng=0) - [895, size]
        assert np.all(np.abs(errors) < 5 * windows.std(rho=1))
        assert tracemalloc.get_traced_memory()[1] < 2000 * size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", BUILDERS)
def test_results_are_frozen_and_pickle(name):
    original = BUILDERS[name](6)
    for each in original, pickle.loads(pickle.dumps(original)), copy.deepcopy(original):
        expected = original.variances
        for array in each.variances, *each.to_dense():
            array[...] = 0
        assert_array_equal(each.variances, expected)
        assert_allclose(np.matmul(*each.to_dense()), prefix(6), atol=1e-12)
        assert repr(each) == repr(original)
        assert "6 x 6, add-remove" in repr(each)
        assert each.certificate is None or not each.certificate.row_weights.flags.writeable
        with pytest.raises(AttributeError):
            each.sensitivity = 0


def test_a_certificate_does_not_outlive_its_problem():
    best = optimal_prefix(4)
    assert best.with_neighbours("add-remove").lower_bound == best.lower_bound
    assert best.with_neighbours("replace").lower_bound is None
    assert best.then(np.eye(4)).lower_bound is None


@pytest.mark.parametrize("solve", [optimal_prefix, lambda size, **kw: optimize(prefix(size), **kw)])
def test_progress_is_shown_on_request(solve, capsys):
    solve(8)
    assert not capsys.readouterr().err
    solve(8, progress=True)
    assert capsys.readouterr().err


def test_interval_workloads():
    counts = 10 ** np.arange(4)
    assert (ranges(4) @ counts).tolist() == [1, 11, 111, 1111, 10, 110, 1110, 100, 1100, 1000]
    assert (ranges(4, [(1, 3), (0, 1)]) @ counts).tolist() == [110, 1]
    assert (sliding_window(4, 2) @ counts).tolist() == [1, 11, 110, 1100]
    assert (sliding_window(4, 3, partial=False) @ counts).tolist() == [111, 1110]
    assert_array_equal(ranges(5, from_prefix=True) @ prefix(5), ranges(5))
    assert_array_equal(sliding_window(5, 2, from_prefix=True) @ prefix(5), sliding_window(5, 2))


def test_marginals():
    table = np.random.default_rng(0).integers(100, size=(2, 3, 4))
    for ways in range(4):
        sums = [np.einsum(table, range(3), kept) for kept in itertools.combinations(range(3), ways)]
        assert_array_equal(marginals(table.shape, ways) @ table.ravel(), np.concatenate(sums, None))
    chosen = marginals(table.shape, [(2, 0), ()]) @ table.ravel()
    assert_array_equal(chosen, [*table.sum(axis=1).T.ravel(), table.sum()])


@pytest.mark.parametrize("shift", [0, 1e-4, 1e-2, 1])
@pytest.mark.parametrize("shape", [(3, 1), (9, 3), (300, 100), (20_000, 10)])
def test_the_bound_from_nearby_factors_is_true_and_close(shape, shift):
    rng = np.random.default_rng(0)
    workload = rng.normal(size=shape) * 1e50
    best = optimize(workload, tol=1e-10)
    rows, columns = best.certificate.row_weights, best.certificate.column_weights
    strategy = best.to_dense()[1] * (1 + shift * rng.uniform(size=(shape[1], shape[1])))
    strategy /= np.linalg.norm(strategy, axis=0)
    decoder = workload @ np.linalg.inv(strategy)
    phi = np.linalg.norm(workload * np.sqrt(np.outer(rows, columns)), "nuc")
    gap = np.sqrt(np.sum(decoder**2) / shape[0]) / phi - 1
    assert 0 <= 1 - nearby_bound(decoder, strategy, rows, columns).phi / phi < 4 * gap + 1e-9
