"""Urns with a replacement matrix."""

from collections.abc import Hashable, Mapping
from concurrent.futures import Executor
from functools import cached_property
from typing import Any, ClassVar, final

import numpy as np
from numpy.typing import ArrayLike

from fewbits import _core
from fewbits._core import urns as laws
from fewbits._labels import import_pandas, is_labelled, positions, require_unique, split_labels
from fewbits._results import frozen
from fewbits._seeding import Rng
from fewbits._typing import Floats, Integers
from fewbits._validation import MAX_COUNT, Size, as_count, as_counts, as_integers
from fewbits.urns._distribution import Distribution, Model, Reals
from fewbits.urns._replacement import Urn
from fewbits.urns._sampling import Prepared

MAX_MARGINAL_STEPS = 1_500_000


@final
class Polya(Model):
    """The counts of the colours in an urn after `steps` draws.

    Each draw picks colour i in proportion to the counts, and then changes them by the row
    `replacement[i]`. The drawn ball stays unless that row removes it. `start` may be a mapping or
    a pandas Series, with `replacement` a DataFrame; their labels are then the `colours`.

    `rvs` puts the colours on a last axis. `cdf`, `sf` and `ppf` are those of one colour's count.

    >>> urn = Polya([1, 1], [[1, 0], [0, 1]], steps=4)
    >>> urn.mean(), round(urn.pmf([2, 4]), 12)
    (array([3., 3.]), 0.2)
    """

    _fields = ("start", "replacement", "steps", "colours")
    _defaults: ClassVar = {"colours": None}

    start: Integers
    replacement: Integers
    steps: int
    colours: tuple[Hashable, ...] | None

    @laws.polya_shortcut
    def __init__(
        self, start: ArrayLike | Mapping[Any, int], replacement: ArrayLike, steps: int
    ) -> None:
        labels, values = split_labels(start)
        counts = as_counts(values, "start")
        if counts.ndim != 1 or not counts.size:
            raise ValueError(f"start must be a vector of counts, got shape {counts.shape}")
        colours = None if labels is None else tuple(labels)
        require_unique(colours or (), "start")
        rows = _as_replacement(replacement, len(counts), colours)
        self.__dict__.update(
            start=frozen(counts),
            replacement=frozen(rows),
            steps=as_count(steps, "steps", maximum=MAX_COUNT),
            colours=colours,
        )
        self._urn.require_tenable()

    @cached_property
    def _urn(self) -> Urn:
        return Urn(self.start, self.replacement, self.steps)

    @cached_property
    def _reinforcement(self) -> int | None:
        return self._urn.reinforcement

    @cached_property
    def _sampler(self) -> Prepared:
        return _core.sample_polya, (self.start, self.replacement, self.steps)

    @property
    def _row_shape(self) -> tuple[int, ...]:
        return self.start.shape

    @cached_property
    def _mean(self) -> Floats:
        if self.steps and self._reinforcement is not None:
            return laws.reinforced_mean(self.start, self._reinforcement, self.steps)
        return self._urn.mean()

    @cached_property
    def _covariance(self) -> Floats:
        if self.steps and self._reinforcement is not None:
            return laws.reinforced_covariance(self.start, self._reinforcement, self.steps)
        return self._urn.moments[1]

    def mean(self) -> Any:
        """The mean of each colour's count. With labels it is a Series, as are `var` and `std`."""
        return self._labelled(self._mean)

    def var(self) -> Any:
        return self._labelled(self._covariance.diagonal())

    def std(self) -> Any:
        return np.sqrt(self.var())

    def cov(self) -> Any:
        """The covariance matrix of the counts. With labels it is a DataFrame."""
        return self._labelled(self._covariance)

    def pmf(self, counts: ArrayLike) -> Reals:
        """The probability of these final counts, whose last axis runs over the colours."""
        rows = as_integers(counts, "counts")
        if self.colours is not None and is_labelled(counts):
            labelled: Any = counts
            rows = rows[..., positions(labelled.axes[-1], "counts", self.colours)]
        if rows.shape[-1:] != self.start.shape:
            raise ValueError(
                f"counts must have a last axis of {len(self.start)} colours, got shape "
                f"{rows.shape}; for one colour use marginal(colour).pmf"
            )
        listed = rows.reshape(-1, len(self.start))
        if self.steps and (c := self._reinforcement):
            if listed.dtype != np.int64:
                is_count = (listed >= 0) & (listed <= MAX_COUNT)
                listed = np.where(is_count, listed, 0).astype(np.int64) - ~is_count
            masses = laws.reinforced_masses(self.start, c, self.steps, listed)
        else:
            masses = np.array([self._masses.get(tuple(row), 0.0) for row in listed.tolist()])
        return masses.reshape(rows.shape[:-1]) if rows.ndim > 1 else masses.item()

    def marginal(self, colour: Hashable = None) -> Distribution:
        """The final count of one colour, by its label; without labels, by default the first."""
        if self.colours is None:
            index = as_count(0 if colour is None else colour, "colour", maximum=len(self.start) - 1)
        elif colour in self.colours:
            index = self.colours.index(colour)
        else:
            raise ValueError(f"colour must be one of {list(self.colours)}, got {colour!r}")
        if index not in self._marginals:
            self._marginals[index] = Marginal(self, index)
        return self._marginals[index]

    def cdf(self, x: ArrayLike, colour: Hashable = None) -> Reals:
        """`marginal(colour).cdf(x)`."""
        return self.marginal(colour).cdf(x)

    def sf(self, x: ArrayLike, colour: Hashable = None) -> Reals:
        """`marginal(colour).sf(x)`."""
        return self.marginal(colour).sf(x)

    def ppf(self, q: ArrayLike, colour: Hashable = None) -> Reals:
        """`marginal(colour).ppf(q)`."""
        return self.marginal(colour).ppf(q)

    @cached_property
    def _marginals(self) -> dict[int, Marginal]:
        return {}

    @cached_property
    def _masses(self) -> dict[tuple[int, ...], float]:
        counts, masses = self._urn.law
        return dict(zip(map(tuple, counts.tolist()), masses.tolist(), strict=True))

    def _labelled(self, values: Floats) -> Any:
        if self.colours is None:
            return values.copy()
        pd = import_pandas()
        index = pd.Index(self.colours)
        if values.ndim == 1:
            return pd.Series(values, index, copy=True)
        return pd.DataFrame(values, index, index, copy=True)


