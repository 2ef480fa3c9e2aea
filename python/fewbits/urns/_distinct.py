"""The number of different types that t draws show, among d equally likely ones.

The collector's and the birthday laws are read from it. Throughout, k is that number.
"""

import math
from decimal import Context, Decimal, localcontext
from functools import lru_cache
from itertools import accumulate

import numpy as np

from fewbits import _saddle
from fewbits._typing import Flags, Floats
from fewbits.urns._law import chunks

COUNTED_DRAWS = 64
"""Up to this many draws, sequences are counted in integers, and so results round correctly."""

_NODES = 40
_EXCLUSION_TERMS = np.arange(1.0, 21.0)
# ln((exp(z) - 1) / z) - z / 2, in powers of z^2.
_LOG_SINHC = (0, 1 / 24, -1 / 2880, 1 / 181440, -1 / 9676800, 1 / 479001600, -691 / 15692092416000)


def moments(types: int, draws: int) -> tuple[float, float]:
    """The mean and the variance, by the textbook formulas with the digits that they cancel."""
    if draws <= 1 or types == 1:
        return float(min(draws, 1)), 0.0
    with localcontext(Context(prec=40 + types.bit_length())):
        d = Decimal(types)
        unseen, unseen_pairs = d * (1 - 1 / d) ** draws, d * (d - 1) * (1 - 2 / d) ** draws
        return float(d - unseen), float(unseen + unseen_pairs - unseen**2)


@lru_cache(maxsize=4 * COUNTED_DRAWS)
def sequences(types: int, draws: int) -> tuple[int, ...]:
    """For k = 0, ..., draws, how many of the types^draws sequences show at most k types."""
    counts = [1]
    for _ in range(draws):
        pairs = enumerate(zip([*counts, 0], [0, *counts], strict=True))
        counts = [same * k + fewer * (types - k + 1) for k, (same, fewer) in pairs]
    return tuple(accumulate(counts))


def counted_tails(types: int, draws: int, k: int) -> tuple[float, float]:
    """P(K <= k) and P(K > k), correctly rounded."""
    counts = sequences(types, draws)
    at_most, total = counts[min(k, draws)], counts[-1]
    return at_most / total, (total - at_most) / total


def mass(types: int, draws: Floats | float, seen: Floats | float) -> Floats:
    """P(K = seen), for 1 <= seen <= min(types, draws), broadcast over vectors."""
    d = float(types)
    t, k = np.broadcast_arrays(np.atleast_1d(draws), seen)
    repeats = t - k
    covered = is_covered(k, t)
    sparse = ~covered & (repeats <= np.minimum(5 * np.sqrt(t), t / 10))
    logarithm = np.empty(t.shape)
    for method, chosen in [(_covered, covered), (_sparse, sparse), (_dense, ~covered & ~sparse)]:
        places = np.flatnonzero(chosen)
        for chunk in chunks(len(places), 8 * _NODES):
            logarithm[places[chunk]] = method(d, t[places[chunk]], k[places[chunk]])
    return np.exp(logarithm)


def tails(types: int, draws: int, k: int) -> tuple[float, float]:
    """P(K <= k) and P(K > k), by summing the masses on the side away from the mean."""
    mean, variance = moments(types, draws)
    reach = 10 * math.sqrt(variance) + 25
    lower = k + 0.5 < mean
    first, last = (max(k - int(reach), 1), k) if lower else (k + 1, min(k + reach, types, draws))
    total = math.fsum(mass(types, float(draws), np.arange(first, int(last) + 1.0)))
    return (total, 1 - total) if lower else (1 - total, total)


def is_covered(types: Floats | float, draws: Floats) -> Flags:
    """Whether at most one type is expected to be missing, so that `any_missing` applies."""
    return np.asarray(np.log(types) + draws * np.log1p(-1 / np.asarray(types)) <= 0)


