"""Nothing does integer arithmetic on elements, or stores a non-element."""

import operator

import numpy as np
import pytest
from numpy.testing import overrides

from fewbits import GF, FieldArray

F = GF(7)
VALUES = [[3, 0, 6], [5, 6, 1], [2, 4, 4]]


@pytest.fixture
def x():
    return F(VALUES)


def names(text):
    return text.split()


# Every ndarray attribute belongs to one of these groups.
KEEPS_ELEMENTS = {
    **dict.fromkeys(["T", "mT", "real", "imag"]),
    **dict.fromkeys(["conj", "conjugate", "copy", "diagonal", "flatten", "ravel", "squeeze"], ()),
    **dict.fromkeys(["transpose", "view", "max", "min", "__copy__", "__pos__"], ()),
    "astype": (np.int64,),
    "compress": ([True, False, True],),
    "repeat": (2,),
    "reshape": (9,),
    "swapaxes": (0, 1),
    "take": (2,),
    "to_device": ("cpu",),
    "__deepcopy__": ({},),
    "__getitem__": ((0, 2),),
}
GIVES_PLAIN = {
    **dict.fromkeys(["all", "any", "argmax", "argmin", "argsort", "nonzero"], ()),
    **dict.fromkeys(["tobytes", "tolist", "__array__", "__len__"], ()),
    **dict.fromkeys(["__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"], (4,)),
    **dict.fromkeys(["argpartition", "item", "__contains__"], (1,)),
    "choose": (range(10, 17),),
}
REARRANGES_IN_PLACE = {"sort": (), "partition": (1,)}
REFUSED = names(
    "byteswap clip getfield mean round setfield std var __abs__ __invert__ __setstate__"
)
IN_THE_FIELD = ["sum", "prod", "cumsum", "cumprod", "trace", "__neg__"]
OPERATORS = names("add sub mul truediv floordiv mod divmod pow matmul and or xor lshift rshift")
TESTED_ONE_BY_ONE = names(
    "dot fill flat put searchsorted resize __setitem__ __setattr__ __iter__ __hash__ __int__ "
    "__index__ __new__ __reduce__ __reduce_ex__ __repr__ __str__ __format__ __array_finalize__ "
    "__array_function__ __array_ufunc__ __array_wrap__ _set_dtype"
)
# These describe, reshape or export the array.
NO_ARITHMETIC = names(
    "base ctypes data device dtype dump dumps flags itemsize nbytes ndim setflags shape size "
    "strides tofile __array_interface__ __array_namespace__ "
    "__array_priority__ __array_struct__ __bool__ __buffer__ __class_getitem__ __complex__ "
    "__delitem__ __dlpack__ __dlpack_device__ __float__ _set_shape"
)


def test_every_ndarray_attribute_is_classified():
    operators = {f"__{side}{name}__" for name in OPERATORS for side in ("", "r", "i")}
    groups = [KEEPS_ELEMENTS, GIVES_PLAIN, REARRANGES_IN_PLACE, REFUSED, IN_THE_FIELD, operators]
    assert not set(dir(np.ndarray)).difference(
        *groups, TESTED_ONE_BY_ONE, NO_ARITHMETIC, dir(object)
    )


def use(array, name, arguments):
    attribute = getattr(array, name)
    return attribute if arguments is None else attribute(*arguments)


@pytest.mark.parametrize(("name", "arguments"), KEEPS_ELEMENTS.items())
def test_attributes_that_keep_elements(x, name, arguments):
    result = use(x, name, arguments)
    assert type(result) is F
    assert result.tolist() == use(np.array(VALUES), name, arguments).tolist()


@pytest.mark.parametrize(("name", "arguments"), GIVES_PLAIN.items())
def test_attributes_that_give_plain_results(x, name, arguments):
    result, expected = use(x, name, arguments), use(np.array(VALUES, np.uint8), name, arguments)
    assert type(result) is type(expected)
    assert np.array_equal(result, expected)


@pytest.mark.parametrize(("name", "arguments"), REARRANGES_IN_PLACE.items())
def test_methods_that_rearrange_in_place(x, name, arguments):
    use(x, name, arguments)
    assert x.tolist() == [sorted(row) for row in VALUES]


@pytest.mark.parametrize("name", REFUSED)
def test_refused_methods(x, name):
    with pytest.raises(TypeError, match=r"not supported on GF\(7\)"):
        use(x, name, ())


@pytest.mark.parametrize("name", IN_THE_FIELD)
def test_methods_that_compute_in_the_field(x, name):
    result = use(x, name, ())
    assert type(result) is F
    assert np.array_equal(result, use(np.array(VALUES), name, ()) % 7)


