"""`BitMatrix` and `RowSpace`, as a user meets them."""

import copy
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import LinAlgError

from fewbits.gf2 import BitMatrix, RowSpace, hstack, kron, vstack
from reference import gf2
from reference.linalg import NoSolutionError

sides = st.integers(0, 10) | st.sampled_from([63, 64, 65, 130])


@st.composite
def bit_arrays(draw, rows=sides, columns=sides):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    density = draw(st.sampled_from([0.5, 0.05, 0.95]))
    return (rng.random((draw(rows), draw(columns))) < density).astype(np.uint8)


def assert_holds(matrix, bits):
    """`==` compares whole words, so this also sees a stray bit past the last column."""
    assert type(matrix) is BitMatrix
    np.testing.assert_array_equal(matrix.to_numpy(), np.asarray(bits, np.uint8), strict=True)
    assert matrix == BitMatrix(bits)


def assert_vector(vector, bits):
    assert type(vector) is np.ndarray
    np.testing.assert_array_equal(vector, np.asarray(bits, np.uint8), strict=True)


def as_rows(matrix):
    return gf2.pack(matrix.to_numpy())


class TestArithmetic:
    @given(st.data(), bit_arrays())
    def test_products(self, data, a):
        b = data.draw(bit_arrays(rows=st.just(a.shape[1])))
        expected = a.astype(int) @ b % 2
        for product in (BitMatrix(a) @ BitMatrix(b), BitMatrix(a) @ b, a @ BitMatrix(b)):
            assert_holds(product, expected)
        if expected.size:
            assert_vector(BitMatrix(a) @ b[:, 0], expected[:, 0])
            assert_vector(a[0] @ BitMatrix(b), expected[0])
            assert_vector(a[0].tolist() @ BitMatrix(b), expected[0])

    def test_a_vector_of_256_bits_times_a_matrix_gives_a_byte(self):
        rng = np.random.default_rng(0)
        vector, matrix = rng.integers(2, size=256), rng.integers(2, size=(256, 8))
        assert_vector(vector @ BitMatrix(matrix), vector @ matrix % 2)

    def test_a_large_matrix_times_a_vector(self):
        a, x = BitMatrix.random((3000, 3001), rng=0), BitMatrix.random((3001, 1), rng=1)
        assert_vector(a @ x[:, 0], (a @ x)[:, 0])

    @given(bit_arrays())
    def test_sums_and_transposes(self, a):
        b = a[::-1, ::-1]
        left, right = BitMatrix(a), BitMatrix(b)
        for total in (left + right, left - right, left ^ right, left + b, a + right, a - right):
            assert_holds(total, a ^ b)
        assert_holds(-left, a)
        assert_holds(left.T, a.T)
        assert left.count_nonzero() == a.sum()

    def test_in_place_operators_leave_the_old_matrix(self):
        a = alias = BitMatrix([[1, 1], [0, 1]])
        a @= a
        a += alias
        assert_holds(a, [[0, 1], [0, 0]])
        assert_holds(alias, [[1, 1], [0, 1]])

    @pytest.mark.parametrize(
        "call",
        [
            lambda a: a @ a,
            lambda a: a @ [1, 0],
            lambda a: [1, 0, 1] @ a,
            lambda a: a + a.T,
            lambda a: a + np.ones(3),
            lambda a: a + 1,
            lambda a: a.solve([1, 0, 1]),
            lambda a: a.solve(a.T),
            lambda a: a @ np.ones((3, 3, 3)),
        ],
    )
    def test_shapes_must_fit(self, call):
        with pytest.raises(ValueError, match=r"got.*\("):
            call(BitMatrix.zeros((2, 3)))

    @pytest.mark.parametrize("function", [np.linalg.matrix_rank, np.linalg.inv, np.sum, np.sqrt])
    def test_numpy_does_no_integer_arithmetic(self, function):
        with pytest.raises(TypeError):
            function(BitMatrix.identity(2))


