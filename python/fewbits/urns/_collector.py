"""The coupon collector: its parameters, and the choice of an exact method."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Unpack, final

import numpy as np
from numpy.typing import ArrayLike

from fewbits._labels import is_pandas, positions, require_unique, split_labels
from fewbits._simulation import simulate
from fewbits._typing import Floats, Integers
from fewbits._validation import MAX_COUNT, Size, as_count, as_counts, as_reals
from fewbits.urns import _sampling
from fewbits.urns._distribution import Distribution
from fewbits.urns._equal import EqualCollector
from fewbits.urns._groups import GroupCollector
from fewbits.urns._law import Law, constant, no_method
from fewbits.urns._slowest import Slowest
from fewbits.urns._weighted import Geometric, WeightedCollector


@final
class Collector(Distribution):
    """The number of draws, with replacement, that complete a collection.

    Args:
        types: The number of equally likely types, or their weights on any scale.
        copies: How many of a type complete it: one count, or one for each type. If `types` has
            labels (a pandas Series or a mapping), so must these. A type with 0 starts complete.
        distinct: How many types must be complete, whichever they are. The default is all.
        group: How many different types each draw gives, like the stickers in a packet.
        urns: How many independent collections, each drawn from once a round, must all be complete.

    >>> die = Collector(6)
    >>> round(die.mean(), 1), die.ppf(0.95)
    (14.7, 27.0)
    """

    _fields = ("types", "copies", "distinct", "group", "urns")
    _defaults: ClassVar = {"copies": 1, "distinct": None, "group": 1, "urns": 1}
    quantity = "draws to complete the collection"

    types: int | Floats
    copies: int | Integers
    distinct: int | None
    group: int
    urns: int

    def __init__(
        self,
        types: ArrayLike | Mapping[Any, float],
        copies: ArrayLike | Mapping[Any, int] = 1,
        distinct: int | None = None,
        group: int = 1,
        urns: int = 1,
    ) -> None:
        labels, weights = _as_types(types)
        count = weights if isinstance(weights, int) else len(weights)
        self._freeze(
            weights,
            _as_copies(copies, count, labels),
            None if distinct is None else as_count(distinct, "distinct", maximum=count),
            as_count(group, "group", minimum=1, maximum=count),
            as_count(urns, "urns", minimum=1, maximum=MAX_COUNT),
        )
        if self.group > 1 and self._weights is not None:
            raise ValueError(f"group must be 1 unless the weights are all equal, got {self.group}")
        self._require_reachable(labels)

    @property
    def _count(self) -> int:
        return self.types if isinstance(self.types, int) else len(self.types)

    @property
    def _goal(self) -> int:
        return self._count if self.distinct is None else self.distinct

    @cached_property
    def _weights(self) -> Floats | None:
        """The weights, unless they are all equal."""
        return None if isinstance(self.types, int) or np.ptp(self.types) == 0 else self.types

    def _require_reachable(self, labels: Sequence[Hashable] | None) -> None:
        if self._weights is None:
            return
        never = np.flatnonzero((self._weights == 0) & (self.copies > 0))
        if self._goal > (reachable := self._count - len(never)):
            name = int(never[0]) if labels is None else list(labels)[never[0]]
            raise ValueError(
                f"the goal of {self._goal} types is unreachable: type {name!r} has weight 0, and "
                f"only {reachable} can be completed; pass distinct={reachable} or fewer"
            )

    def _sample(self, size: Size, **options: Unpack[_sampling.Options]) -> Integers:
        return simulate(*self._sampler, size, **options)

    @cached_property
    def _sampler(self) -> _sampling.Prepared:
        types = self._count if self._weights is None else self._weights
        return _sampling.prepare_collector(types, self.copies, self._goal, self.group, self.urns)

    @cached_property
    def _law(self) -> Law:
        each = self._one_urn()
        return each if self.urns == 1 else Slowest(each, self.urns)

    def _one_urn(self) -> Law:
        rates, copies, counts = self._kinds()
        to_complete = self._goal - int(counts[copies == 0].sum())
        if to_complete <= 0:
            return constant(0)
        drawable, wasted = (
            int(counts[rates > 0].sum()),
            float(np.sum(rates * counts * (copies == 0))),
        )
        wanted = (rates > 0) & (copies > 0)
        rates, copies, counts = rates[wanted], copies[wanted], counts[wanted]
        if self.group == drawable:
            return constant(copies[np.searchsorted(np.cumsum(counts), to_complete)])
        single = bool(copies.max() == 1)
        if single and not wasted:
            if to_complete <= self.group:
                return constant(1)
            if self.group > 1:
                return GroupCollector(drawable, to_complete, self.group)
            if len(rates) == 1:
                return EqualCollector(drawable, to_complete)
        if self.group > 1:
            raise no_method("moments or distribution", "for groups unless copies is 1")
        if single and to_complete == 1:
            return Geometric(float(np.sum(rates * counts)), wasted)
        return WeightedCollector(rates, copies, counts.astype(float), to_complete)

    def _kinds(self) -> tuple[Floats, Floats, Integers]:
        """The different pairs of probability and copies, in order, and how many types have each."""
        if self._weights is None and isinstance(self.copies, int):
            return (
                np.array([1 / self._count]),
                np.array([float(self.copies)]),
                np.array([self._count]),
            )
        weights = np.ones(self._count) if self._weights is None else self._weights
        rates = _sampling.as_chances(weights)
        if isinstance(self.copies, int):
            rates, counts = np.unique(rates, return_counts=True)
            return rates, np.full(len(rates), float(self.copies)), counts
        pairs, counts = np.unique(rates + 1j * self.copies, return_counts=True)
        return pairs.real, pairs.imag, counts


def _as_types(types: Any) -> tuple[Sequence[Hashable] | None, int | Floats]:
    # Listing a long index would take far longer than the rest.
    has_sound_index = is_pandas(types, "Series") and types.index.is_unique
    labels, values = (types.index, types) if has_sound_index else split_labels(types)
    weights = as_reals(values, "types")
    if weights.ndim == 0:
        return None, as_count(types, "types", minimum=1, maximum=MAX_COUNT)
    if weights.ndim > 1 or not weights.size:
        raise ValueError(f"types must be a count or a vector of weights, got shape {weights.shape}")
    if labels is not None and not has_sound_index:
        require_unique(labels, "types")
    if (bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))).size:
        name = int(bad[0]) if labels is None else list(labels)[bad[0]]
        raise ValueError(
            f"the weights in types must be finite and not negative, got {weights[bad[0]]} "
            f"for type {name!r}"
        )
    if not weights.any():
        raise ValueError("the weights in types must not all be 0")
    return labels, weights.copy()


def _as_copies(copies: Any, count: int, labels: Sequence[Hashable] | None) -> int | Integers:
    own_labels, values = split_labels(copies)
    needs = as_counts(values, "copies")
    if needs.ndim == 0:
        return as_count(copies, "copies")
    if (labels is None) != (own_labels is None):
        raise ValueError(
            "types and copies must both have labels or both have none, got labels only on "
            + ("copies" if labels is None else "types")
        )
    if labels is not None and own_labels is not None:
        needs = needs[positions(own_labels, "copies", labels)]
    if needs.shape != (count,):
        raise ValueError(f"copies must be one count, or {count} counts, got shape {needs.shape}")
    return needs
