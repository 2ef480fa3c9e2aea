"""Fields to test, each paired with its reference."""

import numpy as np
import pytest

from fewbits import GF
from reference.field import BinaryField, PrimeField

# Both kinds of field in each storage width, with and without spare bits.
ORDERS = [2, 2**4, 2**8, 2**13, 2**32, 2**64, 7, 251, 65521, 2**31 - 1, 2**64 - 59]


@pytest.fixture(params=ORDERS, ids=lambda order: GF(order).name)
def F(request):
    return GF(request.param)


@pytest.fixture
def reference_of():
    def build(field):
        if field.characteristic == 2:
            return BinaryField(field.irreducible_poly)
        return PrimeField(field.order)

    return build


@pytest.fixture
def ref(F, reference_of):
    return reference_of(F)


@pytest.fixture
def lift():
    """`lift(f, *arrays)` applies a reference function with NumPy's broadcasting; gives lists."""

    def call(function, *arrays):
        objects = [np.asarray(array).astype(object) for array in arrays]
        return np.asarray(np.frompyfunc(function, len(arrays), 1)(*objects), object).tolist()

    return call
