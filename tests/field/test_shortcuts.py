"""The calls that the core answers by itself, on both sides of each limit of theirs."""

import gc
import inspect
import itertools
import operator
import pickle
import sys
import weakref

import numpy as np
import pytest
from numpy.linalg import LinAlgError

from fewbits import GF, FieldArray
from fewbits._core.field_array import Operators
from reference import linalg

# Each storage width at both its ends, and either side of where two products fit one sum.
PRIMES = [2, 3, 251, 257, 65521, 65537, 2**31 - 1, 2**32 - 5, 2**32 + 15, 2**63 - 25, 2**64 - 59]
ARITHMETIC = {operator.add: "add", operator.sub: "subtract", operator.mul: "multiply"}


@pytest.mark.parametrize("order", PRIMES)
def test_small_matrices_of_every_pattern_of_pivots(order, reference_of):
    F, rng = GF(order), np.random.default_rng(order)
    ref = reference_of(F)
    for rows, columns, density in itertools.product(range(1, 7), range(1, 10), (0.3, 0.7)):
        a = F.Random((rows, columns), seed=rng) * (rng.random((rows, columns)) < density).view("i1")
        a[:, columns // 2] = a[:, 0]
        entries = a.tolist()
        assert a.row_reduce().tolist() == linalg.row_reduce(ref, entries)
        assert a.null_space().tolist() == linalg.null_space(ref, entries)
        assert np.linalg.matrix_rank(a) == linalg.rank(ref, entries)
        assert (a.T.copy() @ a).tolist() == linalg.matmul(ref, linalg.transpose(entries), entries)


@pytest.mark.parametrize("order", PRIMES)
def test_longer_eliminations_that_swap_rows_and_skip_columns(order, reference_of):
    F, rng = GF(order), np.random.default_rng(order)
    ref = reference_of(F)
    for rows, columns in [(9, 9), (10, 10), (10, 30), (48, 11), (17, 19), (23, 23)]:
        a = F.Random((rows, columns), seed=rng) * (rng.random((rows, columns)) < 0.4).view("i1")
        if rows == columns:
            assert int(np.linalg.det(a)) == linalg.determinant(ref, a.tolist())
        a[:, 0], a[:, 4], a[5] = 0, a[:, 1] + a[:, 2], 0
        assert a.row_reduce().tolist() == linalg.row_reduce(ref, a.tolist())


@pytest.mark.parametrize("order", PRIMES)
def test_each_side_with_the_largest_sums(order):
    """Elimination of L U, whose entries are all 1 and -1, adds the largest product each time."""
    F = GF(order)
    for n in range(1, 51):
        lower = np.tril(F.Ones((n, n)))
        upper = F.Identity(n) - np.triu(F.Ones((n, n)), 1)
        a, x = lower @ upper, F.Random(n, seed=n)
        assert int(np.linalg.det(a[::-1] * 2)) == (-1) ** (n // 2) * 2**n % order
        assert np.array_equal(np.linalg.solve(a, a @ x), x)
        assert np.array_equal(np.linalg.inv(a) @ lower @ upper, F.Identity(n))
        a[-1] = 0
        assert np.linalg.matrix_rank(a) == n - 1
        with pytest.raises(LinAlgError, match=f"its rank is {n - 1}"):
            np.linalg.inv(a)


def test_rank_and_determinant_of_column_major_matrices(F, ref):
    a = F.Random((2, 5, 5), seed=0).mT
    assert np.linalg.det(a).tolist() == [linalg.determinant(ref, x) for x in a.tolist()]
    assert np.linalg.matrix_rank(a[0, :3]) == linalg.rank(ref, a[0, :3].tolist())


@pytest.mark.parametrize("size", [1, 33, 1024, 1025])
def test_operators(F, ref, lift, size):
    a, b = F.Random((2, size), seed=size)
    b[::2] = a[::2]
    for function, name in ARITHMETIC.items():
        assert function(a, b).tolist() == lift(getattr(ref, name), a, b)
    assert (-a).tolist() == lift(ref.negative, a)
    assert (a == b).tolist() == lift(operator.eq, a, b)
    assert (a != b).tolist() == lift(operator.ne, a, b)
    for count in (0, 3, -1, -F.characteristic, 2**63 - 1, -(2**63), 2**63, -(2**70)):
        expected = lift(ref.multiply, a, count % F.characteristic)
        assert (a * count).tolist() == (count * a).tolist() == expected


@pytest.mark.parametrize("dtype", ["<i8", ">i8", "<u8", "<u4", ">u4"])
@pytest.mark.parametrize("order", [251, 65521, 2**31 - 1])
def test_elements_stored_in_wider_integers(order, dtype):
    F = GF(order)
    for size in (0, 1, 7, 8, 9001):
        a, b = np.random.default_rng(size).integers(order, size=(2, size))
        x, y = a.astype(dtype).view(F), b.astype(dtype).view(F)
        assert (x - y).dtype == F.dtypes[0]
        assert np.array_equal(np.asarray(x - y), (a - b) % order)
        assert np.array_equal(np.asarray(x[::-1] * F(b)), a[::-1] * b % order)


def test_single_elements_are_copies_from_the_right_place(F):
    a = F.Random((3, 4, 5), seed=0).transpose(2, 0, 1)[::-2]
    integers = np.array(a)
    picked = [a[index] for index in np.ndindex(a.shape)]
    flat = [a.flat[i] for i in range(-a.size, a.size)]
    assert int(a[-1, -2, -3]) == integers[-1, -2, -3]
    a.fill(0)
    assert list(map(int, picked * 2)) == list(map(int, flat)) == 2 * integers.ravel().tolist()
    for array, index in [(a, (3, 0, 0)), (a, (0, -4, 0)), (a.flat, a.size), (a.flat, -a.size - 1)]:
        with pytest.raises(IndexError):
            array[index]


def test_leading_integers_give_a_view(F):
    a = F.Random((3, 4, 5), seed=0).transpose(2, 0, 1)[::-2]
    for key in [(), 1, -3, (2, -1)]:
        part, expected = a[key], np.asarray(a)[key]
        assert type(part) is F
        assert part.__array_interface__ == expected.__array_interface__
        assert part.flags == expected.flags
    with pytest.raises(IndexError):
        a[3]


@pytest.mark.parametrize("dtype", ["u1", "i8"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3,), (2, 3, 2)])
def test_flat_walks_as_numpy_does(shape, dtype):
    integers = np.random.default_rng(0).integers(7, size=shape).astype(dtype).T
    ours, theirs = np.asarray(integers).view(GF(7)).flat, integers.flat
    assert len(ours) == len(theirs)
    for _ in range(integers.size):
        assert (ours.index, ours.coords) == (theirs.index, theirs.coords)
        element = next(ours)
        assert (type(element), int(element)) == (GF(7), next(theirs))
    assert next(ours, None) is None
    with pytest.raises(TypeError):
        type(ours)()


@pytest.mark.parametrize("shape", [(), (0,), (2, 2), (1025,)])
def test_whole_arrays_and_scalars_compare(F, shape):
    a, b = F.Zeros(shape), F.Zeros(shape)
    assert np.array_equal(a, b) is True
    assert np.array_equal(a, b[None]) is False
    if a.size:
        b.flat[-1] = 1 << (F.order - 1).bit_length() - 1
        assert np.array_equal(a, b) is np.array_equal(a.T, b.T) is False
    for relation in (operator.eq, operator.ne, operator.lt, operator.ge):
        found, expected = relation(a, b), relation(np.asarray(a), np.asarray(b))
        assert type(found) is type(expected)
        assert np.array_equal(found, expected)


class Symbols(GF(7)):
    pass


RESULTS = {
    "constructor": lambda a: type(a)(a.tolist()),
    "Identity": lambda a: type(a).Identity(2),
    "sum": lambda a: a + a,
    "sum with the field's own array": lambda a: a + GF(7)(a),
    "multiple": lambda a: 3 * a,
    "power": lambda a: a**2,
    "matmul": lambda a: a @ a,
    "matmul with the field's own array": lambda a: a @ GF(7)(a),
    "element": lambda a: a[0, 1],
    "flat": lambda a: next(a.flat),
    "reduction": lambda a: a.sum(axis=0),
    "inverse": np.linalg.inv,
    "row_reduce": lambda a: a.row_reduce(),
    "concatenate": lambda a: np.concatenate([a, a]),
    "pickle": lambda a: pickle.loads(pickle.dumps(a)),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_subclass_of_a_field_keeps_its_type(name):
    a = GF(7)([[1, 2], [3, 4]])
    found, expected = RESULTS[name](a.view(Symbols)), RESULTS[name](a)
    assert (type(found), type(expected)) == (Symbols, GF(7))
    assert found.tolist() == expected.tolist()


def test_an_operator_gives_the_type_of_its_left_operand():
    a = GF(7)([[1, 2], [3, 4]])
    for combine in (*ARITHMETIC, operator.truediv, operator.matmul):
        assert type(combine(a, Symbols(a))) is GF(7)
        assert type(combine(Symbols(a), a)) is Symbols


@pytest.mark.parametrize("layout", [{}, {"__slots__": ()}, {"__slots__": ("label",)}])
def test_a_subclass_sees_its_results_made_and_freed(layout):
    living = set()

    def record(self, source):
        FieldArray.__array_finalize__(self, source)
        living.add(id(self))

    hooks = {"__array_finalize__": record, "__del__": lambda self: living.remove(id(self))}
    a = type("Watched", (GF(7),), layout | hooks)([[1, 2], [3, 4]])
    results = [a + a, -a, 3 * a, a @ a, a[0], a[0, 0], a.flat[1], np.linalg.det(a)]
    assert living >= set(map(id, results))
    del a, results
    assert not living


def test_python_allows_the_change_of_type_that_makes_short_results():
    (unguarded,) = (cls for cls in Operators.__subclasses__() if cls.__name__ == "Unguarded")
    array = np.ones(2, np.uint8).view(unguarded)
    array.__class__ = GF(7)
    count = sys.getrefcount(unguarded)
    assert gc.is_tracked(array + array) == gc.is_tracked(array)
    assert sys.getrefcount(unguarded) == count


def test_an_array_that_holds_its_flat_iterator_is_collected():
    a = Symbols([1, 2])
    a.cursor = a.flat
    reference = weakref.ref(a)
    del a
    gc.collect()
    assert reference() is None


def test_views_stay_read_only():
    a = GF(7)([1, 2])
    a.flags.writeable = False
    assert not a.view(np.ndarray).flags.writeable
    assert not a[None][0].flags.writeable
    assert not np.broadcast_to(a, (2, 2)).flags.writeable


def test_operands_keep_their_reference_counts():
    F = GF(7)
    a, wide, mask = F([[1, 2], [3, 4]]), np.eye(2, dtype=int).view(F), np.eye(2, dtype=bool)

    def counts_after_calls():
        for _ in range(20):
            _ = a + wide, a * 3, -a, a == a, a @ a, a[0, 0], a.flat[1], a.view(np.ndarray), F([1])
            _ = np.linalg.solve(a, a), np.linalg.det(a), np.where(mask, a, a), np.concatenate([a])
            _ = a[0], list(a.flat), np.array_equal(a, a.T)
        return [sys.getrefcount(x) for x in (F, a, wide, mask, a.dtype, mask.dtype)]

    assert counts_after_calls() == counts_after_calls()


def test_a_shortcut_looks_like_its_function():
    a, method = GF(7)([[0, 2], [0, 4]]), FieldArray.row_reduce
    assert list(inspect.signature(a.row_reduce).parameters) == ["ncols", "eye"]
    assert method.__doc__.startswith("The reduced row echelon form")
    assert pickle.loads(pickle.dumps(method)) is weakref.ref(method)() is method
    assert pickle.loads(pickle.dumps(FieldArray.__mul__))(a, a).tolist() == [[0, 4], [0, 2]]
    assert a.row_reduce(eye="left", ncols=None).tolist() == [[0, 1], [0, 0]]
    assert a.row_reduce(eye="right").tolist() == [[0, 0], [0, 1]]
    with pytest.raises(TypeError, match="multiple values"):
        a.row_reduce(None, ncols=None)
    with pytest.raises(TypeError, match="unexpected keyword"):
        a.row_reduce(columns=None)
