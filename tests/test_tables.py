from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from fewbits._tables import like_table, narrowed, read_table


def test_numbers_of_any_type_become_the_nearest_floats():
    cells = read_table([[Decimal("0.1"), Fraction(1, 3)], (True, None), [2**60, 3]])
    np.testing.assert_array_equal(cells, [[0.1, 1 / 3], [1, np.nan], [2.0**60, 3]])


@pytest.mark.parametrize("cell", [2**53 + 1, 10**400, Decimal("1e400")], ids=range(3))
def test_what_float64_cannot_hold_is_refused(cell):
    with pytest.raises(ValueError, match="float64 keeps"):
        read_table([[1.0, cell]])


@pytest.mark.parametrize(
    ("value", "dtype"), [(0.1, "f2"), (np.inf, "f2"), (1e5, "f8"), (1e-9, "f8")]
)
def test_narrowing_loses_no_value(value, dtype):
    cells = np.array([[value, 0], [np.nan, 1]])
    assert narrowed(cells, np.dtype("f2")).dtype == dtype
    frame = pd.DataFrame(np.ones((2, 2), "f2"), ["a", "b"], ["x", "x"])
    pd.testing.assert_frame_equal(
        like_table(frame, cells), pd.DataFrame(cells.astype(dtype), frame.index, frame.columns)
    )
