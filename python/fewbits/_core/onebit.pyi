from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits._typing import Flags, Floats, Integers

type _Singles = NDArray[np.float32]
type _Slots = NDArray[np.uint32]
type _Model = tuple[int, bool, float]

@final
class Side:
    @property
    def seen(self) -> int: ...
    def slots(self) -> _Slots: ...
    def update(
        self,
        own: _Singles,
        others: _Singles,
        model: _Model,
        precisions: _Singles,
        metric: _Singles,
        relaxation: float,
        trusted_length: float,
        variance_rate: float,
    ) -> tuple[float, float]: ...
    def multiply(
        self,
        own: _Singles,
        others: _Singles,
        model: _Model,
        positive: float,
        negative: float,
        extra_count: float,
    ) -> None: ...
    def loss(self, own: _Singles, others: _Singles, model: _Model) -> float: ...

def with_shared_threads[Result](work: Callable[[], Result]) -> Result: ...
def narrow(indices: Integers) -> tuple[_Slots, int]: ...
def make_sides(
    rows: _Slots, columns: _Slots, positive: Flags, row_count: int, column_count: int
) -> tuple[Side, Side]: ...
def moments(records: _Singles, rank: int) -> tuple[Floats, Floats, float]: ...
def transform(
    records: _Singles, rank: int, map: _Singles, results: _Singles, new_rank: int
) -> None: ...
def logistic_probability(means: ArrayLike, variances: ArrayLike, /) -> Floats: ...
def probit_probability(means: ArrayLike, variances: ArrayLike, /) -> Floats: ...

@final
class Lookup:
    """A model's logits. `axes` has for each side its Axis if that has labels, or else None."""

    @staticmethod
    def of_factors(
        axes: tuple[object, ...],
        is_probit: bool,
        row_records: _Singles,
        column_records: _Singles,
        row_slots: _Slots,
        column_slots: _Slots,
        rank: int,
        intercept: float,
        /,
    ) -> Lookup: ...
    @staticmethod
    def of_cells(axes: tuple[object, ...], is_probit: bool, cells: Floats, /) -> Lookup: ...
    def answer(self, kind: int, rows: Integers, columns: Integers, /) -> Floats: ...

# For methods of objects with a `_lookup`.
def logits_shortcut[F](general: F, /) -> F: ...
def probability_shortcut[F](general: F, /) -> F: ...
def deviation_shortcut[F](general: F, /) -> F: ...
def convex_logits_shortcut[F](general: F, /) -> F: ...
def convex_probability_shortcut[F](general: F, /) -> F: ...
