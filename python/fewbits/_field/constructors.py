"""Plain arrays of elements for the constructors of a field."""

import math
from typing import Any

import numpy as np

from fewbits._field import elementwise, powers
from fewbits._field.domain import Array, Domain
from fewbits._field.operands import as_element, as_elements
from fewbits._seeding import as_generator
from fewbits._validation import as_count, as_shape

# NumPy does not notice Ctrl-C while it draws.
_BYTES_AT_ONCE = 1 << 25


def random(domain: Domain, shape: Any, low: Any, high: Any, seed: Any) -> Array:
    shape = as_shape(shape, "shape")
    domain.check_result(shape)
    low = as_element(domain, low, "low")
    high = domain.order if high is None else _as_stop(domain, high, "high", minimum=low + 1)
    draw = as_generator(seed, "seed").integers
    count, piece = math.prod(shape), _BYTES_AT_ONCE // domain.dtype.itemsize
    if count <= piece:
        return np.asarray(draw(low, high, shape, domain.dtype))
    elements = np.empty(count, domain.dtype)
    for part in np.split(elements, range(piece, count, piece)):
        part[:] = draw(low, high, len(part), domain.dtype)
    return elements.reshape(shape)


def arange(domain: Domain, start: Any, stop: Any, step: Any) -> Array:
    start, stop = as_element(domain, start, "start"), _as_stop(domain, stop, "stop", minimum=-1)
    step = as_count(step, "step", minimum=-(1 << 64))
    if step == 0:
        raise ValueError("step must not be 0")
    # np.arange counts its terms in floating point, which is not exact here.
    count = max(0, -((start - stop) // step))
    domain.check_result((count,))
    terms = np.arange(count, dtype=domain.dtype)
    if step != 1:
        terms *= step % (1 << 8 * terms.itemsize)
    if start:
        terms += start
    return terms


def vandermonde(domain: Domain, element: Any, rows: Any, cols: Any) -> Array:
    rows, cols = as_count(rows, "rows"), as_count(cols, "cols")
    matrix = domain.zeros(as_shape((rows, cols), "(rows, cols)"))
    nodes = powers.geometric(domain, as_element(domain, element, "element"), cols if rows else 0)
    matrix[:1] = 1
    # Row i is the i-th power of row 1, and each pass doubles the number of known rows.
    for known in (1 << i for i in range(max(rows - 1, 0).bit_length())):
        block = matrix[known : 2 * known]
        block[...] = elementwise.apply(domain.core.multiply, matrix[: len(block)], nodes)
        nodes = elementwise.apply(domain.core.multiply, nodes, nodes)
    return matrix


def from_coefficients(domain: Domain, array: Any) -> Array:
    coefficients = as_elements(domain.prime_subfield, array, "coefficients")
    if coefficients.shape[-1:] != (domain.degree,):
        raise ValueError(
            f"the last axis must have the field's degree, {domain.degree}, as its length, "
            f"got shape {coefficients.shape}"
        )
    if domain.degree == 1:
        return coefficients[..., 0].copy()
    return elementwise.from_bits(domain, coefficients)


def _as_stop(domain: Domain, value: Any, name: str, minimum: int) -> int:
    """An exclusive bound, which may lie just outside the field."""
    if isinstance(value, str | np.ndarray):
        value = as_element(domain, value, name)
    return as_count(value, name, minimum=minimum, maximum=domain.order)
