from collections.abc import Callable, Hashable, Iterable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from fewbits._typing import Floats, Integers

@final
class LabelTable:
    def __init__(self, labels: Iterable[Hashable]) -> None: ...
    @property
    def repeated(self) -> int:
        """The place of a label that comes again, or -1."""

    @property
    def are_strings(self) -> bool: ...
    def find(self, given: Iterable[Hashable]) -> NDArray[np.intp]:
        """The place of each, or -1."""

    def filled(self, values: dict[Any, Any]) -> list[Any] | None:
        """A value for each label, and 0 if there is none; None if `values` has other labels."""

def gaussian(count: int, source: Callable[[int], bytes]) -> Integers: ...
def largest_magnitude(values: Floats) -> float: ...
def multiplier_for(rho: float) -> float: ...
def compose(multipliers: Floats) -> float:
    """NaN unless there are multipliers, and all are positive and finite."""

def compose_shortcut[F](general: F, /) -> F: ...
def quantize(values: Floats, scale: float) -> Integers: ...
def release(values: Floats, scale: float, source: Callable[[int], bytes]) -> Floats: ...