@pytest.mark.parametrize("name", sorted(set(OPERATORS) - {"divmod"}))
def test_a_plain_array_on_the_left_does_no_integer_arithmetic(x, name):
    integers = np.full((3, 3), 5, np.uint8)
    with pytest.raises(TypeError):
        getattr(operator, f"__i{name}__")(integers, x)
    assert (integers == 5).all()
    if name == "mul":
        assert np.array_equal(integers * x, 5 * np.array(VALUES) % 7)
    else:
        with pytest.raises(TypeError):
            getattr(operator, f"__{name}__")(integers, x)


def test_scalars_are_field_arrays(x):
    scalars = [x[0, 2], x[0][2], x[0, -1], list(x[0])[2], x.flat[2], list(x.flat)[2], x.max()]
    for scalar in scalars:
        assert (type(scalar), scalar.shape) == (F, ())
        assert scalar + scalar == 5
        assert (int(scalar), hash(scalar), "abcdefg"[scalar]) == (6, hash(6), "g")
    assert {F(3): "three"}[x[0, 0]] == "three"
    with pytest.raises(TypeError, match="hashable"):
        hash(x)


def test_an_indexed_scalar_is_a_copy(x):
    first = x[0, 0]
    x[0, 0] += F(1)
    assert (first, x[0, 0]) == (3, 4)


def test_field_arrays_as_indices(x):
    table = np.arange(100, 107)
    assert table[x].tolist() == (np.array(VALUES) + 100).tolist()
    assert F.elements[::-1][x[0]].tolist() == [3, 6, 0]
    position = F.elements.searchsorted(x[0])
    assert (type(position), position.tolist()) == (np.ndarray, VALUES[0])


WRITERS = {
    "item": lambda x, v: operator.setitem(x, (0, 0), v),
    "slice": lambda x, v: operator.setitem(x, (0, slice(1)), [v]),
    "mask": lambda x, v: operator.setitem(x, x == 3, v),
    "flat item": lambda x, v: operator.setitem(x.flat, 0, v),
    "flat": lambda x, v: setattr(x[0, :1], "flat", v),
    "real": lambda x, v: setattr(x[0, :1], "real", v),
    "fill": lambda x, v: x[0, :1].fill(v),
    "put": lambda x, v: x.put(0, v),
    "np.put": lambda x, v: np.put(x, ind=[0], v=[v]),
    "copyto": lambda x, v: np.copyto(x[0, :1], v, casting="unsafe"),
    "putmask": lambda x, v: np.putmask(x, x == 3, v),
    "place": lambda x, v: np.place(x, x == 3, [v]),
    "put_along_axis": lambda x, v: np.put_along_axis(x[0], np.array([0]), v, 0),
    "fill_diagonal": lambda x, v: np.fill_diagonal(x[:1], v),
}
NON_ELEMENTS = [7, -1, 258, 2.5, np.uint8(200), GF(5)(2), np.ma.array(2, mask=True)]


@pytest.mark.parametrize("name", WRITERS)
def test_writes_are_checked(x, name):
    for bad in NON_ELEMENTS:
        with pytest.raises((ValueError, TypeError), match=r"must lie|whole|cannot mix|masked"):
            WRITERS[name](x, bad)
        assert x.tolist() == VALUES
    for good in 2, 2.0, F(2):
        y = x.copy()
        WRITERS[name](y, good)
        assert y.tolist() == [[2, 0, 6], *VALUES[1:]]


MIXERS = {
    "concatenate": lambda x, v: np.concatenate([x[0], [v]]),
    "stack": lambda x, v: np.stack([x[0], [v, v, v]], axis=1),
    "hstack": lambda x, v: np.hstack((x[0], v)),
    "vstack": lambda x, v: np.vstack((x, [v] * 3)),
    "dstack": lambda x, v: np.dstack((x[0, 0], v)),
    "column_stack": lambda x, v: np.column_stack((x, [v] * 3)),
    "block": lambda x, v: np.block([[x[:1, :1], v], [v, v]]),
    "append": lambda x, v: np.append(x, values=v),
    "insert": lambda x, v: np.insert(x, 1, v, axis=0),
    "where": lambda x, v: np.where(x > 3, x, v),
    "select": lambda x, v: np.select([x > 3], [x], v),
    "choose": lambda x, v: np.choose([0, 1, 0], [x, v]),
    "pad": lambda x, v: np.pad(x, 1, constant_values=v),
    "full_like": lambda x, v: np.full_like(x, v),
    "union1d": lambda x, v: np.union1d(x[0], [v]),
    "maximum": np.maximum,
    "max": lambda x, v: x.max(1, initial=v),
}


