"""Rank-1 completion without fewbits: SciPy, Python's integers, NumPy and tensorly."""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.sparse.linalg import lsqr

from peers import installed

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

# It leaves errors of 1e-12 to 1e-10 in the entries, which is more than fewbits is allowed.
LSQR_TOLERANCE = 1e-14
TENSORLY_ITERATIONS = 100
# These are fewbits' defaults.
MOST_SWEEPS, SWEEP_TOLERANCE = 500, 1e-10


def incidence(length: int, indices: Indices) -> scipy.sparse.csr_array:
    """One row per observation, with a 1 for each factor element in it."""
    count, modes = indices.shape
    columns = (indices + length * np.arange(modes)).astype(np.int32).ravel()
    starts = np.arange(0, columns.size + 1, modes, dtype=np.int32)
    return scipy.sparse.csr_array((np.ones(columns.size), columns, starts), (count, length * modes))


def magnitudes_by_lsqr(matrix: scipy.sparse.csr_array, values: Floats) -> Floats:
    logs = np.log(np.abs(values))
    return np.exp(lsqr(matrix, logs, atol=LSQR_TOLERANCE, btol=LSQR_TOLERANCE)[0])


def signs_by_integers(matrix: scipy.sparse.csr_array, values: Floats) -> Floats:
    """An equation is one integer: bit 0 is its sign, and bit j + 1 is unknown j."""
    basis: dict[int, int] = {}
    rows = (matrix.indices.reshape(len(values), -1) + 1).tolist()
    for row, equation in zip(rows, (values < 0).tolist(), strict=True):
        for bit in row:
            equation |= 1 << bit
        while (lead := equation.bit_length()) in basis:
            equation ^= basis[lead]
        if lead > 1:
            basis[lead] = equation
    solution = 1
    for lead in sorted(basis):
        solution |= ((basis[lead] & solution).bit_count() & 1) << (lead - 1)
    return np.array([-1.0 if solution >> (j + 1) & 1 else 1.0 for j in range(matrix.shape[1])])


def gather_and_multiply(factors: list[Floats], indices: Indices) -> Floats:
    product = factors[0].take(indices[:, 0])
    for mode in range(1, len(factors)):
        product *= factors[mode].take(indices[:, mode])
    return product


def matrix_by_lstsq(shape: tuple[int, int], indices: Indices, values: Floats) -> Floats:
    """For positive values that determine the whole matrix."""
    matrix, rows = np.zeros((len(values), sum(shape))), np.arange(len(values))
    matrix[rows, indices[:, 0]] = matrix[rows, shape[0] + indices[:, 1]] = 1
    factors = np.exp(np.linalg.lstsq(matrix, np.log(values))[0])
    return np.outer(factors[: shape[0]], factors[shape[0] :])


def matrix_by_sweeps(table: Floats, mask: Floats, loss: str) -> Floats:
    """Alternating least squares or proportional fitting, for positive values and zeros in holes."""
    row_sums, column_sums, right = table.sum(axis=1), table.sum(axis=0), np.ones(table.shape[1])
    for _ in range(MOST_SWEEPS):
        before = right
        if loss == "squared":
            left = table @ right / (mask @ (right * right))
            right = left @ table / ((left * left) @ mask)
        else:
            left = row_sums / (mask @ right)
            right = column_sums / (left @ mask)
        if abs(right - before).max() <= SWEEP_TOLERANCE * right.max():
            break
    return np.outer(left, right)


def masked_parafac(shape: tuple[int, ...], indices: Indices, values: Floats) -> list[Floats]:
    """tensorly's completion, which takes the tensor and its mask as dense arrays."""
    tensorly = installed.package("tensorly")
    tensor, mask = np.zeros(shape), np.zeros(shape)
    tensor[tuple(indices.T)], mask[tuple(indices.T)] = values, 1
    weights, factors = tensorly.decomposition.parafac(
        tensor, 1, TENSORLY_ITERATIONS, mask=mask, random_state=0
    )
    return [weights[0] * factors[0][:, 0], *(factor[:, 0] for factor in factors[1:])]
