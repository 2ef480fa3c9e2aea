"""Where the search for the least mean error starts. It proves nothing."""

import math
from typing import Any, NamedTuple

import numpy as np

from fewbits._typing import Floats
from fewbits.factorization._dual import Dual, single_gram
from fewbits.factorization._newton import equalising_weights
from fewbits.factorization._nodes import Interval, Root
from fewbits.factorization._sensitivity import squared_norms

# Eigenvalues over their mean: the most that their mean square may be for columns to count as nearly
# orthogonal, and the range on which the square root is then approximated.
_MOST_MEAN_SQUARE = 2.5
_RANGE = Interval(1 / 30, 5)
_ROUGH_NODES = 3
# For orthogonal columns Newton's step has the power 2; for nearly orthogonal ones, a little more.
_POWER = 2.15
# The gap over the variance of the columns' squared norms, roughly, with the square root from before
# such a step and with that from after it.
_GAP_BEFORE, _GAP_AFTER = 0.025, 0.01
_MOST_STEPS = 3
_LEAST_WEIGHT = 1e-15


class Guess(NamedTuple):
    columns: Floats
    strategy_gram: Any = None
    """The lower triangle of M'M, up to the scales of M's columns, if M is likely to suffice."""


def first_guess(dual: Dual, rows: Floats, tolerance: float) -> Guess:
    # The squared norms are the best weights for orthogonal columns; for others they overshoot.
    norms = squared_norms(dual.workload.T)
    norms += _LEAST_WEIGHT * norms.max()
    columns: Floats = norms / norms.sum()
    cosines = single_gram(dual.workload, norms**-0.5)
    for _ in range(_MOST_STEPS):
        sizes = np.sqrt(norms * columns * (len(norms) / (norms @ columns))).astype(np.float32)
        gram = cosines * sizes
        gram *= sizes[:, None]
        is_spread = np.vdot(gram, gram) > _MOST_MEAN_SQUARE * len(gram)
        if is_spread or gram.diagonal().min() < _RANGE.low:
            columns = np.sqrt(columns) / np.sqrt(columns).sum()
            rough = dual.solve_roughly(rows, columns)
            return Guess(equalising_weights(rough) if rough else columns)
        single = gram.T
        is_in_range = _is_in_range(single)
        # The gap is of second order in the error of the square root.
        count = _RANGE.count_for(math.sqrt(tolerance) / 2)
        root = _RANGE.trapezoid_root(count) if is_in_range else _RANGE.midpoint_root(_ROUGH_NODES)
        # A few triangular inverses cost less than eigenvectors.
        factors = [_inverse_factor(single, shift) for shift in root.shifts]
        roots = root.constant + root.slope * gram.diagonal().astype(np.float64)
        for factor, weight in zip(factors, root.weights, strict=True):
            roots -= weight * squared_norms(factor)
        shares = roots / roots.sum() / columns
        variance, moved = columns @ (shares - 1) ** 2, columns * shares**_POWER
        columns = moved / moved.sum()
        if is_in_range and _GAP_BEFORE * variance <= tolerance:
            return Guess(columns, _root_matrix(single, root, factors))
        if not is_in_range and _GAP_AFTER * variance <= tolerance:
            break
    return Guess(columns)


def _factor(matrix: Any, shift: float) -> Any:
    """The upper Cholesky factor after a shift, or None if there is none. It overwrites `matrix`."""
    from scipy.linalg.lapack import spotrf

    matrix[np.diag_indices(len(matrix))] += shift
    factor, failure = spotrf(matrix, overwrite_a=True)
    return None if failure else factor


def _is_in_range(gram: Any) -> bool:
    """Whether all the eigenvalues are."""
    return all(
        _factor(sign * gram, -sign * end) is not None
        for sign, end in ((1, _RANGE.low), (-1, _RANGE.high))
    )


def _inverse_factor(gram: Any, shift: float) -> Any:
    from scipy.linalg.lapack import strtri

    if (factor := _factor(gram.copy(order="F"), shift)) is None:
        raise np.linalg.LinAlgError("rounding has made the Gram matrix indefinite")
    return strtri(factor, overwrite_c=True)[0]


def _root_matrix(gram: Any, root: Root, factors: list[Any]) -> Any:
    """Right in its lower triangle alone. It overwrites `gram` and the factors."""
    from scipy.linalg.lapack import slauum

    gram *= float(root.slope)
    gram[np.diag_indices(len(gram))] += root.constant
    for factor, weight in zip(factors, root.weights, strict=True):
        factor *= math.sqrt(weight)
        gram -= slauum(factor, overwrite_c=True)[0]
    return gram.T