@pytest.mark.parametrize("name", MIXERS)
def test_foreign_operands_are_checked(x, name):
    result = MIXERS[name](x, 2)
    assert (type(result), result.dtype) == (F, np.uint8)
    assert result.tolist() == MIXERS[name](np.array(VALUES), 2).tolist()
    for bad in NON_ELEMENTS:
        with pytest.raises((ValueError, TypeError), match=r"must lie|whole|cannot mix|masked"):
            MIXERS[name](x, bad)


def test_mixing_keeps_64_bit_elements_exact():
    top = 2**64 - 1
    x = GF(2**64)([top])
    assert np.concatenate([x, [1], []]).tolist() == [top, 1]
    assert np.where([True, False], x, np.array(1)).tolist() == [top, 1]
    assert np.pad(x, (0, 1), constant_values=top - 1).tolist() == [top, top - 1]
    assert not np.allclose(x, [top - 1])


REARRANGERS = [
    *(np.copy, np.ravel, np.sort, np.transpose, np.flip, np.fliplr, np.rot90, np.tril, np.triu),
    *(np.diag, np.diagflat, np.diagonal, np.unique, np.squeeze, np.atleast_3d, np.real),
    *(np.zeros_like, np.ones_like, np.fft.fftshift, np.concatenate, np.amin),
    lambda a: np.flipud(m=a),
    lambda a: np.reshape(a, -1),
    lambda a: np.roll(a, 1, 0),
    lambda a: np.tile(a, 2),
    lambda a: np.resize(a, 11),
    lambda a: np.delete(a, 0, 1),
    lambda a: np.take(a, 4),
    lambda a: np.extract(a > 3, a),
    lambda a: np.trim_zeros(a[0, 1:]),
    lambda a: np.broadcast_to(a, (2, 3, 3)),
    lambda a: np.broadcast_arrays(a[0], np.ones((2, 1)))[0],
    lambda a: np.meshgrid(a[0], a[1])[1],
    lambda a: np.split(a, 3)[1],
    lambda a: np.unique_counts(a).values,
    lambda a: np.intersect1d(a[0], a[1], return_indices=True)[0],
    lambda a: np.pad(a, 2, "wrap"),
    lambda a: np.lib.stride_tricks.sliding_window_view(a, 2, 1),
    lambda a: np.apply_along_axis(np.flip, 0, a),
    lambda a: np.take(a, [2, 0], None, np.zeros_like(a[0, :2])),
]
INSPECTORS = [
    *(np.argsort, np.argmax, np.argwhere, np.flatnonzero, np.count_nonzero, np.lexsort, np.any),
    lambda a: np.where(a)[0],
    lambda a: np.where(a, 10, 20),
    lambda a: np.isin(a, [4, 9]),
    lambda a: np.bincount(a[0]),
    lambda a: np.unique(a, return_counts=True)[1],
    lambda a: np.unique_inverse(a).inverse_indices,
    lambda a: np.broadcast_arrays(a, 10)[1],
    lambda a: np.zeros_like(a, dtype=bool),
    lambda a: np.full_like(a, 0.5, dtype=float),
    lambda a: np.delete(np.arange(10, 20), a[0]),
    lambda a: np.apply_along_axis(np.argmax, 0, a),
]


@pytest.mark.parametrize("function", REARRANGERS)
def test_functions_that_keep_the_field(x, function):
    result = function(x)
    assert type(result) is F
    assert result.tolist() == function(np.array(VALUES)).tolist()


@pytest.mark.parametrize("function", INSPECTORS)
def test_functions_that_give_plain_results(x, function):
    result = function(x)
    assert not isinstance(result, FieldArray)
    assert np.array_equal(result, function(np.array(VALUES)))


@pytest.mark.parametrize(
    "job",
    [
        *(np.mean, np.median, np.ptp, np.gradient, np.nansum, np.linalg.norm, np.linalg.pinv),
        *(np.fft.fft2, np.sin, np.abs, np.round, np.histogram),
        lambda x: np.cross(x, x),
        lambda x: np.polyval(x[0], x[0, 0]),
        lambda x: np.correlate(x[0], x[1]),
        lambda x: np.clip(x, 8, 9),
        lambda x: np.gcd(x, x),
        lambda x: np.pad(x, 1, "linear_ramp", end_values=9),
        lambda x: np.pad(x, 1, "reflect", reflect_type="odd"),
        lambda x: np.concatenate([x, x], dtype=float),
        lambda x: np.take(np.arange(10, 19), [0, 1, 2], out=x[0]),
        lambda x: np.argmax(np.eye(3), 0, out=x[0]),
        lambda x: np.asanyarray(x, float),
        lambda x: np.ones((3, 3)).dot(x),
        lambda x: np.sum(x.flat),
        lambda x: np.add.reduce(x.flat),
        lambda x: x.astype(float),
        lambda x: GF(2**16)(x.tolist()).astype(np.uint8),
        lambda x: x.view(GF(11)),
        lambda x: np.zeros(2).view(F),
        lambda x: np.zeros(2, np.uint8).view(GF(257)),
        lambda x: np.ones(2, np.uint8).view(np.uint16, F),
        lambda x: np.ones(2, ">u2").view(dtype="<u2", type=F),
        lambda x: x[0, :2].view(np.uint16, F),
        lambda x: np.ndarray.view(x[0, :2], np.uint16),
        lambda x: np.add(x, x, signature="BB->B"),
        lambda x: setattr(x, "dtype", np.int8),
        lambda x: setattr(x, "imag", 1),
    ],
)
def test_refused(x, job):
    with pytest.raises((TypeError, ValueError), match=r"GF\(|plain|x\.flat|ufuncs"):
        job(x)
    assert x.tolist() == VALUES


