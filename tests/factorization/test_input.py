"""Any faithful form of an input gives one result, and a bad one raises before noise is drawn."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fewbits._core import factorization as native
from fewbits.factorization import (
    Factorization,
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
from fewbits.factorization._input import as_histogram

SEEDED = {"epsilon": 1, "delta": 1e-6, "insecure_rng": 0}
EYE = np.eye(2)
FORMS = [
    np.ndarray.tolist,
    lambda array: array.astype(np.uint8),
    lambda array: array.astype(">f4"),
    lambda array: array.astype(object),
    lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    lambda array: np.broadcast_to(array, array.shape),
    np.asfortranarray,
    np.ma.array,
]
WORKLOAD = pd.DataFrame([[1, 1, 0], [0, 1, 5]], index=["low", "high"], columns=["a", "b", "c"])


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_input(form):
    matrix, counts = ranges(3), np.array([4, 0, 9])
    for build in gaussian, optimize, lambda each: Factorization(each, form(prefix(3))):
        expected = build(matrix).release(counts, **SEEDED)
        assert_allclose(build(form(matrix)).release(form(counts), **SEEDED), expected, rtol=1e-9)


@pytest.mark.parametrize("form", [scipy.sparse.coo_matrix, scipy.sparse.csc_array])
def test_sparse_input(form):
    decoder, strategy = binary_tree(5, "plain").to_dense()
    sparse = Factorization(form(decoder.astype(bool)), form(strategy), workload=form(prefix(5)))
    assert_array_equal(sparse.variances, Factorization(decoder, strategy).variances)


def test_later_changes_to_the_arguments_do_not_reach_a_factorization():
    decoder, strategy = scipy.sparse.csr_array(EYE), EYE.copy()
    factorization = Factorization(decoder, strategy)
    decoder.data[:] = strategy[:] = 9
    assert_array_equal(factorization.to_dense(), [EYE, EYE])


@pytest.mark.parametrize("build", [gaussian, optimize])
def test_labels_align_and_come_back(build):
    labelled, expected = build(WORKLOAD), build(WORKLOAD.to_numpy()).release([1, 2, 3], **SEEDED)
    for counts in pd.Series([*"cccbba"]).value_counts(), {"b": 2, "c": 3, "a": 1}, [1, 2, 3]:
        assert labelled.release(counts, **SEEDED).to_dict() == {
            "low": expected[0],
            "high": expected[1],
        }
    assert list(labelled.variances.index) == list(labelled.std(rho=1).index) == ["low", "high"]
    gap = labelled.then(pd.DataFrame({"high": [1], "low": [-1]}, index=["gap"]))
    assert gap.release([1, 2, 3], **SEEDED)["gap"] == pytest.approx(expected[1] - expected[0])


def test_factors_align_by_label():
    decoder = pd.DataFrame({"high": [0, 1], "low": [1, 0]}, index=WORKLOAD.index)
    factorization = Factorization(decoder, WORKLOAD, workload=WORKLOAD.iloc[::-1, ::-1])
    assert_array_equal(np.matmul(*factorization.to_dense()), WORKLOAD)


def test_an_empty_cell_need_not_be_listed():
    labelled = gaussian(WORKLOAD)
    for counts, full in [(pd.Series([*"ccb"]).value_counts(), [0, 1, 2]), ({}, [0, 0, 0])]:
        assert labelled.release(counts, **SEEDED).equals(labelled.release(full, **SEEDED))


@pytest.mark.parametrize(
    "cells",
    [
        pd.Index([2.5, np.nan, 1.0]),
        pd.Index(["b", None, "a"]),
        pd.CategoricalIndex(["z", "y", "x"]),
        pd.date_range("2020", periods=3),
        pd.interval_range(0, 3),
        pd.MultiIndex.from_tuples([("a", 1), ("b", 0), ("a", 0)]),
    ],
)
def test_only_the_workload_shapes_the_answers(cells):
    labelled = gaussian(WORKLOAD.set_axis(cells, axis=1))
    for listed, dtype in [([2, 0, 1], "Int64"), ([1], np.uint8), ([1, 0], float), ([], object)]:
        counts = pd.Series(np.add(listed, 5), cells[listed], dtype, name="secret")
        full = [cell + 5 if cell in listed else 0 for cell in range(3)]
        expected = pd.Series(gaussian(WORKLOAD.to_numpy()).release(full, **SEEDED), WORKLOAD.index)
        pd.testing.assert_series_equal(
            labelled.release(counts, **SEEDED), expected, check_exact=True
        )


def test_cells_without_labels_are_numbered():
    counts = pd.Series([2, 2, 2, 0, 1, 1]).value_counts()
    tree = binary_tree(3)
    assert_array_equal(tree.release(counts, **SEEDED), tree.release([1, 2, 3], **SEEDED))


@pytest.mark.parametrize(
    "build", [binary_tree, toeplitz_root, optimal_prefix, lambda _: gaussian(EYE)]
)
@pytest.mark.parametrize(
    ("histogram", "settings", "message"),
    [
        ([np.nan, 1], {}, "histogram must hold whole numbers, got nan"),
        ([np.inf, 1], {}, "whole number, got inf"),
        ([0.5, 1], {}, "whole numbers, got 0.5"),
        (["1", "2"], {}, "histogram must hold integers"),
        ([2**53 + 1, 0], {}, "to be held exactly"),
        ([2**52, -(2**52)], {}, "to be held exactly"),
        ([2**80, 0], {}, "to be held exactly"),
        (np.array([-(2**63), 0]), {}, "to be held exactly"),
        ([1, 2, 3], {}, "entries of histogram must number 2, got 3"),
        ([[1, 2]], {}, "histogram must be a vector"),
        (np.ma.array([1, 2], mask=[0, 1]), {}, "masked"),
        (pd.Series([1, 2], index=["x", "y"]), {}, "in the workload's columns.*got 'x'"),
        (pd.Series([1, 2], index=[0, 0]), {}, "not repeat a label, got .*0"),
        ([1, 2], {"epsilon": -1}, "epsilon"),
        ([1, 2], {"epsilon": np.nan}, "epsilon"),
        ([1, 2], {"epsilon": 1e15}, "too large to protect"),
        ([1, 2], {"delta": 0}, "delta"),
        ([1, 2], {"delta": None}, "delta"),
        ([1, 2], {"rho": 1}, "rho"),
        ([1, 2], {"contribution": 0}, "contribution must be at least 1"),
    ],
)
def test_a_bad_release_draws_nothing(build, histogram, settings, message):
    rng = np.random.default_rng(0)
    before = rng.bit_generator.state
    with pytest.raises((TypeError, ValueError), match=message):
        build(2).release(histogram, **SEEDED | {"insecure_rng": rng} | settings)
    assert rng.bit_generator.state == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Factorization(EYE, EYE, workload=prefix(2)), r"got 0.0 for 1.0 at \(1, 0\)"),
        (lambda: Factorization(EYE, EYE, workload=EYE + 1e-8), "R @ M must equal workload"),
        (lambda: Factorization(EYE, EYE, workload=np.eye(3)), "rows of workload must number 2"),
        (lambda: Factorization(EYE, np.eye(3)), "columns of R must number 3, got 2"),
        (lambda: Factorization(EYE, EYE, "swap"), "neighbours must be one of"),
        (lambda: Factorization(EYE, EYE, offset=[1, 1]), "public only under"),
        (lambda: Factorization(EYE, EYE, "replace", offset=[1, np.nan]), "offset must be finite"),
        (lambda: binary_tree(4, neighbours="replace").with_neighbours("add-remove"), "public only"),
        (lambda: gaussian([[1, np.nan]]), "F must be finite, got nan"),
        (lambda: gaussian(scipy.sparse.csr_array([[np.inf]])), "F must be finite"),
        (lambda: gaussian([[1e-200]]), "between 1e-60 and 1e60"),
        (lambda: gaussian([[1j]]), "real numbers"),
        (lambda: gaussian([1, 2]), "F must be a matrix"),
        (lambda: gaussian(np.zeros((0, 2))), "not empty"),
        (lambda: gaussian(np.broadcast_to(1, (10**6, 10**6))), "dense matrix"),
        (lambda: gaussian(pd.DataFrame(EYE, columns=["a", "a"])), "unique"),
        (lambda: gaussian(EYE + 1e12, neighbours="replace").release([1, 1], rho=1), "too large"),
        (lambda: gaussian(EYE + 1e12, neighbours="replace").std(rho=1), "too large"),
        (lambda: gaussian(EYE + 1e14, neighbours="replace").std(rho=1e-13), "too large"),
        (lambda: gaussian([WORKLOAD.iloc[0], WORKLOAD.iloc[1, ::-1]]), "make a DataFrame"),
        (lambda: normalized_root(2**20 + 1), "T must be at most"),
        (lambda: marginals({3, 2}, 1), "shape must be a sequence"),
        (lambda: marginals((2, 3), {(1,), (0,)}), "in order"),
        (lambda: marginals((2, 3), [{1, 0}]), "sequences of attributes"),
        (lambda: gaussian(WORKLOAD).release({"a": 1, "d": 1}, rho=1), "got 'd'"),
        (lambda: gaussian(EYE).then(np.eye(3)), "columns of R2 must number 2"),
        (lambda: gaussian(EYE).repeated_sensitivity(0), "participations must be at least 1"),
        (lambda: gaussian(EYE, neighbours="replace").repeated_sensitivity(), "add-remove"),
        (lambda: optimize(EYE, "median"), "objective must be one of 'mean', 'max'"),
        (lambda: optimize(np.broadcast_to(np.nan, (8193, 8193))), "at most 8192 rows"),
        (lambda: optimize(EYE, tol=0), "tol must lie in .*got 0"),
        (lambda: optimize(EYE, tol=1e-14), "tol must lie in .*got 1e-14"),
        (lambda: optimize(EYE, max_iterations=0), "max_iterations"),
        (lambda: optimal_prefix(2**22 + 1), "T must be at most"),
        (lambda: optimal_prefix(8, buffers=65), "buffers must be at most 64"),
        (lambda: binary_tree(0), "T must be at least 1"),
        (lambda: binary_tree(4, "best"), "decoder must be one of"),
        (lambda: binary_tree(10**6).to_dense(), "dense matrix"),
        (lambda: toeplitz_root(2.5), "whole number"),
        (lambda: toeplitz_root(10**6).to_dense(), "dense matrix"),
        (
            lambda: (
                binary_tree(10**5).then(np.ones((1, 10**5))).then(np.ones((10**5, 1))).max_error
            ),
            "fewer",
        ),
        (lambda: blt(2**40 + 1), "T must be at most"),
        (lambda: blt(10**9, buffers=1).variances, "a value for each cell"),
        (lambda: binary_tree(8)._streaming(), "must not use later steps"),
        (lambda: gaussian(EYE)._streaming(), "must answer the prefix sums"),
        (lambda: binary_tree(10**5)._streaming(), "use optimal_prefix or blt"),
        (lambda: toeplitz_root(4, neighbours="replace")._streaming(), "add-remove"),
        (lambda: prefix(10**6), "dense matrix"),
        (lambda: ranges(10**6, from_prefix=True), "at most"),
        (lambda: ranges(4, [(2, 2)]), r"start < stop, got \(2, 2\)"),
        (lambda: ranges(4, [(0, 5)]), "intervals must lie in"),
        (lambda: ranges(4, [0, 1]), "must be pairs"),
        (lambda: sliding_window(4, 5), "width must be at most 4"),
        (lambda: sliding_window(4, 2, partial="no"), "partial must be True or False"),
        (lambda: sliding_window(4, 2, from_prefix="no"), "from_prefix must be True or False"),
        (lambda: ranges(4, from_prefix="no"), "from_prefix must be True or False"),
        (lambda: marginals((2, 2), np.array(3)), "ways must be at most 2"),
        (lambda: marginals((2, 2), 3), "ways must be at most 2"),
        (lambda: marginals((2, 2), [(0, 0)]), "must not repeat"),
        (lambda: marginals((2, 2), [0, 1]), "sequences of attributes"),
        (lambda: marginals((2, 2), []), "at least one table"),
        (lambda: marginals((2,) * 60, 30), "at most"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: native.gram_diagonal(np.ones(129), np.ones(129), np.ones(2), np.ones(2)),
        lambda: native.gram_diagonal(np.ones(2), np.ones(2), np.ones(2), np.ones(3)),
        lambda: native.factor_gram(np.ones(65), np.ones(65), np.ones(2), np.ones(2)),
        lambda: native.buffered_variances(np.ones((2, 3)), np.ones(2), np.ones((2, 4))),
        lambda: native.pull_back(EYE, np.ones(2), EYE, np.eye(3)),
        lambda: native.noisy_products(np.eye(2, dtype=int), np.arange(3), 1, 0, np.arange(2)),
        lambda: native.noisy_products(EYE, np.arange(2), 1, 0, np.arange(2)),
    ],
)
def test_the_core_checks_shapes_and_types(call):
    with pytest.raises((TypeError, ValueError)):
        call()


@pytest.mark.parametrize("form", [list, tuple, np.array, lambda x: np.array([x, x]).T[:, 0]])
@pytest.mark.parametrize(
    "last", [0, -3, 2.0, -0.0, 0.5, np.nan, np.inf, True, 2**52 - 7, 2**53 - 8, 2**53 - 7, -(2**63)]
)
def test_the_shortcut_reads_a_histogram_as_the_general_path_does(form, last):
    values = form([3, -4, last])
    try:
        expected = as_histogram.__wrapped__(values, None, 3)
    except ValueError as error:
        message = re.escape(str(error))
        with pytest.raises(ValueError, match=message):
            as_histogram(values, None, 3)
    else:
        found = as_histogram(values, None, 3)
        np.testing.assert_array_equal(found, expected, strict=True)
        assert not np.shares_memory(found, values)
