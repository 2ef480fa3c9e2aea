"""Two searches for the dual weights of a dense workload."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fewbits._typing import Floats
from fewbits.factorization._ascent import Ascent
from fewbits.factorization._dual import Bound, Dual, Point, nearby_bound
from fewbits.factorization._guess import first_guess
from fewbits.factorization._newton import equalising_weights, interior_points, is_affordable
from fewbits.factorization._sensitivity import squared_norms

_MEMORY = 10
_MOST_NEWTON_STEPS = 12
_WARM_UP = 3
_MOST_INTERIOR_STEPS = 30


class Found(NamedTuple):
    decoder: Floats
    strategy: Floats
    bound: Bound
    iterations: int


def at_full_rank(
    dual: Dual, tolerance: float, limit: int, report: Callable[[int], None]
) -> Found | None:
    """The least mean error under full column rank, where no weight vanishes; None if it fails."""
    queries, cells = dual.workload.shape
    if queries < cells:
        return None
    rows = np.full(queries, 1 / queries)

    def certified(decoder: Floats, strategy: Floats, bound: Bound, iteration: int) -> Found | None:
        is_close = np.vdot(decoder, decoder) / queries <= bound.phi**2 * (1 + tolerance)
        return Found(decoder, strategy, bound, iteration) if is_close else None

    with contextlib.suppress(np.linalg.LinAlgError):
        columns, guessed = first_guess(dual, rows, tolerance)
        if guessed is not None:
            factors = _normalised(dual.workload, guessed)
            if found := certified(*factors, nearby_bound(*factors, rows, columns), 1):
                report(1)
                return found
        for iteration in range(1, min(limit, _MOST_NEWTON_STEPS) + 1):
            point = dual.solve_definite(rows, columns)
            if point is None:
                break
            report(iteration)
            # Scaling the columns to norm 1 leaves a gap of about their variance.
            if columns @ (point.column_shares - 1) ** 2 <= 2 * tolerance:
                factors = _normalised(dual.workload, point.strategy.T @ point.strategy)
                if found := certified(*factors, point.bound, iteration):
                    return found
            columns = equalising_weights(point)
    return None


def at_any_rank(dual: Dual, tolerance: float, limit: int, report: Callable[[int], None]) -> Found:
    """For either objective. The best bound and the best factorization may differ in age."""
    points = _points(dual, tolerance)
    bound = best = next(points)
    iterations = 1
    while iterations < limit and best.error > bound.phi**2 * (1 + tolerance):
        point = next(points)
        bound = max(bound, point, key=lambda each: each.phi)
        best = min(best, point, key=lambda each: each.error)
        iterations += 1
        report(iterations)
    size = math.sqrt(squared_norms(best.strategy.T).max())
    decoder, strategy = best.decoder() * size, best.strategy / size
    if len(strategy) == strategy.shape[1]:
        rotation, triangle = np.linalg.qr(strategy[:, ::-1])
        signs = np.where(triangle.diagonal() < 0, -1, 1)
        decoder = (decoder @ rotation * signs)[:, ::-1]
        strategy = (triangle * signs[:, None])[::-1, ::-1]
    return Found(decoder, strategy, bound.bound, iterations)


def _points(dual: Dual, tolerance: float) -> Iterator[Point]:
    """A short ascent, then Newton steps if they pay, and the rest of the ascent if they fail."""
    ascent = _ascent_points(dual, tolerance)
    for point in itertools.islice(ascent, _WARM_UP):
        yield point
    if is_affordable(point, dual.is_max):
        with contextlib.suppress(np.linalg.LinAlgError):
            yield from itertools.islice(
                interior_points(dual, point, tolerance), _MOST_INTERIOR_STEPS
            )
    yield from ascent


def _ascent_points(dual: Dual, tolerance: float) -> Iterator[Point]:
    uniform = [np.full(size, 1 / size) for size in dual.workload.shape]
    ascent = Ascent(uniform if dual.is_max else uniform[1:], _MEMORY, mixing=tolerance / 8)
    point = dual.solve(*uniform)
    while True:
        yield point
        if dual.is_max:
            ascent.step(point.phi, np.concatenate([point.row_shares, point.column_shares]))
            point = dual.solve(*ascent.weights)
        else:
            ascent.step(point.phi, point.column_shares**2)
            point = dual.solve(uniform[0], *ascent.weights)


def _normalised(workload: Floats, gram: Any) -> tuple[Floats, Floats]:
    """R, and a lower-triangular M with columns of norm 1 at the angles of `gram`'s lower half."""
    from scipy.linalg import get_lapack_funcs
    from scipy.linalg.blas import dtrsm

    # Transposing twice suits LAPACK's order, and so spares copies across the rows.
    flipped = gram[::-1, ::-1].copy().T
    factor, failure = get_lapack_funcs("potrf", [flipped])(flipped, lower=True, overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError("rounding has made the strategy's Gram matrix indefinite")
    lower = factor.T[::-1, ::-1].astype(np.float64, order="C")
    lower /= np.sqrt(squared_norms(lower.T))
    return dtrsm(1, lower.T, workload.T).T, lower
