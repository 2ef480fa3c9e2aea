"""Tables with holes, as arrays, nested lists or pandas objects, to and from float arrays."""

import contextlib
import numbers
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._core.input import plain_array
from fewbits._labels import import_pandas, is_labelled, is_pandas
from fewbits._validation import NOT_REAL, PLAIN_REALS, cell_types, is_sparse

_EXACT_INTEGERS = 2**53
_PLAIN = frozenset({float, bool, type(None)})
# Narrow floats keep their dtype, which says how precisely the cells are known.
_READ_AS_DOUBLES = (_PLAIN | PLAIN_REALS) - {np.float16, np.float32}


def read_table(table: Any, name: str = "table") -> NDArray[np.floating[Any]]:
    """A new array of the table's cells, with NaN in its holes."""
    if type(table) is np.ndarray:
        return _read_array(table, False, name)
    if is_pandas(table, "Series") and table.index.nlevels > 1:
        raise ValueError(
            f"{name} must have one axis for each mode, got a Series with {table.index.nlevels} "
            "index levels; unstack it"
        )
    if is_pandas(table, "DataFrame") and _has_one_plain_dtype(table):
        return _read_array(table.to_numpy(), False, name)
    if is_labelled(table):
        columns = [_read_column(column, name) for column in _columns_of(table)]
        if not columns:
            return np.empty(table.shape)
        return np.stack(columns, axis=-1).reshape(table.shape)
    if isinstance(table, list | tuple):
        return _read_nested(table, name)
    if is_sparse(table):
        raise TypeError(
            f"{name} must be dense, since a sparse matrix does not tell holes from zeros; "
            "pass its indices and values to complete"
        )
    return _read_array(np.asarray(table), np.ma.getmask(table), name)


def coarsest_dtype(table: Any, cells: NDArray[np.floating[Any]]) -> np.dtype[Any]:
    """The float dtype to whose precision all the cells are known, at most double precision."""
    dtypes = [cells.dtype, np.dtype(np.float64)]
    if is_labelled(table):
        dtypes += map(_float_dtype, [table.dtype] if table.ndim == 1 else set(table.dtypes))
    return min(dtypes, key=lambda dtype: dtype.itemsize)


def like_table(table: Any, cells: NDArray[np.floating[Any]]) -> Any:
    """`cells` with the labels of `table`, if it has any. Nullable columns stay nullable."""
    if not is_labelled(table):
        return cells
    pandas = import_pandas()
    if is_pandas(table, "DataFrame") and _has_one_plain_dtype(table):
        whole = narrowed(cells, _float_dtype(table.dtypes.iloc[0]))
        return pandas.DataFrame(whole, index=table.index, columns=table.columns, copy=False)
    columns = {}
    for position, column in enumerate(_columns_of(table)):
        values = narrowed(cells.reshape(len(table), -1)[:, position], _float_dtype(column.dtype))
        is_nullable = getattr(column.dtype, "na_value", None) is pandas.NA
        columns[position] = pandas.array(values) if is_nullable else values
    if table.ndim == 1:
        return pandas.Series(columns[0], index=table.index, name=table.name)
    return pandas.DataFrame(columns, index=table.index).set_axis(table.columns, axis=1)


def narrowed(values: NDArray[np.floating[Any]], dtype: np.dtype[Any]) -> NDArray[np.floating[Any]]:
    """`values` in `dtype`, unless one of them would become infinite or zero."""
    if values.dtype == dtype:
        return values
    with np.errstate(over="ignore", under="ignore"):
        narrow = values.astype(dtype)
    is_lost = (np.isinf(narrow) | (narrow == 0)) & (narrow != values)
    return values if is_lost.any() else narrow


def name_cell(table: Any, index: NDArray[np.integer[Any]]) -> str:
    """A cell's position, or its labels, for an error message."""
    place = index.tolist()
    if is_labelled(table):
        place = [axis.tolist()[i] for axis, i in zip(table.axes, place, strict=True)]
    return str(tuple(place))