class TestElimination:
    @given(bit_arrays())
    def test_matches_the_reference(self, bits):
        a, rows = BitMatrix(bits), gf2.pack(bits)
        assert a.rank() == gf2.rank(rows)
        assert a.pivots().tolist() == gf2.pivots(rows)
        assert a.row_reduce().shape == bits.shape
        assert as_rows(a.row_reduce()) == gf2.row_reduce(rows)
        assert a.null_space().shape == (bits.shape[1] - a.rank(), bits.shape[1])
        assert as_rows(a.null_space()) == gf2.null_space(rows, bits.shape[1])
        assert_holds(a, bits)

    @given(st.data(), bit_arrays())
    def test_solve_matches_the_reference(self, data, bits):
        b = data.draw(bit_arrays(rows=st.just(len(bits)), columns=st.integers(1, 3)))
        try:
            expected = gf2.solve(gf2.pack(bits), bits.shape[1], gf2.pack(b))
        except NoSolutionError:
            with pytest.raises(LinAlgError):
                BitMatrix(bits).solve(b)
        else:
            assert as_rows(BitMatrix(bits).solve(b)) == expected
            assert_vector(BitMatrix(bits).solve(b[:, 0]), [row & 1 for row in expected])

    def test_a_tall_system_is_solved_if_it_is_consistent(self):
        a = BitMatrix([[1], [0]])
        assert_vector(a.solve([1, 0]), [1])
        with pytest.raises(LinAlgError):
            a.solve([1, 1])

    def test_168_of_the_3_by_3_matrices_are_invertible(self):
        invertible = 0
        for bits in itertools.product((0, 1), repeat=9):
            a = BitMatrix(np.reshape(bits, (3, 3)))
            try:
                assert a @ a.inv() == BitMatrix.identity(3)
                invertible += 1
            except LinAlgError:
                assert a.rank() < 3
        assert invertible == 168

    def test_a_rectangle_has_no_inverse(self):
        with pytest.raises(LinAlgError, match=r"square.*\(2, 3\)"):
            BitMatrix.zeros((2, 3)).inv()

    def test_the_toric_code_stores_two_qubits(self):
        identity = BitMatrix.identity(9)
        ring = identity + identity[np.roll(np.arange(9), 1)]
        x_checks = hstack([kron(ring, identity), kron(identity, ring.T)])
        z_checks = hstack([kron(identity, ring), kron(ring.T, identity)])
        assert (x_checks @ z_checks.T).count_nonzero() == 0
        space = RowSpace(162)
        space.extend(z_checks)
        assert len(space.extend(x_checks.null_space())) == 2


class TestIndexing:
    BITS = np.random.default_rng(0).integers(2, size=(70, 131), dtype=np.uint8)

    def check(self, key, bits=BITS):
        result, expected = BitMatrix(bits)[key], bits[key]
        if expected.ndim == 2:
            assert_holds(result, expected)
        elif expected.ndim == 1:
            assert_vector(result, expected)
        else:
            assert (type(result), result) == (int, expected)

    @staticmethod
    def indices(size):
        positions = st.integers(-size, size - 1)
        masks = bit_arrays(st.just(1), st.just(size)).map(lambda bits: bits[0] == 1)
        return positions | st.slices(size) | st.lists(positions, max_size=70) | masks

    @given(indices(70), st.integers(-131, 130) | st.slices(131))
    def test_rows_as_in_numpy(self, rows, columns):
        self.check(rows)
        self.check((rows, columns))

    @given(st.integers(-70, 69) | st.slices(70), indices(131))
    def test_columns_as_in_numpy(self, rows, columns):
        self.check((rows, columns))

    @pytest.mark.parametrize(
        "key",
        [
            (),
            ...,
            (..., 3),
            (3, ...),
            ([1, 2, 69], [130, 0, 64]),
            np.ix_([5, 1, 1], [130, 0]),
            np.ix_([5], [7]),
            (np.int8(-1), np.uint64(130)),
            (slice(None), np.array([-128, 127], np.int8)),
            np.array([1, 0], np.uint8),
            np.array(3),
            range(3, 9),
            [True, False] * 35,
        ],
        ids=lambda key: type(key).__name__,
    )
    def test_other_keys_as_in_numpy(self, key):
        self.check(key)

    def test_slices_of_empty_matrices(self):
        for shape in [(0, 0), (0, 5), (5, 0)]:
            self.check((slice(None, None, -1), slice(1, None)), np.zeros(shape, np.uint8))

    @pytest.mark.parametrize(
        "key",
        [70, -71, (0, 131), [0, 70], (..., [-132]), [2**70], [True], (0, 0, 0), [[0], [1]]],
        ids=str,
    )
    def test_a_key_out_of_range(self, key):
        with pytest.raises(IndexError):
            BitMatrix(self.BITS)[key]

    @pytest.mark.parametrize("key", [0.5, [0.5], "a", None, True], ids=str)
    def test_a_key_that_is_no_position(self, key):
        with pytest.raises((TypeError, ValueError), match="row index"):
            BitMatrix(self.BITS)[key]

    def test_iteration_gives_rows(self):
        a = BitMatrix(self.BITS)
        assert len(a) == 70
        for row, expected in zip(a, self.BITS, strict=True):
            assert_vector(row, expected)

    def test_entries_cannot_be_set(self):
        with pytest.raises(TypeError):
            BitMatrix(self.BITS)[0, 0] = 1


