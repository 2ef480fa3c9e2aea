"""Other forms of a valid value: odd ones that mean the same, and bad ones."""

import math
import numbers

import numpy as np
import pandas as pd
import scipy.sparse

import fewbits
from stress.calls import contents

DTYPES = ["i1", "u1", "i2", "u4", "u8", "f2", "f4", "f8", "g", "O"]
MUST_BE_REFUSED = {"type", "nan", "masked", "fraction", "negative"}
"""The kinds of bad value that no call may accept, unless its entry in the catalogue says so."""

EXTREMES = [0, 2**62, 2**63 - 1, 2**63, 2**64, -(2**63), 10**30, 10**400]
EXTREMES += [1e308, -1e308, 1e-308, 5e-324, math.inf, -math.inf]


class Stranger:
    def __repr__(self):
        return "object()"


def is_number(value):
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def is_array(value):
    is_shape = isinstance(value, tuple) and value and all(map(is_number, value))
    return bool(is_shape) or isinstance(value, np.ndarray)


def places(value, path=()):
    """Each part of `value` that can be replaced, with the keys that lead to it."""
    yield path, value
    if isinstance(value, dict | list | tuple) and not is_array(value):
        keys = list(value) if isinstance(value, dict) else range(len(value))
        for key in keys[:3]:
            yield from places(value[key], (*path, key))


def replaced(value, path, part):
    if not path:
        return part
    copy = dict(value) if isinstance(value, dict) else list(value)
    copy[path[0]] = replaced(value[path[0]], path[1:], part)
    return type(value)(copy)


def odd_forms(value):
    if isinstance(value, fewbits.FieldArray):
        plain = np.asarray(value)
        return [form.view(type(value)) for form in (*_layouts(plain), plain.astype(np.uint64))]
    if is_array(value):
        array = np.asarray(value)
        swapped = array.astype(array.dtype.newbyteorder())
        subclasses = np.ma.array(array), array.view(np.memmap)
        return [array.tolist(), swapped, *subclasses, *_layouts(array), *_exact_casts(array)]
    if is_number(value):
        return [np.array(value), *(cast[()] for cast in _exact_casts(np.array(value)))]
    if isinstance(value, bytes | bytearray):
        array = np.frombuffer(value, np.uint8)
        buffers = [bytes(value), bytearray(value), array.data, array.repeat(2).data[::2]]
        return [*buffers, array] if isinstance(value, bytes) else buffers
    if isinstance(value, bool | str):
        return [np.array(value)[()]]
    return []


def bad_forms(value):
    """Pairs of a kind and a value.

    A call may answer the kind "doubtful", and the kind "container" if it reads the same numbers.
    """
    forms = [("type", Stranger()), ("type", 1 + 2j), ("type", [[1, 2], [Stranger()]])]
    doubtful = [None, True, "", "text", b"\xff", [], {}, {"a": 1}, [None], np.zeros((0, 2))]
    doubtful += [np.ones((2, 2)), np.array(["a", "b"]), np.datetime64("2020"), range(2), {1, 2}]
    if is_array(value):
        array = np.asarray(value)
        doubtful += [2, array[None], array[..., None], array.repeat(2, -1) if array.ndim else []]
        doubtful += [array[:0], array[:1], array[..., :0], array[..., 1:]] if array.ndim else []
        doubtful += [array * 0, array.astype(str)]
        doubtful += [np.full(array.shape, extreme) for extreme in (1e308, 5e-324, 2**63 - 1)]
        doubtful += [(0, 10**30)] if isinstance(value, tuple) else []
        doubtful += _tables(array) if array.ndim in (1, 2) else []
        if not isinstance(value, fewbits.FieldArray):
            forms += [("container", form) for form in _containers(array)]
        mask = np.arange(array.size).reshape(array.shape) == array.size - 1
        forms += [("masked", np.ma.array(array, mask=mask)), ("type", array + 1j)]
        forms += [(kind, with_item(array, -1, item)) for kind, item in _bad_numbers(array.flat[-1])]
    elif is_number(value):
        doubtful += [[value], [value, value], str(value)]
        forms += [("masked", np.ma.array(value, mask=True)), *_bad_numbers(value)]
    else:
        doubtful += [-1, 2**64, 0.5, math.nan]
        if isinstance(value, bytes | bytearray | str | list):
            doubtful += [value[:-1], value * 2]
    return forms + [("doubtful", form) for form in doubtful]


def with_item(array, index, item):
    """A copy with one item changed, in a dtype that holds it exactly."""
    items = np.asarray(array).astype(object)
    items.flat[index] = item
    natural = np.array(items.tolist())
    is_exact = isinstance(item, float) or natural.dtype.kind != "f" or array.dtype.kind == "f"
    return natural if is_exact else items


def _bad_numbers(valid):
    forms = [("nan", math.nan), *(("doubtful", extreme) for extreme in EXTREMES)]
    if isinstance(valid, numbers.Integral):
        return [*forms, ("fraction", int(valid) + 0.5), ("negative", -2)]
    return [*forms, ("doubtful", -2.0)]


def _tables(array):
    table = (pd.Series if array.ndim == 1 else pd.DataFrame)(array)
    labelled = table.set_axis([f"row {place}" for place in range(len(table))])
    nullable = table.convert_dtypes().shift()
    return [labelled, nullable, *(_matrices(array[None]) if array.ndim == 1 else [])]


def _containers(array):
    if array.ndim == 1:
        return [iter(array.tolist()), pd.Series(array)]
    return [pd.DataFrame(array), *_matrices(array)] if array.ndim == 2 else []


def _matrices(array):
    return [array.view(np.matrix), scipy.sparse.csr_array(array)]


def _layouts(array):
    frozen = array.copy()
    frozen.flags.writeable = False
    unaligned = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    unaligned[...] = array
    strided = np.stack([array, array], axis=-1)[..., 0]
    return [frozen, unaligned, strided, np.flip(np.flip(array).copy())[...], array.copy("F")]


def _exact_casts(array):
    with np.errstate(all="ignore"):
        casts = [array.astype(dtype) for dtype in DTYPES if dtype != array.dtype]
    return [cast for cast in casts if contents(cast) == contents(array)]
