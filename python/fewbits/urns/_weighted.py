"""The collector of unequally likely types, or of several copies.

Let the draws arrive as a Poisson process of rate 1. Then the types complete independently, which
gives the moments by integration, and the distribution by a Cauchy integral.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fewbits import _saddle
from fewbits._typing import Complexes, Floats
from fewbits.urns import _quadrature
from fewbits.urns._law import Law, Tails, chunks, from_smaller, no_method, require_at_most

MAX_KINDS = 2 * 10**6
"""The most different pairs of weight and copies for which the moments are integrated."""
MAX_PARTIAL_TYPES = 10**5
"""The most types for the moments of a partial collection, unless they are all alike."""
MAX_COPIES = 10**5
MAX_DISTRIBUTION_KINDS = 10**4
MAX_PARTIAL_DISTRIBUTION_TYPES = 100
MAX_MOMENT_WAIT, MAX_DISTRIBUTION_WAIT = 1e150, 10**15
"""The longest mean waits for the rarest type."""

_NODES = 64
_TAIL = 1e-12
# The width in the logarithm of a rate over which a type of one copy acts as a polynomial in it.
_SMOOTH_WIDTH = 0.2

type Transform = Callable[[Complexes], Complexes]


class Geometric(Law):
    """Draws until the first success. Both chances are given, since either may be tiny."""

    is_cheap = True
    support = 1, math.inf

    def __init__(self, success: float, failure: float) -> None:
        self._success, self._failure = success, failure
        self._log_failure = math.log(failure) if failure < 0.5 else math.log1p(-success)

    @cached_property
    def moments(self) -> tuple[float, float]:
        return 1 / self._success, self._failure / self._success / self._success

    def _mass(self, values: Floats) -> Floats:
        return self._success * np.exp((values - 1) * self._log_failure)

    def _tails(self, values: Floats) -> Tails:
        logarithm = values * self._log_failure
        return from_smaller(-np.expm1(logarithm), np.exp(logarithm))

    def _quantiles(self, levels: Floats, upper: bool) -> Floats:
        logarithm = np.log(levels) if upper else np.log1p(-levels)
        nearest = np.maximum(np.rint(logarithm / self._log_failure), 1)
        with np.errstate(under="ignore"):
            below, above = self._tails(nearest)
        return nearest + (above > levels if upper else below < levels)


class WeightedCollector(Law):
    """Draws until `distinct` >= 1 types are complete.

    There are `counts[i]` types that have probability `rates[i]` and need `copies[i]` >= 1 draws.
    The rates ascend. They sum to less than 1 if some draws are of no use.
    """

    def __init__(self, rates: Floats, copies: Floats, counts: Floats, distinct: int) -> None:
        self._rates, self._copies, self._counts, self._distinct = rates, copies, counts, distinct
        self._types = int(counts.sum())
        self._single = bool(copies.max() == 1)
        # The wait is governed by the rarest of the commonest `distinct` types.
        deciding = np.searchsorted(np.cumsum(counts), self._types - distinct, side="right")
        self._wait = 1 / float(rates[deciding])

    @cached_property
    def moments(self) -> tuple[float, float]:
        require_at_most(len(self._rates), MAX_KINDS, "moments", "the number of different weights")
        require_at_most(self._copies.max(), MAX_COPIES, "moments", "copies")
        require_at_most(self._wait, MAX_MOMENT_WAIT, "moments", "the wait for the rarest type")
        if self._distinct < self._types and len(self._rates) > 1:
            require_at_most(self._types, MAX_PARTIAL_TYPES, "moments", "types, with distinct,")

        latest = (2 * self._copies.max() + 200) * self._wait
        levels = np.array([_TAIL, 0.5, 1 - _TAIL])
        (early, median, _), (_, _, late) = _quadrature.bracket(self._done_by, levels, 1e-17, latest)
        # Centred on the median, the integrals are no larger than the spread that they measure.
        scale, halvings = (late - early) / 32, 0.5 ** np.arange(8)
        left, right = max(2 * (early - median), -median) / scale, 2 * (late - median) / scale
        edges = [*left * halvings[:4], 0, *right * halvings]
        # Types far commoner than the deciding one leave their mark close to time zero.
        edges += [
            (time - median) / scale for time in median / 32.0 ** np.arange(1, 5) if time > early
        ]
        shift, half_square = _quadrature.first_moments(
            lambda offsets: (offsets > 0) - self._done_by(median + offsets * scale), np.sort(edges)
        )
        mean = float(median + shift * scale)
        # The Poisson clock adds a variance of one for each draw.
        return mean, max(float((2 * half_square - shift**2) * scale**2 - mean), 0.0)

    def _done_by(self, times: Floats) -> Floats:
        """The probability that the Poisson process has finished, to an absolute precision."""
        spare = self._types - self._distinct
        with np.errstate(divide="ignore", under="ignore"):
            if not spare:
                return self._all_done_by(times)
            if len(self._rates) == 1:
                return self._enough_alike_done_by(times)
            counts = self._counts.astype(int)
            shorts = (self._short(self._copies, self._rates * time) for time in times)
            laws = (_poisson_binomial(np.repeat(short, counts)) for short in shorts)
            return np.array([law[: spare + 1].sum() for law in laws])

    def _all_done_by(self, times: Floats) -> Floats:
        rates, copies, counts = self._condensed
        logarithms = np.empty(len(times))
        for chunk in chunks(len(times), len(rates)):
            # A stand-in's count may be negative, so its logarithm must stay finite.
            short = np.minimum(self._short(copies, times[chunk, None] * rates), 1 - 2**-53)
            logarithms[chunk] = (np.log1p(-short) * counts).sum(axis=1)
        return np.exp(logarithms)

    def _enough_alike_done_by(self, times: Floats) -> Floats:
        from scipy.special import betainc, betaincc, gammainc

        expected, too_many = self._rates * times, self._types - self._distinct + 1
        short = self._short(self._copies, expected)
        late = betaincc(too_many, self._distinct, short)
        early = betainc(self._distinct, too_many, gammainc(self._copies, expected))
        return np.where(short < 0.5, late, early)

    def _short(self, copies: Floats, expected: Floats) -> Floats:
        """The chance of fewer than `copies` draws. The floor spares slow subnormal numbers."""
        if self._single:
            return np.exp(-np.minimum(expected, 200))
        from scipy.special import gammaincc

        return np.asarray(gammaincc(copies, expected))

    @cached_property
    def _condensed(self) -> tuple[Floats, Floats, Floats]:
        """Rates, copies and counts of few kinds that all finish when these types do."""
        order = np.argsort(self._copies, kind="stable")
        parts = []
        for alike in np.split(order, np.flatnonzero(np.diff(self._copies[order])) + 1):
            copies = self._copies[alike[0]]
            width = _SMOOTH_WIDTH / math.sqrt(copies)
            rates, counts = _quadrature.condense(self._rates[alike], self._counts[alike], width)
            parts.append((rates, np.full(len(rates), copies), counts))
        rates, copies, counts = map(np.concatenate, zip(*parts, strict=True))
        return rates, copies, counts

    @cached_property
    def support(self) -> tuple[float, float]:
        what = "distribution"
        if not self._single:
            raise no_method(what, "when copies is above 1")
        require_at_most(self._wait, MAX_DISTRIBUTION_WAIT, what, "the wait for the rarest type")
        if self._distinct < self._types:
            limit = MAX_PARTIAL_DISTRIBUTION_TYPES
            require_at_most(self._types, limit, what, "the number of weights, with distinct,")
        kinds = len(self._rates)
        require_at_most(kinds, MAX_DISTRIBUTION_KINDS, what, "the number of different weights")
        return self._distinct, math.inf

    def _mass(self, values: Floats) -> Floats:
        return self._at_fixed_draws(self._log_density, values - 1, self._distinct - 1)

    def _tails(self, values: Floats) -> Tails:
        below = self._at_fixed_draws(self._log_done, values, self._distinct)
        above, late = 1 - below, below > 0.5
        above[late] = self._at_fixed_draws(self._log_waiting, values[late], 0)
        return from_smaller(below, above)

    def _at_fixed_draws(self, transform: Transform, draws: Floats, least: int) -> Floats:
        # By this time the sf is below any float, and the saddle would only lose precision.
        draws = np.minimum(draws, np.ceil((800 + math.log(self._types)) * self._wait) + least)
        result = np.empty(len(draws))
        for chunk in chunks(len(draws), _NODES * len(self._rates)):
            result[chunk] = _depoissonise(transform, draws[chunk], least)
        return result

    def _log_done(self, z: Complexes) -> Complexes:
        if self._distinct < self._types:
            return _log_sum(self._log_levels(z)[0][..., self._distinct :])
        return np.asarray((self._counts * _log_seen(z[..., None] * self._rates)).sum(axis=-1))

    def _log_waiting(self, z: Complexes) -> Complexes:
        from scipy.special import expm1

        if self._distinct < self._types:
            return _log_sum(self._log_levels(z)[0][..., : self._distinct])
        # Late on, the union bound is exact to rounding, and its logarithm does not underflow.
        union = _log_sum(np.log(self._counts) - z[..., None] * self._rates)
        return np.where(z.real * self._rates[0] > 100, union, np.log(-expm1(self._log_done(z))))

    def _log_density(self, z: Complexes) -> Complexes:
        if self._distinct < self._types:
            return self._log_levels(z)[1][..., self._distinct - 1]
        expected = z[..., None] * self._rates
        seen = _log_seen(expected)
        last = np.log(self._counts * self._rates) - expected - seen
        return np.asarray((self._counts * seen).sum(axis=-1) + _log_sum(last))

    def _log_levels(self, z: Complexes) -> tuple[Complexes, Complexes]:
        """For each j, the logarithms of the chance of j types by time z, and of the flow to j + 1.

        They are elementary symmetric polynomials of the odds that the types are seen. Each is
        held relative to its largest term, that of the j commonest types, so none overflows.
        """
        rates = np.repeat(self._rates, self._counts.astype(int))[::-1]
        seen = _log_seen(z[..., None] * rates)
        odds = seen + z[..., None] * rates
        level, flow = np.zeros((2, *z.shape, self._types + 1), np.complex128)
        level[..., 0] = 1
        for i, rate in enumerate(rates):
            ratios = np.exp(odds[..., i, None] - odds[..., : i + 1])
            flow[..., 1 : i + 2] += ratios * flow[..., : i + 1]
            flow += rate * level
            level[..., 1 : i + 2] += ratios * level[..., : i + 1]
        leading = -z[..., None] * np.append(np.cumsum(rates[::-1])[::-1], 0)
        leading[..., 1:] += np.cumsum(seen, axis=-1)
        return leading + np.log(level), leading + np.log(flow)


def _depoissonise(transform: Transform, draws: Floats, least: int) -> Floats:
    """The chance of an event after `draws` draws, from ln of its chance at a complex time.

    The event needs `least` draws. Given the event, the Poisson number of draws exceeds that by
    about as much as its variance, which makes the search for the saddle a contraction.
    """
    excess = np.maximum(draws - least, 0.5)
    rho, unsettled = excess.copy(), np.arange(len(draws))
    for _ in range(50):
        radius, wanted = rho[unsettled], excess[unsettled]
        # The derivative comes from a step along the imaginary axis, which cancels nothing.
        found = radius + transform(radius * (1 + 1e-30j)).imag * 1e30 - least
        off = np.abs(found - wanted) > 0.1 * np.sqrt(wanted)
        unsettled = unsettled[off]
        if not unsettled.size:
            break
        rho[unsettled] *= wanted[off] / found[off]
    theta, weight = _saddle.angles(excess, _NODES)
    shift = rho[:, None] * _saddle.turn(theta)
    logs = transform(rho[:, None] + shift)
    peak = logs[:, 0].real
    exponent = logs - peak[:, None] + (shift - 1j * draws[:, None] * theta)
    total = _saddle.log_poisson(draws, rho, draws - rho)
    return np.asarray(np.exp(peak - total + _saddle.log_integral(exponent, weight)))


def _log_seen(expected: Complexes) -> Complexes:
    """ln(1 - exp(-expected))."""
    from scipy.special import expm1, log1p

    result, early = np.empty_like(expected), expected.real < 1
    result[early] = np.log(-expm1(-expected[early]))
    result[~early] = log1p(-np.exp(-expected[~early]))
    return result


def _log_sum(logs: Complexes) -> Complexes:
    top = logs.real.max(axis=-1)
    return np.asarray(top + np.log(np.exp(logs - top[..., None]).sum(axis=-1)))


def _poisson_binomial(chances: Floats) -> Floats:
    """The law of how many independent events occur, by multiplying their polynomials in pairs."""
    padded = np.pad(chances, (0, (1 << (len(chances) - 1).bit_length()) - len(chances)))
    laws: Any = np.stack([1 - padded, padded], axis=1)
    while len(laws) > 1:
        degree = 2 * (laws.shape[1] - 1)
        spectra = np.fft.rfft(laws, degree)
        # The cyclic product wraps its top coefficient round to the constant one.
        top = laws[0::2, -1] * laws[1::2, -1]
        laws = np.column_stack([np.fft.irfft(spectra[0::2] * spectra[1::2], degree), top])
        laws[:, 0] -= top
    return np.asarray(laws[0] / laws.sum())