def _has_one_plain_dtype(frame: Any) -> bool:
    dtypes = set(frame.dtypes)
    return len(dtypes) == 1 and all(
        isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes
    )


def _columns_of(table: Any) -> list[Any]:
    return [table] if table.ndim == 1 else [column for _, column in table.items()]


def _float_dtype(dtype: Any) -> np.dtype[Any]:
    plain = getattr(dtype, "numpy_dtype", dtype)
    is_float = isinstance(plain, np.dtype) and plain.kind == "f"
    return np.dtype(plain.type if is_float else np.float64)


def _read_column(column: Any, name: str) -> NDArray[np.floating[Any]]:
    if column.dtype == "boolean":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    holes = column.isna().to_numpy()
    # With its holes left in, pandas would round a column of nullable integers.
    known = _read_array(column[~holes].to_numpy(), False, name)
    cells = np.full(len(column), np.nan, _float_dtype(column.dtype))
    cells[~holes] = known
    return cells


def _read_nested(items: list[Any] | tuple[Any, ...], name: str) -> NDArray[np.floating[Any]]:
    plain = plain_array(items)
    if plain is not None or cell_types(items) <= _READ_AS_DOUBLES:
        # Ragged rows and large integers go the long way, which explains them.
        with contextlib.suppress(ValueError, OverflowError):
            cells = np.asarray(items if plain is None else plain, np.float64)
            if not (np.abs(cells) >= _EXACT_INTEGERS).any():
                return cells
    kinds = set(map(type, items))
    if not any(issubclass(kind, list | tuple) or hasattr(kind, "__array__") for kind in kinds):
        return _read_array(np.array(items, dtype=object), False, name)
    if any(map(is_labelled, items)):
        raise TypeError(
            f"{name} must not be a list of pandas objects; join them with pandas.concat"
        )
    parts = [read_table(item, name) for item in items]
    if len(shapes := {part.shape for part in parts}) > 1:
        raise ValueError(
            f"{name} must be rectangular, with None in its holes; got row shapes {sorted(shapes)}"
        )
    return np.stack(parts)


def _read_array(array: NDArray[Any], masked: Any, name: str) -> NDArray[np.floating[Any]]:
    if array.dtype.kind not in "biufO":
        raise TypeError(f"{name} must hold real numbers, got dtype {array.dtype}")
    is_exact = array.dtype.kind in "bf" or (array.dtype.kind != "O" and array.itemsize <= 4)
    if is_exact and (masked is False or masked is np.ma.nomask):
        return array.astype(_float_dtype(array.dtype), order="C")
    cells = np.full(array.shape, np.nan, _float_dtype(array.dtype))
    shown = ~np.broadcast_to(masked, array.shape)
    known = array[shown]
    is_large = array.dtype.kind in "iu" and (np.abs(known, dtype=float) >= _EXACT_INTEGERS).any()
    one_by_one = array.dtype.kind == "O" or is_large
    cells[shown] = _read_cells(known.tolist(), name) if one_by_one else known
    return cells


def _read_cells(cells: list[Any], name: str) -> list[Any]:
    """Values that NumPy may convert to floats; it makes NaN of None."""
    return [
        cell
        if type(cell) in _PLAIN or (type(cell) is int and abs(cell) < _EXACT_INTEGERS)
        else _read_cell(cell, name)
        for cell in cells
    ]


def _read_cell(cell: Any, name: str) -> float:
    if cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None):
        return np.nan
    if isinstance(cell, np.bool_):
        return float(cell)
    if not isinstance(cell, numbers.Number) or isinstance(cell, NOT_REAL):
        raise TypeError(f"{name} must hold real numbers, got {cell!r}")
    real: Any = int(cell) if isinstance(cell, numbers.Integral) else cell
    if sys.float_info.max < abs(real) < np.inf or (type(real) is int and float(real) != real):
        raise ValueError(f"{name} must hold values that float64 keeps exactly, got {cell!r}")
    return float(real)
