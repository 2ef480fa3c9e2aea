"""Row reduction and all that derives from it, over every field.

Small matrices are compared with the reference. Larger ones are built around a known answer with
the core's own product, which test_matmul.py checks.
"""

import ctypes
import itertools
import sys
from functools import cache

import numpy as np
import pytest
from numpy.linalg import LinAlgError

from kernels.cases import (
    BINARY_CASES,
    PRIME_CASES,
    around,
    assert_same,
    every_field,
    every_size_of_field,
    layouts,
    seeded,
    typical_fields,
)
from reference import linalg

# (rows, columns, rank)
SMALL_PANEL_SHAPES = [
    *[(n, n, n) for n in around(8, 16, 20, 32)],
    *[(65, 65, 65), (33, 33, 32), (40, 40, 1), (20, 70, 17), (70, 20, 20)],
]
PANEL_SHAPES = [(63, 63, 63), (64, 64, 64), (70, 70, 35), (150, 20, 20), (67, 131, 50)]
LARGE_SHAPES = [(129, 129, 129), (257, 257, 257), (270, 261, 140), (12, 1100, 11), (530, 40, 33)]


@cache
def small_matrices(case):
    rng = seeded(case)
    dense = case.random(rng, (9, 9))
    sparse = dense * (rng.random((9, 9)) < 0.25)
    return {
        "one entry": case.random(rng, (1, 1), low=1),
        "one row": dense[:1],
        "one column": dense[:, :1],
        "2 by 2": dense[:2, :2],
        "3 by 3": dense[:3, :3],
        "dense": dense,
        "tall": dense[:, :4],
        "wide": dense[:4],
        "zero": np.zeros((3, 4), case.dtype),
        "sparse": sparse,
        "sparse and wide": sparse[:5],
        "duplicated columns": dense[:6, [0, 0, 1, 1, 0, 2]],
        "duplicated rows": dense[[0, 0, 1, 0, 2], :5],
        "permutation": np.eye(7, dtype=case.dtype)[rng.permutation(7)],
        "one swap": case.array([[0, 1], [1, 0]]),
        "extreme": rng.choice(case.array(case.extremes()), (6, 6)),
    }


@cache
def expected_for(case, kind, routine):
    return getattr(linalg, routine)(case.reference, small_matrices(case)[kind].tolist())


@every_field
def test_small_matrices_match_the_reference(case):
    core = case.core
    for kind, a in small_matrices(case).items():
        rank = expected_for(case, kind, "rank")
        assert core.rank(a) == rank, kind
        assert core.row_reduce(a, a.shape[1]).tolist() == expected_for(case, kind, "row_reduce")
        assert core.null_space(a).tolist() == expected_for(case, kind, "null_space"), kind
        assert tuple(part.tolist() for part in core.plu(a)) == expected_for(case, kind, "plu"), kind
        if a.shape[0] != a.shape[1]:
            continue
        assert core.determinant(a).item() == expected_for(case, kind, "determinant"), kind
        if rank == len(a):
            assert core.inverse(a).tolist() == expected_for(case, kind, "inverse"), kind
        else:
            with pytest.raises(LinAlgError):
                core.inverse(a)


def leading_columns(echelon):
    return (echelon != 0).argmax(axis=1)


def sign(case, permutation):
    inversions = np.triu(permutation[:, None] > permutation).sum()
    return case.reference.negative(1) if inversions % 2 else 1


class Known:
    """The matrix P L U R, where R is in reduced echelon form and P L U has full column rank."""

    def __init__(self, case, shape, density):
        rows, columns, rank = shape
        rng = seeded(case, shape, density)

        def entries(*size):
            return case.random(rng, size) * (rng.random(size) < density)

        self.pivots = np.sort(rng.choice(columns, rank, replace=False))
        basis = entries(rank, columns) * (np.arange(columns) > self.pivots[:, None])
        basis[:, self.pivots] = np.eye(rank, dtype=case.dtype)
        self.reduced = np.pad(basis, [(0, rows - rank), (0, 0)])

        diagonal = case.random(rng, rank, low=1)
        lower = np.tril(entries(rows, rank), -1) + np.eye(rows, rank, dtype=case.dtype)
        upper = np.triu(entries(rank, rank), 1) + np.diag(diagonal)
        order = rng.permutation(rows)
        self.matrix = case.core.matmul(case.core.matmul(lower, upper), basis)[order]
        factors = [sign(case, order), *diagonal.tolist()]
        self.determinant = case.reference.product(factors) if rank == rows else 0
        # L is triangular, so no combination of its columns is 0 above the last row and not in it.
        self.unreachable = (order == rows - 1).astype(case.dtype)[:, None]


