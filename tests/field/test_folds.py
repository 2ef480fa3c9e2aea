import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewbits import GF

pytestmark = pytest.mark.parametrize("F", [GF(2), GF(2**16), GF(7), GF(2**64 - 59)])


@pytest.fixture(params=["add", "subtract", "multiply", "divide"])
def ufuncs(request, ref):
    """Ours, and NumPy's own loop over the reference."""
    return getattr(np, request.param), np.frompyfunc(getattr(ref, request.param), 2, 1)


def terms(F, ufunc, shape):
    x = F.Random(shape, low=1, seed=1)
    if ufunc is not np.divide and x.size > 3:
        x.flat[3] = 0
    return x, np.asarray(x).astype(object)


def same(F, result, expected):
    return type(result) is F and result.tolist() == np.asarray(expected, object).tolist()


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_reduce_and_accumulate_along_an_axis(F, ufuncs, axis):
    ours, theirs = ufuncs
    x, objects = terms(F, ours, (2, 5, 3))
    mask = np.array([True, False, True])
    for options in {}, {"keepdims": True}, {"initial": 1}, {"initial": 1, "where": mask}:
        assert same(F, ours.reduce(x, axis, **options), theirs.reduce(objects, axis, **options))
    assert same(F, ours.reduce(x.T, axis), theirs.reduce(objects.T, axis))
    assert same(F, ours.accumulate(x, axis), theirs.accumulate(objects, axis))


def test_many_short_axes(F, ufuncs):
    ours, theirs = ufuncs
    x, objects = terms(F, ours, (64, 3, 2))
    assert same(F, ours.reduce(x, 1), theirs.reduce(objects, 1))
    assert same(F, ours.accumulate(x, 1), theirs.accumulate(objects, 1))


@pytest.mark.parametrize("axis", [None, (0, 2), (2, 1), ()])
def test_sum_and_prod_over_several_axes(F, ref, axis):
    x, objects = terms(F, np.add, (2, 3, 4))
    for function, step, identity in (np.sum, ref.add, 0), (np.prod, ref.multiply, 1):
        theirs = np.frompyfunc(step, 2, 1, identity=identity)
        for keepdims in False, True:
            expected = theirs.reduce(objects, axis, keepdims=keepdims)
            assert same(F, function(x, axis, keepdims=keepdims), expected)


@pytest.mark.parametrize("length", [1, 2, 3, 8, 37, 4099])
def test_cumsum_and_cumprod(F, ref, length):
    x = F.Random((length, 1), low=1, seed=2)
    values = x.ravel().tolist()
    sums = list(itertools.accumulate(values, ref.add))
    products = list(itertools.accumulate(values, ref.multiply))
    assert x.cumsum().tolist() == np.cumsum(x, 0).ravel().tolist() == sums
    out = F.Zeros(length)
    assert np.cumprod(x, out=out) is out
    assert x.cumprod().tolist() == out.tolist() == products


@settings(max_examples=10)
@given(indices=st.lists(st.integers(0, 5), max_size=8))
def test_reduceat_and_at(F, ufuncs, indices):
    ours, theirs = ufuncs
    indices = np.array(indices, int)
    x, objects = terms(F, ours, (2, 6))
    assert same(F, ours.reduceat(x, indices, axis=1), theirs.reduceat(objects, indices, axis=1))
    updates, update_objects = terms(F, ours, len(indices))
    ours.at(x[::-1], (slice(None), indices - 3), updates)
    theirs.at(objects[::-1], (slice(None), indices - 3), update_objects)
    assert same(F, x, objects)


@pytest.mark.parametrize("rows", [3, 9000])
def test_at_reads_its_terms_before_it_writes(F, ufuncs, rows):
    ours, theirs = ufuncs
    x, objects = terms(F, ours, (rows, 2))
    for row in 2, -1:
        indices = [0, row, 0, 1], [1, 0, 1, 0]
        theirs.at(objects, indices, objects.ravel()[:4].copy())
        ours.at(x, indices, x.ravel()[:4])
        assert same(F, x, objects)
    with pytest.raises(IndexError):
        ours.at(x, ([0], [2]), F(1))


def test_at_with_other_ufuncs(F, ref):
    a = F.order - 1
    x = F([a, a, a])
    np.negative.at(x, [0, 1, 1])
    assert x.tolist() == [ref.negative(a), a, a]
    np.power.at(x, [1, 2, 1], [2, -1, 3])
    np.multiply.at(x, 0, -1)
    assert x.tolist() == [a, ref.power(a, 6), ref.inverse(a)]


def test_field_arrays_can_index_a_plain_array(F):
    counts = np.zeros(2, int)
    np.add.at(counts, F([1, 1, 1, 0]), 1)
    assert counts.tolist() == [1, 3]


def test_empty_and_scalar_reductions(F):
    empty = F.Zeros((0, 2))
    assert empty.sum(0).tolist() == [0, 0]
    assert empty.prod() == 1
    assert empty.sum(1).shape == empty.cumprod().shape == (0,)
    assert F(1).sum() == np.add.reduce(F(1)) == 1
    assert same(F, F([0, 1]).max(), 1)


def test_bad_reductions(F):
    x = F.Ones((2, 2))
    with pytest.raises(ValueError, match="initial"):
        np.subtract.reduce(x[:0])
    with pytest.raises(ValueError, match="one axis"):
        np.divide.reduce(x, axis=None)
    with pytest.raises(ValueError, match="initial"):
        x.sum(initial=F.order)
    with pytest.raises(np.exceptions.AxisError):
        x.sum(2)
    for outside in 2, -1, 2**63, 2**70:
        with pytest.raises(IndexError, match=str(outside)):
            np.add.reduceat(x, [outside])
    with pytest.raises(TypeError, match="not supported"):
        np.power.reduce(x)
    with pytest.raises(TypeError, match="dtype"):
        np.cumsum(x, dtype=float)
    with pytest.raises(ZeroDivisionError):
        np.divide.at(x, 0, F([1, 0]))
    assert (x == 1).all()
