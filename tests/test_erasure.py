"""`ReedSolomon`, as a user meets it."""

import array
import itertools
import mmap
import pickle
import sys
import tracemalloc
import types
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewbits.erasure import ReedSolomon
from kernels.cases import layouts
from reference import erasure

# From ISA-L 2.32: gf_gen_cauchy1_matrix, then ec_encode_data on the shards of `isal_input`.
ISAL_PARITY = {
    (3, 2): ["ac454a25017bc4af", "794460a18ebde2f2"],
    (10, 4): ["6cd432f91b27a43b", "b767193387eb905b", "c11d939f9ae4fd76", "486a8ae1449a60f7"],
    (253, 3): ["7b37652673f2cafb", "ddc96d9aed61c905", "c6e4d3547c460951"],
}


def isal_input(data):
    return [bytes((37 * i + 11 * j * j + i * j + 1) % 256 for j in range(8)) for i in range(data)]


def random_shards(count, length, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, length), dtype=np.uint8)


def as_bytes(rows):
    assert (type(rows), rows.dtype, rows.ndim) == (np.ndarray, np.uint8, 2)
    return [row.tobytes() for row in rows]


CODE = ReedSolomon(data=4, parity=3)
DATA = random_shards(4, 70)
SHARDS = as_bytes(DATA) + erasure.encode(as_bytes(DATA), 3)
SURVIVORS = {i: SHARDS[i] for i in (6, 1, 4, 3)}


class TestFormat:
    @pytest.mark.parametrize(("data", "parity"), ISAL_PARITY)
    def test_parity_equals_that_of_isal(self, tier, data, parity):
        expected = [bytes.fromhex(row) for row in ISAL_PARITY[data, parity]]
        assert as_bytes(ReedSolomon(data, parity).encode(isal_input(data))) == expected
        assert erasure.encode(isal_input(data), parity) == expected

    @pytest.mark.parametrize(
        ("data", "parity", "symbol_size"),
        [(1, 0, 1), (1, 255, 1), (255, 1, 1), (255, 2, 2), (2, 255, 2), (300, 5, 2)],
    )
    def test_symbols_widen_above_256_shards(self, data, parity, symbol_size):
        code, shards = ReedSolomon(data, parity), random_shards(data, 6)
        assert code.symbol_size == symbol_size
        assert as_bytes(code.encode(shards)) == erasure.encode(as_bytes(shards), parity)

    def test_wide_symbols_are_little_endian(self):
        # Shard 2 of one data shard is that shard divided by x, and x^-1 is 0x1002d >> 1.
        assert ReedSolomon(1, 256).encode([b"\x01\x00"])[1].tobytes() == b"\x16\x80"


class TestRepair:
    def test_every_choice_of_survivors(self):
        for count in range(4, 8):
            for kept in itertools.combinations(range(7), count):
                given_shards = {i: SHARDS[i] for i in reversed(kept)}
                assert as_bytes(CODE.reconstruct(given_shards)) == SHARDS[:4]
                assert as_bytes(CODE.reconstruct(given_shards, range(7))) == SHARDS

    @given(st.data(), st.integers(1, 12), st.integers(0, 9) | st.just(300), st.integers(0, 5))
    def test_any_bytes_rebuild_as_in_the_reference(self, choices, data, parity, pairs):
        indices = st.integers(0, data + parity - 1)
        shard = st.binary(min_size=2 * pairs, max_size=2 * pairs)
        known = choices.draw(st.permutations(range(data + parity)))[:data]
        shards = {index: choices.draw(shard) for index in known}
        wanted = choices.draw(st.lists(indices, max_size=6))
        rebuilt = ReedSolomon(data, parity).reconstruct(shards, wanted)
        assert as_bytes(rebuilt) == erasure.reconstruct(data, parity, shards, wanted)

    @pytest.mark.parametrize(
        ("data", "parity"), [(65533, 3), (3, 65533), (700, 600), (32768, 32768)]
    )
    def test_the_largest_codes(self, data, parity):
        code, shards = ReedSolomon(data, parity), random_shards(data, 4)
        stripe = np.vstack([shards, code.encode(shards)])
        survivors = {i: stripe[i] for i in range(parity, data + parity)}
        assert np.array_equal(code.reconstruct(survivors), shards)

    def test_spare_parity_is_not_read(self):
        shards = {6: bytes(70), **dict(enumerate(SHARDS[:6]))}
        del shards[2]
        assert as_bytes(CODE.reconstruct(shards)) == SHARDS[:4]

    def test_indices_come_in_any_form(self):
        shards = types.MappingProxyType({np.uint8(i): s for i, s in SURVIVORS.items()})
        for wanted in ([5, 0], (5.0, 0.0), np.array([5, 0], ">u2"), iter([5, 0]), range(5, -1, -5)):
            assert as_bytes(CODE.reconstruct(shards, wanted)) == [SHARDS[5], SHARDS[0]]