@final
class Marginal(Distribution):
    """The final count of the colour at position `index` of a `Polya` urn."""

    _fields = ("urn", "index")
    quantity = "final count"

    urn: Polya
    index: int

    def __init__(self, urn: Polya, index: int) -> None:
        self.__dict__.update(urn=urn, index=index)

    def __repr__(self) -> str:
        colour = self.index if self.urn.colours is None else self.urn.colours[self.index]
        return f"{self.urn!r}.marginal({colour!r})"

    def rvs(
        self,
        size: Size = None,
        *,
        rng: Rng = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> Any:
        counts = self.urn.rvs(size, rng=rng, executor=executor, progress=progress)
        return counts[..., self.index].copy() if counts.ndim > 1 else counts.item(self.index)

    @property
    def _sampler(self) -> Prepared:
        return self.urn._sampler

    def mean(self) -> float:
        return float(self.urn._mean[self.index])

    def var(self) -> float:
        return float(self.urn._covariance[self.index, self.index])

    @cached_property
    def _law(self) -> laws.Law:
        urn, index = self.urn, self.index
        if (c := urn._reinforcement) is None:
            counts, masses = urn._urn.law
            return laws.table(counts[:, index].astype(float), masses)
        # The other colours act as one.
        own = urn.start.item(index)
        others = sum(urn.start.tolist()) - own
        if not (own and others and c and urn.steps):
            return laws.constant(own + c * urn.steps if own else 0)
        laws.require_at_most(urn.steps, MAX_MARGINAL_STEPS, "distribution", "steps")
        return laws.reinforced(own, others, c, urn.steps)


def _as_replacement(replacement: Any, count: int, colours: tuple[Hashable, ...] | None) -> Integers:
    rows = as_integers(replacement, "replacement")
    if rows.shape != (count, count):
        raise ValueError(f"replacement must have shape {(count, count)}, got {rows.shape}")
    if (largest := max(rows.item(rows.argmax()), -rows.item(rows.argmin()))) > MAX_COUNT:
        raise ValueError(f"replacement must have magnitudes of at most {MAX_COUNT}, got {largest}")
    labelled = is_labelled(replacement)
    if labelled and colours is not None:
        rows = rows[np.ix_(*(positions(axis, "replacement", colours) for axis in replacement.axes))]
    elif labelled or colours is not None:
        # Order cannot matter to a matrix that treats all colours alike.
        alike = np.where(np.eye(count, dtype=bool), rows[0, 0], rows[0, -1])
        if not np.array_equal(rows, alike):
            raise ValueError(
                "start and replacement must both have labels or both have none, got labels only "
                f"on {'replacement' if labelled else 'start'}"
            )
    return np.array(rows, np.int64, order="C")
