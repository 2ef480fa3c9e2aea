"""The forms that an array may be given in, each with the plain way back to a clean array."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse


@dataclass(frozen=True)
class Form:
    make: Callable[[Any], Any]
    clean: Callable[[Any], Any]
    dimensions: tuple[int, ...] = (1, 2, 3)
    keeps_field: bool = False

    def suits(self, value: object) -> bool:
        return (
            isinstance(value, np.ndarray)
            and value.ndim in self.dimensions
            and (self.keeps_field or type(value) is np.ndarray)
        )


def labels(count: int) -> list[str]:
    return [f"item {index}" for index in range(count)]


def _table(array: Any, index: Any = None) -> Any:
    return (pd.Series if array.ndim == 1 else pd.DataFrame)(array, index)


def _from_labelled(table: Any) -> Any:
    """Labels have to be looked up, if only to know that they are unique."""
    return table.to_numpy()[table.index.get_indexer(table.index[::-1])]


def _copy(array: Any) -> Any:
    return array.copy("C")


FORMS = {
    "list": Form(np.ndarray.tolist, np.array),
    "items": Form(list, np.array),
    "strided": Form(lambda array: array.repeat(2, -1)[..., ::2], _copy, keeps_field=True),
    "transposed": Form(lambda array: array.copy("F"), _copy, (2,), keeps_field=True),
    "float": Form(lambda array: array.astype(float), lambda array: array.astype(np.int64)),
    "masked": Form(np.ma.masked_invalid, np.ma.filled),
    "bytes": Form(lambda rows: [row.tobytes() for row in rows], b"".join, (2,)),
    "sparse": Form(scipy.sparse.csr_array, scipy.sparse.csr_array.toarray, (2,)),
    "pandas": Form(_table, np.array, (1, 2)),
    "labelled": Form(lambda array: _table(array, labels(len(array))), _from_labelled, (1, 2)),
    "dict": Form(
        lambda array: dict(zip(labels(len(array)), array.tolist(), strict=True)),
        lambda mapping: _from_labelled(pd.Series(mapping)),
        (1,),
    ),
    "numbered": Form(lambda array: dict(enumerate(array.tolist())), pd.Series, (1,)),
}
