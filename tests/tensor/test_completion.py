"""What `complete` accepts, and what its result offers."""

import copy
import dataclasses
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from fewbits.tensor import Completion, NotRankOneError, complete
from tensor.planted import entries, random_factors, random_indices

SHAPE = (2, 3)
INDICES = np.array([[0, 0], [0, 1], [0, 2], [1, 0]])
VALUES = np.array([2.0, -3.0, 5.0, -8.0])
DENSE = [[2, -3, 5], [-8, 12, -20]]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "object": lambda a: a.astype(object),
    "int8": lambda a: a.astype(np.int8),
    "int16": lambda a: a.astype(np.int16),
    "float32": lambda a: a.astype(np.float32),
    "long double": lambda a: a.astype(np.longdouble),
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "column-major": np.asfortranarray,
    "reversed": lambda a: a[::-1].copy()[::-1],
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "read-only": read_only,
    "unaligned": unaligned,
    "no masked entry": np.ma.array,
}


@pytest.fixture
def fit():
    return complete(SHAPE, INDICES, VALUES)


class TestInput:
    @pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
    def test_forms(self, form):
        fit = complete(form(np.array(SHAPE)), form(INDICES), form(VALUES))
        assert fit.to_dense().tolist() == DENSE
        assert fit.predict(form(INDICES)).tolist() == VALUES.tolist()

    def test_fractions_decimals_and_long_integers(self):
        fit = complete((2, 2), INDICES[[0, 1, 3]], [Fraction(1, 4), Decimal("1.5"), 2**70])
        assert fit.predict([1, 1]) == 6 * 2.0**70

    def test_arguments_are_neither_changed_nor_kept(self):
        indices, values = INDICES.astype(np.uint32), VALUES.copy()
        fit = complete(SHAPE, indices, values)
        assert (indices.tolist(), values.tolist()) == (INDICES.tolist(), VALUES.tolist())
        indices[:] = values[:] = 0
        assert fit.to_dense().tolist() == DENSE

    @pytest.mark.parametrize(
        ("change", "error", "message"),
        [
            ({"shape": 3}, TypeError, "shape must be a sequence of mode sizes, got 3"),
            ({"shape": ()}, ValueError, "shape must have from 1 to 1000 modes, got 0"),
            ({"shape": (2, 0)}, ValueError, r"shape\[1\] must be at least 1, got 0"),
            ({"shape": (2, 3.5)}, ValueError, r"shape\[1\] must be a whole number, got 3.5"),
            ({"shape": (2, 2**40)}, ValueError, "shape must sum to at most"),
            ({"shape": (2, 2)}, ValueError, r"indices of mode 1 must lie in \[0, 2\), got 2"),
            ({"indices": -INDICES}, ValueError, "indices of mode 0 must lie in .* got -1"),
            ({"indices": INDICES << 32}, ValueError, "indices of mode 0 .* got 4294967296"),
            ({"indices": INDICES / 2}, ValueError, "indices must hold whole numbers, got 0.5"),
            ({"indices": INDICES.T}, ValueError, r"each of the 2 modes, got shape \(2, 4\)"),
            ({"indices": INDICES[None]}, ValueError, r"shape \(observations, modes\)"),
            ({"indices": [[0, 0], [1]]}, ValueError, "indices must be rectangular"),
            ({"values": [1, 2, 3]}, ValueError, r"values must have shape \(4,\)"),
            ({"values": [1, 2, np.nan, 4]}, ValueError, "finite, got nan at position 2"),
            ({"values": [1, -np.inf, 3, 4]}, ValueError, "finite, got -inf at position 1"),
            ({"values": [1, 2, 3, 10**400]}, ValueError, "within the range of float64"),
            ({"values": VALUES * 1j}, TypeError, "values must be real numbers"),
            ({"values": list("1234")}, TypeError, "values must be real numbers"),
            ({"values": [1, 2, None, 4]}, TypeError, "values must be real numbers, got None"),
            ({"values": np.ma.masked_less(VALUES, 0)}, ValueError, "must not have masked entries"),
            ({"loss": "huber"}, ValueError, "loss must be .* got 'huber'"),
            ({"positive": "no"}, TypeError, "positive must be True or False"),
            ({"positive": True}, NotRankOneError, "observation 1.* although positive=True"),
            ({"tolerance": 0}, ValueError, "tolerance must be positive and finite, got 0"),
            ({"tolerance": np.nan}, ValueError, "tolerance must be positive and finite"),
            ({"tolerance": "1"}, TypeError, "tolerance must be one number"),
            ({"max_iterations": 0}, ValueError, "max_iterations must be at least 1"),
            ({"core_limit": -1}, ValueError, "core_limit must be at least 0"),
        ],
    )
    def test_bad_arguments(self, change, error, message):
        with pytest.raises(error, match=message):
            complete(**{"shape": SHAPE, "indices": INDICES, "values": VALUES, **change})

    @pytest.mark.parametrize("is_complete", [False, True])
    @pytest.mark.parametrize(
        ("query", "message"),
        [
            ([[0, 3]], r"mode 1 must lie in \[0, 3\), got 3"),
            (np.array([[0, 0], [-1, 0]], np.int8), "mode 0 must lie in .* got -1"),
            (np.array([[0, 2**63]], np.uint64), f"got {2**63}"),
            ([[0, 2**70]], f"got {2**70}"),
            ([[0, 0.5]], "whole numbers"),
            ([[0, 0, 0]], "each of the 2 modes"),
            (0, "each of the 2 modes"),
        ],
    )
    def test_bad_queries(self, query, message, is_complete):
        fit = complete(
            SHAPE, INDICES if is_complete else [[0, 0], [1, 1]], VALUES[: 2 + 2 * is_complete]
        )
        for method in (fit.predict, fit.determined):
            with pytest.raises(ValueError, match=message):
                method(query)

    def test_the_tolerance_follows_the_dtype(self):
        rng, shape = np.random.default_rng(0), (30, 30, 30)
        factors, indices = random_factors(shape, rng), random_indices(shape, 400, rng)
        rounded = entries(factors, indices).astype(np.float32)
        with pytest.raises(NotRankOneError, match="tolerance=1e-09"):
            complete(shape, indices, rounded.astype(np.float64))
        for fit in (
            complete(shape, indices, rounded),
            complete(shape, indices, rounded.astype(np.float64), tolerance=1e-6),
        ):
            np.testing.assert_allclose(fit.to_dense(), np.einsum("i,j,k", *factors), rtol=1e-6)