def field_arrays_in(result):
    items = result if isinstance(result, list | tuple) else [result]
    return [item for item in items if isinstance(item, FieldArray)]


@pytest.mark.filterwarnings("ignore")
def test_no_numpy_function_makes_a_non_element():
    functions = overrides.get_overridable_numpy_array_functions()
    # Those that take `like=` do not dispatch on their arguments, and some would open files.
    functions = {f for f in functions if hasattr(f, "_implementation") and "save" not in f.__name__}
    made = 0
    for function in functions | overrides.get_overridable_numpy_ufuncs():
        for extra in (), (F(VALUES),), (1,), (F(VALUES), F(VALUES)), (1, 9):
            x = F(VALUES)
            try:
                results = field_arrays_in(function(x, *extra))
            except Exception:
                results = []
            made += len(results)
            for array in x, *results:
                assert array.dtype == np.uint8, function
                assert (np.asarray(array) < 7).all(), function
    assert made > 100


@pytest.mark.skipif(not hasattr(np, "top_k"), reason="NumPy 2.6 added top_k")
def test_top_k_gives_elements_and_plain_indices(x):
    values, indices = np.top_k(x[0], 2)
    assert (type(values), values.tolist()) == (F, [6, 3])
    assert (type(indices), indices.tolist()) == (np.ndarray, [2, 0])


def test_empty_like_holds_elements():
    np.full(64, 255, np.uint8)  # Leaves bytes in NumPy's cache of small blocks.
    assert np.empty_like(F.Zeros(64)).max() < 7


def test_views_in_both_directions(x):
    integers = x.view(np.ndarray)
    assert type(integers) is type(x.view(np.int8)) is type(x.astype(float, subok=False))
    assert type(integers) is np.ndarray
    assert np.shares_memory(integers.view(F), x)
    assert type(x.view(F)) is type(x.view(np.uint8)) is type(integers.view(np.uint8, F)) is F
    with pytest.raises(ValueError, match="got 7"):
        (integers + 1).view(F)
    assert type(x.__array_wrap__(integers + 1)) is np.ndarray


@pytest.mark.parametrize("dtype", [np.int64, np.int8, ">u2"])
def test_a_view_of_other_integers_computes_in_the_field(x, dtype):
    integers = np.array(VALUES, dtype)
    wide = integers.view(F)
    jobs = [np.sum, np.cumprod, np.linalg.inv, np.vstack, F.null_space, F.is_square, operator.neg]
    for job in [*jobs, lambda a: a * a, lambda a: a @ a, lambda a: a**3, lambda a: a[0, 0] + a]:
        assert np.array_equal(job(wide), job(x))
    wide += x
    np.add.at(wide, (0, 0), F(1))
    assert integers.tolist() == [[0, 0, 5], [3, 5, 2], [4, 1, 1]]


def test_resize_adds_zeros():
    x = F([1, 2]).copy()
    x.resize(3, refcheck=False)
    assert x.tolist() == [1, 2, 0]


def test_numpy_testing_works_on_field_arrays(x):
    np.testing.assert_array_equal(x, x.copy())
    np.testing.assert_equal(x, VALUES)
    with pytest.raises(AssertionError, match="not equal"):
        np.testing.assert_array_equal(x, x.T)


@pytest.mark.parametrize(
    "job",
    [
        lambda x, chosen: x.compress(chosen),
        lambda x, chosen: np.compress(chosen, x),
        lambda x, chosen: np.putmask(x[0], chosen, 1),
        lambda x, chosen: x.take(chosen * 1),
        lambda x, chosen: x.put(chosen * 1, 1),
        lambda x, chosen: np.add(x, x, out=x, where=chosen),
        lambda x, chosen: np.add.at(x, chosen, F(1)),
    ],
)
def test_masked_indices_and_conditions_are_refused(x, job):
    with pytest.raises(ValueError, match="masked"):
        job(x, np.ma.array([True, False, True], mask=[0, 0, 1]))
    assert x.tolist() == VALUES
    job(x, np.ma.array([True, False, True]))