def check_known(case, shape, density):
    rows, columns, rank = shape
    core, known, note = case.core, Known(case, shape, density), (shape, density)
    a = known.matrix.copy()
    assert core.rank(a) == rank, note
    assert_same(core.row_reduce(a, columns), known.reduced, note)
    check_plu(case, a, known.pivots, note)
    check_null_space(case, a, rank, note)
    for count in (1, 37):
        x = np.zeros((columns, count), case.dtype)
        x[known.pivots] = case.random(seeded(shape), (rank, count))
        b = core.matmul(a, x)
        assert_same(core.solve(a, b), x, note)
        if rank < rows:
            with pytest.raises(LinAlgError):
                core.solve(a, np.hstack([b[:, 1:], known.unreachable]))
    if rows == columns:
        assert core.determinant(a).item() == known.determinant, note
        if rank == rows:
            assert_same(core.matmul(a, core.inverse(a)), np.eye(rows, dtype=case.dtype), note)
        else:
            with pytest.raises(LinAlgError):
                core.inverse(a)
    assert_same(a, known.matrix, "the input changed")


def check_plu(case, a, pivots, note):
    order, lower, upper = case.core.plu(a)
    rank = len(pivots)
    assert_same(np.triu(lower), np.eye(len(a), dtype=case.dtype), note)
    assert_same(leading_columns(upper[:rank]), pivots, note)
    assert not upper[rank:].any(), note
    assert_same(case.core.matmul(lower, upper), a[order], note)
    # Column t of L is non-zero in the rows that were candidates at step t: replay the swaps.
    candidates = lower[np.argsort(order)] != 0
    replayed = np.arange(len(a))
    for step in range(rank):
        first = step + candidates[replayed[step:], step].argmax()
        replayed[step], replayed[first] = replayed[first], replayed[step]
    assert_same(order, replayed, note)


def check_null_space(case, a, rank, note):
    basis = case.core.null_space(a)
    assert basis.shape == (a.shape[1] - rank, a.shape[1]), note
    assert not case.core.matmul(a, basis.T).any(), note
    leading = leading_columns(basis)
    assert (np.diff(leading) > 0).all(), note
    assert_same(basis[:, leading], np.eye(len(basis), dtype=case.dtype), note)


@every_size_of_field
def test_sizes_around_each_panel(case):
    for shape in SMALL_PANEL_SHAPES:
        check_known(case, shape, density=1)


@pytest.mark.parametrize("case", [BINARY_CASES[0], *PRIME_CASES], ids=repr)
def test_tiny_shapes_of_any_rank(case):
    for shape in [(2, 2, 1), (4, 4, 4), (5, 16, 3), (16, 5, 4), (5, 17, 5), (6, 6, 6), (8, 8, 8)]:
        for density in (0.4, 1):
            check_known(case, shape, density)


@pytest.mark.parametrize("case", PRIME_CASES, ids=repr)
def test_tiny_matrices_give_other_columns_the_same_operations_as_larger_ones(case):
    """Rows without a pivot show the scale of those operations."""
    a = np.hstack([Known(case, (6, 5, 3), 0.6).matrix, case.random(seeded(case), (6, 20))])
    assert_same(case.core.row_reduce(a[:, :9], 5), case.core.row_reduce(a, 5)[:, :9])


@typical_fields
def test_sparse_and_permutation_matrices(case):
    for shape, density in itertools.product([(67, 67, 67), (70, 90, 41)], (0, 0.03)):
        check_known(case, shape, density)


@typical_fields
def test_several_levels_of_recursion(case):
    for shape in PANEL_SHAPES:
        check_known(case, shape, density=1)
    if not case.is_costly:
        for shape in LARGE_SHAPES:
            check_known(case, shape, density=1)
        check_known(case, (200, 210, 150), density=0.01)