class TestLabels:
    FRAME = pd.DataFrame(INDICES, columns=["row", "column"], index=list("abcd"))
    SERIES = pd.Series(VALUES, index=list("abcd"))

    def test_rows_and_columns_are_aligned(self):
        fit = complete(SHAPE, self.FRAME, self.SERIES.sort_values())
        queries = pd.DataFrame({"column": [1, 2], "row": [1, 0]}, index=["x", "y"])
        assert fit.predict(queries).to_dict() == {"x": 12, "y": 5}
        assert fit.determined(queries).to_dict() == {"x": True, "y": True}

    def test_suggestions_carry_the_column_names(self):
        further = complete(SHAPE, self.FRAME[:3], self.SERIES[:3]).suggest()
        assert (list(further.columns), further["row"].tolist()) == (["row", "column"], [1])

    def test_unknown_and_duplicate_labels(self):
        with pytest.raises(ValueError, match="same row labels, but only one has 'd'"):
            complete(SHAPE, self.FRAME, self.SERIES.rename({"d": "e"}))
        with pytest.raises(ValueError, match="unique row labels"):
            complete(SHAPE, self.FRAME, self.SERIES.rename({"d": "a"}))
        with pytest.raises(ValueError, match="columns of indices must have every label"):
            complete(SHAPE, self.FRAME, VALUES).predict(self.FRAME.rename(columns={"row": "r"}))