@cache
def few_symbols(data, parity):
    """A codeword by the reference, of three symbols a shard."""
    size = ReedSolomon(data, parity).symbol_size
    shards = as_bytes(random_shards(data, 3 * size))
    joined = b"".join(shards + erasure.encode(shards, parity))
    return np.frombuffer(joined, f"u{size}").reshape(-1, 3)


@pytest.mark.parametrize("symbols", [1, 97, 333, 9001])
@pytest.mark.parametrize(("data", "parity"), [(20, 10), (16, 240), (100, 80), (249, 7), (37, 230)])
class TestManyShards:
    """These go by Fourier transforms, unless their shards are very short."""

    @pytest.fixture
    def stripe(self, data, parity, symbols, tier):
        columns = np.random.default_rng(0).integers(3, size=symbols)
        return few_symbols(data, parity).take(columns, 1).view(np.uint8)

    def test_encoding(self, data, parity, stripe):
        assert np.array_equal(ReedSolomon(data, parity).encode(stripe[:data]), stripe[data:])

    def test_repair(self, data, parity, stripe):
        code, rng = ReedSolomon(data, parity), np.random.default_rng(0)
        total = data + parity
        for kept in (range(parity, total), rng.permutation(total)[:data]):
            wanted = rng.integers(total, size=2 * total)
            assert np.array_equal(
                code.reconstruct({i: stripe[i] for i in kept}, wanted), stripe[wanted]
            )


FORMS = {
    **layouts(DATA),
    **{dtype: DATA.astype(dtype) for dtype in ("i2", ">u4", "i8", "f4", "O")},
    "lists": DATA.tolist(),
    "bytes": tuple(SHARDS[:4]),
    "bytearrays": [bytearray(row) for row in DATA],
    "memoryviews": [memoryview(shard) for shard in SHARDS[:4]],
    "memoryviews of characters": [memoryview(shard).cast("c") for shard in SHARDS[:4]],
    "spaced memoryviews": [memoryview(row.repeat(2).tobytes())[::2] for row in DATA],
    "arrays": [array.array("B", shard) for shard in SHARDS[:4]],
    "strided rows": list(np.asfortranarray(DATA)),
    "object array of bytes": np.array(SHARDS[:4], object),
    "mixed": [SHARDS[0], DATA[1], DATA[2].tolist(), DATA[3].astype(int)],
    "nothing masked": np.ma.array(DATA, mask=False),
}


