"""A small valid call of each public name of the fields, `gf2` and `erasure`."""

import numpy as np

import fewbits
from fewbits import GF
from stress.calls import On, each, later

BITS = [[1, 1, 0], [0, 1, 1], [0, 0, 1]]
SHARDS = [[1, 2, 3, 4], [5, 6, 7, 8]]
# Methods of a field array that only raise.
UNSUPPORTED = ["minimal_poly", "characteristic_poly", "byteswap", "clip", "getfield", "setfield"]
UNSUPPORTED += ["mean", "round", "std", "var"]


def field_calls(order):
    """What runs on the core, which has its own code for each kind of field."""
    F = GF(order)
    field, x, square = On(F), F([3, 1, 2]), F([[1, 2, 3], [0, 1, 4], [5, 6, 0]])
    vector, matrix = On(later(F, x)), On(later(F, square))
    return [
        later(F, [[3, 1], [2, 0]]),
        field.Random((2, 3), 1, 5, seed=np.random.SeedSequence(0)),
        field.Vandermonde(2, 3, 2),
        *each(vector, "__add__ __sub__ __truediv__", x),
        vector.__mul__(x).accepting(first="negative"),
        vector.__mul__([2, 3, 4]).accepting(first="negative"),
        vector.__pow__([2, 3, 4]).accepting(first="negative"),
        vector.__imul__(x).accepting(first="negative").writing("self"),
        *each(vector, "__neg__ is_square multiplicative_order field_trace field_norm vector"),
        *(vector(function) for function in (np.reciprocal, np.sum, np.cumprod, np.fft.fft)),
        matrix.__matmul__(square),
        matrix.row_reduce(2),
        *each(matrix, "plu_decompose null_space"),
        *(matrix(function) for function in (np.linalg.inv, np.linalg.det, np.linalg.matrix_rank)),
        matrix(np.linalg.solve, x),
    ]


def array_calls():
    F = GF(2**4)
    field, x = On(F), F([3, 1, 2])
    vector = On(later(F, [3, 1, 2]))
    matrix = On(later(F, [[1, 2, 3], [0, 1, 4], [5, 6, 0]]))
    inherited = [
        vector.astype(np.uint16),
        vector.view(np.ndarray),
        vector.put([0, 2], [4, 5]).writing("self"),
        vector.compress([True, False, True]),
        *each(vector, "argmax argmin argsort cumprod cumsum", 0),
        vector.argpartition(1),
        vector.choose([[1, 2, 3], [4, 5, 6], [7, 8, 9], [1, 1, 1]]),
        vector.searchsorted(F(2)),
        vector.take([2, 0]),
        vector.__getitem__([2, 0]),
        vector.__setitem__(slice(2), [4, 5]).writing("self"),
        matrix.trace(1),
    ]
    return [
        *each(field, "Zeros Ones", (2, 3)),
        field.Identity(3),
        field.Vandermonde(2, 0, 2),
        field.Range(1, 9, 2).accepting(step="negative"),
        field.Vector([[1, 0, 1, 1]]),
        *each(field, "primitive_root_of_unity primitive_roots_of_unity", 5),
        field.compile("auto"),
        vector.log(2),
        vector.additive_order(),
        vector.fill(7).writing("self"),
        vector.dot(x),
        vector(np.sqrt),
        *(vector(function, x) for function in (np.convolve, np.outer, np.kron, np.inner)),
        matrix(np.linalg.matrix_power, 3).accepting(first="negative"),
        *each(matrix, "lu_decompose row_space column_space left_null_space"),
        *(call.as_in_numpy() for call in inherited),
    ]


def gf2_calls():
    gf2, matrices = On(fewbits.gf2), On(fewbits.gf2.BitMatrix)
    matrix, space = On(gf2.BitMatrix(BITS)), On(gf2.RowSpace(3))
    return [
        gf2.BitMatrix(BITS),
        matrices.from_packed([[5], [3]], 3),
        matrices.from_packed([b"\5", b"\3"], 3),
        matrices.zeros((2, 3)),
        matrices.identity(3),
        matrices.random((2, 70), rng=np.random.SeedSequence(0)),
        *each(gf2, "hstack vstack", (BITS, BITS)),
        gf2.kron(BITS, BITS),
        *each(matrix, "to_numpy to_packed count_nonzero rank pivots row_reduce inv null_space"),
        *each(matrix, "solve __matmul__ __rmatmul__", [1, 0, 1]),
        *each(matrix, "solve __matmul__ __add__", BITS),
        matrix.__getitem__(([2, 0], slice(2))).as_in_numpy(),
        gf2.RowSpace(3),
        *each(space, "add __contains__", [1, 0, 1]),
        space.extend(BITS),
        *each(space, "basis copy"),
    ]


def erasure_calls():
    code = On(On(fewbits.erasure).ReedSolomon(2, 2))
    return [
        On(fewbits.erasure).ReedSolomon(2, 2),
        code.encode(SHARDS),
        code.encode([b"abcd", b"efgh"], np.zeros((2, 4), np.uint8)).writing("out"),
        code.reconstruct({1: SHARDS[0], 3: b"abcd"}, [0, 2]),
    ]


CALLS = [
    On(fewbits).GF(2**8, irreducible_poly=0x11B, primitive_element=3),
    On(fewbits).GF(7),
    On(fewbits).build_info(),
    On(fewbits).set_num_threads(2),
    *field_calls(2**8),
    *field_calls(2**61 - 1),
    *array_calls(),
    *gf2_calls(),
    *erasure_calls(),
]