class TestResult:
    def test_queries_of_any_shape(self, fit):
        grid = np.moveaxis(np.indices(SHAPE), 0, -1)
        assert fit.predict(grid).tolist() == DENSE
        assert fit.predict((1, 1)) == 12
        assert fit.predict([]).shape == fit.determined(np.empty((0, 2), int)).shape == (0,)

    def test_factors_share_the_scale(self):
        rows, columns = complete(SHAPE, INDICES, VALUES * 2.0**600).factors
        assert (np.outer(rows, columns) / 2.0**600).tolist() == DENSE
        assert 1 / 16 < abs(rows[0] / columns[0]) < 16

    def test_factors_of_zero_and_unseen_slices(self):
        fit = complete((3, 2), [[0, 0], [1, 0]], [-4, 0])
        rows, columns = fit.factors
        np.testing.assert_array_equal(rows[1:], [0, np.nan])
        assert np.isnan(columns[1])
        np.testing.assert_array_equal(fit.to_dense(), [[-4, np.nan], [0, 0], [np.nan, np.nan]])

    def test_is_frozen(self, fit):
        with pytest.raises(dataclasses.FrozenInstanceError):
            fit.loss = "squared"
        fit.factors[0][:] = fit.scaled_factors[0][0][:] = 0
        assert copy.deepcopy(fit).to_dense().tolist() == DENSE

    def test_repr(self, fit):
        assert repr(fit) == "Completion(shape=(2, 3), loss='exact', is_complete=True, success=True)"

    def test_pickles(self):
        fit = complete((3, 3, 3), [[0, 0, 0], [1, 1, 1], [0, 0, 1], [2, 2, 0]], [1, 2, -3, 0])
        again = pickle.loads(pickle.dumps(fit))
        np.testing.assert_array_equal(again.to_dense(), fit.to_dense())
        np.testing.assert_array_equal(again.suggest(), fit.suggest())
        with pytest.raises(ValueError, match="pickled in format 2"):
            Completion.__new__(Completion).__setstate__((2,))

    def test_the_error_pickles(self):
        with pytest.raises(NotRankOneError) as info:
            complete((2,), [[0], [0]], [1, 0])
        again = pickle.loads(pickle.dumps(info.value))
        assert (str(again), again.kind, again.observation) == (str(info.value), "zero", 1)

    def test_a_dense_tensor_past_the_size_limit_is_refused(self):
        with pytest.raises(ValueError, match="the dense tensor would take"):
            complete((10**4,) * 3, [], []).to_dense()


def test_one_labelled_entry_is_matched_by_name():
    fit = complete(SHAPE, pd.DataFrame(INDICES, columns=["row", "column"]), VALUES)
    assert fit.predict(pd.Series({"column": 0, "row": 1})) == pytest.approx(-8)
    with pytest.raises(ValueError, match="columns of indices must have every label"):
        fit.predict(pd.Series({"column": 0, "line": 1}))


def test_one_array_per_mode_is_not_mistaken_for_rows():
    per_mode = np.nonzero([[0, 1], [1, 0]])
    with pytest.raises(ValueError, match="column_stack"):
        complete(SHAPE, per_mode, [1, 2])
    with pytest.raises(ValueError, match="column_stack"):
        complete(SHAPE, INDICES, VALUES).predict(per_mode)
    assert complete(SHAPE, INDICES, VALUES).predict(((1, 1), (0, 1))) == pytest.approx([12, -3])


@pytest.mark.parametrize("spread", [1, 1e120])
@pytest.mark.parametrize("count", [60, 150, 700])
@pytest.mark.parametrize("zeros", [0, 0.3])
def test_to_dense_is_predict_at_every_entry(zeros, count, spread):
    """The tensor is cut into several pieces, in the middle of its fibres."""
    rng, shape = np.random.default_rng(count), (23, 1, 31, 29)
    factors = [rng.normal(size=size) * (rng.random(size) >= zeros * (size > 1)) for size in shape]
    factors[0][::2] *= spread**2
    factors[2][::2] /= spread**2
    indices = rng.integers(shape, size=(count, 4))
    truth = np.einsum("i,j,k,l", *factors)
    fit = complete(shape, indices, truth[tuple(indices.T)])
    dense = fit.to_dense()
    np.testing.assert_array_equal(dense, fit.predict(np.moveaxis(np.indices(shape), 0, -1)))
    known = ~np.isnan(dense)
    assert known[tuple(indices.T)].all()
    # A wide spread takes other tables than these signs do.
    signs = complete(shape, indices, np.sign(truth[tuple(indices.T)]))
    np.testing.assert_array_equal(known, ~np.isnan(signs.to_dense()))
    np.testing.assert_allclose(dense[known], truth[known], rtol=1e-9)
