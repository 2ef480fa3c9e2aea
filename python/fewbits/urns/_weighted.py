"""The collector of unequally likely types, or of several copies.

Let the draws arrive as a Poisson process of rate 1. Then the types complete independently, which
gives the moments by integration. The distribution is the core's.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fewbits._core.urns import Kinds, Law, count_events, refuse, require_at_most, weighted
from fewbits._typing import Floats
from fewbits.urns import _quadrature

MAX_KINDS = 2 * 10**6
"""The most different pairs of weight and copies for which the moments are integrated."""
MAX_PARTIAL_TYPES = 10**5
"""The most types for the moments of a partial collection, unless they are all alike."""
MAX_COPIES = 10**5
MAX_DISTRIBUTION_KINDS = 10**4
MAX_PARTIAL_DISTRIBUTION_TYPES = 100
MAX_MOMENT_WAIT, MAX_DISTRIBUTION_WAIT = 1e150, 10**15
"""The longest mean waits for the rarest type."""

_CHUNK_CELLS = 1 << 16
_FEW_KINDS = 16
_DIRECT_EVENTS = 128
_TAIL = 1e-12
# The width in the logarithm of a rate over which a type of one copy acts as a polynomial in it.
_SMOOTH_WIDTH = 0.2


class WeightedCollector:
    """Draws until `kinds.distinct` >= 1 types are complete."""

    def __init__(self, kinds: Kinds) -> None:
        self._kinds, self._spare = kinds, kinds.types - kinds.distinct

    def law(self) -> Law:
        kinds, what = self._kinds, "distribution"
        if kinds.most_copies > 1:
            refuse(what, "when copies is above 1")
        require_at_most(kinds.wait, MAX_DISTRIBUTION_WAIT, what, "the wait for the rarest type")
        if self._spare:
            limit = MAX_PARTIAL_DISTRIBUTION_TYPES
            require_at_most(kinds.types, limit, what, "the number of weights, with distinct,")
        require_at_most(len(kinds), MAX_DISTRIBUTION_KINDS, what, "the number of different weights")
        return weighted(kinds)

    def moments(self) -> tuple[float, float]:
        kinds = self._kinds
        require_at_most(len(kinds), MAX_KINDS, "moments", "the number of different weights")
        require_at_most(kinds.most_copies, MAX_COPIES, "moments", "copies")
        require_at_most(kinds.wait, MAX_MOMENT_WAIT, "moments", "the wait for the rarest type")
        if self._spare and len(kinds) > 1:
            require_at_most(kinds.types, MAX_PARTIAL_TYPES, "moments", "types, with distinct,")

        latest = (2 * kinds.most_copies + 200) * kinds.wait
        levels = np.array([_TAIL, 0.5, 1 - _TAIL])
        # With few kinds, a call of the function costs far more than a point does.
        parts = 48 if (kinds.types if self._spare else len(kinds)) <= _FEW_KINDS else 2
        below, above = _quadrature.bracket(self._done_by, levels, 1e-17, latest, parts)
        early, median, late = below.item(0), below.item(1), above.item(2)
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
        with np.errstate(divide="ignore", under="ignore"):
            if not self._spare:
                return self._all_done_by(times)
            if len(self._kinds) == 1:
                return self._enough_alike_done_by(times)
            return self._enough_done_by(times)

    def _enough_done_by(self, times: Floats) -> Floats:
        rates, copies, counts = self._columns
        done = np.empty(len(times))
        for chunk in _chunks(len(times), self._kinds.types):
            short = self._short(copies, times[chunk, None] * rates).repeat(counts.astype(int), 1)
            done[chunk] = _poisson_binomial(short)[:, : self._spare + 1].sum(axis=1)
        return done

    def _all_done_by(self, times: Floats) -> Floats:
        rates, copies, counts = self._condensed
        logarithms = np.empty(len(times))
        for chunk in _chunks(len(times), len(rates)):
            # A stand-in's count may be negative, so its logarithm must stay finite.
            short = np.minimum(self._short(copies, times[chunk, None] * rates), 1 - 2**-53)
            logarithms[chunk] = (np.log1p(-short) * counts).sum(axis=1)
        return np.exp(logarithms)

    def _enough_alike_done_by(self, times: Floats) -> Floats:
        from scipy.special import betainc, betaincc, gammainc

        rates, copies, _ = self._columns
        expected, too_many, distinct = rates * times, self._spare + 1, self._kinds.distinct
        short = self._short(copies, expected)
        late = betaincc(too_many, distinct, short)
        early = betainc(distinct, too_many, gammainc(copies, expected))
        return np.where(short < 0.5, late, early)

    def _short(self, copies: Floats, expected: Floats) -> Floats:
        """The chance of fewer than `copies` draws. The floor spares slow subnormal numbers."""
        if self._kinds.most_copies == 1:
            return np.exp(-np.minimum(expected, 200))
        from scipy.special import gammaincc

        return np.asarray(gammaincc(copies, expected))

    @cached_property
    def _columns(self) -> Floats:
        return self._kinds.columns()

    @cached_property
    def _condensed(self) -> Floats:
        """Rates, copies and counts of few kinds that all finish when these types do."""
        if len(self._kinds) <= _FEW_KINDS:
            return self._columns
        all_rates, all_copies, all_counts = self._columns
        order = np.argsort(all_copies, kind="stable")
        parts = []
        for alike in np.split(order, np.flatnonzero(np.diff(all_copies[order])) + 1):
            copies = all_copies[alike[0]]
            width = _SMOOTH_WIDTH / math.sqrt(copies)
            rates, counts = _quadrature.condense(all_rates[alike], all_counts[alike], width)
            parts.append((rates, np.full(len(rates), copies), counts))
        return np.concatenate(parts, axis=1)


def _chunks(count: int, cells_each: int) -> Iterator[slice]:
    """Slices of range(count) whose temporary arrays fit in the cache."""
    step = max(_CHUNK_CELLS // cells_each, 1)
    return (slice(start, start + step) for start in range(0, count, step))


def _poisson_binomial(chances: Floats) -> Floats:
    """For each row, the law of how many events occur, by multiplying their polynomials in pairs."""
    rows, events = chances.shape
    # Up to a point, taking the events one by one is quicker.
    blocks = 1 << ((events - 1) // _DIRECT_EVENTS).bit_length()
    padded = np.zeros((rows, events if blocks == 1 else blocks * _DIRECT_EVENTS))
    padded[:, :events] = chances
    laws: Any = count_events(padded.reshape(rows * blocks, -1))
    while len(laws) > rows:
        degree = 2 * (laws.shape[1] - 1)
        spectra = np.fft.rfft(laws, degree)
        # The cyclic product wraps its top coefficient round to the constant one.
        top = laws[0::2, -1] * laws[1::2, -1]
        laws = np.column_stack([np.fft.irfft(spectra[0::2] * spectra[1::2], degree), top])
        laws[:, 0] -= top
    return np.asarray(laws / laws.sum(axis=1, keepdims=True))