class TestBlocks:
    @given(st.data(), bit_arrays())
    def test_stacks(self, data, a):
        others = data.draw(st.lists(bit_arrays(rows=st.just(len(a))), max_size=3))
        expected = np.hstack([a, *others])
        assert_holds(hstack([BitMatrix(a), *others]), expected)
        assert_holds(vstack(BitMatrix(block.T) for block in [a, *others]), expected.T)

    def test_vectors_stack_as_rows(self):
        assert_holds(vstack([[1, 0], BitMatrix.identity(2)]), [[1, 0], [1, 0], [0, 1]])

    @given(bit_arrays(rows=st.integers(0, 3)), bit_arrays(rows=st.integers(0, 4)))
    def test_kron(self, a, b):
        assert_holds(kron(BitMatrix(a), b), np.kron(a, b))

    @pytest.mark.parametrize("stack", [vstack, hstack])
    def test_blocks_must_fit(self, stack):
        with pytest.raises(ValueError, match="got 2 and 3"):
            stack([BitMatrix.identity(2), BitMatrix.identity(3)])
        with pytest.raises(ValueError, match="at least one"):
            stack([])


class TestObject:
    @pytest.mark.parametrize("n", [0, 1, 64, 131])
    def test_identity_and_zeros(self, n):
        assert_holds(BitMatrix.identity(n), np.eye(n))
        assert_holds(BitMatrix.zeros((3, n)), np.zeros((3, n)))

    def test_random_is_fair_and_repeatable(self):
        a = BitMatrix.random((2000, 70), rng=1)
        assert_holds(a, BitMatrix.random((2000, 70), rng=np.random.default_rng(1)).to_numpy())
        assert a != BitMatrix.random((2000, 70), rng=2)
        assert np.abs(a.to_numpy().mean(axis=0) - 0.5).max() < 0.05

    @pytest.mark.parametrize("shape", [(0, 5), (5, 0), (256, 70), (257, 70)], ids=str)
    def test_random_without_a_seed(self, shape):
        """A column of fair bits this long is constant once in 2^255."""
        a = BitMatrix.random(shape)
        bits = a.to_numpy()
        assert bits.shape == shape
        assert a == BitMatrix(bits)
        if bits.size:
            assert (bits.min(axis=0) < bits.max(axis=0)).all()
            assert a != BitMatrix.random(shape)

    def test_equality_and_hash_follow_shape_and_entries(self):
        a = BitMatrix([[1, 0]])
        assert a == [[1, 0]]
        assert (np.array([[1, 0]]) == a) is True
        for other in (BitMatrix([[1, 0, 0]]), BitMatrix([[1, 1]]), [1, 0], [[3, 0]], "a", None):
            assert a != other
        assert len({a, a.T.T, a.T}) == 2
        with pytest.raises(ValueError, match="ambiguous"):
            bool(a)

    def test_conversion_to_an_array(self):
        a = BitMatrix([[1, 0]])
        assert np.asarray(a, float).tolist() == [[1.0, 0.0]]
        assert np.array_equal(a, [[1, 0]])
        with pytest.raises(ValueError, match="copy"):
            np.asarray(a, copy=False)

    def test_repr(self):
        assert repr(BitMatrix.identity(2)) == "BitMatrix([[1, 0],\n           [0, 1]])"
        assert repr(BitMatrix.zeros((0, 2))) == "BitMatrix.zeros((0, 2))"
        assert repr(BitMatrix.identity(99)) == "<BitMatrix of shape (99, 99) with 99 ones>"

    @given(bit_arrays())
    def test_pickles(self, bits):
        assert_holds(pickle.loads(pickle.dumps(BitMatrix(bits))), bits)

    def test_a_pickle_holds_no_padding(self):
        assert len(pickle.dumps(BitMatrix.zeros((1000, 8)))) < 1100

    def test_stored_pickles_open_and_newer_ones_are_refused(self):
        stored = b"\x80\x03cfewbits.gf2\nBitMatrix\n)\x81(K%cK\x02K\x03C\x02\x05\x06tb."
        assert_holds(pickle.loads(stored % 1), [[1, 0, 1], [0, 1, 1]])
        with pytest.raises(ValueError, match="format 2"):
            pickle.loads(stored % 2)

    @pytest.mark.parametrize(
        "call",
        [
            lambda: BitMatrix.zeros((10**7, 10**7)),
            lambda: BitMatrix.zeros((10**17, 0)),
            lambda: BitMatrix.identity(10**7),
            lambda: BitMatrix.random((10**7, 10**7)),
            lambda: BitMatrix(np.broadcast_to(1.0, (10**7, 10**7))),
            lambda: BitMatrix.zeros((10**6, 1)) @ BitMatrix.zeros((1, 10**6)),
            lambda: BitMatrix.zeros((1, 10**6)).null_space(),
            lambda: BitMatrix.zeros((1, 10**6)).solve(BitMatrix.zeros((1, 10**6))),
            lambda: BitMatrix.zeros((1, 10**6))[np.zeros(10**6, int)],
            lambda: kron(BitMatrix.identity(1000), BitMatrix.identity(1000)),
            lambda: RowSpace(10**30),
        ],
    )
    def test_a_huge_result_is_refused(self, call):
        with pytest.raises(ValueError, match="limit is 64 GiB"):
            call()