@pytest.mark.parametrize("case", PRIME_CASES, ids=repr)
def test_factors_of_extreme_entries_come_back(case):
    """They make the largest sums, and remainders near p / 2, where rounding picks the sign."""
    rng, largest = seeded(case), case.order - 1
    for n, values in itertools.product((20, 64, 128, 129), ([largest], case.extremes()[1:])):
        lower, upper = rng.choice(case.array(values), (2, n, n))
        lower = np.tril(lower, -1) + np.eye(n, dtype=case.dtype)
        upper = np.triu(upper)
        a = case.core.matmul(lower, upper)
        for found, expected in zip(case.core.plu(a), (np.arange(n), lower, upper), strict=True):
            assert_same(found, expected, n)
        x = np.full((n - 1, 1), largest, case.dtype)
        assert_same(case.core.solve(upper[1:, 1:], case.core.matmul(upper[1:, 1:], x)), x, n)


@typical_fields
def test_very_tall_and_wide_matrices_with_any_corner(case):
    """A corner of full rank settles these, and any other must not."""
    core, long = case.core, 600
    full = Known(case, (5, 5, 5), density=1).matrix
    for start in (0, 3, 70, long - 5):
        tall = np.zeros((long, 5), case.dtype)
        tall[start : start + 5] = full
        tall[start + 5 :] = case.random(seeded(start), (long - start - 5, 5))
        assert core.rank(tall) == core.rank(tall.T) == 5
        assert_same(core.row_reduce(tall, 5), np.eye(long, 5, dtype=case.dtype), start)
        x = np.zeros((long, 2), case.dtype)
        x[start : start + 5] = case.random(seeded(start), (5, 2))
        assert_same(core.solve(tall.T, core.matmul(tall.T, x)), x, start)
    check_known(case, (long, 5, 4), density=1)


@pytest.mark.parametrize("shape", [(800, 800, 800), (790, 1100, 450), (780, 1400, 780)], ids=str)
def test_threads_that_look_ahead(shape, threads):
    case = PRIME_CASES[1]
    core, known = case.core, Known(case, shape, density=1)
    x = np.zeros((shape[1], 300), case.dtype)
    x[known.pivots] = case.random(seeded(shape), (shape[2], 300))
    threads(2)
    assert_same(core.row_reduce(known.matrix, shape[1]), known.reduced)
    assert_same(core.solve(known.matrix, core.matmul(known.matrix, x)), x)
    if shape[0] == shape[1]:
        assert core.determinant(known.matrix).item() == known.determinant


def test_three_threads_that_look_ahead_beside_other_columns(threads):
    """Those start in the middle of a vector, and have more blocks than there are threads."""
    case = next(case for case in BINARY_CASES if case.order == 256)
    known = Known(case, (1160, 1700, 700), density=1)
    threads(3)
    partial = case.core.row_reduce(known.matrix, 1171)
    assert_same(partial[:, :1171], known.reduced[:, :1171])
    assert_same(case.core.row_reduce(partial, 1700), known.reduced)


def test_threads_factor_bits_whose_words_also_hold_multipliers(threads):
    """Columns without a pivot make the multipliers move, within words and across them."""
    case = BINARY_CASES[0]
    known = Known(case, (2300, 2100, 2000), density=1)
    threads(3)
    check_plu(case, known.matrix, known.pivots, case)


@pytest.mark.skipif(sys.platform != "linux", reason="sets the C library's default stack size")
def test_one_thread_finishes_when_no_other_can_start(threads):
    case = next(case for case in BINARY_CASES if case.order == 256)
    known = Known(case, (1160, 1200, 700), density=1)
    libc = ctypes.CDLL(None)
    usual, unmappable = (ctypes.c_uint64 * 16)(), (ctypes.c_uint64 * 16)()
    libc.pthread_getattr_default_np(usual)
    libc.pthread_attr_init(unmappable)
    libc.pthread_attr_setstacksize(unmappable, ctypes.c_size_t(2**60))
    threads(3)
    assert libc.pthread_setattr_default_np(unmappable) == 0
    try:
        reduced = case.core.row_reduce(known.matrix, 1200)
    finally:
        libc.pthread_setattr_default_np(usual)
    assert_same(reduced, known.reduced)


def test_slices_that_must_be_cut_to_fit_the_work_space(threads):
    case = next(case for case in BINARY_CASES if case.order == 256)
    known = Known(case, (1700, 2100, 1090), density=1)
    for count in (1, 2):
        threads(count)
        assert_same(case.core.row_reduce(known.matrix, 2100), known.reduced, count)


@typical_fields
def test_updates_that_use_strassen(case, strassen_cutoff):
    strassen_cutoff(32)
    check_known(case, (75, 75, 75) if case.is_costly else (141, 141, 141), density=1)


