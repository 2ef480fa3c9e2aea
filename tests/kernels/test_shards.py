"""The kernel that encodes and rebuilds shards."""

from functools import cache

import numpy as np
import pytest

from fewbits import _core
from kernels.cases import around, assert_same, binary, seeded, shifted
from reference import erasure, linalg

both_widths = pytest.mark.parametrize("case", [binary(0x11D), binary(0x1002D)], ids=repr)

LENGTHS = [0, *around(2, 8, 16, 32, 64, 128, 256, 512, 1024, 4096, 16384), 70_001]


@cache
def codewords(case, data, parity):
    """A few columns of symbols. Columns are coded apart, so shards of any length follow."""
    message = case.random(seeded(case, data), (data, 11)).tolist()
    rows = [erasure.generator_row(case.reference, data, data + i) for i in range(parity)]
    return case.array(message + linalg.matmul(case.reference, rows, message))


def stripe(case, data, parity, symbols):
    columns = seeded(symbols).integers(11, size=symbols)
    return codewords(case, data, parity).take(columns, axis=1).view(np.uint8)


def rebuild(case, data, *arguments):
    _core.rebuild_shards((data, case.order - data), *arguments)


def check(case, shards, known, wanted, offset=0):
    """Rebuild into the middle of a wider array, from an array and from separate buffers."""
    expected = np.pad(shards[wanted], [(0, 0), (offset, 67)], constant_values=0xA5)
    table = shifted(shards[known], offset)
    for source in (table, [shifted(row, i % 5) for i, row in enumerate(table)]):
        buffer = np.full_like(expected, 0xA5)
        rebuild(case, len(known), known, source, wanted, buffer[:, offset:-67])
        assert_same(buffer, expected, (shards.shape, known, wanted, offset))


@both_widths
def test_every_length_and_alignment(case):
    for symbols in LENGTHS:
        shards = stripe(case, 5, 3, symbols)
        check(case, shards, [0, 1, 2, 3, 4], [5, 6, 7])
        check(case, shards, [7, 1, 5, 3, 4], [2, 0, 6], offset=symbols % 5)


@both_widths
def test_every_number_of_rows(case):
    shards = stripe(case, 7, 27, 333)
    for count in range(28):
        check(case, shards, list(range(7)), list(range(7, 7 + count)))
    for data in [*range(1, 10), *around(16, 32, 64, 128)]:
        check(case, stripe(case, data, 5, 333), list(range(data)), list(range(data, data + 5)))


@both_widths
def test_any_known_shards_give_any_others(case):
    for data, parity in [(1, 3), (2, 1), (10, 4), (4, 30), (100, 80), (250, 6)]:
        shards, rng = stripe(case, data, parity, 1100), seeded(data, parity)
        total = data + parity
        check(case, shards, list(range(parity, total)), list(range(total)))
        for count in (1, 3, 40):
            known = rng.permutation(total)[:data].tolist()
            check(case, shards, known, rng.integers(total, size=count).tolist())


@both_widths
def test_transforms_at_every_alignment(case):
    shards = stripe(case, 16, 32, 33_000)
    for offset in (0, 1, 2, 16, 33, 62, 63):
        check(case, shards, list(range(16)), list(range(16, 48)), offset)


@both_widths
def test_shards_too_long_for_the_cache(case):
    shards = stripe(case, 3, 2, (4 << 20) // case.dtype.itemsize + 33)
    out = np.empty_like(shards[3:])
    rebuild(case, 3, [0, 1, 2], shards[:3], [3, 4], out)
    assert_same(out, shards[3:])


@both_widths
def test_operands_that_do_not_fit_are_refused(case):
    shards, out = np.zeros((2, 8), np.uint8), np.zeros((1, 8), np.uint8)
    for arguments in [
        ([0], shards, [2], out),
        ([0], shards[:1], [2], out),
        ([1, 1], shards, [2], out),
        ([0, case.order], shards, [2], out),
        ([0, 1], shards, [case.order], out),
        ([0, 1], shards, [2, 3], out),
        ([0, 1], shards[:, :6], [2], out),
        ([0, 1], [bytes(8), bytes(6)], [2], out),
    ]:
        with pytest.raises(ValueError, match=r"."):
            rebuild(case, 2, *arguments)
