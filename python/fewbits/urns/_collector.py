"""The coupon collector: its parameters, and the choice of an exact method."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, final

import numpy as np
from numpy.typing import ArrayLike

from fewbits._core import urns as laws
from fewbits._labels import is_pandas, positions, require_unique, split_labels
from fewbits._results import frozen
from fewbits._typing import Floats, Integers
from fewbits._validation import MAX_COUNT, as_count, as_counts, as_reals
from fewbits.urns import _sampling
from fewbits.urns._distribution import Distribution
from fewbits.urns._groups import by_exclusion
from fewbits.urns._slowest import summed_moments
from fewbits.urns._weighted import WeightedCollector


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

    @laws.collector_shortcut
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
        self.__dict__.update(
            types=weights,
            copies=_as_copies(copies, count, labels),
            distinct=None if distinct is None else as_count(distinct, "distinct", maximum=count),
            group=as_count(group, "group", minimum=1, maximum=count),
            urns=as_count(urns, "urns", minimum=1, maximum=MAX_COUNT),
        )
        if not isinstance(weights, int) and self._weights is not None:
            if self.group > 1:
                raise ValueError(
                    f"group must be 1 unless the weights are all equal, got {self.group}"
                )
            self._require_reachable(weights, labels)

    def mean(self) -> float:
        return self._moments[0]

    def var(self) -> float:
        return self._moments[1]

    @property
    def _count(self) -> int:
        return self.types if isinstance(self.types, int) else len(self.types)

    @property
    def _goal(self) -> int:
        return self._count if self.distinct is None else self.distinct

    @cached_property
    def _weights(self) -> Floats | None:
        """The weights, unless they are all equal."""
        types = self.types
        return None if isinstance(types, int) or types.argmin() == types.argmax() else types

    def _require_reachable(self, weights: Floats, labels: Sequence[Hashable] | None) -> None:
        if np.count_nonzero(weights) == len(weights):
            return
        never = np.flatnonzero((weights == 0) & (self.copies > 0))
        if self._goal > (reachable := self._count - len(never)):
            name = int(never[0]) if labels is None else list(labels)[never[0]]
            raise ValueError(
                f"the goal of {self._goal} types is unreachable: type {name!r} has weight 0, and "
                f"only {reachable} can be completed; pass distinct={reachable} or fewer"
            )

    @cached_property
    def _sampler(self) -> _sampling.Prepared:
        types = self._count if self._weights is None else self._weights
        return _sampling.prepare_collector(types, self.copies, self._goal, self.group, self.urns)

    @cached_property
    def _moments(self) -> tuple[float, float]:
        return self._one_urn().moments() if self.urns == 1 else summed_moments(self._law)

    @cached_property
    def _law(self) -> laws.Law:
        method = self._one_urn()
        each = method.law() if isinstance(method, WeightedCollector) else method
        return each if self.urns == 1 else laws.slowest(each, self.urns)

    def _one_urn(self) -> laws.Law | WeightedCollector:
        types, copies, group = self.types, self.copies, self.group
        if isinstance(types, int) and isinstance(copies, int) and copies == 1:
            return _equal_types(types, types if self.distinct is None else self.distinct, group)
        kinds = self._kinds()
        if kinds.distinct <= 0:
            return laws.constant(0)
        if kinds.most_copies == 1 and len(kinds) == 1 and not kinds.wasted:
            return _equal_types(kinds.types, kinds.distinct, group)
        if group == self._count or (kinds.types == 1 and not kinds.wasted):
            _, needs, counts = kinds.columns()
            return laws.constant(needs[np.searchsorted(counts.cumsum(), float(kinds.distinct))])
        if group > 1:
            laws.refuse("moments or distribution", "for groups unless copies is 1")
        if kinds.most_copies == kinds.distinct == 1:
            return laws.geometric(kinds.useful, kinds.wasted) if kinds.wasted else laws.constant(1)
        return WeightedCollector(kinds)

    def _kinds(self) -> laws.Kinds:
        count, goal = self._count, self._goal
        if self._weights is None and isinstance(self.copies, int):
            return laws.Kinds(np.array([1 / count]), np.array([self.copies]), count, goal)
        weights = np.ones(count) if self._weights is None else self._weights
        chances, needs, goal = _sampling.rarest_first(weights, self.copies, goal)
        return laws.Kinds(chances, needs, 1, goal)


def _equal_types(types: int, distinct: int, group: int) -> laws.Law:
    if distinct <= group:
        return laws.constant(min(distinct, 1))
    if group == 1:
        return laws.collector(types, distinct)
    return laws.groups(types, distinct, group, by_exclusion)


def _as_types(types: Any) -> tuple[Sequence[Hashable] | None, int | Floats]:
    if type(types) is int:
        return None, as_count(types, "types", minimum=1, maximum=MAX_COUNT)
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
    # Both searches stop at a NaN.
    least, most = weights.item(weights.argmin()), weights.item(weights.argmax())
    if not 0 <= least <= most < np.inf:
        bad = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
        name = int(bad[0]) if labels is None else list(labels)[bad[0]]
        raise ValueError(
            f"the weights in types must be finite and not negative, got {weights[bad[0]]} "
            f"for type {name!r}"
        )
    if not most:
        raise ValueError("the weights in types must not all be 0")
    return labels, frozen(weights.copy())


def _as_copies(copies: Any, count: int, labels: Sequence[Hashable] | None) -> int | Integers:
    if type(copies) is int and 0 <= copies <= MAX_COUNT:
        return copies
    if is_pandas(copies, "Series") and is_pandas(labels, "Index") and copies.index.equals(labels):
        copies, labels = copies.to_numpy(), None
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
    return frozen(needs)
