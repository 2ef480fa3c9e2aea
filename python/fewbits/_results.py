"""What calls hand back: arrays that cannot change, and warnings that name the user's line."""

import os
import warnings
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PACKAGE = os.path.dirname(__file__) + os.sep


def frozen[Array: NDArray[Any]](array: Array) -> Array:
    """`array` itself, now read-only."""
    array.setflags(write=False)
    return array


@dataclass(frozen=True, eq=False)
class FrozenArrays:
    """The base of a dataclass whose arrays are read-only, in its copies and pickles too."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                frozen(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


def warn_caller(message: str, category: type[Warning] = RuntimeWarning) -> None:
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE,))