@every_size_of_field
def test_duplicated_and_zero_columns(case):
    """Whole panels have no pivot, and others have one in every second column."""
    a = Known(case, (40, 40, 40), density=1).matrix
    identity = np.eye(40, dtype=case.dtype)

    def spread(matrix):
        zeros = np.zeros((40, 70), case.dtype)
        return np.hstack([zeros, np.repeat(matrix[:, :20], 2, axis=1), zeros, matrix])

    assert_same(case.core.row_reduce(spread(a), 220), spread(identity))


@typical_fields
def test_pivots_stay_in_the_first_columns(case):
    core = case.core
    for shape, limit in [((9, 20, 9), 0), ((9, 20, 9), 5), ((70, 150, 60), 67), ((70, 90, 70), 89)]:
        known = Known(case, shape, density=1)
        partial = core.row_reduce(known.matrix, limit)
        assert_same(partial[:, :limit], known.reduced[:, :limit], (shape, limit))
        assert_same(core.row_reduce(partial, shape[1]), known.reduced, (shape, limit))
        if limit == 0:
            assert_same(partial, known.matrix)


@typical_fields
def test_every_layout(case):
    core, known = case.core, Known(case, (35, 35, 35), density=1)
    identity = np.eye(35, dtype=case.dtype)
    inverse = core.inverse(known.matrix)
    for layout, a in layouts(known.matrix).items():
        assert core.rank(a) == 35, layout
        assert core.determinant(a).item() == known.determinant, layout
        assert_same(core.row_reduce(a, 35), identity, layout)
        assert_same(core.inverse(a), inverse, layout)
        assert_same(core.solve(a, a), identity, layout)
        check_plu(case, a, known.pivots, layout)
        check_null_space(case, a[:20], 20, layout)


@typical_fields
def test_a_stack_gives_each_matrix_its_own_answer(case):
    core = case.core
    full = [Known(case, (9, 9, 9), density) for density in (0, 0.3, 0.6, 1)]
    mixed = [*full[:2], Known(case, (9, 9, 4), 1), Known(case, (9, 9, 8), 1)]

    def stack(values):
        values = case.array(values)
        return values.reshape(2, 2, *values.shape[1:])

    a = stack([known.matrix for known in mixed])
    assert core.rank(a).tolist() == [[9, 9], [4, 8]]
    assert_same(core.determinant(a), stack([known.determinant for known in mixed]))
    assert_same(core.row_reduce(a, 9), stack([known.reduced for known in mixed]))
    order, lower, upper = core.plu(a)
    assert_same(core.matmul(lower, upper), np.take_along_axis(a, order[..., None], axis=-2))
    with pytest.raises(LinAlgError):
        core.inverse(a)

    a = stack([known.matrix for known in full])
    identities = np.broadcast_to(np.eye(9, dtype=case.dtype), a.shape)
    assert_same(core.matmul(a, core.inverse(a)), identities)
    assert_same(core.solve(a, identities), core.inverse(a))
    assert core.inverse(a[:0]).shape == (0, 2, 9, 9)


@typical_fields
def test_empty_and_zero_matrices(case):
    core = case.core
    for rows, columns in [(0, 0), (0, 3), (3, 0), (70, 75)]:
        a = np.zeros((rows, columns), case.dtype)
        assert core.rank(a) == 0
        assert_same(core.row_reduce(a, columns), a)
        assert_same(core.null_space(a), np.eye(columns, dtype=case.dtype))
        assert_same(core.solve(a, a), np.zeros((columns, columns), case.dtype))
        assert_same(core.solve(a, a[:, :0]), np.zeros((columns, 0), case.dtype))
        order, lower, upper = core.plu(a)
        assert order.tolist() == list(range(rows))
        assert_same(lower, np.eye(rows, dtype=case.dtype))
        assert_same(upper, a)
        if rows:
            with pytest.raises(LinAlgError):
                core.solve(a, np.ones((rows, 1), case.dtype))
    empty = np.zeros((0, 0), case.dtype)
    assert core.determinant(empty).item() == 1
    assert_same(core.inverse(empty), empty)


@typical_fields
def test_operands_that_do_not_fit_are_refused(case):
    core, a = case.core, np.ones((2, 3), case.dtype)
    with pytest.raises(TypeError):
        core.rank(a.astype(np.int64))
    for call in (
        lambda: core.inverse(a),
        lambda: core.determinant(a),
        lambda: core.solve(a, a.T),
        lambda: core.row_reduce(a, 4),
        lambda: core.rank(a[0]),
    ):
        with pytest.raises(ValueError, match=r"."):
            call()