class TestInput:
    @pytest.mark.parametrize("form", FORMS)
    def test_every_form_gives_the_same_shards(self, form):
        assert as_bytes(CODE.encode(FORMS[form])) == SHARDS[4:]
        assert as_bytes(CODE.encode(iter(FORMS[form]))) == SHARDS[4:]
        assert as_bytes(CODE.reconstruct(dict(enumerate(FORMS[form])), [6])) == SHARDS[6:]

    def test_memory_maps(self, tmp_path):
        DATA.tofile(tmp_path / "data")
        out = np.memmap(tmp_path / "parity", mode="w+", shape=(3, 70))
        assert CODE.encode(np.memmap(tmp_path / "data", mode="r", shape=(4, 70)), out) is out
        out.flush()
        assert (tmp_path / "parity").read_bytes() == b"".join(SHARDS[4:])
        with mmap.mmap(-1, 70) as mapped:
            mapped.write(SHARDS[0])
            assert as_bytes(CODE.encode([mapped, *SHARDS[1:4]])) == SHARDS[4:]

    def test_shards_are_let_go_whether_or_not_the_call_succeeds(self):
        shards = [bytearray(DATA[0]), DATA[1].tobytes(), DATA[2], memoryview(SHARDS[3])]
        counts = list(map(sys.getrefcount, shards))
        CODE.encode(shards)
        CODE.reconstruct(dict(enumerate(shards)), [5])
        with pytest.raises(ValueError, match="at most 6"):
            CODE.reconstruct(dict(enumerate(shards)), [7])
        assert list(map(sys.getrefcount, shards)) == counts
        shards[0].clear()
        shards[3].release()

    def test_two_keys_for_one_index_are_refused(self):
        class Twice(dict):
            def __iter__(self):
                return iter([1, 1, 2, 3])

        with pytest.raises(ValueError, match="distinct"):
            CODE.reconstruct(Twice(SURVIVORS))

    def test_one_shard_repeated_by_broadcasting(self):
        expected = erasure.encode(SHARDS[:1] * 4, 3)
        assert as_bytes(CODE.encode(np.broadcast_to(DATA[0], DATA.shape))) == expected

    @pytest.mark.parametrize(
        "form",
        [
            lambda a: a[::-1, 1:],
            lambda a: memoryview(a[:, 1:].copy()),
            lambda a: [bytes(a[0, 1:]), bytearray(a[1, 1:]), memoryview(a[2, 1:]), a[3, 1:]],
        ],
    )
    def test_contiguous_bytes_are_not_copied(self, form):
        length = 1 << 18
        shards, out = form(random_shards(4, length + 1)), np.empty((3, length), np.uint8)
        tracemalloc.start()
        try:
            CODE.encode(shards, out)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert peak < length // 2

    @pytest.mark.parametrize(
        ("shards", "error", "message"),
        [
            (DATA[:3], ValueError, "4 data shards, got 3"),
            (SHARDS, ValueError, "4 data shards, got 7"),
            ([], ValueError, "4 data shards, got 0"),
            ([*SHARDS[:3], b"short"], ValueError, "one length, got 5 and 70"),
            (DATA[0], ValueError, "2-D"),
            ([1, 2, 3, 4], ValueError, "1-D"),
            ([[1], [2], [3], [4, 5]], ValueError, "one length, got 1 and 2"),
            ([memoryview(np.full(2, -1, np.int8))] * 4, ValueError, "got -1"),
            ([[256]] * 4, ValueError, "got 256"),
            (np.full((4, 2), -1, np.int8), ValueError, "got -1"),
            (np.full((4, 2), 0.5), ValueError, "got 0.5"),
            (np.ma.masked_equal(DATA, DATA[0, 0]), ValueError, "masked"),
            (list(np.ma.masked_equal(DATA, DATA[0, 0])), ValueError, "masked"),
            (np.broadcast_to(np.uint8(0), (4, 1 << 40)), ValueError, "limit"),
            (b"abcd", TypeError, "got bytes"),
            (SURVIVORS, TypeError, "got dict"),
            (None, TypeError, "got NoneType"),
            (["ab"] * 4, TypeError, "shards"),
            ([*SHARDS[:3], None], TypeError, "None"),
        ],
    )
    def test_bad_data_shards(self, shards, error, message):
        with pytest.raises(error, match=message):
            CODE.encode(shards)

    @pytest.mark.parametrize(
        ("shards", "wanted", "error", "message"),
        [
            (dict(enumerate(SHARDS[:3])), None, ValueError, "at least 4 shards, got 3"),
            ({**SURVIVORS, 5: b"spare"}, None, ValueError, "one length"),
            ({**SURVIVORS, 7: SHARDS[0]}, None, ValueError, "shards must be at most 6, got 7"),
            ({**SURVIVORS, -1: SHARDS[0]}, None, ValueError, "shards must be at least 0, got -1"),
            ({**SURVIVORS, "0": SHARDS[0]}, None, TypeError, "index in shards"),
            (SHARDS, None, TypeError, "map indices"),
            (SURVIVORS, [7], ValueError, "wanted must be at most 6"),
            (SURVIVORS, [-1], ValueError, "wanted must be at least 0"),
            (SURVIVORS, [0.5], ValueError, "wanted must be a whole number"),
            (SURVIVORS, [True, False], TypeError, "wanted must be an integer"),
            (SURVIVORS, 0, TypeError, "wanted must be a sequence"),
        ],
    )
    def test_bad_repairs(self, shards, wanted, error, message):
        with pytest.raises(error, match=message):
            CODE.reconstruct(shards, wanted)

    def test_wide_symbols_need_an_even_length(self):
        code = ReedSolomon(1, 256)
        with pytest.raises(ValueError, match="even shard length, got 3"):
            code.encode([b"odd"])
        with pytest.raises(ValueError, match="even shard length, got 3"):
            code.reconstruct({9: b"odd"})

    def test_a_huge_result_is_refused(self):
        with pytest.raises(ValueError, match="limit is 64 GiB"):
            ReedSolomon(1, 65535).encode([bytes(1 << 21)])


