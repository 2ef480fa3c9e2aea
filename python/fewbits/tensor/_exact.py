"""Completion of data that are rank 1 up to rounding."""

import math

import numpy as np

from fewbits._results import warn_caller
from fewbits._typing import Floats
from fewbits.tensor._design import Design
from fewbits.tensor._determinacy import Determinacy, find_determinacy
from fewbits.tensor._errors import AccuracyWarning, Kind, NotRankOneError
from fewbits.tensor._fit import Completion, Convergence, Settings, make_fit
from fewbits.tensor._magnitudes import solve_magnitudes
from fewbits.tensor._observations import Observations, has_negative

_SIGN_ATTEMPTS = 6
_SINGLE_ROUNDING = float(np.finfo(np.float32).eps)


def fit_exact(observations: Observations, settings: Settings) -> Completion:
    values = observations.values
    if settings.positive and has_negative(values):
        reason = "is negative, although positive=True"
        raise _contradiction(observations, "sign", int((values < 0).argmax()), reason)
    nonzero, zeros = observations.split_zeros()

    def blame(kind: Kind, row: int, reason: str) -> NotRankOneError:
        among = values == 0 if kind == "zero" else values != 0
        return _contradiction(observations, kind, int(np.flatnonzero(among)[row]), reason)

    design = Design(nonzero, settings.core_limit)
    if (unexplained := design.first_held(zeros)) is not None:
        reason = "is zero, although each of its slices holds a nonzero observation"
        raise blame("zero", unexplained, reason)
    if not design.solve_signs():
        reason = "has the opposite sign to the one that other observations imply"
        raise blame("sign", _likeliest_wrong_sign(design), reason)
    determinacy = find_determinacy(design, zeros, positive=settings.positive)

    tolerance = settings.tolerance or _default_tolerance(observations.rounding)
    mantissas, exponents, drifts, misfit, worst, iterations, has_converged = solve_magnitudes(
        design.peeling, nonzero, tolerance, settings.max_iterations
    )
    if misfit > tolerance:
        reason = f"is off the best fit by {misfit:.3g} in its logarithm (tolerance={tolerance:g})"
        error = blame("magnitude", worst, reason)
        if has_converged:
            raise error
        raise np.linalg.LinAlgError(
            f"the magnitudes did not converge in {iterations} iterations: observation "
            f"{error.observation}, at {error.index}, {reason}. Either the data are not rank 1, or "
            "the equations are ill-conditioned: observe more entries, or raise max_iterations"
        )
    convergence = _report(iterations, misfit, _largest_error(determinacy, drifts), tolerance)
    if not convergence.success:
        warn_caller(convergence.message, AccuracyWarning)
    return make_fit(
        determinacy,
        mantissas,
        "exact",
        convergence,
        exponents=exponents,
        drifts=drifts,
        tolerance=tolerance,
    )


def _contradiction(
    observations: Observations, kind: Kind, row: int, reason: str
) -> NotRankOneError:
    value = float(observations.values[row])
    return NotRankOneError(kind, row, observations.index_of(row), value, reason)


def _likeliest_wrong_sign(design: Design) -> int:
    """A solution that rests on a wrong sign contradicts many right ones, so try a few others."""
    observations, fewest = design.observations, design.signs.contradicted
    rng = np.random.default_rng(0)
    for _ in range(_SIGN_ATTEMPTS):
        # One solution in a few avoids a lone wrong sign; with many there is none to single out.
        if len(fewest) == 1:
            break
        order = rng.permutation(len(observations.values))
        shuffled = Design(observations.subset(order), observations.layout.size)
        fewest = min(fewest, order[shuffled.signs.contradicted], key=len)
    return int(fewest.min())


def _default_tolerance(rounding: float) -> float:
    if rounding < _SINGLE_ROUNDING:
        return 1e-9
    return max(1e-5, 10 * rounding)


def _largest_error(determinacy: Determinacy, drifts: Floats) -> float:
    if np.count_nonzero(determinacy.free) or determinacy.anchor is None:
        return math.nan
    return determinacy.largest_sum(drifts)


def _report(iterations: int, misfit: float, error: float, tolerance: float) -> Convergence:
    if error > tolerance:
        message = (
            "the observations are fitted, but their equations are ill-conditioned: expect relative "
            f"errors of up to about {error:.1g} in other entries. Observe more entries"
        )
        return Convergence(False, message, iterations, misfit, error)
    return Convergence(True, "every observation is fitted", iterations, misfit, error)