class TestRowSpace:
    @given(bit_arrays())
    def test_matches_the_reference(self, bits):
        space, expected, grew = RowSpace(bits.shape[1]), gf2.RowSpace(), []
        for i, (row, number) in enumerate(zip(bits, gf2.pack(bits), strict=True)):
            assert (row in space) == (number in expected)
            assert space.add(row) is expected.add(number)
            assert row in space
            grew += [i] * (space.rank - len(grew))
        assert as_rows(space.basis()) == expected.basis()
        at_once = RowSpace(bits.shape[1])
        assert at_once.extend(bits).tolist() == grew
        assert at_once.basis() == space.basis()

    def test_rows_come_in_any_form(self):
        space, identity = RowSpace(4), BitMatrix.identity(4)
        for row in ([True, False, False, False], identity[1], identity[2:3], [[0.0, 0, 0, 1]]):
            assert space.add(row)
        assert space.extend([]).tolist() == []
        assert repr(space) == "<RowSpace of rank 4 in 4 columns>"

    def test_bad_rows_leave_the_space_as_it_was(self):
        space = RowSpace(3)
        for row in ([1, 0], [1, 0, 2], [1, 0, 0.5], np.eye(3), 1):
            with pytest.raises(ValueError, match="row must"):
                space.add(row)
        for rows in ([[1, 0]], [[1, 0, 0], [1, 0, 2]], [1, 0, 0]):
            with pytest.raises(ValueError, match="rows must"):
                space.extend(rows)
        assert space.rank == 0

    @pytest.mark.parametrize(
        "clone", [RowSpace.copy, copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
    )
    def test_copies_and_bases_do_not_grow_with_the_original(self, clone):
        space = RowSpace(3)
        space.add([1, 1, 0])
        other, basis = clone(space), space.basis()
        space.add([0, 1, 0])
        assert other.basis() == basis == [[1, 1, 0]]
        assert other.add([0, 1, 0])

    def test_threads_share_a_space(self):
        a = BitMatrix.random((2400, 1500), rng=0)
        space = RowSpace(1500)

        def grow(top):
            singles = sum(space.add(row) for row in a[top : top + 50])
            return singles + len(space.extend(a[top + 50 : top + 300]))

        with ThreadPoolExecutor(8) as pool:
            assert sum(pool.map(grow, range(0, 2400, 300))) == 1500
        assert space.basis() == BitMatrix.identity(1500)
