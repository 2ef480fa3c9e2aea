"""The fields that the algebra gates use, in our form and the reference's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fewbits
from reference.field import BinaryField, Field, PrimeField

Array = NDArray[Any]


@dataclass(frozen=True)
class BenchField:
    id: str
    """For test ids. None is part of another, so `-k` selects exactly one field."""
    label: str
    order: int
    packed: bool = False
    """Whether our matrices are `BitMatrix`."""

    @property
    def is_binary(self) -> bool:
        return self.order.bit_count() == 1

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.min_scalar_type(self.order - 1)

    @property
    def ours(self) -> Any:
        return fewbits.GF(self.order)

    @property
    def polynomial(self) -> int:
        return int(self.ours.irreducible_poly)

    @property
    def reference(self) -> Field:
        if self.is_binary and self.order > 2:
            return BinaryField(self.polynomial)
        return PrimeField(self.order)

    def random(self, rng: np.random.Generator, shape: int | tuple[int, ...], low: int = 0) -> Array:
        return rng.integers(low, self.order, shape, self.dtype)


def binary(degree: int) -> BenchField:
    return BenchField(f"gf2e{degree:02}", f"GF(2^{degree})" if degree > 1 else "GF(2)", 2**degree)


def prime(order: int) -> BenchField:
    return BenchField(f"p{order}", f"GF({order})", order)


BITS = BenchField("bitmatrix", "GF(2) BitMatrix", 2, packed=True)
P31 = BenchField("p31bit", "GF(2^31-1)", 2**31 - 1)
P61 = BenchField("p61bit", "GF(2^61-1)", 2**61 - 1)
P64 = BenchField("p64bit", "GF(2^64-59)", 2**64 - 59)


def field_id(value: object) -> str | None:
    """For the `ids` of `parametrize`."""
    return value.id if isinstance(value, BenchField) else None


def require_equal(actual: Any, expected: Any) -> None:
    """Lists count as Python integers, which NumPy would round if some need all 64 bits."""
    actual, expected = (
        np.asarray(each, dtype=object if isinstance(each, list) else None)
        for each in (actual, expected)
    )
    if not np.array_equal(actual, expected):
        raise AssertionError(f"wrong result:\n{actual}\nexpected:\n{expected}")
