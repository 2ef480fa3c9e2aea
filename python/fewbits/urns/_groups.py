"""The collector who draws several different, equally likely types at a time."""

import math
from decimal import Context, Decimal, localcontext
from functools import cached_property, lru_cache

import numpy as np

from fewbits._typing import Floats
from fewbits.urns._law import Law, Tails, chunks, from_smaller, require_at_most

MAX_TRANSITIONS = 2 * 10**7
"""The largest (distinct - group) * group for which the moments are solved."""
MAX_CHAIN = 4_096
"""The most types to collect for which the chain is run, as a partial collection needs."""

_UNDERFLOW = 746


class GroupCollector(Law):
    """Rounds until `distinct` types are seen, for 1 < group < distinct <= types.

    The first round shows `group` types. The states of the chain count the types seen beyond those.
    """

    def __init__(self, types: int, distinct: int, group: int) -> None:
        self._types, self._distinct, self._group = types, distinct, group
        self._states = distinct - group

    @cached_property
    def moments(self) -> tuple[float, float]:
        from scipy.linalg.lapack import dtbtrs

        moves = self._moves()
        # Conditioning on the next round gives two triangular systems with the same band.
        band = -moves[:, : self._states]
        band[:, 0] = moves[:, 1:].sum(axis=1)

        def accumulated(each_round: Floats) -> Floats:
            return np.ravel(dtbtrs(band.T, each_round[:, None], uplo="L", trans="T")[0])

        means = accumulated(np.ones(self._states))
        padded = np.append(means, np.zeros(self._group))
        after = np.lib.stride_tricks.sliding_window_view(padded, self._group + 1)
        surprise = after - means[:, None] + 1
        spread = np.einsum("ij,ij,ij->i", moves, surprise, surprise)
        return 1 + float(means[0]), float(accumulated(spread)[0])

    @cached_property
    def support(self) -> tuple[float, float]:
        if self._distinct < self._types:
            require_at_most(self._distinct, MAX_CHAIN, "distribution", "distinct, with groups,")
        return -(-self._distinct // self._group), math.inf

    def quantile_floor(self, log_levels: Floats) -> Floats:
        least = super().quantile_floor(log_levels)
        if self._distinct < self._types:
            return least
        # The bound of `_series`, which is slowest far to the left of this.
        rounds = np.log((1 - log_levels) / self._types) / math.log1p(-self._group / self._types)
        return np.maximum(least, np.floor(rounds))

    def _mass(self, values: Floats) -> Floats:
        return self._rows(values)[:, 0]

    def _tails(self, values: Floats) -> Tails:
        return from_smaller(*self._rows(values)[:, 1:].T)

    def _rows(self, values: Floats) -> Floats:
        """(pmf, cdf, sf) for each value."""
        early, model = self._early_rows, (self._types, self._distinct, self._group)
        rounds = map(int, values)
        return np.array([early[t] if t < len(early) else _series(*model, t) for t in rounds])

    def _moves(self) -> Floats:
        """For each state, the hypergeometric chances of 0, ..., group new types."""
        size = self._states * self._group
        require_at_most(size, MAX_TRANSITIONS, "moments", "(distinct - group) * group")
        states, moves = np.arange(float(self._states)), np.empty((self._states, self._group + 1))
        for chunk in chunks(*moves.shape):
            moves[chunk] = self._moves_from(states[chunk, None])
        return moves

    def _moves_from(self, state: Floats) -> Floats:
        new = np.arange(float(self._group))
        unseen = np.maximum(float(self._types - self._group) - state - new, 0)
        logs = np.zeros((len(state), self._group + 1))
        with np.errstate(divide="ignore", under="ignore"):
            ratios = np.log(unseen * (self._group - new) / ((new + 1) * (state + new + 1)))
            # Summing outward from the mode keeps the likely terms precise.
            np.cumsum(np.minimum(ratios, 0), axis=1, out=logs[:, 1:])
            logs[:, :-1] -= np.cumsum(np.maximum(ratios, 0)[:, ::-1], axis=1)[:, ::-1]
            moves = np.exp(logs, out=logs)
            moves /= moves.sum(axis=1, keepdims=True)
        return moves

    @cached_property
    def _early_rows(self) -> Floats:
        """The chain's (pmf, cdf, sf) from round 0 until the terms of `_series` fall quickly."""
        from scipy.sparse import dia_array

        if self._distinct > MAX_CHAIN:
            return np.empty((0, 3))
        states, group = self._states, self._group
        step = dia_array((self._moves().T.copy(), -np.arange(group + 1)), (states + group, states))
        law = np.eye(1, states)[0]
        rows = [(0.0, 0.0, 1.0)] * 2
        for _ in range(math.ceil(self._distinct / group * math.log(2 * self._distinct))):
            law, finished = np.split(step @ law, [states])
            rows.append((finished.sum(), rows[-1][1] + finished.sum(), law.sum()))
        return np.array(rows)


@lru_cache(maxsize=4096)
def _series(d: int, distinct: int, group: int, rounds: int) -> tuple[float, float, float]:
    """(pmf, cdf, sf) for d types by inclusion and exclusion, with as many digits as it cancels."""
    least = d - distinct + 1
    missing = d * math.exp(rounds * math.log1p(-group / d)) if least == 1 else 0
    if missing > _UNDERFLOW:
        # The events that types are seen are negatively associated: cdf <= exp(-missing).
        return 0.0, 0.0, 1.0
    digits = 30 + len(str(d)) + int(1.3 * missing)
    with localcontext(Context(prec=digits)):
        subsets = Decimal(math.comb(d, least))
        avoided = math.comb(d - group, least) / subsets
        mass = above = Decimal(0)
        for size in range(least, d - group + 1):
            term = subsets * avoided ** (rounds - 1)
            mass += term * (1 - avoided)
            above += term * avoided
            if abs(term) <= min(abs(above), Decimal(1)).scaleb(-digits):
                break
            subsets *= Decimal(-size * (d - size)) / ((size + 1 - least) * (size + 1))
            avoided *= Decimal(d - group - size) / (d - size)
        return float(mass), float(1 - above), float(above)
