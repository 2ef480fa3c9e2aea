"""Convolution and the discrete Fourier transform, both recast as matrix products."""

import math

import numpy as np

from fewbits._field.domain import Array, Domain
from fewbits._field.elementwise import apply
from fewbits._field.powers import geometric
from fewbits._field.primes import merge_factors, prime_factors
from fewbits._validation import as_choice, as_count

# These bound the matrices that stand in for the operands.
_TAPS_AT_ONCE = 4096
_MAX_BLOCK = 256
_MAX_DFT_ENTRIES = 1 << 20

_MAX_MERGED_RADIX = 32


def convolve(domain: Domain, a: Array, v: Array, mode: str = "full") -> Array:
    as_choice(mode, "mode", ("full", "same", "valid"))
    if a.ndim > 1 or v.ndim > 1 or a.size == 0 or v.size == 0:
        raise ValueError(f"convolve needs non-empty vectors, got shapes {a.shape} and {v.shape}")
    taps, signal = sorted((a.reshape(-1), v.reshape(-1)), key=len)
    full = domain.zeros((len(signal) + len(taps) - 1,))
    for start in range(0, len(taps), _TAPS_AT_ONCE):
        part = _toeplitz_product(domain, signal, taps[start : start + _TAPS_AT_ONCE])
        window = full[start : start + len(part)]
        domain.core.add(window, part, window)
    if mode == "same":
        return full[(len(taps) - 1) // 2 :][: len(signal)]
    return full[len(taps) - 1 : len(signal)] if mode == "valid" else full


def _toeplitz_product(domain: Domain, signal: Array, taps: Array) -> Array:
    """Each block of the output is a window of the signal times one banded Toeplitz matrix."""
    length = len(signal) + len(taps) - 1
    block = min(_MAX_BLOCK, 1 << math.isqrt(length).bit_length(), max(len(taps), 16))
    blocks, span = -(-length // block), block + len(taps) - 1
    padded = domain.zeros((blocks * block + len(taps) - 1,))
    padded[len(taps) - 1 : length] = signal
    band = domain.zeros((span + block - 1,))
    band[block - 1 : span] = taps
    windows = _windows(padded, blocks, span, block)
    toeplitz = _windows(band, span, block, 1)[::-1]
    return domain.core.matmul(windows, toeplitz).ravel()[:length]


def _windows(values: Array, count: int, width: int, step: int) -> Array:
    strides = (step * values.itemsize, values.itemsize)
    return np.ndarray((count, width), values.dtype, values, strides=strides)


def fourier(
    domain: Domain, a: Array, n: int | None, axis: int, norm: str | None, *, inverse: bool
) -> Array:
    """X[k] = sum of a[j] w^(jk), with w the field's primitive n-th root of unity or its inverse."""
    if norm is not None:
        as_choice(norm, "norm", ("backward", "forward"))
    rows = a.swapaxes(0, axis)
    n = len(rows) if n is None else as_count(n, "n", minimum=1)
    root = domain.scalar_power(domain.root_of_unity(n), -1 if inverse else 1)
    data = domain.zeros((n, *rows.shape[1:]))
    data[: len(rows)] = rows[:n]
    result = _stockham(domain, data, geometric(domain, root, n)) if data.size else data
    if inverse != (norm == "forward"):
        scale = domain.scalar(pow(n, -1, domain.characteristic))
        result = apply(domain.core.multiply, result, scale)
    return result.swapaxes(0, axis)


def _stockham(domain: Domain, data: Array, powers: Array) -> Array:
    """Transform the first axis. Each pass moves one digit of the output index into the batch."""
    shape = data.shape
    for radix in merge_factors(prime_factors(len(powers)), _MAX_MERGED_RADIX):
        rest = len(powers) // radix
        data = _direct_transform(domain, data.reshape(radix, -1), powers[::rest])
        if rest > 1:
            twiddles = powers[np.arange(radix)[:, None, None] * np.arange(rest)[:, None]]
            data = apply(domain.core.multiply, data.reshape(radix, rest, -1), twiddles)
            data = data.swapaxes(0, 1)
        powers = powers[::radix]
    return data.reshape(shape)


def _direct_transform(domain: Domain, data: Array, powers: Array) -> Array:
    n = len(powers)
    indices = np.arange(n)
    step = max(1, _MAX_DFT_ENTRIES // n)
    parts = [
        domain.core.matmul(powers[indices[start : start + step, None] * indices % n], data)
        for start in range(0, n, step)
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
