"""The walk that uniform samples of a tensor make on the subspaces of GF(2)^n."""

import itertools
import math
from fractions import Fraction


def full_rank(shape):
    return sum(shape) - len(shape) + 1


def row_of(shape, index):
    """An entry's row as the bits of an integer: one 1 per mode."""
    row = 0
    for size, i in zip(shape, index, strict=True):
        row = row << size | 1 << i
    return row


def hitting_time(shape, random):
    """Draw entries with `random`, a random.Random, until their rows have full rank."""
    basis, draws = {}, 0
    while len(basis) < full_rank(shape):
        row = row_of(shape, [random.randrange(size) for size in shape])
        draws += 1
        while row and row.bit_length() in basis:
            row ^= basis[row.bit_length()]
        if row:
            basis[row.bit_length()] = row
    return draws


def hitting_time_cdf(shape, most_draws):
    """P(T <= t) for t = 0, ..., most_draws, by following every subspace. For tiny shapes."""
    rows = [row_of(shape, index) for index in itertools.product(*map(range, shape))]
    ways, cdf = {frozenset([0]): 1}, []
    for draws in range(most_draws + 1):
        done = sum(count for span, count in ways.items() if len(span) == 2 ** full_rank(shape))
        cdf.append(Fraction(done, len(rows) ** draws))
        following = {}
        for (span, count), row in itertools.product(ways.items(), rows):
            grown = span if row in span else span | {vector ^ row for vector in span}
            following[grown] = following.get(grown, 0) + count
        ways = following
    return cdf


def union_sum(shape, draws):
    """The expected number of +-1 tensors of rank 1, other than all ones, that every draw misses."""
    total = 0.0
    for flips in itertools.product(*(range(size + 1) for size in shape)):
        modes = list(zip(shape, flips, strict=True))
        bias = math.prod(Fraction(size - 2 * count, size) for size, count in modes)
        if bias != 1:
            patterns = math.prod(math.comb(size, count) for size, count in modes)
            total += patterns * float((1 + bias) / 2) ** draws
    return total / 2 ** (len(shape) - 1)  # So many choices of factors give each tensor.