def any_missing(types: Floats | float, draws: Floats) -> Floats:
    """P(K < types), by inclusion and exclusion. The j-th term is at most 1 / j!."""
    d, j = np.asarray(types)[..., None], _EXCLUSION_TERMS
    log_subsets = np.cumsum(np.log(np.maximum(d - j + 1, 0) / j), axis=-1)
    terms = np.exp(log_subsets + draws[:, None] * np.log1p(-np.minimum(j / d, 1)))
    return np.asarray((terms[:, 0::2] - terms[:, 1::2]).sum(axis=-1))


def _covered(d: float, t: Floats, k: Floats) -> Floats:
    """Choose the k types, keep every draw among them, and miss none."""
    log_share = np.where(2 * k < d, np.log(k / d), np.log1p((k - d) / d))
    log_rest = np.where(2 * k < d, np.log1p(-k / d), np.log(np.maximum(d - k, 1) / d))
    chosen = _saddle.log_binomial_peak(d, k) - (d - k) * log_rest + (t - k) * log_share
    return np.asarray(chosen + np.log1p(-any_missing(k, t)))


def _dense(types: float, t: Floats, k: Floats) -> Floats:
    """Give each type Poisson(rho) draws. Then K is binomial, and we condition on their total."""
    from scipy.special import expm1, log1p

    rho = _saddle_point(t, k)
    # Far more types than would make k typical only rescale the answer, and would cost digits here.
    d = np.where(types > 2 * t / rho, np.ceil(t / rho) + 1, types)
    rescaling = _saddle.log_no_repeat(types, k) - _saddle.log_no_repeat(d, k)
    rescaling += (t - k) * np.log(d / types)
    hit, miss = -np.expm1(-rho), np.exp(-rho)
    surplus = np.where(miss < 0.5, d * miss - (d - k), k - d * hit)
    binomial = (
        _saddle.log_binomial_peak(d, k)
        - _saddle.deviance(k, d * hit, surplus)
        - _saddle.deviance(d - k, d * miss, -surplus)
    )
    theta, weight = _saddle.angles(t * (1 + rho - t / k), _NODES)
    shift = rho[:, None] * _saddle.turn(theta)
    truncation = log1p(-(miss / hit)[:, None] * expm1(-shift))
    exponent = k[:, None] * (shift + truncation) - 1j * t[:, None] * theta
    d_high = _leading_bits(d)
    total = _saddle.log_poisson(t, d * rho, t - d_high * rho - (d - d_high) * rho)
    return binomial + _saddle.log_integral(exponent, weight) - total + rescaling


def _sparse(d: float, t: Floats, k: Floats) -> Floats:
    """With few repeats `_dense` would cancel terms of size t. Here they are of size t - k."""
    repeats = t - k
    rho = _saddle_point(k + np.maximum(repeats, 1), k)
    theta, weight = _saddle.angles(np.maximum(repeats, 1), _NODES)
    shift = rho[:, None] * _saddle.turn(theta)
    curve = _saddle.power_series(rho**2, _LOG_SINHC)
    bend = _saddle.power_series((rho[:, None] + shift) ** 2, _LOG_SINHC) - curve[:, None]
    exponent = k[:, None] * (shift / 2 + bend) - 1j * repeats[:, None] * theta
    factorials = _saddle.log_no_repeat(d, k) + _saddle.log_no_repeat(t, repeats)
    peak = repeats * np.log(t / (d * rho)) + k * (rho / 2 + curve)
    return np.asarray(factorials + peak + _saddle.log_integral(exponent, weight))


def _saddle_point(t: Floats, k: Floats) -> Floats:
    """The rho at which a Poisson count that is not zero has mean t / k."""
    excess = (t - k) / k
    rho = np.minimum(2 * excess, 1 + excess)
    for _ in range(5):
        # Newton's method, except where the start is already closer than it can resolve.
        mean = rho / -np.expm1(-rho)
        step = (mean - 1 - excess) * rho / (mean * (1 + rho - mean))
        rho = np.where(excess < 1e-5, 2 * excess * (1 - excess / 3), rho - step)
    # Any rho nearby serves, and this one has exact products.
    return _leading_bits(rho)


def _leading_bits(x: Floats) -> Floats:
    mantissa, exponent = np.frexp(x)
    return np.asarray(np.ldexp(np.round(mantissa * 2**26), exponent - 26))