class TestOut:
    def test_other_rows_of_the_same_array(self):
        stripe = np.vstack([DATA, np.zeros((3, 70), np.uint8)])
        for part in (slice(0, 1), slice(1, 33), slice(33, 70)):
            CODE.encode(stripe[:4, part], out=stripe[4:, part])
        assert as_bytes(stripe) == SHARDS
        stripe[::2][:3] = 0
        CODE.reconstruct({i: stripe[i] for i in (1, 3, 5, 6)}, [4, 2, 0], out=stripe[4::-2])
        assert as_bytes(stripe) == SHARDS

    def test_rows_between_those_of_the_input(self):
        stripe = np.repeat(DATA, 2, axis=0)
        assert as_bytes(CODE.encode(stripe[::2], out=stripe[1:7:2])) == SHARDS[4:]

    @pytest.mark.parametrize("form", [np.asarray, list, lambda a: [memoryview(r) for r in a]])
    def test_overlap_is_refused(self, form):
        stripe = random_shards(6, 70)
        with pytest.raises(ValueError, match="share memory"):
            CODE.encode(form(stripe[:4]), out=stripe[3:])
        assert np.array_equal(stripe, random_shards(6, 70))

    def test_overlap_with_a_bytearray_or_a_spare_shard_is_refused(self):
        spare = bytearray(SHARDS[6])
        shards = {**dict(enumerate(SHARDS[:4])), 6: spare}
        with pytest.raises(ValueError, match="share memory"):
            CODE.reconstruct(shards, [5], out=np.frombuffer(spare, np.uint8)[None])

    @pytest.mark.parametrize(
        ("out", "error", "message"),
        [
            (bytearray(210), TypeError, "got bytearray"),
            (np.ma.zeros((3, 70), np.uint8), TypeError, "got MaskedArray"),
            (np.zeros((3, 70), np.int8), TypeError, "got int8"),
            (np.zeros((3, 71), np.uint8), ValueError, r"\(3, 70\), got \(3, 71\)"),
            (layouts(DATA[:3])["read-only"], ValueError, "writable"),
            (np.zeros((3, 70), np.uint8, order="F"), ValueError, "contiguous"),
            (np.ndarray((3, 70), np.uint8, bytearray(72), strides=(1, 1)), ValueError, "separate"),
        ],
    )
    def test_bad_out(self, out, error, message):
        with pytest.raises(error, match=f"out must.*{message}"):
            CODE.encode(DATA, out=out)


class TestObject:
    @pytest.mark.parametrize(
        ("data", "parity", "error", "message"),
        [
            (0, 1, ValueError, "data must be at least 1"),
            (1, -1, ValueError, "parity must be at least 0"),
            (65536, 1, ValueError, r"data \+ parity must be at most 65536, got 65537"),
            (2.5, 1, ValueError, "data must be a whole number"),
            (True, 1, TypeError, "data"),
            (2, "1", TypeError, "parity"),
        ],
    )
    def test_bad_counts(self, data, parity, error, message):
        with pytest.raises(error, match=message):
            ReedSolomon(data, parity)

    def test_is_a_frozen_value(self):
        assert (CODE.data, CODE.parity, repr(CODE)) == (4, 3, "ReedSolomon(data=4, parity=3)")
        assert len({CODE, ReedSolomon(np.uint8(4), 3), ReedSolomon(3, 4)}) == 2
        with pytest.raises(AttributeError):
            CODE.data = 5

    def test_pickles(self):
        stored = b"\x80\x03cfewbits.erasure\nReedSolomon\n)\x81(K%cK\x04K\x03tb."
        for data in (pickle.dumps(CODE), stored % 1):
            assert as_bytes(pickle.loads(data).encode(DATA)) == SHARDS[4:]
        with pytest.raises(ValueError, match="format 2"):
            pickle.loads(stored % 2)
