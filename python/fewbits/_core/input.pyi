from typing import Any

from numpy.typing import NDArray

def plain_array(values: object, /) -> NDArray[Any] | None:
    """A plain number, or lists and tuples of them or of arrays, as a new int64 or float64 array.

    None for all else, and for floats so large that they may be rounded integers.
    """

def reals_within(values: object, limit: float, /) -> bool:
    """Whether this is a plain, contiguous float64 array with no NaN and no greater magnitude."""

def greatest_of_few(values: object, /) -> int | None:
    """The greatest of a short, plain, contiguous array of non-negative integers, or else None."""
